"""The events, items and users as typed tables, with their key columns found."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from agent.data.arrays import Column, distinct
from agent.data.attributes import usual_values
from agent.data.baskets import nested_items, split_lists, split_records
from agent.data.columns import check_single_ids, compact, has_plain_values, id_column, typed_column
from agent.data.database import connect, select
from agent.data.hashing import Hashes, digest_rows, hash_rows
from agent.data.header import Expected
from agent.data.joins import check_join, join_keys
from agent.data.limits import MAX_EVENT_VALUES
from agent.data.names import find_column, listed, named
from agent.data.numbers import AmbiguousNumber, NumberReader
from agent.data.options import DataOptions
from agent.data.orders import fill_follow_on_lines
from agent.data.privacy import MIN_SHARERS
from agent.data.read import RawTable
from agent.data.reading import Reading
from agent.data.sql import Expression
from agent.data.times import Clock, read_times
from agent.errors import UserError
from certifier.pools import Ints
from certifier.reasons import Reason

FOOTER = re.compile(r"(?i)(grand |sub)?totals?:?|sum|[-`=_]+")


@dataclass
class Events:
    keys: dict[str, str]
    """The names of the `user`, `item` and `time` columns."""
    ids: dict[str, Column]
    """The `user` and `item` columns."""
    time: NDArray[np.int64]
    clock: Clock
    columns: dict[str, Column]
    unread: Hashes | None
    """Of each row's nested cells, which are left out but still tell rows apart."""

    def keep(self, rows: Any) -> None:
        if self.unread is not None:
            self.unread = self.unread[rows]
        self.time = self.time[rows]
        for columns in (self.ids, self.columns):
            for name in columns:
                columns[name] = columns[name].take(rows)


@dataclass
class Attributes:
    """The items or the users: row `i` of each column describes `ids[i]`."""

    ids: list[str] = field(default_factory=list)
    columns: dict[str, Column] = field(default_factory=dict)
    digest: bytes = b""

    def rows_of(self, ids: list[Any]) -> NDArray[np.int32]:
        """The row of each id, or -1."""
        found = pc.index_in(pa.array(ids, pa.string()), pa.array(self.ids, pa.string()))
        return found.fill_null(-1).to_numpy()

    def columns_for(self, ids: list[Any]) -> dict[str, Column]:
        """The columns with one row for each of these ids, missing where the table has none."""
        return self.columns_at(self.rows_of(ids)) if self.columns else {}

    def columns_at(self, rows: Ints) -> dict[str, Column]:
        return {
            name: Column(column.kind, column.values, np.append(column.codes, np.int32(0))[rows])
            for name, column in self.columns.items()
        }


def expected_events(options: DataOptions) -> Expected:
    return Expected("event", options.event_header, tuple(filter(None, _given_keys(options).values())))


def expected_beside(role: str, keys: dict[str, str], options: DataOptions) -> Expected:
    """For the items or the users."""
    return Expected(role, getattr(options, f"{role}_header"), (keys[role],))


def typed_tables(
    raw: RawTable,
    keys: dict[str, str],
    beside: dict[str, RawTable],
    options: DataOptions,
    reading: Reading,
    must_match: bool = True,
) -> tuple[Events, dict[str, Attributes]]:
    """The events, and by role the items and the users. In one partition, no user need be described."""
    described = {}
    for role, table in beside.items():
        keys[role], key = join_keys(raw, keys[role], table, role, options)
        reading.formats.update({f"{role}s": table.form, f"id column of the {role}s": key})
        described[role] = table, key
    events = _typed_events(raw, keys, options, reading)
    tables = {role: _attributes(*found, role, events, options, reading) for role, found in described.items()}
    for role, attributes in tables.items() if must_match else ():
        check_join(role, described[role][1], attributes.ids, events.ids[role].values[1:])
    return events, {"item": Attributes(), "user": Attributes()} | tables


def _given_keys(options: DataOptions) -> dict[str, str | None]:
    return {"user": options.user_col, "item": options.item_col, "time": options.time_col}


def one_row_each(raw: RawTable, options: DataOptions, reading: Reading) -> dict[str, str]:
    """Give each event a row of its own. Returns the names of the key columns."""
    given = _given_keys(options)
    reading.formats["events"], reading.rows["in_files"] = raw.form, len(raw)
    for name, text in options.derivations():
        if name in given.values():  # a key is made from the cells as they are written
            expression = Expression("--derive", text)
            cells = {n: raw.columns[found[0]] for n in expression.names if (found := named(n, raw.columns))}
            raw.columns[name] = expression.evaluate(cells, len(raw))
    if "baskets" not in options.as_is and (nested := nested_items(raw, given["item"])):
        given["item"] = split_records(raw, nested, given["item"])
    # A date in a folder's name gives way to a time in the files, and an empty column to a filled one.
    likelier = [
        n for n, column in raw.columns.items() if n not in raw.partitions and column.null_count < len(raw)
    ]
    keys = {role: find_column(role, name, list(raw.columns), likelier) for role, name in given.items()}
    if len(set(keys.values())) < len(keys):
        raise UserError(
            f"--user-col, --item-col and --time-col must differ, but are {listed(keys.values())}."
        )
    if "baskets" not in options.as_is:
        split_lists(raw, keys["item"])
    reading.rows["read"] = len(raw)
    reading.drop_rows("repeated_header", drop_repeated_headers(raw, keys["time"]))
    if "follow-on" not in options.as_is:
        reading.rows["follow_on"] = fill_follow_on_lines(raw, keys)
    return keys


def _typed_events(raw: RawTable, keys: dict[str, str], options: DataOptions, reading: Reading) -> Events:
    reading.keys.update(keys)
    ids = {role: id_column(keys[role], raw.columns.pop(keys[role])) for role in ("user", "item")}
    for role, column in ids.items():
        if role == "user" or "baskets" not in options.as_is:
            check_single_ids(keys[role], column)
    if all(keys[role] in column.values for role, column in ids.items()) and not options.event_header:
        raise UserError(
            "The events have no header: their first row holds a user and an item. Name the columns in order, "
            "as in --event-header user,item,rating,time."
        )
    # A row of units or totals has neither, and its cells must not decide a column's type.
    keyed = (ids["user"].codes > 0) | (ids["item"].codes > 0)
    reading.drop_rows("no_key", keep_rows(raw, ids, keyed), role="user")
    time, clock = read_times(keys["time"], raw.columns.pop(keys["time"]), options)
    reading.formats["times"] = str(clock)
    unread = _hash_nested(raw)
    columns = typed_columns(raw, "event", ids["user"].codes, options, reading)
    return Events(keys, ids, time, clock, columns, unread)


def _hash_nested(raw: RawTable) -> Hashes | None:
    nested = [c for c in raw.columns.values() if pa.types.is_nested(c.type) and not has_plain_values(c.type)]
    if not nested:
        return None
    cells = {f"c{place}": column for place, column in enumerate(nested)}
    with connect() as db, suppress(duckdb.Error):
        hashes: Hashes = select(db, f"hash({', '.join(cells)})", **cells).to_numpy()
        return hashes
    return np.arange(len(raw), dtype=np.uint64)  # What cannot be compared is no duplicate.


def _attributes(
    raw: RawTable, key: str, role: str, events: Events, options: DataOptions, reading: Reading
) -> Attributes:
    reading.drop("repeated_header", drop_repeated_headers(raw, key), table=role)
    logged = events.ids[role].values[1:]
    keyed = {"": id_column(key, raw.columns.pop(key))}
    footers = {name for name in keyed[""].values[1:] if FOOTER.fullmatch(name)}.difference(logged)
    is_id = np.array([name is not None and name not in footers for name in keyed[""].values])
    reading.drop("no_id", keep_rows(raw, keyed, is_id[keyed[""].codes]), table=role)
    ids = keyed[""]
    columns = typed_columns(raw, role, ids.codes, options, reading)
    digest = digest_rows(hash_rows(columns | keyed, np.zeros(len(ids.codes), np.uint64)))
    reading.drop("repeated_id", len(ids.codes) - (len(ids.values) - 1), table=role)
    for name, column in columns.items():
        merged = usual_values(column, ids.codes, len(ids.values))
        columns[name] = merged.column.take(np.arange(1, len(ids.values)))
        reading.drop("overruled", merged.overruled, column=name, table=role)
    return Attributes(ids.values[1:], columns, digest)


def keep_rows(raw: RawTable, ids: dict[str, Column], kept: NDArray[np.bool_]) -> int:
    """Keep these rows of the table and of the id columns taken from it. Returns how many went."""
    if not kept.all():
        for name in raw.columns:
            raw.columns[name] = raw.columns[name].filter(kept)
        for name in ids:
            ids[name] = compact(ids[name].take(np.flatnonzero(kept)))
    return len(kept) - int(kept.sum())


def drop_repeated_headers(raw: RawTable, key: str) -> int:
    """Files that were joined end to end repeat their header."""
    if raw.columns[key].type != pa.string():
        return 0
    return keep_rows(raw, {}, pc.not_equal(raw.columns[key], key).fill_null(True).to_numpy())


def typed_columns(
    raw: RawTable, role: str, owner: Ints, options: DataOptions, reading: Reading
) -> dict[str, Column]:
    """Row `i` is about the user, or in the items file the item, `owner[i]`."""
    reader = NumberReader(options.decimal, raw.delimiter)
    columns, ambiguous = {}, {}
    for name in list(raw.columns):
        array = raw.columns.pop(name)  # so that each column's text is freed in turn
        if role != "item" and not has_plain_values(array.type) and _is_rare_key(name, array, owner):
            reading.drop("rare_keys", 1)
        elif not has_plain_values(array.type):
            reading.leave_out(role, name, Reason("nested"))
        elif role == "event" and _too_varied(array):
            reading.leave_out(role, name, Reason("too_varied", {"limit": MAX_EVENT_VALUES}))
        else:
            try:
                columns[name] = typed_column(name, array, reader, options)
            except AmbiguousNumber:
                ambiguous[name] = array
    settled = reader.settled()
    for name, array in ambiguous.items():
        columns[name] = typed_column(name, array, settled, options)
        reading.formats[f"decimal mark of {name}"] = f"{settled.decimal} (set it with --decimal)"
    pa.default_memory_pool().release_unused()
    return columns


def _is_rare_key(name: str, array: pa.ChunkedArray, user: Ints) -> bool:
    """Even to say that it is left out would show its name."""
    return "." in name and len(distinct(user[array.is_valid().to_numpy()])) < MIN_SHARERS


def _too_varied(array: pa.ChunkedArray) -> bool:
    if len(array) - array.null_count <= MAX_EVENT_VALUES or pa.types.is_nested(array.type):
        return False
    starts = (array.slice(0, length) for length in (MAX_EVENT_VALUES + 1, len(array)))  # a row id shows early
    return any(pc.count_distinct(start).as_py() > MAX_EVENT_VALUES for start in starts)
