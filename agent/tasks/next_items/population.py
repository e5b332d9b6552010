"""From an event log to units. The population is built from history rows alone."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from agent.data.arrays import Column, Histories, distinct
from agent.data.attributes import copies_ids, find_owner, names_users
from agent.data.columns import compact, why_text
from agent.data.dataset import Dataset, Population
from agent.data.hashing import mix
from agent.data.load import EventLog, load
from agent.data.names import identifiers, named
from agent.data.options import DataOptions, Sources
from agent.data.privacy import MIN_SHARERS, Gate, shared_values
from agent.data.reading import ColumnChoice, Table
from agent.errors import UserError
from agent.tasks.next_items.holdout import Cuts, cut_between_sittings, held_out_items, rows_before
from agent.tasks.next_items.leaks.columns import leave_out_leaks
from agent.tasks.next_items.leaks.sample import Sample
from agent.tasks.next_items.periods import Periods
from certifier.pools import Ints
from certifier.reasons import Reason

MAX_BACKTEST_EVENTS = 2_000_000


def build_population(log: EventLog, users: Ints, offsets: Ints, rows: Ints) -> Population:
    """The given users, whose histories are `rows[offsets[u]:offsets[u + 1]]`."""
    reading = log.reading
    ids = {"item": log.item_ids, "user": [log.user_ids[user] for user in users.tolist()]}
    item = log.item[rows].astype(np.int32, copy=False)
    unit = np.repeat(np.arange(len(users), dtype=np.int32), np.diff(offsets))
    keys = log.user_keys[users]
    everyone = np.unique(keys, return_inverse=True)[1].astype(np.int32)  # A user may be two units.
    person = everyone[unit]
    described = {"item": log.item_rows, "user": log.tables["user"].rows_of(ids["user"])}
    columns = {role: table.columns_at(described[role]) for role, table in log.tables.items()}
    columns["event"] = {}
    for role, table in log.tables.items():
        if table.ids and (absent := int((described[role] < 0).sum()) - (role == "item" and bool(log.rest))):
            reading.absent[role] = absent

    shared: dict[tuple[str, str], set[Any] | None] = dict.fromkeys(("item", n) for n in columns["item"])
    origins: dict[tuple[str, str], list[Reason]] = {}
    owners: dict[str, tuple[Ints, int]] = {"item": (item, len(ids["item"])), "user": (unit, len(users))}
    for name, whole in log.events.columns.items():
        column = whole.take(rows)
        shared["event", name] = shared_values(column, person)
        if _is_rare_key(name, column, person):
            reading.drop("rare_keys", 1)
        elif copies_ids(column, unit, ids["user"]):
            reading.leave_out("event", name, Reason("copies_id"))
        elif (found := find_owner(column, owners)) and not named(name, columns[found[0]]):
            role, usual = found
            columns[role][name], shared[role, name] = usual.column, shared["event", name]
            origins[role, name] = [Reason("usual_value", {"table": role, "differing": usual.overruled})]
        elif found and found[0] == "user":
            reading.leave_out("event", name, Reason("also_in_users"))
        else:
            columns["event"][name] = column
    for name, column in list(columns["user"].items()):
        shared["user", name] = shared_values(column, everyone)
        if _is_rare_key(name, column, everyone):
            reading.drop("rare_keys", 1)
        elif copies_ids(column, np.arange(len(users)), ids["user"]) or names_users(column):
            reading.leave_out("user", name, Reason("identifies"))
        else:
            continue
        del columns["user"][name]

    chosen = shared_values(Column("text", [None, *ids["item"]], item + 1), person)
    gate = Gate({("item", "item"): chosen | set(log.tables["item"].ids)})
    final: dict[Table, dict[str, Column]] = {"item": {}, "event": {}, "user": {}}
    for home, kept in final.items():
        taken = list(final["item"]) if home == "event" else []
        for name, word in identifiers(columns[home], taken, "event_").items():
            column = compact(columns[home].pop(name))
            if len(column.values) == 1:
                reading.leave_out(home, name, Reason("empty"))
                continue
            gate.shared[home, word] = shared[home, name]
            kept[word], reasons = column, (*why_text(column), *origins.get((home, name), ()))
            reading.columns.append(
                ColumnChoice(table=home, name=name, identifier=word, kind=column.kind, reasons=reasons)
            )

    time = log.events.clock.wall(log.events.time[rows])
    histories = Histories(offsets, item, time, final["event"], final["user"])
    listed = log.item_rows >= 0
    listed[item] = True
    return Population(
        ids["user"], keys, histories, ids["item"], listed, final["item"], reading, gate, log.digest
    )


def _is_rare_key(name: str, column: Column, user: Ints) -> bool:
    """The keys of a nested record may be data too, as in `{"gift": {"Ann Lee": 1}}`."""
    return "." in name and len(distinct(user[column.codes > 0])) < min(MIN_SHARERS, len(distinct(user)))


def load_dataset(sources: Sources, options: DataOptions, split: int = 0) -> Dataset:
    return cut_holdouts(load(sources, options, split), options)


def cut_holdouts(whole: EventLog, options: DataOptions, after: int | None = None) -> Dataset:
    """One unit for each user who has both a history and an outcome. `after` is as for `load`."""
    periods, reading = Periods(whole, options, after, active_only=True), whole.reading
    log = periods.log
    cuts, failures, gap = cut_between_sittings(log, options, periods.first_new)
    users = periods.without(failures)
    outcomes = held_out_items(cuts.take(users), log, options.target)
    periods.drop("no_target", users[outcomes.sizes == 0], target=options.target)
    kept = np.flatnonzero(outcomes.sizes)
    kept = kept[periods.enough(users[kept])]
    users = users[kept]
    newest = users[~periods.earlier[users]]
    reading.drop_rows("after_holdout", (log.offsets[1:] - cuts.end)[newest].sum())
    reading.rows["used"] = int((cuts.end - cuts.start)[newest].sum())
    if not len(users):
        raise UserError(
            f"No user has both a history and an outcome under --holdout {options.holdout}. "
            f"Dropped: {reading.summary()}. Check the user and time columns, or try another holdout."
        )
    cuts = cuts.take(users)
    population = replace(
        build_population(log, users, *cuts.history()), gap=gap, earlier=len(users) - len(newest)
    )
    if "leaks" not in options.as_is:
        leave_out_leaks(population, Sample.of(log, users, cuts, population))
    people = np.flatnonzero(~periods.clones)
    people = people[np.argsort(mix(whole.user_keys[people]), kind="stable")]  # From every place alike.
    sample = people[np.cumsum(np.diff(whole.offsets)[people]) <= MAX_BACKTEST_EVENTS]
    return Dataset(
        population,
        outcomes.take(kept),
        whole.of_users(np.sort(sample)),
        whole.extent,
        None if after else whole.rest,
    )


def population_before(log: EventLog, date: int, until: int) -> tuple[Population, Cuts]:
    """Every user who has an event before `date`, as if the log ended there. Holdouts run to `until`."""
    cuts = Cuts(log.offsets[:-1], rows_before(log, date), rows_before(log, until))
    users = np.flatnonzero(cuts.cut > cuts.start)
    cuts = cuts.take(users)
    return build_population(log, users, *cuts.history()), cuts


def date_of(log: EventLog, at: datetime | None) -> int:
    """On the log's own scale: `at`, or else just after its end. Later rows are accounted for as dropped."""
    time = log.events.time
    date = int(time.max()) + 1 if at is None else log.events.clock.position(at)
    if date <= time.min():
        first = np.datetime64(int(log.events.clock.wall(time).min()), "us").item()
        raise UserError(f"No event comes before --at {at}: the log begins at {first}. Give a later date.")
    log.reading.rows["used"] = int((time < date).sum())
    log.reading.drop_rows("after_date", len(time) - log.reading.rows["used"])
    return date
