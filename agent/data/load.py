"""From a user's files to an event log: read, type, shape, order."""

from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np

from agent.data.arrays import spans
from agent.data.columns import compact
from agent.data.hashing import Hashes, digest_rows, hash_rows, hash_values, mix
from agent.data.limits import MAX_EVENTS_PER_USER
from agent.data.options import DataOptions, Sources
from agent.data.reading import Reading
from agent.data.shaping import derive_columns, drop_rows
from agent.data.tables import Attributes, Events, read_tables
from agent.errors import UserError
from certifier.pools import Ints


@dataclass
class EventLog:
    """The kept events in order: user `u` owns rows `offsets[u]:offsets[u + 1]`."""

    events: Events
    offsets: Ints
    item: Ints
    user_ids: list[str]
    user_keys: Hashes
    item_ids: list[str]
    tables: dict[str, Attributes]
    reading: Reading
    digest: str

    def of_users(self, users: Ints) -> "EventLog":
        offsets, rows = spans(self.offsets, users)
        events = replace(self.events, columns=dict(self.events.columns))
        events.keep(rows)
        ids = [self.user_ids[user] for user in users.tolist()]
        return replace(
            self,
            events=events,
            offsets=offsets,
            item=self.item[rows],
            user_ids=ids,
            user_keys=self.user_keys[users],
        )


def load(sources: Sources, options: DataOptions, seed: int) -> EventLog:
    reading = Reading()
    events, tables = read_tables(sources, options, reading)
    contents = hash_rows(events.columns, mix(events.time.astype(np.uint64)))
    digests = [digest_rows(hash_rows(events.ids, contents)), *(table.digest for table in tables.values())]
    derive_columns(events, tables, options)
    contents = contents[drop_rows(events, tables, options, reading)]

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
    # A column of row ids that was too large to keep would have told such rows apart.
    if "duplicates" not in options.as_is and not reading.left_out("too_varied"):
        again = np.ones(len(order) - 1, bool)
        for cells in (ties, events.time, user.codes, item.codes):
            again &= np.diff(cells[order]) == 0
        first = np.append(True, ~again)
        if events.unread is not None and again.any():
            runs = mix(np.cumsum(first, dtype=np.uint64))
            first[np.unique(runs + events.unread[order], return_index=True)[1]] = True
        reading.drop_rows("duplicate", (~first).sum())
        order = order[first]
        counts = np.bincount(user.codes[order])
    del ties
    events.keep(order)

    item_ids = sorted({*tables["item"].ids, *item.values[1:]})
    in_catalogue = Attributes(item_ids).rows_of(item.values)[item.codes[order]]
    digest = sha256(b"/".join(digests)).hexdigest()
    return EventLog(
        events, np.cumsum(counts), in_catalogue, user.values[1:], keys[1:], item_ids, tables, reading, digest
    )


def event_order(user: Ints, time: Ints, ties: Hashes) -> Ints:
    """Rows by user, then time, then hash. Rows that agree in all three are interchangeable."""
    order = np.argsort(time)
    packed = user[order].astype(np.int64)  # sorting values is several times faster than a stable argsort
    packed <<= 32
    packed |= np.arange(len(order), dtype=np.uint32)
    packed.sort()
    packed &= 0xFFFFFFFF
    order = order[packed]
    del packed
    same = (np.diff(user[order]) == 0) & (np.diff(time[order]) == 0)
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    groups = np.cumsum(np.append(True, ~same), dtype=np.int32)[tied]
    by_hash = np.argsort(ties[order[tied]])
    order[tied] = order[tied[by_hash[np.argsort(groups[by_hash], kind="stable")]]]
    return order
