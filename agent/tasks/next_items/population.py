"""From an event log to units. The population is built from history rows alone."""

import numpy as np

from agent.data.attributes import copies_ids, find_owner, names_users
from agent.data.columns import compact
from agent.data.dataset import Column, Dataset, Histories, Ints, Population
from agent.data.load import EventLog, load
from agent.data.names import identifiers, named
from agent.data.numbers import parse_number
from agent.data.options import DataOptions, Sources
from agent.errors import UserError
from agent.tasks.next_items.holdout import cut_users, held_out_items


def build_population(log: EventLog, users: Ints, offsets: Ints, rows: Ints) -> Population:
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


def load_dataset(sources: Sources, options: DataOptions, seed: int) -> Dataset:
    """One unit for each user who has both a history and an outcome."""
    log = load(sources, options, seed)
    notes = log.notes
    notes.choices |= {"holdout": options.holdout, "target": options.target}
    if options.min_gap is not None:
        notes.choices["least gap before the holdout"] = options.min_gap
    cuts, failures = cut_users(log.offsets, log.events.time, log.user_keys, log.events.clock, options)
    usable = np.ones(len(log.user_ids), bool)
    for reason, failed in failures.items():
        notes.drop(reason, (usable & failed).sum())
        usable &= ~failed
    users = np.flatnonzero(usable)
    notes.drop("rows after a random holdout", (log.offsets[1:] - cuts.end)[users].sum())
    outcomes = held_out_items(cuts.take(users), log.item, options.target)
    with_outcome = np.flatnonzero(outcomes.sizes)
    notes.drop(f"users with no {options.target} item held out", len(users) - len(with_outcome))
    users = users[with_outcome]
    if not len(users):
        raise UserError(
            f"No user has both a history and an outcome under --holdout {options.holdout}. "
            f"Dropped: {notes.summary()}. Check the user and time columns, or try another holdout."
        )
    return Dataset(build_population(log, users, *cuts.take(users).history()), outcomes.take(with_outcome))


def load_whole(sources: Sources, options: DataOptions, seed: int) -> Population:
    """Every user who has an event, with nothing held out."""
    log = load(sources, options, seed)
    return build_population(log, np.arange(len(log.user_ids)), log.offsets, np.arange(len(log.item)))
