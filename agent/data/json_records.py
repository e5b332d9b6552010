"""JSON records as a table. Every scalar is read as text, so that types may vary from record to record."""

import json
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from agent.data.database import connect, gist, sql_string
from agent.data.header import check_width
from agent.data.limits import MAX_JSON_DEPTH, MAX_RECORD_KEYS
from agent.data.names import listed
from agent.errors import UserError

LEFT_OUT = pa.map_(pa.string(), pa.string())


def read_json(path: Path) -> pa.Table:
    with connect(files=True) as db:
        source = f"read_json_objects({sql_string(str(path))}, format='auto')"
        shape = _shape_of(db, source)
        if not isinstance(shape, dict):
            raise UserError("it holds no records. Write one JSON object for each row.")
        check_width(len(shape))
        if len({key.lower() for key in shape}) < len(shape):
            raise UserError(
                f"some of its keys differ only in letter case ({listed(shape)}). Spell them alike."
            )
        free_form: list[str] = []
        table = pa.Table.from_struct_array(_extracted(db, source, _text_fields(shape, (), free_form)))
    for key in free_form:  # A column of a type that is left out, so that the user is told.
        table = table.append_column(key, pa.repeat(pa.scalar([], LEFT_OUT), len(table)))
    return table


def records_in(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text that holds a JSON record, or a list of them, as lists of records."""
    with connect() as db:
        db.register("cells", pa.table({"t": cells}))
        lists = "CASE WHEN t LIKE '{%' THEN '[' || t || ']' WHEN t LIKE '[%' THEN t END"
        source = f"(SELECT ({lists})::JSON AS json FROM cells)"
        try:
            return _extracted(db, source, _text_shape(_shape_of(db, source), (), []))
        except duckdb.Error as error:
            raise UserError(f"The item column holds JSON that cannot be read: {gist(error)}.") from None


def _shape_of(db: duckdb.DuckDBPyConnection, source: str) -> Any:
    [(shape,)] = db.sql(f"SELECT json_group_structure(json) FROM {source}").fetchall()
    try:
        return json.loads(shape or "null")
    except RecursionError:
        raise UserError("it is nested too deeply. Flatten it.") from None


def _extracted(db: duckdb.DuckDBPyConnection, source: str, shape: Any) -> pa.ChunkedArray:
    return db.sql(f"SELECT from_json(json, {sql_string(json.dumps(shape))}) FROM {source}").to_arrow_table()[
        0
    ]


def _text_shape(shape: Any, path: tuple[str, ...], free_form: list[str]) -> Any:
    """The shape with text for every scalar."""
    if not isinstance(shape, list | dict) or not shape or len(path) == MAX_JSON_DEPTH:
        return "VARCHAR"
    if isinstance(shape, list):
        return [_text_shape(shape[0], (*path, ""), [])]
    return _text_fields(shape, path, free_form) or "VARCHAR"


def _text_fields(shape: dict[str, Any], path: tuple[str, ...], free_form: list[str]) -> dict[str, Any]:
    """A map, whose keys are data rather than columns, is noted in `free_form` and not read."""
    fields = {}
    for key, inner in shape.items():
        if (
            isinstance(inner, dict)
            and not len(inner) == len({k.lower() for k in inner if k}) <= MAX_RECORD_KEYS
        ):
            free_form.append(".".join((*path, key)))
        else:
            fields[key] = _text_shape(inner, (*path, key), free_form)
    return fields
