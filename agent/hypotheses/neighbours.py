"""Which items go together, and which come next, counted on other users' histories.

Users fall into folds, and a user's neighbours are counted on the other folds. Otherwise their own
history would vote for itself, and plain repeat buying would pass as co-occurrence.
"""

import threading
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from agent.data.arrays import Histories, owners, ranges
from agent.data.dataset import Population
from certifier.pools import Ints

FOLDS = 5
RECENT_EVENTS, FOLLOWED_EVENTS = 64, 256
"""What goes together, and what comes next, is counted among so many of each user's latest events."""
MAX_PAIRS = 20_000_000
"""Past this many pairs, a random sample of the users is counted."""
NEXT_WEIGHTS = (6, 3, 2)
SHRINKAGE = 20
"""Keeps one chance meeting with a rare item from outranking many with a common one."""
TABLE_DEPTHS = (128, 1024)
BATCH_PRODUCTS = 1_000_000

_building = [threading.Lock() for _ in range(61)]
"""A lock cannot be pickled, so each set of tables takes one of these."""


def folds_of(population: Population) -> Ints:
    return (population.user_keys % np.uint64(FOLDS)).astype(np.int8)


class Neighbours:
    def __init__(self, population: Population) -> None:
        order = np.argsort(population.user_keys, kind="stable")
        lengths = np.minimum(np.diff(population.histories.offsets)[order], RECENT_EVENTS)
        counted = order[np.cumsum(lengths**2) <= MAX_PAIRS]
        histories, ends = population.histories, population.histories.offsets[counted + 1]
        offsets, events = ranges(np.maximum(ends - FOLLOWED_EVENTS, histories.offsets[counted]), ends)
        self._histories = Histories(offsets, histories.item[events], histories.time[events], {}, {})
        self._folds = folds_of(population)[counted]
        self._items = len(population.item_ids)
        self._tables: dict[tuple[str, int, bool], list[sparse.csr_array]] = {}

    def nearest(
        self, kind: str, seeds: sparse.csr_array, folds: Ints | None, k: Ints, depth: int = 0
    ) -> tuple[Ints, Ints, Any]:
        """The row of `seeds`, item and score of each row's `k` nearest other items, nearest first.

        With no `folds`, all users are counted: that suits a ranker, which weighs own items apart.
        Each seed votes for `depth` items, or by default for as many as suit `k`.
        """
        key = kind, depth or TABLE_DEPTHS[int(k.max(initial=0) > 2 * TABLE_DEPTHS[0])], folds is not None
        with _building[id(self) % len(_building)]:
            if key not in self._tables:
                self._tables[key] = self._build(*key)
        found: list[tuple[Ints, Ints, Any]] = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
        for fold, table in enumerate(self._tables[key]):
            rows = np.arange(len(k)) if folds is None else np.flatnonzero(folds == fold)
            for start, stop in batches(np.minimum(np.diff(seeds.indptr)[rows] * key[1], self._items)):
                batch = rows[start:stop]
                given = seeds[batch]  # In the table's own types, or SciPy would convert the table each time.
                parts = (
                    given.data.astype(np.float32),
                    given.indices.astype(np.int32),
                    given.indptr.astype(np.int32),
                )
                row, item, score = largest(sparse.csr_array(parts, given.shape) @ table, k[batch])
                found.append((batch[row], item, score))
        row, item, score = map(np.concatenate, zip(*found, strict=True))
        return row, item, score

    def _build(self, kind: str, depth: int, by_fold: bool) -> list[sparse.csr_array]:
        groups = [self._folds != fold for fold in range(FOLDS)] if by_fold else [self._folds >= 0]
        return [self._table(kind, self._histories.take(np.flatnonzero(users)), depth) for users in groups]

    def _table(self, kind: str, histories: Histories, depth: int) -> sparse.csr_array:
        chosen = _recent(histories, self._items)
        pairs = chosen.T.tocsr() @ chosen if kind == "chosen_with" else _following(histories, self._items)
        total = np.bincount(chosen.indices, minlength=self._items)
        of_seed, of_item = (((total + added) ** -0.5).astype(np.float32) for added in (1, SHRINKAGE))
        found = []
        for start, stop in batches(np.diff(pairs.indptr)):
            scores = pairs[start:stop]
            scores.data = (
                scores.data
                * np.repeat(of_seed[start:stop], np.diff(scores.indptr))
                * of_item.take(scores.indices)
            )
            row, item, score = largest(scores, np.full(stop - start, depth))
            # A seed's own column then turns negative in any product, and `largest` leaves it out.
            ends = np.searchsorted(row, np.arange(1, stop - start + 1))
            items = np.insert(item.astype(np.int32), ends, np.arange(start, stop))
            starts = np.append(0, ends + np.arange(1, stop - start + 1)).astype(np.int32)
            found.append(sparse.csr_array((np.insert(score, ends, -1e9), items, starts), scores.shape))
        return sparse.vstack(found, format="csr")


def batches(work: Ints) -> list[tuple[int, int]]:
    """Consecutive rows with a bounded amount of work, which bounds the memory."""
    cuts = np.flatnonzero(np.diff(np.cumsum(work, dtype=np.int64) // BATCH_PRODUCTS)) + 1
    return list(pairwise([0, *cuts.tolist(), len(work)]))


def _counted(rows: Ints, columns: Ints, weights: Ints | None, shape: tuple[int, int]) -> sparse.csr_array:
    """Each cell's sum of weights under 8, or with none a 1. One sort is far quicker than SciPy's own."""
    keys = np.sort((rows.astype(np.int64) << 24 | columns) << 3 | (0 if weights is None else weights))
    firsts = np.flatnonzero(np.diff(keys >> 3, prepend=-1))
    sums = np.ones(len(firsts)) if weights is None or not len(keys) else np.add.reduceat(keys & 7, firsts)
    cells = keys[firsts] >> 3
    starts = np.searchsorted(cells, np.arange(shape[0] + 1) << 24).astype(np.int32)
    return sparse.csr_array((sums.astype(np.float32), (cells & 0xFFFFFF).astype(np.int32), starts), shape)


def _recent(histories: Histories, items: int) -> sparse.csr_array:
    offsets, events = histories.latest(RECENT_EVENTS)
    return _counted(owners(offsets), histories.item[events], None, (len(histories), items))


def _following(histories: Histories, items: int) -> sparse.csr_array:
    """Each event is paired with the first few that come strictly later."""
    user = owners(histories.offsets)
    starts_moment = (np.diff(user, prepend=-1) != 0) | (np.diff(histories.time, prepend=0) != 0)
    later = np.append(np.flatnonzero(starts_moment), len(user))[np.cumsum(starts_moment)]
    last = histories.last[user]
    firsts = [np.flatnonzero(later + lag <= last) for lag in range(len(NEXT_WEIGHTS))]
    nexts = np.concatenate([later[events] + lag for lag, events in enumerate(firsts)])
    weights = np.repeat(NEXT_WEIGHTS, list(map(len, firsts)))
    return _counted(histories.item[np.concatenate(firsts)], histories.item[nexts], weights, (items, items))


def largest(scores: sparse.csr_array, k: Ints) -> tuple[Ints, Ints, Any]:
    """Each row's `k` largest positive entries. One integer sort ranks all rows, with a fixed tie-break."""
    grade = np.maximum(scores.data.astype(np.float32, copy=False).view(np.int32), 0) >> 15
    keys = np.repeat(np.arange(len(k), dtype=np.int64) << 40 | 0xFFFF << 24, np.diff(scores.indptr))
    keys -= grade.astype(np.int64) << 24
    keys |= scores.indices
    keys.sort()
    starts = scores.indptr[:-1].astype(np.int64)
    positive_ends = np.searchsorted(keys, np.arange(len(k), dtype=np.int64) << 40 | 0xFFFF << 24)
    keys = keys[ranges(starts, np.minimum(starts + k, positive_ends))[1]]
    kept = ((0xFFFF - (keys >> 24 & 0xFFFF)) << 15).astype(np.int32).view(np.float32)
    return keys >> 40, keys & 0xFFFFFF, kept
