"""From a user's files to an event log: read, type, shape, order."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np

from agent.data.arrays import Column, distinct_rows, ranges
from agent.data.columns import blank_ids, compact, id_column
from agent.data.dates import DATES
from agent.data.extent import Extent, event_hashes, log_extent
from agent.data.hashing import Hashes, digest_rows, hash_rows, hash_values, mix
from agent.data.limits import MAX_EVENTS_PER_USER
from agent.data.options import DataOptions, Sources
from agent.data.partitions import Partitions, Reader, partitioned
from agent.data.places import key_at, keys_of
from agent.data.read import RawTable, read_table
from agent.data.reading import Kind, Reading
from agent.data.shaping import derive_columns, drop_rows
from agent.data.tables import (
    Attributes,
    Events,
    expected_beside,
    expected_events,
    keep_rows,
    one_row_each,
    typed_tables,
)
from agent.errors import NoEvents, UserError
from certifier.pools import Ints

OTHER_ITEM = "(other)"
"""Stands for any item of a large log that its sample and its items file lack."""


@dataclass
class EventLog:
    """The kept events in order: user `u` owns rows `offsets[u]:offsets[u + 1]`."""

    events: Events
    offsets: Ints
    item: Ints
    user_ids: list[str]
    user_keys: Hashes
    item_ids: list[str]
    item_rows: Ints
    """Each item's row among the items, or -1."""
    tables: dict[str, Attributes]
    reading: Reading
    digest: str
    extent: Extent
    rest: Rest | None = None

    def with_columns(self, wanted: Callable[[str], bool]) -> EventLog:
        def kept(columns: dict[str, Column]) -> dict[str, Column]:
            return {name: column for name, column in columns.items() if wanted(name)}

        tables = {role: replace(table, columns=kept(table.columns)) for role, table in self.tables.items()}
        return replace(self, events=replace(self.events, columns=kept(self.events.columns)), tables=tables)

    def of_users(self, users: Ints, ends: Ints | None = None) -> EventLog:
        """Each one's events, up to the row in `ends`."""
        offsets, rows = ranges(self.offsets[users], self.offsets[users + 1] if ends is None else ends)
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
            rest=None,
        )


@dataclass(frozen=True)
class Rest:
    """The partitions of a large log beyond the one that is held, and how to read them as that one was."""

    partitions: Partitions
    items: Attributes
    """As in their file: `--derive` is applied with each partition."""
    item_ids: list[str]
    options: DataOptions

    @property
    def numbers(self) -> range:
        return range(1, len(self.partitions.rows))

    def log(self, number: int, first_place: float = 0) -> EventLog | None:
        """Of the users from this place on, with the sample's catalogue. None if no event is left."""
        (raw, beside), keys, reading = self.partitions.read(number), self.partitions.keys, Reading()
        if first_place:
            ids = id_column(keys["user"], raw.columns[keys["user"]])
            keep_rows(raw, {}, (keys_of(ids.values) >= key_at(first_place))[ids.codes])
        if blank_ids(raw.columns[keys["user"]]).all():
            return None
        items = replace(self.items, columns=dict(self.items.columns))
        try:
            events, tables = typed_tables(raw, keys, beside, self.options, reading, must_match=False)
            log = _ordered(events, tables | {"item": items}, self.options, reading)
        except NoEvents:
            return None
        rows = Attributes(self.item_ids).rows_of(log.item_ids)
        item = np.where(rows < 0, self.item_ids.index(OTHER_ITEM), rows)[log.item]
        return replace(log, item=item, item_ids=self.item_ids, item_rows=self.items.rows_of(self.item_ids))


def load(
    sources: Sources,
    options: DataOptions,
    split: int = 0,
    after: int | None = None,
    reader: Reader | None = None,
    overlaps: bool = False,
) -> EventLog:
    """`after` is the end of a study's earlier data, and `overlaps` is as in `Extent`."""
    reading, beside = Reading(), dict[str, RawTable]()
    if partitions := partitioned(sources, options, reader or Reader()):
        (raw, beside), keys = partitions.read(0), partitions.keys
        partitions.account(reading)
    else:
        raw = read_table(sources.events, expected_events(options), options)
        keys = one_row_each(raw, options, reading)
    for role, source in (("item", sources.items), ("user", sources.users)):
        if source is not None and role not in beside:
            beside[role] = read_table(source, expected_beside(role, keys, options), options)
    beside = dict(sorted(beside.items()))
    events, tables = typed_tables(raw, keys, beside, options, reading)
    del raw, beside
    if overlaps:
        reading.drop_rows("seen_before", _drop_repeats(events, after or 0))
    if not partitions or not partitions.rows[1:]:
        log = _ordered(events, tables, options, reading, split, after)
        return replace(log, extent=log.extent.model_copy(update={"overlaps": overlaps}))
    joined = keys["user"], reading.formats.get("id column of the users")
    if joined != (partitions.keys["user"], partitions.users[0].keys["user"] if partitions.users else None):
        raise UserError("In a log this large, the users' id column must have the name that the events' has.")
    items = replace(tables["item"], columns=dict(tables["item"].columns))
    log = _ordered(events, tables, options, reading, split, after, other_item=True)
    kinds = {
        k: [name for t in (events.columns, tables["user"].columns) for name, c in t.items() if c.kind == k]
        for k in ("number", "text")
    }
    alike: dict[str, object] = {"numbers": kinds["number"], "categories": kinds["text"]}
    alike["as_is"] = *options.as_is, "joins"
    if events.clock.reading in DATES:  # A small partition may not show whether days come first.
        alike["time_format"] = events.clock.reading
    rest = Rest(
        replace(partitions, events=[replace(p, keys=keys) for p in partitions.events]),
        items,
        log.item_ids,
        options.model_copy(update=alike),
    )
    extent = log.extent.model_copy(update={"buckets": partitions.ranges[0].stop, "overlaps": overlaps})
    return replace(
        log, digest=sha256(log.digest.encode() + partitions.checksum).hexdigest(), extent=extent, rest=rest
    )


def _drop_repeats(events: Events, until: int) -> int:
    """An earlier event that two exports hold may differ in a cell, such as its status. The first stands."""
    first, _ = distinct_rows(events.ids["user"].codes, events.ids["item"].codes, events.time)
    kept = events.time > until
    kept[first] = True
    events.keep(kept)
    return int(np.count_nonzero(~kept))


def _ordered(
    events: Events,
    tables: dict[str, Attributes],
    options: DataOptions,
    reading: Reading,
    split: int = 0,
    after: int | None = None,
    other_item: bool = False,
) -> EventLog:
    contents = hash_rows(events.columns, mix(events.time.astype(np.uint64)))
    digests = [digest_rows(hash_rows(events.ids, contents)), *(table.digest for table in tables.values())]
    kinds, time = _kinds(events, tables, reading), events.time
    keys = [keys_of(events.ids["user"].values, split), hash_values(events.ids["item"].values)]
    ties = event_hashes(keys[0][events.ids["user"].codes], keys[1][events.ids["item"].codes], time)
    derive_columns(events, tables, options)
    kept = np.arange(len(time))[drop_rows(events, tables, options, reading)]
    extent = log_extent(ties, time, kept, events.clock, kinds, after)
    contents, ties = contents[kept], ties[kept]
    del time, kept

    user_keys = keys[0][np.bincount(events.ids["user"].codes, minlength=len(keys[0])) > 0]
    user, item = compact(events.ids.pop("user")), compact(events.ids.pop("item"))
    counts = np.bincount(user.codes)
    if counts.max() > MAX_EVENTS_PER_USER:
        raise UserError(
            f"User {user.values[counts.argmax()]!r} has {counts.max():,} events; the limit is "
            f"{MAX_EVENTS_PER_USER:,}. If that is a guest account or a robot, leave it out with --where."
        )
    # Within a timestamp the order is a hash of user, item and time; the other cells only break its ties.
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

    item_ids = sorted({*tables["item"].ids, *item.values[1:], *[OTHER_ITEM] * other_item})
    in_catalogue = Attributes(item_ids).rows_of(item.values)[item.codes[order]]
    digest = sha256(b"/".join(digests)).hexdigest()
    return EventLog(
        events,
        np.cumsum(counts),
        in_catalogue,
        user.values[1:],
        user_keys,
        item_ids,
        tables["item"].rows_of(item_ids),
        tables,
        reading,
        digest,
        extent,
    )


def _kinds(events: Events, tables: dict[str, Attributes], reading: Reading) -> dict[str, Kind | None]:
    """Of the columns that may be named."""
    kinds: dict[str, Kind | None] = {
        f"{choice.table} column {choice.name}": None for choice in reading.columns
    }
    for role, columns in {"event": events.columns, **{role: t.columns for role, t in tables.items()}}.items():
        for name, column in columns.items():
            if "." not in name:  # A nested key may be data.
                kinds[f"{role} column {name}"] = column.kind if len(column.values) > 1 else None
    return kinds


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
