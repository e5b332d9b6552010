"""From paths, globs and data frames to one table of untyped columns."""

import csv
import lzma
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from agent.data.columns import as_text, is_list_type
from agent.data.database import gist
from agent.data.delimited import OPENERS, open_text, read_delimited, split_lines, unicode_form
from agent.data.files import find_files
from agent.data.formats import read_frame, read_parquet, read_workbook
from agent.data.header import EmptyFile, Expected, check_width
from agent.data.json_records import read_json
from agent.data.names import RECBOLE_TYPE, listed, named, plain, unused
from agent.data.options import DataOptions, source_parts
from agent.data.scratch import Scratch
from agent.errors import UserError

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
JSON_LINE = re.compile(r"\s*\{.*\}\s*\n")
PROBE = 1 << 20
LINE_CHARACTERS = 60
Folders = dict[str, str | None]
"""The `key=value` folders above a file."""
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
    label, (parts, passed_over) = _label(expected), parts_of(source, expected)
    read = [
        (part, table)
        for part, folders in parts
        for table in read_pieces(part, folders, expected, options, None)
    ]
    if not read:
        raise UserError(f"There are no rows in {label} ({_name(parts[0][0])}): it is empty.")
    table = stacked(read, label)
    if passed_over:
        table.form += f"; {passed_over:,} hidden or temporary files passed over"
    return table


def parts_of(source: Any, expected: Expected) -> tuple[list[tuple[Any, Folders]], int]:
    """Its files and frames, and how many files were no data."""
    if not (given := source_parts(source)):
        raise UserError(f"The list of files for {_label(expected)} is empty.")
    paths = [part for part in given if isinstance(part, str | Path)]
    files, passed_over = find_files(paths, _label(expected)) if paths else ({}, 0)
    return [*files.items(), *((part, {}) for part in given if not isinstance(part, str | Path))], passed_over


def read_pieces(
    part: Any, folders: Folders, expected: Expected, options: DataOptions, rows: int | None
) -> Iterator[RawTable]:
    """A file or a frame: whole, or if its format allows, about so many `rows` at a time."""
    for table in filter(len, _read_part(part, expected, options.encoding_of(expected.role), rows)):
        for key, value in folders.items():
            if "partitions" not in options.as_is and not named(key, table.columns):
                table.columns[key] = pa.chunked_array([pa.repeat(pa.scalar(value, pa.string()), len(table))])
                table.partitions.add(key)
        yield table


def estimated_rows(part: Any) -> int:
    """0 for a frame, or a file that cannot be read."""
    with suppress(*UNREADABLE):
        if isinstance(part, Path) and _magic(part) == b"PAR1":
            return int(pq.read_metadata(part).num_rows)
        if isinstance(part, Path) and _suffix(part) not in WORKBOOKS:
            with part.open("rb") as file:
                start = OPENERS.get(part.suffix.lower(), lambda plain: plain)(file).read(PROBE)
                share = file.tell() / max(part.stat().st_size, 1) or 1
            return int(max(map(start.count, b"\r\n")) / share)
    return 0


def stacked(parts: list[tuple[Any, RawTable]], label: str) -> RawTable:
    spelling: dict[str, str] = {}
    for _, table in parts:
        if len({*map(plain, table.columns)}) == len(table.columns):
            table.columns = {spelling.setdefault(plain(n), n): column for n, column in table.columns.items()}
    names = _shared_names(parts, label)
    columns = {name: _stack(name, [table.column(name) for _, table in parts]) for name in names}
    forms, first = "; ".join(sorted({table.form for _, table in parts})), parts[0][1]
    count = f" in {len(parts)} parts" if len(parts) > 1 else ""
    rows, folders = sum(len(table) for _, table in parts), set().union(*(t.partitions for _, t in parts))
    return RawTable(columns, f"{rows:,} rows{count}: {forms}", first.delimiter, folders)


def _label(expected: Expected) -> str:
    return "the table" if expected.role == "row" else f"the {expected.role}s"


def _shared_names(parts: list[tuple[Any, RawTable]], label: str) -> list[str]:
    """A key may be absent from a day's JSON, and any table may gain a column. Else headers must match."""
    first_part, first = parts[0]
    for part, table in parts[1:]:
        ours, theirs = set(first.columns), set(table.columns)
        mostly = len(ours & theirs) >= min(3, len(ours), len(theirs)) and not table.delimiter
        if not (ours <= theirs or mostly):
            raise UserError(
                f"All parts of {label} need the same columns, but {_name(part)} has {listed(table.columns)} "
                f"and {_name(first_part)} has {listed(first.columns)}."
            )
    return list(dict.fromkeys(name for _, table in parts for name in table.columns))


def _name(part: Any) -> str:
    return str(part) if isinstance(part, Path) else "the data frame"


def _read_part(part: Any, expected: Expected, encoding: str | None, rows: int | None) -> Iterator[RawTable]:
    try:
        is_file = isinstance(part, Path)
        pieces = (
            _read_file(part, expected, encoding, rows)
            if is_file
            else [(read_frame(part), "a data frame", "")]
        )
        for table, form, delimiter in pieces:
            check_width(table.num_columns)
            if not delimiter:
                table.validate(full=True)  # Parquet's text is not checked as it is read.
            yield RawTable(_named_columns(table), form, delimiter)
    except EmptyFile:
        return
    except UnicodeError as error:
        raise UserError(
            f"Cannot read {part}: {error}. "
            f"Save it as UTF-8, or name its encoding, as in --encoding {expected.role}s=cp1252."
        ) from None
    except UserError as error:
        raise UserError(f"Cannot read {_name(part)}: {error}") from None
    except UNREADABLE as error:
        raise UserError(f"Cannot read {_name(part)}: {gist(error)}.") from None


def _read_file(
    path: Path, expected: Expected, encoding: str | None, rows: int | None
) -> Iterator[tuple[pa.Table, str, str]]:
    """Each piece with its form and delimiter."""
    suffix, magic = _suffix(path), _magic(path)
    if magic == b"PAR1":
        yield from ((table, "Parquet", "") for table in read_parquet(path, rows))
        return
    if suffix in WORKBOOKS:
        yield *read_workbook(path, expected), ""
        return
    if magic == b"PK\3\4":
        raise UserError("it is a zip archive. Unpack it and name the file inside.")
    encoding = encoding or unicode_form(path)
    with open_text(path, encoding) as file:
        start = file.read(4096)
    is_json = bool(start.strip() and (suffix in (".json", ".jsonl", ".ndjson") or JSON_START.match(start)))
    with closing(Scratch(Path(tempfile.gettempdir()), "nxn-")) as scratch:
        copy, piece = scratch.path / "copy", scratch.path / "piece"
        if rows and (not is_json or JSON_LINE.match(start)):
            size = rows * LINE_CHARACTERS
            for before in split_lines(path, encoding, None if is_json else expected, piece, size):
                try:
                    yield from _read_file(piece, expected, "utf-8", None)
                except UserError as error:
                    shift = f" Add {before:,} to that line or row: the file is read in pieces." * bool(before)
                    raise UserError(f"{error}{shift}") from None
        elif is_json:
            with open_text(path, encoding) as source, copy.open("w", encoding="utf-8") as target:
                shutil.copyfileobj(source, target)
            yield read_json(copy), f"JSON, {encoding}", ""
        else:
            table, header, delimiter = read_delimited(path, encoding, expected, copy)
            yield table, f"text split at {delimiter!r}, {encoding}, {header}", delimiter


def _suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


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
