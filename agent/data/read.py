"""From paths, globs and data frames to one table of untyped columns."""

import csv
import lzma
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from agent.data.columns import as_text, is_list_type
from agent.data.database import gist
from agent.data.delimited import OPENERS, open_text, read_delimited, unicode_form
from agent.data.files import find_files
from agent.data.formats import read_frame, read_parquet, read_workbook
from agent.data.header import EmptyFile, Expected, check_width
from agent.data.json_records import read_json
from agent.data.names import RECBOLE_TYPE, listed, named, plain, unused
from agent.data.options import DataOptions, source_parts
from agent.errors import UserError

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, csv.Error, duckdb.Error, pa.ArrowException)


@dataclass
class RawTable:
    columns: dict[str, pa.ChunkedArray]
    form: str
    """How it was read, in words."""
    delimiter: str = ""
    partitions: set[str] = field(default_factory=set)
    """The columns that come from folders' names."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def column(self, name: str) -> pa.ChunkedArray:
        """Empty if the table lacks it."""
        return self.columns.get(name, pa.chunked_array([pa.nulls(len(self))]))


def read_table(source: Any, expected: Expected, options: DataOptions) -> RawTable:
    """All the parts of a source as one table. Empty parts are passed over."""
    label, given = "the table" if expected.role == "row" else f"the {expected.role}s", source_parts(source)
    if not given:
        raise UserError(f"The list of files for {label} is empty.")
    paths = [part for part in given if isinstance(part, str | Path)]
    partitions, passed_over = find_files(paths, label) if paths else ({}, 0)
    sources = [*partitions, *(part for part in given if not isinstance(part, str | Path))]
    read = [(part, _read_part(part, expected, options.encoding_of(expected.role))) for part in sources]
    if not (parts := [(part, table) for part, table in read if len(table)]):
        raise UserError(f"There are no rows in {label} ({_name(sources[0])}): it is empty.")
    spelling: dict[str, str] = {}
    for part, table in parts:
        partition = partitions[part] if isinstance(part, Path) and "partitions" not in options.as_is else {}
        for key, value in partition.items():
            if not named(key, table.columns):
                table.columns[key] = pa.chunked_array([pa.repeat(pa.scalar(value, pa.string()), len(table))])
                parts[0][1].partitions.add(key)
        if len({*map(plain, table.columns)}) == len(table.columns):
            table.columns = {spelling.setdefault(plain(n), n): column for n, column in table.columns.items()}
    names = _shared_names(parts, label)
    columns = {name: _stack(name, [table.column(name) for _, table in parts]) for name in names}
    forms, first = "; ".join(sorted({table.form for _, table in parts})), parts[0][1]
    count = f" in {len(parts)} parts" if len(parts) > 1 else ""
    if passed_over:
        forms += f"; {passed_over:,} hidden or temporary files passed over"
    rows = sum(len(table) for _, table in parts)
    return RawTable(columns, f"{rows:,} rows{count}: {forms}", first.delimiter, first.partitions)


def _shared_names(parts: list[tuple[Any, RawTable]], label: str) -> list[str]:
    """A key may be absent from a day's JSON, and a Parquet table may gain a column. A header must match."""
    first_part, first = parts[0]
    for part, table in parts[1:]:
        ours, theirs = set(first.columns), set(table.columns)
        mostly = len(ours & theirs) >= min(3, len(ours), len(theirs)) and not table.delimiter
        if ours != theirs and not mostly:
            raise UserError(
                f"All parts of {label} need the same columns, but {_name(part)} has {listed(table.columns)} "
                f"and {_name(first_part)} has {listed(first.columns)}."
            )
    return list(dict.fromkeys(name for _, table in parts for name in table.columns))


def _name(part: Any) -> str:
    return str(part) if isinstance(part, Path) else "the data frame"


def _read_part(part: Any, expected: Expected, encoding: str | None) -> RawTable:
    try:
        if isinstance(part, Path):
            table, form, delimiter = _read_file(part, expected, encoding)
        else:
            table, form, delimiter = read_frame(part), "a data frame", ""
        check_width(table.num_columns)
        if not delimiter:
            table.validate(full=True)  # Parquet's text is not checked as it is read.
        return RawTable(_named_columns(table), form, delimiter)
    except EmptyFile:
        return RawTable({}, "empty")
    except UnicodeError as error:
        raise UserError(
            f"Cannot read {part}: {error}. "
            f"Save it as UTF-8, or name its encoding, as in --encoding {expected.role}s=cp1252."
        ) from None
    except UserError as error:
        raise UserError(f"Cannot read {_name(part)}: {error}") from None
    except UNREADABLE as error:
        raise UserError(f"Cannot read {_name(part)}: {gist(error)}.") from None


def _read_file(path: Path, expected: Expected, encoding: str | None) -> tuple[pa.Table, str, str]:
    suffix = (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return read_parquet(path), "Parquet", ""
    if suffix in WORKBOOKS:
        return *read_workbook(path, expected), ""
    if magic == b"PK\3\4":
        raise UserError("it is a zip archive. Unpack it and name the file inside.")
    encoding = encoding or unicode_form(path)
    with open_text(path, encoding) as file:
        start = file.read(4096)
    with tempfile.TemporaryDirectory(prefix="nxn-") as folder:
        copy = Path(folder, "copy")
        if start.strip() and (suffix in (".json", ".jsonl", ".ndjson") or JSON_START.match(start)):
            with open_text(path, encoding) as source, copy.open("w", encoding="utf-8") as target:
                shutil.copyfileobj(source, target)
            return read_json(copy), f"JSON, {encoding}", ""
        table, header, delimiter = read_delimited(path, encoding, expected, copy)
    return table, f"text split at {delimiter!r}, {encoding}, {header}", delimiter


def _named_columns(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    columns: dict[str, pa.ChunkedArray] = {}
    for position, (header, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        name = RECBOLE_TYPE.sub("", header.strip())
        if header.strip().endswith("_seq") and name != header.strip() and column.type == pa.string():
            column = pc.utf8_split_whitespace(column)
        is_row_number = position == 0 and name in ("", "Unnamed: 0") and _counts_rows(column)
        if not is_row_number and (name or column.null_count < len(column)):
            columns[unused(name or f"column{position}", columns)] = column
    return columns


def _counts_rows(column: pa.ChunkedArray) -> bool:
    """Whether this is the index that pandas and R write, which would bring file order into the data."""
    if pa.types.is_nested(column.type):
        return False
    return bool(pc.all(pc.utf8_is_digit(column.cast(pa.string()))).as_py())


def _stack(name: str, parts: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Where the parts' types cannot be reconciled, as text."""

    def joined(parts: Iterable[pa.ChunkedArray]) -> pa.ChunkedArray:
        return pa.concat_tables([pa.table({name: part}) for part in parts], promote_options="permissive")[0]

    differ = len({part.type for part in parts}) > 1
    parts = [pa.chunked_array([pa.nulls(len(part))]) if _is_empty(part, differ) else part for part in parts]
    types = {part.type for part in parts} - {pa.null()}
    if len(types) <= 1 or all(map(pa.types.is_nested, types)):
        with suppress(pa.ArrowException):
            return joined(parts)
    try:
        return joined(map(as_text, parts))
    except pa.ArrowException:
        raise UserError(f"Column {name!r} has different types in different files. Save them alike.") from None


def _is_empty(column: pa.ChunkedArray, or_empty_lists: bool) -> bool:
    """Then its type is only a guess."""
    if or_empty_lists and is_list_type(column.type):
        return not pc.max(pc.list_value_length(column)).as_py()
    return bool(column.null_count == len(column))
