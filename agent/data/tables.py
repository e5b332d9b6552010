"""The events, items and users as typed tables, with their key columns found."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from agent.data.attributes import usual_values
from agent.data.columns import compact, has_plain_values, id_column, typed_column
from agent.data.dataset import Column
from agent.data.hashing import digest_rows, hash_rows
from agent.data.header import Expected
from agent.data.limits import MAX_EVENT_VALUES
from agent.data.names import find_column, listed, named, usual
from agent.data.numbers import AmbiguousNumber, NumberReader
from agent.data.options import DataOptions
from agent.data.read import RawTable, read_table
from agent.data.reading import Reading
from agent.data.sql import Expression
from agent.data.times import Clock, read_times
from agent.errors import UserError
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

    def keep(self, rows: Any) -> None:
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
        rows = self.rows_of(ids) if self.columns else None
        return {
            name: Column(column.kind, column.values, np.append(column.codes, np.int32(0))[rows])
            for name, column in self.columns.items()
        }


def read_events(source: Any, options: DataOptions, reading: Reading) -> Events:
    given = {"user": options.user_col, "item": options.item_col, "time": options.time_col}
    expected = Expected("event", options.event_header, tuple(filter(None, given.values())))
    raw = read_table(source, expected, options.encoding)
    reading.formats["events"] = raw.form
    for name, text in options.derivations():
        if name in given.values():  # a key is made from the cells as they are written
            expression = Expression("--derive", text)
            cells = {n: raw.columns[found[0]] for n in expression.names if (found := named(n, raw.columns))}
            raw.columns[name] = expression.evaluate(cells, len(next(iter(raw.columns.values()))))
    keys = {role: find_column(role, name, list(raw.columns)) for role, name in given.items()}
    if len(set(keys.values())) < len(keys):
        raise UserError(
            f"--user-col, --item-col and --time-col must differ, but are {listed(keys.values())}."
        )
    reading.keys.update(keys)
    _drop_repeated_headers(raw, keys["time"], reading)
    ids = {role: id_column(keys[role], raw.columns.pop(keys[role])) for role in ("user", "item")}
    # A row of units or totals has neither, and its cells must not decide a column's type.
    reading.drop(
        "no_key", _keep_rows(raw, ids, (ids["user"].codes > 0) | (ids["item"].codes > 0)), role="user"
    )
    time, clock = read_times(
        keys["time"], raw.columns.pop(keys["time"]), options.time_format, options.timezone
    )
    reading.formats["times"] = str(clock)
    return Events(keys, ids, time, clock, _typed_columns(raw, "event", options, reading))


def read_attributes(
    source: Any, role: str, events: Events, options: DataOptions, reading: Reading
) -> Attributes:
    """The `item` or `user` table, if there is one."""
    if source is None:
        return Attributes()
    header = options.item_header if role == "item" else options.user_header
    raw = read_table(source, Expected(role, header, (events.keys[role],)), options.encoding)
    reading.formats[f"{role}s"] = raw.form
    names = list(raw.columns)
    key = (named(events.keys[role], names) or usual(role, names) or named("id", names) or names)[0]
    reading.formats[f"id column of the {role}s"] = key
    _drop_repeated_headers(raw, key, reading)
    logged = events.ids[role].values[1:]
    keyed = {"": id_column(key, raw.columns.pop(key))}
    footers = {name for name in keyed[""].values[1:] if FOOTER.fullmatch(name)}.difference(logged)
    is_id = np.array([name is not None and name not in footers for name in keyed[""].values])
    reading.drop("no_id", _keep_rows(raw, keyed, is_id[keyed[""].codes]), table=role)
    ids = keyed[""]
    _check_join(role, key, ids.values[1:], logged)
    columns = _typed_columns(raw, role, options, reading)
    digest = digest_rows(hash_rows(columns | keyed, np.zeros(len(ids.codes), np.uint64)))
    reading.drop("repeated_id", len(ids.codes) - (len(ids.values) - 1), table=role)
    for name, column in columns.items():
        merged = usual_values(column, ids.codes, len(ids.values))
        columns[name] = merged.column.take(np.arange(1, len(ids.values)))
        reading.drop("overruled", merged.overruled, column=name, table=role)
    return Attributes(ids.values[1:], columns, digest)


def _check_join(role: str, key: str, described: list[str], logged: list[str]) -> None:
    unmatched = set(logged).difference(described)
    if key in unmatched:
        raise UserError(f"The {role}s file has no header. Name its columns in order with --{role}-header.")
    spare = {name.lstrip("0"): name for name in set(described).difference(logged)}
    near = sorted(name for name in unmatched if name.lstrip("0") in spare)
    if 2 * len(near) > len(unmatched):
        raise UserError(
            f"The events have the {role} {near[0]!r} where the {role}s have {spare[near[0].lstrip('0')]!r}: "
            "one of them has lost its leading zeros. Export it again with the ids as text."
        )
    if logged and len(unmatched) == len(logged):
        raise UserError(
            f"No {role} in the events ({listed(logged[:3])}) is in column {key!r} of the {role}s "
            f"({listed(described[:3])}). Give the id column the same name in both."
        )


def _keep_rows(raw: RawTable, ids: dict[str, Column], kept: NDArray[np.bool_]) -> int:
    """Keep these rows of the table and of the id columns taken from it. Returns how many went."""
    if not kept.all():
        for name in raw.columns:
            raw.columns[name] = raw.columns[name].filter(kept)
        for name in ids:
            ids[name] = compact(ids[name].take(np.flatnonzero(kept)))
    return len(kept) - int(kept.sum())


def _drop_repeated_headers(raw: RawTable, key: str, reading: Reading) -> None:
    """Files that were joined end to end repeat their header."""
    if raw.columns[key].type == pa.string():
        is_data = pc.not_equal(raw.columns[key], key).fill_null(True).to_numpy()
        reading.drop("repeated_header", _keep_rows(raw, {}, is_data))


def _typed_columns(raw: RawTable, role: str, options: DataOptions, reading: Reading) -> dict[str, Column]:
    reader = NumberReader(options.decimal, raw.delimiter)
    columns, ambiguous = {}, {}
    for name in list(raw.columns):
        array = raw.columns.pop(name)  # so that each column's text is freed in turn
        if not has_plain_values(array.type):
            reading.leave_out(role, name, Reason("nested", detail=str(array.type)))
        elif role == "event" and _too_varied(array):
            reading.leave_out(role, name, Reason("too_varied", {"limit": MAX_EVENT_VALUES}))
        else:
            try:
                columns[name] = typed_column(name, array, reader)
            except AmbiguousNumber:
                ambiguous[name] = array
    settled = reader.settled()
    for name, array in ambiguous.items():
        columns[name] = typed_column(name, array, settled)
        reading.formats[f"decimal mark of {name}"] = f"{settled.decimal} (set it with --decimal)"
    pa.default_memory_pool().release_unused()
    return columns


def _too_varied(array: pa.ChunkedArray) -> bool:
    if len(array) - array.null_count <= MAX_EVENT_VALUES or pa.types.is_nested(array.type):
        return False
    starts = (array.slice(0, length) for length in (MAX_EVENT_VALUES + 1, len(array)))  # a row id shows early
    return any(pc.count_distinct(start).as_py() > MAX_EVENT_VALUES for start in starts)
