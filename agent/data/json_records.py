"""JSON records as a table. Every scalar is read as text, so that types may vary from record to record."""

import json
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from agent.data.database import connect, gist, select, sql_string
from agent.data.formats import flat
from agent.data.header import check_width
from agent.data.limits import MAX_JSON_DEPTH, MAX_RECORD_KEYS
from agent.data.names import is_id_name, listed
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
        table = _unmixed(db, flat(table), free_form)
    for key in free_form:  # A column of a type that is left out, so that the user is told.
        table = table.append_column(key, pa.repeat(pa.scalar([], LEFT_OUT), len(table)))
    return table


def _unmixed(db: duckdb.DuckDBPyConnection, table: pa.Table, free_form: list[str]) -> pa.Table:
    """A key that is a record only at times was read as text. Its records become columns beside it."""
    for place, (name, cells) in enumerate(zip(table.column_names, table.columns, strict=True)):
        # An id stays whole, to be refused: its rows would otherwise pass for rows with no id.
        if cells.type != pa.string() or is_id_name(name) or name.count(".") >= MAX_JSON_DEPTH:
            continue
        is_record = pc.starts_with(cells, '{"')
        # Records among lists of records are baskets of one.
        if len(pc.unique(is_record).drop_null()) < 2 or pc.any(pc.starts_with(cells, '[{"')).as_py():
            continue
        is_record = pc.and_(is_record, select(db, "json_valid(t)", t=cells))
        db.register("cells", pa.table({"t": pc.if_else(is_record, cells, None)}))
        source = "(SELECT t::JSON AS json FROM cells)"
        shape = _shape_of(db, source)
        if isinstance(shape, dict) and (fields := _text_fields({name: shape}, (), free_form)):
            inner = _unmixed(db, flat(pa.table({name: _extracted(db, source, fields[name])})), free_form)
            unpacked = pc.or_(is_record, pc.is_in(cells, pa.array(["{}", "[]"])))
            table = table.set_column(place, name, pc.if_else(unpacked, None, cells))
            for field, column in zip(inner.column_names, inner.columns, strict=True):
                table = table.append_column(field, column)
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
    query = f"SELECT from_json(json, {sql_string(json.dumps(shape))}) FROM {source}"
    return db.sql(query).to_arrow_table()[0]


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
        if isinstance(inner, dict) and _is_map(inner):
            free_form.append(".".join((*path, key)))
        else:
            fields[key] = _text_shape(inner, (*path, key), free_form)
    return fields


def _is_map(shape: dict[str, Any]) -> bool:
    """Too many keys, or keys that cannot name columns."""
    return len(shape) > MAX_RECORD_KEYS or len({key.lower() for key in shape if key}) < len(shape)
