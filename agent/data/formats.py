"""Sources that have a structure of their own: Parquet, JSON, workbooks and data frames."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
lazy from python_calamine import CalamineError, CalamineWorkbook

from agent.data.header import Expected, check_width, filled, find_header
from agent.errors import UserError


def read_parquet(path: Path, rows: int | None = None) -> Iterator[pa.Table]:
    """Whole, or so many rows at a time."""
    with pq.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
        check_width(len(file.schema_arrow))
        instants = {column.path for column in file.schema if column.physical_type == "INT96"}
        for part in file.iter_batches(rows) if rows else [file.read()]:
            table = flat(pa.table(part))
            for place, column in enumerate(table.schema):
                if column.name in instants and column.type == pa.timestamp(
                    "us"
                ):  # Spark writes UTC, unmarked.
                    table = table.set_column(place, column.name, table[place].cast(pa.timestamp("us", "UTC")))
            yield table.select(
                [i for i, name in enumerate(table.column_names) if not name.startswith("__index_level")]
            )


def read_workbook(path: Path, expected: Expected) -> tuple[pa.Table, str]:
    """The first sheet with a known header (or else the first), and the sheets that continue it."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheet = partial(book.get_sheet_by_name, load_merged_cells=False)
            sheets = {name: _sheet_rows(sheet(name)) for name in book.sheet_names}
    except CalamineError as error:
        raise UserError(f"{error}. Save it again as xlsx or CSV.") from None
    main = max(
        sheets.values(),
        key=lambda rows: (max(map(expected.keys_in, rows[:20]), default=0), any(map(filled, rows))),
    )
    header = find_header(main[:200], expected)
    top = slice(header.title_rows, header.first_row)
    used = {n: r for n, r in sheets.items() if r is main or (header.in_file and r[top] == main[top])}
    body = [row for rows in used.values() for row in rows[header.first_row :]]
    columns = [pa.array([row[i] or None for row in body], pa.string()) for i in range(len(header.names))]
    return pa.table(columns, names=header.names), f"sheet {', '.join(used)} of {len(sheets)}, {header}"


def _sheet_rows(sheet: Any) -> list[list[str]]:
    check_width(sheet.width)
    return [[_cell_text(cell) for cell in row] for row in sheet.to_python()]


def _cell_text(cell: Any) -> str:
    # A workbook keeps 15 digits. Longer numbers keep their exponent, so that they are refused as ids.
    if isinstance(cell, float):
        return f"{cell:.15g}"
    return str(cell)


def read_frame(frame: Any) -> pa.Table:
    if type(frame).__module__.startswith("pandas") and hasattr(frame, "columns"):
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        columns = [_pandas_column(frame.iloc[:, i]) for i in range(frame.shape[1])]
        return flat(pa.table(columns, names=[str(name) for name in frame.columns]))
    if hasattr(frame, "to_arrow") and hasattr(frame, "columns"):
        frame = frame.to_arrow()
    if not isinstance(frame, pa.Table):
        raise UserError(
            f"it is a {type(frame).__name__}. Pass a path, a pandas or Polars DataFrame, or a pyarrow Table."
        )
    return flat(frame)


def _pandas_column(series: Any) -> pa.Array:
    if series.dtype.name == "category":  # its values may be intervals, which Arrow cannot unpack
        series = series.astype("string")
    try:
        return pa.array(series, from_pandas=True)
    except pa.ArrowException, OverflowError:  # mixed types, such as the stock codes 71053 and "85123A"
        return pa.array(series.astype("string"), from_pandas=True)


def flat(table: pa.Table) -> pa.Table:
    """Nested records become columns, and categories their values."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return pa.table([_plain_column(column) for column in table.columns], names=table.column_names)


def _plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.type == pa.float16():
        column = column.cast(pa.float32())
    if getattr(column.type, "extension_name", None) == "arrow.uuid":
        return pa.chunked_array([[value and str(value) for value in column.to_pylist()]], pa.string())
    return column.cast(pa.string()) if column.type in (pa.large_string(), pa.string_view()) else column
