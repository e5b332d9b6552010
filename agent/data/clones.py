"""Accounts that one actor runs. Their choices are one piece of evidence, however many there are."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.sparse import coo_array, csgraph

from agent.data.arrays import distinct, owners, spans
from agent.data.hashing import Hashes, mix
from agent.data.limits import MIN_USERS
from agent.data.load import EventLog
from certifier.pools import Floats, Ints, Mask, ordered_by

MIN_SHARED = 3
MIN_HASHES = 12
TIMED_SURPRISE = 7
"""In nats. Three or more like accounts that keep time this closely are clones, whatever their items."""
CROWD = 10
"""So many like accounts are no lucky pair among all pairs, and need less evidence."""
MAX_COMPARED_EVENTS = 4_000_000


def find_clones(log: EventLog) -> Mask:
    """All but one user of each group whose sequences are too alike to be chance."""
    offsets, time, users = log.offsets, log.events.time, len(log.user_ids)
    item, start = _in_item_order(log), time[offsets[:-1]]
    whole = _sequence_hashes(offsets, item)
    if len(distinct(whole.view(np.int64))) < MIN_USERS:  # Too few sequences to tell what chance would give.
        return np.zeros(users, bool)
    pairs, bucket = _like_pairs(offsets, item, start, whole)
    begins, lasts = _closeness(start, pairs), _closeness(time[offsets[1:] - 1] - start, pairs)
    timed = begins + lasts - np.log(bucket) >= TIMED_SURPRISE
    heads, tails = (
        np.ptp(item[np.add.outer(at[pairs], [0, 1])], axis=0) for at in (offsets, offsets[1:] - 2)
    )
    # Comparing sequences is the costly part, so the likeliest pairs go first.
    likely = np.argsort(~timed, kind="stable")
    likely = likely[(timed | ~heads.any(axis=1) | ~tails.any(axis=1))[likely]]
    compared = np.cumsum(np.diff(offsets)[pairs[0, likely]])
    likely = likely[compared <= MAX_COMPARED_EVENTS]
    if not len(likely):
        return np.zeros(users, bool)
    pairs, timed = pairs[:, likely], timed[likely]

    def groups(linked: Mask) -> tuple[Ints, Ints]:
        """Each user's group, and its size."""
        graph = coo_array((np.ones(linked.sum(), bool), tuple(pairs[:, linked])), (users, users))
        labels = csgraph.connected_components(graph, directed=False)[1]
        return labels, np.bincount(labels)[labels]

    steps = item.astype(np.int64) + (np.roll(item, 1).astype(np.int64) + 1 << 32)
    steps[offsets[:-1]] = item[offsets[:-1]]
    by_step, by_item = _Overlap.of(offsets, steps, pairs), _Overlap.of(offsets, item, pairs)
    crowd = groups(by_step.alike)[1]
    # Suspects must not vouch for one another, so chance is judged by everyone else.
    chance = _chances(steps[spans(offsets, np.flatnonzero(crowd == 1))[1]], by_step.value)
    tries = np.diff(offsets)[pairs].max(axis=0) / by_item.larger
    first, surprise = by_step.value >> 32 == 0, -np.log(np.minimum(chance * tries[by_step.pair], 1))
    opening, later = (np.bincount(by_step.pair, surprise * part, len(likely)) for part in (first, ~first))
    by_steps = later - by_step.log_choices
    # People who come at one moment see the same first item, so only one of the two counts.
    with_times = by_steps + np.maximum(opening, begins[likely]) + lasts[likely] - np.log(bucket[likely] / 2)
    in_crowd = (crowd[pairs[0]] >= CROWD) & (opening + by_steps >= np.log(100 * users))
    sure = by_step.alike & (in_crowd | (with_times >= np.log(100 * users**2)))
    # In a large bucket, chance links a few. Clones fill much of theirs.
    timed &= by_item.alike
    size = groups(sure | timed)[1]
    group, _ = groups(sure | (timed & (size[pairs[0]] >= np.maximum(bucket[likely] / 4, 3))))
    by_key, clones = np.argsort(log.user_keys), np.ones(users, bool)
    _, firsts = np.unique(group[by_key], return_index=True)
    clones[by_key[firsts]] = False
    return clones


def _in_item_order(log: EventLog) -> Ints:
    """The log orders a basket differently for each user."""
    later = np.append(True, np.diff(log.events.time) != 0)
    later[log.offsets[:-1]] = True
    if later.all():
        return log.item
    packed = np.cumsum(later) << 32 | log.item
    packed.sort()
    return packed.astype(np.int32)


def _sequence_hashes(offsets: Ints, item: Ints) -> Hashes:
    placed = np.arange(len(item), dtype=np.int64)
    placed -= np.repeat(offsets[:-1].astype(np.int32), np.diff(offsets))
    placed <<= 32
    placed += item + 1
    return np.add.reduceat(mix(placed.view(np.uint64)), offsets[:-1])


def _like_pairs(offsets: Ints, item: Ints, start: Ints, whole: Hashes) -> tuple[Ints, Ints]:
    """Users who are next in time within a MinHash bucket of their items, and the size of that bucket."""
    codes = mix(np.arange(1, (int(item.max()) + 1) * MIN_HASHES + 1, dtype=np.uint64)).astype(np.uint32)
    least = [np.minimum.reduceat(row[item], offsets[:-1]) for row in codes.reshape(MIN_HASHES, -1)]
    bands = [whole, *(a.astype(np.uint64) << 32 | b for a, b in zip(least[::2], least[1::2], strict=True))]
    by_start = np.flatnonzero(np.diff(offsets) >= MIN_SHARED)
    by_start = by_start[np.argsort(start[by_start], kind="stable")]
    found = []
    for band in bands:
        order = ordered_by(by_start, label := (mix(band.copy()) >> 33).astype(np.int64))
        same = np.diff(label[order]) == 0
        bucket = np.cumsum(~same)[same]
        found.append(np.stack([order[:-1][same], order[1:][same], np.bincount(bucket)[bucket] + 1]))
    pairs = np.concatenate(found, axis=1)
    agreeing = sum(hashes[pairs[0]] == hashes[pairs[1]] for hashes in least)
    pairs = pairs[:, agreeing >= MIN_HASHES / 3]
    pairs = pairs[:, np.unique(pairs[0] << 32 | pairs[1], return_index=True)[1]]
    return pairs[:2], pairs[2]


def _closeness(values: Ints, pairs: Ints) -> Floats:
    """How rare it is, in nats, for two users' values to be so close."""
    ordered, ends = np.sort(values), values[pairs]
    between = np.searchsorted(ordered, ends.max(axis=0), "right") - np.searchsorted(ordered, ends.min(axis=0))
    surprise: Floats = np.maximum(np.log(len(values) / (2 * between - 2)), 0)
    return surprise


@dataclass(frozen=True)
class _Overlap:
    """The distinct values that pairs of users share."""

    pair: Ints
    value: Ints
    shared: Ints
    larger: Ints
    """For each pair, how many values the one with more has."""

    @classmethod
    def of(cls, offsets: Ints, values: Ints, pairs: Ints) -> _Overlap:
        (left, first), (right, second) = (spans(offsets, side) for side in pairs)
        known, code = np.unique(values[np.append(first, second)], return_inverse=True)
        sides = (
            distinct(owners(left) << 32 | code[: len(first)]),
            distinct(owners(right) << 32 | code[len(first) :]),
        )
        both = np.intersect1d(*sides, assume_unique=True)
        shared, *sizes = (np.bincount(keys >> 32, minlength=pairs.shape[1]) for keys in (both, *sides))
        return cls(both >> 32, known[both & 0xFFFFFFFF], shared, np.maximum(*sizes))

    @property
    def alike(self) -> Mask:
        return (self.shared >= MIN_SHARED) & (2 * self.shared >= self.larger)

    @property
    def log_choices(self) -> Floats:
        """In how many ways so many values could have matched."""
        factorials = np.append(0, np.cumsum(np.log(np.arange(1, self.larger.max() + 1))))
        ways: Floats = (
            factorials[self.larger] - factorials[self.shared] - factorials[self.larger - self.shared]
        )
        return ways


def _chances(others: Ints, step: Ints) -> Floats:
    """Of each step from item to item. It is unlikely only as far as `others` went elsewhere from there."""
    others.sort()
    taken = np.searchsorted(others, step, "right") - np.searchsorted(others, step)
    offered = np.diff(np.searchsorted(others, np.add.outer([0, 1], step >> 32) << 32), axis=0)[0]
    chosen = np.bincount(others & 0xFFFFFFFF, minlength=int((step & 0xFFFFFFFF).max(initial=0)) + 1)
    return np.maximum((taken + 1) / (offered + 1), chosen[step & 0xFFFFFFFF] / max(len(others), 1))
