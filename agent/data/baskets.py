"""A row whose item cell holds a whole basket becomes one row for each item."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agent.data.columns import are_written_lists, distinct_texts, entries_of, is_list_type, parts_of
from agent.data.formats import flat
from agent.data.json_records import records_in
from agent.data.names import listed, named, usual, words_of
from agent.data.read import RawTable
from agent.errors import UserError
from certifier.pools import Ints

Splitter = Callable[[str], list[str]]

SEPARATORS = ("|", ";", ",", " ")
LIKE_A_CODE = re.compile(r"(?=\D*+\d)[\w.-]{1,40}")


def nested_items(raw: RawTable, given: str | None) -> str | None:
    """The column of nested records that holds the items, as GA4's `items` and Shopify's `line_items` do."""
    for name, column in raw.columns.items():
        if given is not None and not (named(given, [name]) or given.startswith(f"{name}.")):
            continue
        likely = not usual("item", raw.columns) and {"items", "products", "lines"} & set(words_of(name))
        if (given or likely) and _holds_records(column):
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
        if (split := _splitter([text for text in distinct_texts(name, column)[0] if text])) is None:
            return
        column = _as_lists(name, column, split)
        _split_beside(raw, column, split)
    if is_list_type(column.type):
        del raw.columns[name]
        raw.columns[name] = _spread(raw, column)


def _as_lists(name: str, column: pa.ChunkedArray, split: Splitter) -> pa.Array:
    texts, codes = distinct_texts(name, column)
    return pa.array([split(text) if text else None for text in texts], pa.list_(pa.string())).take(codes)


def _split_beside(raw: RawTable, baskets: pa.Array, split: Splitter) -> None:
    """Quantities and prices may be written as the items are. Only lengths that vary can show it."""
    lengths = _lengths(baskets)
    longest = int(lengths.argmax())
    for name, column in raw.columns.items():
        if column.type != pa.string() or lengths.min() == lengths.max():
            continue
        if len(split(column[longest].as_py() or " ")) == lengths[longest]:  # This only saves time.
            lists = _as_lists(name, column, split)
            if np.array_equal(_lengths(lists), lengths):
                raw.columns[name] = lists


def _holds_records(column: pa.ChunkedArray) -> bool:
    if column.type == pa.string():
        return bool(pc.any(pc.match_substring_regex(column.slice(0, 1000), r'^(\[\s*)?\{\s*"')).as_py())
    return is_list_type(column.type) and pa.types.is_struct(column.type.value_type)


def _splitter(texts: list[str]) -> Splitter | None:
    """A title has commas too, and an id may be `shirt|XL`. In baskets, the parts are alike and move about."""
    quoted = any(text.startswith(('["', "['")) and text.endswith(('"]', "']")) for text in texts)
    if quoted or are_written_lists(texts):
        return entries_of
    if texts and all(text[0] + text[-1] == "()" for text in texts) and any("," in text for text in texts):
        return lambda text: entries_of(f"[{text[1:-1]}]")
    for separator in SEPARATORS:
        if 20 * sum(separator in text for text in texts) <= len(texts):
            continue
        if _are_baskets([parts_of(separator, text) for text in texts], separator):
            return partial(parts_of, separator)
    return None


def _are_baskets(cells: list[list[str]], separator: str) -> bool:
    first = {part for cell in cells for part in cell[:1]}
    later = {part for cell in cells for part in cell[1:]}
    mobile = 2 * len(first & later) > len(first | later)
    if not all(map(LIKE_A_CODE.fullmatch, first | later)):
        return mobile and separator != " "
    # In a large catalogue few codes recur, so the evidence is lengths that vary.
    lengths = len({*map(len, cells)})
    if lengths > 2:  # Paths vary too, but share a few roots that are never a later part.
        return bool(first & later) or 2 * len(first) > len(cells)
    return mobile or (lengths == 2 and bool(first & later) and 4 * len(later) > len(first))


def _lengths(lists: Any) -> Ints:
    lengths: Ints = pc.list_value_length(lists).fill_null(0).to_numpy()
    return lengths


def _spread(raw: RawTable, lists: Any) -> pa.ChunkedArray:
    """Repeat the other columns for each entry. An empty list keeps its row, which then has no item."""
    lengths = _lengths(lists)
    row = np.repeat(np.arange(len(lengths)), np.maximum(lengths, 1))
    entries = pa.array(np.cumsum(lengths[row] > 0) - 1, mask=lengths[row] == 0)

    def spread(column: Any) -> pa.ChunkedArray:
        return pa.table([pc.list_flatten(column).take(entries)], names=[""])[0]

    for name, column in raw.columns.items():
        # A list of quantities or prices runs beside the list of items.
        beside = is_list_type(column.type) and np.array_equal(_lengths(column), lengths)
        raw.columns[name] = spread(column) if beside else column.take(row)
    return spread(lists)
