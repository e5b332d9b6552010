"""Building the population from history rows. No held-out row is looked at here."""

from dataclasses import dataclass

import numpy as np

from agent.data.attributes import copies_ids, find_owner, names_users
from agent.data.columns import compact
from agent.data.dataset import Column, Histories, Ints, Population
from agent.data.hashing import Hashes
from agent.data.names import identifiers, named
from agent.data.numbers import parse_number
from agent.data.tables import Attributes, Events, Notes


@dataclass
class Log:
    """The kept events in order: user `u` owns rows `offsets[u]:offsets[u + 1]`."""

    events: Events
    offsets: Ints
    item: Ints
    user_ids: list[str]
    user_keys: Hashes
    item_ids: list[str]
    tables: dict[str, Attributes]
    notes: Notes
    digest: str


def build_population(log: Log, users: Ints, offsets: Ints, rows: Ints) -> Population:
    """The given users, whose histories are `rows[offsets[u]:offsets[u + 1]]`."""
    notes = log.notes
    ids = {"item": log.item_ids, "user": [log.user_ids[user] for user in users.tolist()]}
    item = log.item[rows].astype(np.int32, copy=False)
    unit = np.repeat(np.arange(len(users), dtype=np.int32), np.diff(offsets))
    columns = {role: table.columns_for(ids[role]) for role, table in log.tables.items()}
    columns["event"] = {}
    for role, table in log.tables.items():
        if table.ids and (absent := int((table.rows_of(ids[role]) < 0).sum())):
            notes.choices[f"{role}s with no row of their own"] = f"{absent:,}, kept with missing values"

    origins = {}
    owners: dict[str, tuple[Ints, int]] = {"item": (item, len(ids["item"])), "user": (unit, len(users))}
    for name, whole in log.events.columns.items():
        column = whole.take(rows)
        if copies_ids(column, unit, ids["user"]):
            notes.leave_out("event", name, "it repeats the user's id")
        elif (found := find_owner(column, owners)) and not named(name, columns[found[0]]):
            role, usual = found
            columns[role][name] = usual.column
            origins[role, name] = (
                f"; each {role}'s usual value in the histories ({usual.overruled:,} rows differ)"
            )
        elif found and found[0] == "user":
            notes.leave_out("event", name, "the users have the same column")
        else:
            columns["event"][name] = column
    for name, column in list(columns["user"].items()):
        if copies_ids(column, np.arange(len(users)), ids["user"]) or names_users(column):
            notes.leave_out("user", name, "it identifies the user")
            del columns["user"][name]

    final: dict[str, dict[str, Column]] = {"item": {}, "event": {}, "user": {}}
    for role, kept in final.items():
        taken = list(final["item"]) if role == "event" else []
        for name, word in identifiers(columns[role], taken, "event_").items():
            column = compact(columns[role].pop(name))
            if len(column.values) == 1:
                notes.leave_out(role, name, "it is empty")
                continue
            kept[word] = column
            renamed = "" if word == name else f"; called {word}"
            notes.choices[f"{role} column {name}"] = _kind(column) + renamed + origins.get((role, name), "")

    time = log.events.clock.wall(log.events.time[rows])
    histories = Histories(offsets, item, time, final["event"], final["user"])
    return Population(
        ids["user"],
        log.user_keys[users],
        histories,
        ids["item"],
        final["item"],
        notes.choices,
        notes.dropped,
        log.digest,
    )


def _kind(column: Column) -> str:
    """The column's kind, and for text that is nearly all numbers, why it is text."""
    if column.kind == "text" and len(column.values) < 10_000:
        words = sum(parse_number(value, "point") is None for value in column.values[1:])
        if 0 < words < len(column.values) / 4:
            return f"text, since {words} of its {len(column.values) - 1} values are not numbers"
    return column.kind
