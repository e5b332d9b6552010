"""Streams tables to a file or to standard output. A file appears whole or not at all."""

import glob
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from agent.errors import UserError
from agent.log.journal import LOG
from agent.terminal import CONTROLS, printable, without_controls
from sandbox.files import replacing

FORMULA = r"^\s*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}]"
NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"


def checked_target(out: str | Path, suffixes: tuple[str, ...], inputs: Iterable[str | Path]) -> Path:
    """`inputs` are files, folders and globs. Writing among them would replace data, or join it."""
    path = Path(out).expanduser()
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise UserError(f"--out must be a file that ends in {' or '.join(suffixes)}, not {out}.")
    if path.name.lower() == LOG:
        raise UserError(f"{LOG} is the name of a run's log. Give --out another name.")
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent}. Make it, or give another --out.")
    for source in (Path(source).expanduser() for source in inputs):
        files = [source] if source.exists() else glob.glob(str(source), recursive=True)  # noqa: PTH207
        among = path.resolve().is_relative_to(source.resolve()) or path.resolve().match(str(source.resolve()))
        if among or (path.exists() and any(path.samefile(file) for file in files)):
            raise UserError(f"--out {out} is, or would become, part of the data ({source}). Write elsewhere.")
    return path


def write_tables(tables: Iterator[pa.Table], path: Path | None) -> None:
    first = next(tables)  # An error comes before any output.
    everything, suffix = chain([first], tables), path.suffix.lower() if path else ".csv"
    if path and suffix == ".parquet":
        with replacing(path) as partial, pyarrow.parquet.ParquetWriter(partial, first.schema) as writer:
            for table in everything:
                writer.write_table(table)
    elif suffix == ".jsonl":
        write_records((table.to_pylist() for table in everything), path)
    else:
        with _opened(path) as write:
            write(",".join(first.column_names).encode() + b"\n")
            for table in everything:
                rows = pa.BufferOutputStream()
                inert = pa.table([_inert(column) for column in table.columns], table.column_names)
                pyarrow.csv.write_csv(inert, rows, pyarrow.csv.WriteOptions(include_header=False))
                write(rows.getvalue().to_pybytes())


def write_records(batches: Iterable[list[dict[str, Any]]], path: Path | None) -> None:
    with _opened(path) as write:
        for batch in batches:
            write("".join(json.dumps(record) + "\n" for record in batch).encode())


def _inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """No control character, and an apostrophe before what a spreadsheet would run. -17 stays as it is."""
    if not pa.types.is_string(column.type):
        return column
    if pc.any(pc.match_substring_regex(column, CONTROLS)).as_py():
        column = pa.chunked_array([[cell and without_controls(cell) for cell in column.to_pylist()]])
    risky = pc.and_not(pc.match_substring_regex(column, FORMULA), pc.match_substring_regex(column, NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column)


@contextmanager
def _opened(path: Path | None) -> Iterator[Callable[[bytes], object]]:
    if path:
        with replacing(path) as partial, partial.open("wb") as file:
            yield file.write
    elif sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
        yield lambda content: sys.stdout.write(printable(content.decode()))
    else:
        yield sys.stdout.buffer.write
