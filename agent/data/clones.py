"""Accounts that one actor runs. Their choices are one piece of evidence, however many there are."""

import numpy as np

from agent.data.arrays import distinct, owners, spans
from agent.data.hashing import Hashes, mix
from agent.data.limits import MIN_USERS
from agent.data.load import EventLog
from certifier.pools import Floats, Ints, Mask, ordered_by

MIN_SHARED = 3
MIN_HASHES = 12
TIMED_SURPRISE = 7
"""In nats. Three or more like accounts that keep time this closely are clones, whatever their items."""
MAX_COMPARED_EVENTS = 4_000_000


def find_clones(log: EventLog) -> Mask:
    """All but one user of each group whose sequences are too alike to be chance."""
    from scipy.sparse import coo_array, csgraph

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
    likely = likely[np.cumsum(np.diff(offsets)[pairs[0, likely]]) <= MAX_COMPARED_EVENTS]
    if not len(likely):
        return np.zeros(users, bool)
    pairs, timed = pairs[:, likely], timed[likely]

    steps = item.astype(np.int64) + (np.roll(item, 1).astype(np.int64) + 1 << 32)
    steps[offsets[:-1]] = item[offsets[:-1]]
    pair, step, alike_steps = _shared(offsets, steps, pairs)
    surprise = _surprise(offsets, steps, whole, step, 1 + (np.ptp(whole[pairs], axis=0) > 0)[pair])
    first = step >> 32 == 0
    opening, later = (np.bincount(pair, surprise * part, len(likely)) for part in (first, ~first))
    # People who come at one moment see the same first item, so only one of the two counts.
    evidence = np.maximum(opening, begins[likely]) + later + lasts[likely] - np.log(bucket[likely] / 2)
    sure = alike_steps & (evidence >= np.log(100 * users**2))
    timed &= _shared(offsets, item, pairs)[2]

    def groups(linked: Mask) -> Ints:
        graph = coo_array((np.ones(linked.sum(), bool), tuple(pairs[:, linked])), (users, users))
        labels: Ints = csgraph.connected_components(graph, directed=False)[1]
        return labels

    loose = groups(sure | timed)
    # In a large bucket, chance links a few. Clones fill much of theirs.
    timed &= np.bincount(loose)[loose[pairs[0]]] >= np.maximum(bucket[likely] / 4, 3)
    group = groups(sure | timed)
    by_key, clones = np.argsort(log.user_keys), np.ones(users, bool)
    clones[by_key[np.unique(group[by_key], return_index=True)[1]]] = False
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
    pairs = pairs[:, sum(hashes[pairs[0]] == hashes[pairs[1]] for hashes in least) >= MIN_HASHES / 3]
    pairs = pairs[:, np.unique(pairs[0] << 32 | pairs[1], return_index=True)[1]]
    return pairs[:2], pairs[2]


def _closeness(values: Ints, pairs: Ints) -> Floats:
    """How rare it is, in nats, for two users' values to be so close."""
    ordered, ends = np.sort(values), values[pairs]
    between = np.searchsorted(ordered, ends.max(axis=0), "right") - np.searchsorted(ordered, ends.min(axis=0))
    surprise: Floats = np.maximum(np.log(len(values) / (2 * between - 2)), 0)
    return surprise


def _shared(offsets: Ints, values: Ints, pairs: Ints) -> tuple[Ints, Ints, Mask]:
    """Each pair with each value that both have; and for each pair, whether that is half of either's."""
    (left, first), (right, second) = (spans(offsets, side) for side in pairs)
    known, code = np.unique(values[np.append(first, second)], return_inverse=True)
    sides = (
        distinct(owners(left) << 32 | code[: len(first)]),
        distinct(owners(right) << 32 | code[len(first) :]),
    )
    both = np.intersect1d(*sides, assume_unique=True)
    shared, *sizes = (np.bincount(keys >> 32, minlength=pairs.shape[1]) for keys in (both, *sides))
    return both >> 32, known[both & 0xFFFFFFFF], (shared >= MIN_SHARED) & (2 * shared >= np.maximum(*sizes))


def _surprise(offsets: Ints, steps: Ints, whole: Hashes, step: Ints, own: Ints) -> Floats:
    """Of each step from item to item, by how often other sequences take it. A series is no surprise."""
    others = np.sort(steps[spans(offsets, np.unique(whole, return_index=True)[1])[1]])
    taken = np.searchsorted(others, step, "right") - np.searchsorted(others, step) - own
    offered = np.bincount(others >> 32)[step >> 32] - own
    chosen = np.bincount(others & 0xFFFFFFFF)
    popularity = np.maximum(chosen[step & 0xFFFFFFFF] / len(others), 1 / np.count_nonzero(chosen))
    surprise: Floats = -np.log(np.maximum(taken / np.maximum(offered, 1), popularity))
    return surprise
