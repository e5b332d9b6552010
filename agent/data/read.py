"""From paths, globs and data frames to one table of untyped columns."""

import csv
import glob
import lzma
import shutil
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from agent.data.database import gist
from agent.data.delimited import OPENERS, detect_encoding, open_text, read_delimited
from agent.data.formats import read_frame, read_json, read_parquet, read_workbook
from agent.data.header import Expected, check_width
from agent.data.names import RECBOLE_TYPE, listed, plain, unused
from agent.data.options import source_parts
from agent.errors import UserError

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, csv.Error, duckdb.Error, pa.ArrowException)


@dataclass
class RawTable:
    columns: dict[str, pa.ChunkedArray]
    form: str
    """How it was read, in words."""
    delimiter: str = ""


def read_table(source: Any, expected: Expected, encoding: str | None) -> RawTable:
    """All the parts of a source as one table. They must have the same columns, in any order."""
    label = f"the {expected.role}s"
    parts = [(part, _read_part(part, expected, encoding)) for part in _expand(source, label)]
    first = parts[0][1]
    stacks = {name: [column] for name, column in first.columns.items()}
    spelling = {plain(name): name for name in stacks}
    for part, table in parts[1:]:
        names = [name if name in stacks else spelling.get(plain(name), name) for name in table.columns]
        if sorted(names) != sorted(stacks):
            raise UserError(
                f"All parts of {label} need the same columns, but {_name(part)} has {listed(names)} "
                f"and {_name(parts[0][0])} has {listed(stacks)}."
            )
        for name, column in zip(names, table.columns.values(), strict=True):
            stacks[name].append(column)
    columns = {name: _stack(name, stack) for name, stack in stacks.items()}
    rows = len(next(iter(columns.values()), ()))
    if not rows:
        raise UserError(f"There are no rows in {label} ({_name(parts[0][0])}).")
    forms = "; ".join(sorted({table.form for _, table in parts}))
    count = f" in {len(parts)} parts" if len(parts) > 1 else ""
    return RawTable(columns, f"{rows:,} rows{count}: {forms}", first.delimiter)


def _name(part: Any) -> str:
    return str(part) if isinstance(part, Path) else "the data frame"


def _expand(source: Any, label: str) -> list[Any]:
    frames, paths = [], set()
    for part in source_parts(source):
        if not isinstance(part, str | Path):
            frames.append(part)
            continue
        path = Path(part).expanduser()
        pattern = glob.escape(str(path)) + "/**/[!_]*" if path.is_dir() else str(path)
        matches = [path] if path.is_file() else map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
        if not (files := {match.absolute() for match in matches if match.is_file()}):
            raise UserError(f"No file matches {part}. Check the path given for {label}.")
        paths |= files
    if not frames and not paths:
        raise UserError(f"The list of files for {label} is empty.")
    return [*sorted(paths), *frames]


def _read_part(part: Any, expected: Expected, encoding: str | None) -> RawTable:
    try:
        if isinstance(part, Path):
            table, form, delimiter = _read_file(part, expected, encoding)
        else:
            table, form, delimiter = read_frame(part), "a data frame", ""
        check_width(table.num_columns)
        return RawTable(_named_columns(table), form, delimiter)
    except UnicodeError as error:
        raise UserError(f"Cannot read {part}: {error}. Name its encoding, as in --encoding cp1252.") from None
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
    encoding = encoding or detect_encoding(path)
    with tempfile.TemporaryDirectory(prefix="nxn-") as folder:
        copy = Path(folder, "copy")
        if suffix in (".json", ".jsonl", ".ndjson"):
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
    return bool(pc.all(pc.utf8_is_digit(column.cast(pa.string()))).as_py())


def _stack(name: str, parts: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    types = {part.type for part in parts if part.null_count < len(part)} or {pa.null()}
    common = types.pop() if len(types) == 1 else pa.string()
    try:
        parts = [(p if p.null_count < len(p) else pa.chunked_array([pa.nulls(len(p))])) for p in parts]
        parts = [part.cast(common) for part in parts]
    except pa.ArrowException:
        raise UserError(f"Column {name!r} has different types in different files. Save them alike.") from None
    return pa.chunked_array([chunk for part in parts for chunk in part.chunks], common)
