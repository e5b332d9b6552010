"""Deriving columns, and choosing the events that are kept."""

from typing import Any

import numpy as np
import pyarrow as pa

from agent.data.columns import typed_column
from agent.data.names import identifier, listed, named
from agent.data.numbers import NumberReader
from agent.data.options import DataOptions
from agent.data.placeholders import placeholder_items, placeholder_users
from agent.data.reading import Reading
from agent.data.returns import find_returns
from agent.data.sql import Expression, Unbound, as_arrow
from agent.data.tables import Attributes, Events
from agent.data.times import NO_TIME, PLACEHOLDER
from agent.errors import NoEvents, UserError
from certifier.pools import Ints, Mask


def derive_columns(events: Events, tables: dict[str, Attributes], options: DataOptions) -> None:
    """A new column joins the items or the users if it needs nothing else, and otherwise the events."""
    for name, text in options.derivations():
        if name in (options.user_col, options.item_col, options.time_col):
            continue
        expression = Expression("--derive", text)
        homes = {_locate(wanted, events, tables) for wanted in expression.names} - {None}
        roles = {home[0] for home in homes if home}
        if len(roles) == 1 and (table := tables.get(roles.pop())):
            found = {n: column_for(n, table.columns) for n in expression.names}
            cells = {n: as_arrow(table.columns[column]) for n, column in found.items() if column}
            home, values = table.columns, expression.evaluate(cells, len(table.ids))
        else:
            home, values = events.columns, on_events(expression, events, tables)
        home[name] = typed_column(name, values, NumberReader("point"), options)


def drop_rows(events: Events, tables: dict[str, Attributes], options: DataOptions, reading: Reading) -> Any:
    """Drop the events that cannot be used or are not wanted. Returns the rows kept."""
    kept = np.ones(len(events.time), bool)

    def drop(code: str, rows: Mask, **figures: str) -> None:
        reading.drop_rows(code, np.count_nonzero(kept & rows), **figures)
        kept[rows] = False

    for role, ids in events.ids.items():
        drop("no_key", ids.codes == 0, role=role)
    drop("no_key", events.time == NO_TIME, role="time")
    if "placeholders" not in options.as_is:
        user, item = events.ids["user"], events.ids["item"]
        drop("placeholder", placeholder_users(user)[user.codes], role="user")
        drop("placeholder", placeholder_items(item, tables["item"].ids)[item.codes], role="item")
        drop("placeholder", events.time == PLACEHOLDER, role="time")
    if "returns" not in options.as_is:
        for name, returned in find_returns(events.columns, events.ids["user"].codes, events.time):
            drop("returns", returned, column=name)
    if options.where is not None:
        expression = Expression("--where", options.where)
        met = on_events(expression, events, tables)
        if met.type != pa.bool_():
            raise expression.error("it must be true or false, as in rating >= 4")
        drop("where", ~met.fill_null(False).to_numpy())
    if not kept.any():
        raise NoEvents(f"No event is left. Dropped: {reading.summary()}.")
    if kept.all():
        return slice(None)
    events.keep(kept)
    return kept


def column_for(wanted: str, names: Any) -> str | None:
    """SQL may name a column as the file does or as hypotheses do."""
    return next(iter(named(wanted, names) or [name for name in names if identifier(name) == wanted]), None)


def _locate(wanted: str, events: Events, tables: dict[str, Attributes]) -> tuple[str, str] | None:
    """The table and column that a name in SQL stands for."""
    if found := column_for(wanted, [*events.columns, *events.keys.values()]):
        return "event", found
    if wanted.lower() in events.keys:
        return "event", events.keys[wanted.lower()]
    return next(
        ((role, found) for role, t in tables.items() if (found := column_for(wanted, t.columns))), None
    )


def on_events(
    expression: Expression, events: Events, tables: dict[str, Attributes], groups: Ints | None = None
) -> pa.ChunkedArray:
    cells, unknown = {}, []
    roles = {name: role for role, name in events.keys.items()}
    for wanted in expression.names:
        role, name = _locate(wanted, events, tables) or (None, wanted)
        if role is None:
            unknown.append(wanted)  # no error yet: it may be a lambda's parameter
        elif role in tables:
            ids = events.ids[role]
            cells[wanted] = as_arrow(tables[role].columns_for(ids.values)[name].take(ids.codes))
        elif roles.get(name) == "time":
            cells[wanted] = pa.array(
                events.clock.wall(events.time), pa.timestamp("us"), mask=events.time <= PLACEHOLDER
            )
        else:
            cells[wanted] = as_arrow(events.ids[roles[name]] if name in roles else events.columns[name])
    try:
        return expression.evaluate(cells, len(events.time), groups)
    except UserError as error:
        if not unknown or not isinstance(error, Unbound):
            raise
        known = [*roles, *events.columns, *(name for table in tables.values() for name in table.columns)]
        raise expression.error(
            f"there is no column {unknown[0]!r}, only {listed(known)}. Text goes in single quotes"
        ) from None
