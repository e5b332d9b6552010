"""From a user's files to units: read, type, shape, order, split."""

from hashlib import sha256

import numpy as np

from agent.data.columns import compact
from agent.data.dataset import Dataset, Population
from agent.data.hashing import digest_rows, hash_rows, hash_values, mix
from agent.data.limits import MAX_EVENTS_PER_USER
from agent.data.options import DataOptions, Sources
from agent.data.population import Log, build_population
from agent.data.shaping import derive_columns, drop_rows
from agent.data.split import cut_users, event_order, held_out_items
from agent.data.tables import Attributes, Notes, read_attributes, read_events
from agent.errors import UserError


def load(sources: Sources, options: DataOptions, seed: int) -> Dataset:
    """One unit for each user who has both a history and an outcome."""
    log = _read_log(sources, options, seed)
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
    log = _read_log(sources, options, seed)
    return build_population(log, np.arange(len(log.user_ids)), log.offsets, np.arange(len(log.item)))


def _read_log(sources: Sources, options: DataOptions, seed: int) -> Log:
    notes = Notes()
    events = read_events(sources.events, options, notes)
    tables = {
        role: read_attributes(source, role, events, options, notes)
        for role, source in (("item", sources.items), ("user", sources.users))
    }
    contents = hash_rows(events.columns, mix(events.time.astype(np.uint64)))
    digests = [digest_rows(hash_rows(events.ids, contents)), *(table.digest for table in tables.values())]
    derive_columns(events, tables, options, notes)
    contents = contents[drop_rows(events, tables, options, notes)]

    user, item = compact(events.ids.pop("user")), compact(events.ids.pop("item"))
    counts = np.bincount(user.codes)
    if counts.max() > MAX_EVENTS_PER_USER:
        raise UserError(
            f"User {user.values[counts.argmax()]!r} has {counts.max():,} events; the limit is "
            f"{MAX_EVENTS_PER_USER:,}. If that is a guest account or a robot, leave it out with --where."
        )
    keys = hash_values(user.values, f"user {seed}")
    # Within a timestamp the order is a hash of user, item and time; the other cells only break its ties.
    ties = keys[user.codes]
    ties += hash_values(item.values)[item.codes]
    ties += events.time.view(np.uint64)
    mix(ties)
    ties &= 0xFFFFFFFF00000000
    contents >>= 32
    ties |= contents
    del contents
    order = event_order(user.codes, events.time, ties)
    del ties
    events.keep(order)

    item_ids = sorted({*tables["item"].ids, *item.values[1:]})
    in_catalogue = Attributes(item_ids).rows_of(item.values)[item.codes[order]]
    digest = sha256(b"/".join(digests)).hexdigest()
    return Log(
        events, np.cumsum(counts), in_catalogue, user.values[1:], keys[1:], item_ids, tables, notes, digest
    )
