"""Text files: decoding them, and reading delimited ones with every cell as text."""

import bz2
import codecs
import csv
import gzip
import io
import json
import lzma
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, product
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from agent.data.database import connect, gist, sql_string
from agent.data.header import Expected, Header, filled, find_header
from agent.data.limits import MAX_LINE_BYTES
from agent.errors import UserError

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
DELIMITERS = ("::", "\t", ";", ",", "|", "\x01", " ")
LONG_LINE = f"it has a line over the limit of {MAX_LINE_BYTES:,} bytes. Shorten or remove that row."
MAX_CELL_LINES = 10_000
LAST_ROW = "\x1eend"


class Malformed(Exception):
    """The text does not fit one dialect."""


def _open(path: Path) -> Any:
    return OPENERS.get(path.suffix.lower(), open)(path, "rb")


def unicode_form(path: Path) -> str:
    """UTF-8, 16 or 32. Older encodings cannot be told apart, so a file in one fails to decode."""
    with _open(path) as file:
        return json.detect_encoding(file.read(4))


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    return io.TextIOWrapper(_open(path), encoding="utf-8-sig" if is_utf8 else encoding)


def _copy_rows(path: Path, encoding: str, copy: Path, skip_lines: int, last_row: str) -> None:
    """DuckDB then meets one encoding, one line ending, no title, and no line that overflows its buffer."""
    with open_text(path, encoding) as source, copy.open("w", encoding="utf-8", newline="") as target:
        for _ in range(skip_lines):
            source.readline()
            target.write("\n")  # so that errors give the file's own line numbers
        while text := source.read(MAX_LINE_BYTES):
            if len(text) == MAX_LINE_BYTES and "\n" not in text:
                raise UserError(LONG_LINE)
            target.write(text)
        target.write(f"\n{last_row}\n")


def first_lines(path: Path, encoding: str) -> list[str]:
    with open_text(path, encoding) as file:
        lines = file.read(MAX_LINE_BYTES).split("\n", 200)
    if len(lines[0]) >= MAX_LINE_BYTES:
        raise UserError(LONG_LINE)
    return [line + "\n" for line in lines[:200]]


def _rows(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the line on which each starts."""
    if delimiter == "::":
        return [line.rstrip("\n").split(delimiter) for line in lines], list(range(len(lines) + 1))
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, starts = [], [0]
    for row in reader:
        rows.append(row)
        starts.append(reader.line_num)
    return rows, starts


def _delimiter(lines: list[str], expected: Expected) -> str:
    """The one that gives a known header, and failing that, rows of the most even width."""

    def merit(delimiter: str) -> tuple[bool, float]:
        rows = [row for row in _rows(lines, delimiter)[0] if filled(row)]
        width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (1, 0)
        if width == 1:
            return delimiter == "," and any(map(expected.recognises, rows[:1])), 0.1 * (delimiter == ",")
        known = any(len(row) >= width and expected.recognises(row) for row in rows[:20])
        return known, round(count / len(rows), 1) / (2 if delimiter == " " else 1)

    return max(DELIMITERS, key=merit)


def read_delimited(path: Path, encoding: str, expected: Expected, copy: Path) -> tuple[pa.Table, Header, str]:
    """The table, its header and its delimiter."""
    header, delimiter, skipped = _layout(path, encoding, expected)
    _copy_rows(path, encoding, copy, skipped, delimiter.join([LAST_ROW] * len(header.names)))
    return _parse(copy, len(header.names), delimiter).rename_columns(header.names), header, delimiter


def split_lines(path: Path, encoding: str, expected: Expected | None, copy: Path, size: int) -> Iterator[int]:
    """Write the file to `copy`, about `size` characters at a time, and with `expected` under its header.

    Each time, it gives the number of lines that earlier pieces took.
    """
    before = 0
    with open_text(path, encoding) as source:
        head = "".join(islice(source, _layout(path, encoding, expected)[2] if expected else 0))
        while text := source.read(size):
            lines, quotes = [text], text.count('"')
            # A cell in quotes may span lines. One that seems never to end began with a stray quote.
            while len(lines) == 1 or (expected and quotes % 2 and lines[-1] and len(lines) < MAX_CELL_LINES):
                lines.append(source.readline(MAX_LINE_BYTES))
                quotes += lines[-1].count('"')
            copy.write_text("".join([head, *lines]), encoding="utf-8", newline="")
            yield before
            before += sum(line.count("\n") for line in lines)


def _layout(path: Path, encoding: str, expected: Expected) -> tuple[Header, str, int]:
    """The header, the delimiter, and how many lines come before the first row."""
    lines = first_lines(path, encoding)
    delimiter = _delimiter(lines, expected)
    rows, starts = _rows(lines, delimiter)
    header = find_header(rows, expected)
    return header, delimiter, starts[header.first_row]


def _parse(copy: Path, width: int, delimiter: str) -> pa.Table:
    # A quote inside quotes is doubled, or in Spark's files escaped. Tabs are also written with no quoting.
    unquoted, quoted = [("", "")], [('"', '"'), ('"', "\\")]
    dialects = {"::": unquoted, "\t": quoted + unquoted}.get(delimiter, quoted)
    failures = []
    # Padding short rows comes last: it takes one thread, and hides two stray quotes that join cells.
    for padding, (quote, escape) in product((False, True), dialects):
        try:
            table = _parsed(copy, width, delimiter, quote, escape, padding)
        except Malformed as failure:
            failures.append(str(failure))
            continue
        broken = [column.filter(pc.match_substring(column, "\n")) for column in table.columns]
        if not any(map(len, broken)):
            return table
        # A stray quote and a later one take in the rows between, and nothing fails.
        with suppress(Malformed):
            return _parsed(copy, width, delimiter, "", "", False)  # Every line is a whole row.
        cells = (cell for column in broken for cell in column.to_pylist())
        if not any(_holds_rows(cell, width, delimiter) for cell in cells):
            return table
        failures.append("a stray quote takes several rows into one cell")
    raise UserError(
        f"{failures[len(dialects)]}. Each row needs at most {width} cells with {delimiter!r} between them, "
        "and double quotes around a cell that holds one."
    )


def _holds_rows(cell: str, width: int, delimiter: str) -> bool:
    """Prose may have a line with as many commas as a row, but hardly every line, and it has no tabs."""
    lines = cell.split("\n")
    as_many_as_rows = cell.count(delimiter) == (width - 1) * (len(lines) - 1) > 0
    whole = all(line.count(delimiter) == width - 1 for line in lines[1:-1])
    return delimiter in cell if delimiter == "\t" else as_many_as_rows and whole and len(lines) > 3


def _parsed(copy: Path, width: int, delimiter: str, quote: str, escape: str, padding: bool) -> pa.Table:
    columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(width))
    try:
        with connect(files=True) as db:
            table = db.sql(
                f"FROM read_csv({sql_string(str(copy))}, auto_detect=false, header=false, "
                f"columns={{{columns}}}, delim={sql_string(delimiter)}, quote='{quote}', escape='{escape}', "
                f"null_padding={padding}, parallel={not padding}, max_line_size={MAX_LINE_BYTES})"
            ).to_arrow_table()
    except duckdb.InvalidInputException as error:
        raise Malformed(gist(error)) from None
    # A quote that is never closed takes the rest of the file into one cell, with no error.
    if not len(table) or table[0][-1].as_py() != LAST_ROW:
        raise Malformed(f"a quote in row {len(table):,} of the data is never closed")
    table = table.slice(0, len(table) - 1)
    return table.drop_null() if width == 1 else table  # there, blank lines come back as rows
