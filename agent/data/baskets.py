"""A row whose item cell holds a whole basket becomes one row for each item."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agent.data.columns import BRACKETS, distinct_texts, is_list_type, lists_in
from agent.data.formats import flat
from agent.data.json_records import records_in
from agent.data.names import listed, named, usual, words_of
from agent.data.read import RawTable
from agent.errors import UserError

SEPARATORS = ("|", ";", ",", " ")
LIKE_A_CODE = re.compile(r"(?=\D*+\d)[\w.-]{1,40}")


def nested_items(raw: RawTable, given: str | None) -> str | None:
    """The column of nested records that holds the items, as GA4's `items` and Shopify's `line_items` do."""
    for name, column in raw.columns.items():
        if given is not None and not (named(given, [name]) or given.startswith(f"{name}.")):
            continue
        if _holds_records(column) and (
            given or (not usual("item", raw.columns) and {"items", "products", "lines"} & set(words_of(name)))
        ):
            return name
    return None


def split_records(raw: RawTable, name: str, given: str | None) -> str:
    """Each field becomes a column, `name.field`. Returns the one that holds the item."""
    lists = raw.columns.pop(name)
    records = _spread(raw, records_in(lists) if lists.type == pa.string() else lists)
    fields = flat(pa.table({name: records}))
    raw.columns |= dict(zip(fields.column_names, fields.columns, strict=True))
    if given is not None and not named(given, [name]):
        return given
    inner = {column.removeprefix(f"{name}."): column for column in fields.column_names}
    found = usual("item", inner) or named("id", inner)
    if len(found) != 1:
        raise UserError(
            f"Column {name!r} holds records. Set --item-col: {listed(inner[n] for n in found or inner)}."
        )
    return inner[found[0]]


def split_lists(raw: RawTable, name: str) -> None:
    """If the item column holds lists, whether as such or written out."""
    column = raw.columns[name]
    if column.type == pa.string():
        texts, codes = distinct_texts(name, column)
        if (cells := _baskets([text for text in texts if text])) is None:
            return
        each = iter(cells)
        column = pa.array([next(each) if text else None for text in texts], pa.list_(pa.string())).take(codes)
    if is_list_type(column.type):
        del raw.columns[name]
        raw.columns[name] = _spread(raw, column)


def _holds_records(column: pa.ChunkedArray) -> bool:
    if column.type == pa.string():
        return bool(pc.any(pc.match_substring_regex(column.slice(0, 1000), r'^(\[\s*)?\{\s*"')).as_py())
    return is_list_type(column.type) and pa.types.is_struct(column.type.value_type)


def _baskets(texts: list[str]) -> list[list[str]] | None:
    """A title has commas too, and an id may be `shirt|XL`. In baskets, the parts are alike and move about."""
    if any(text[0] + text[-1] in BRACKETS for text in texts) and (written := lists_in(texts, False)):
        return written
    for separator in SEPARATORS:
        if 20 * sum(separator in text for text in texts) <= len(texts):
            continue
        cells = [list(filter(None, map(str.strip, text.split(separator)))) for text in texts]
        first, later = (
            {part for cell in cells for part in cell[:1]},
            {part for cell in cells for part in cell[1:]},
        )
        codes = all(map(LIKE_A_CODE.fullmatch, first | later))
        mobile = 2 * len(first & later) > len(first | later)
        if (mobile and (codes or separator != " ")) or (codes and len({*map(len, cells)}) > 2):
            return cells
    return None


def _spread(raw: RawTable, lists: Any) -> pa.ChunkedArray:
    """Repeat the other columns for each entry. An empty list keeps its row, which then has no item."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    row = np.repeat(np.arange(len(lengths)), np.maximum(lengths, 1))
    entries = pa.array(np.cumsum(lengths[row] > 0) - 1, mask=lengths[row] == 0)

    def spread(column: Any) -> pa.ChunkedArray:
        return pa.table([pc.list_flatten(column).take(entries)], names=[""])[0]

    for name, column in raw.columns.items():
        # A list of quantities or prices runs beside the list of items.
        beside = is_list_type(column.type) and np.array_equal(
            pc.list_value_length(column).fill_null(0), lengths
        )
        raw.columns[name] = spread(column) if beside else column.take(row)
    return spread(lists)
