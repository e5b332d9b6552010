"""Which items go together, and which come next, counted on other users' histories.

Users fall into folds, and a user's neighbours are counted on the other folds. Otherwise their own
history would vote for itself, and plain repeat buying would pass as co-occurrence.
"""

import threading
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from agent.data.arrays import Histories, owners
from agent.data.dataset import Population
from certifier.pools import Ints

FOLDS = 5
RECENT_EVENTS = 64
"""Co-occurrence is counted among each user's latest events."""
MAX_PAIRS = 20_000_000
"""Past this many pairs, a random sample of the users is counted."""
NEXT_WEIGHTS = (6, 3, 2)
SHRINKAGE = 20
"""Keeps one chance meeting with a rare item from outranking many with a common one."""
TABLE_DEPTHS = (128, 1024)
BATCH_PRODUCTS = 1_000_000

_building = threading.Lock()


def folds_of(population: Population) -> Ints:
    return (population.user_keys % np.uint64(FOLDS)).astype(np.int8)


class Neighbours:
    def __init__(self, population: Population) -> None:
        order = np.argsort(population.user_keys, kind="stable")
        lengths = np.minimum(np.diff(population.histories.offsets)[order], RECENT_EVENTS)
        counted = order[np.cumsum(lengths**2) <= MAX_PAIRS]
        histories = population.histories
        self._histories = Histories(histories.offsets, histories.item, histories.time, {}, {}).take(counted)
        self._folds = folds_of(population)[counted]
        self._items = len(population.item_ids)
        self._tables: dict[tuple[str, int], list[sparse.csr_array]] = {}

    def nearest(self, kind: str, seeds: sparse.csr_array, folds: Ints, k: Ints) -> tuple[Ints, Ints, Any]:
        """The row of `seeds`, item and score of each row's `k` nearest other items, nearest first."""
        depth = TABLE_DEPTHS[int(k.max(initial=0) > 2 * TABLE_DEPTHS[0])]
        with _building:
            if (kind, depth) not in self._tables:
                self._tables[kind, depth] = self._build(kind, depth)
        found: list[tuple[Ints, Ints, Any]] = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
        for fold, table in enumerate(self._tables[kind, depth]):
            rows = np.flatnonzero(folds == fold)
            for start, stop in batches(np.diff(seeds.indptr)[rows] * depth):
                batch = rows[start:stop]
                chosen = seeds[batch]  # In the table's own types, or SciPy would convert the table each time.
                given = _matrix(chosen.data, owners(chosen.indptr), chosen.indices, chosen.shape)
                row, item, score = largest(given @ table, k[batch])
                found.append((batch[row], item, score))
        row, item, score = map(np.concatenate, zip(*found, strict=True))
        return row, item, score

    def _build(self, kind: str, depth: int) -> list[sparse.csr_array]:
        count = _together if kind == "chosen_with" else _following
        parts = [self._histories.take(np.flatnonzero(self._folds == fold)) for fold in range(FOLDS)]
        pairs = [count(part, self._items) for part in parts]
        totals = [_recent(part, self._items).sum(axis=0) for part in parts]
        all_pairs, all_totals = sum(pairs[1:], pairs[0]), sum(totals)
        edges = batches(np.diff(all_pairs.indptr))
        tables = []
        for own_pairs, own_totals in zip(pairs, totals, strict=True):
            total, found = (all_totals - own_totals).astype(np.float64), []
            for start, stop in edges:
                scores = all_pairs[start:stop] - own_pairs[start:stop]
                seed_total = total[start + owners(scores.indptr)]
                scores.data = scores.data / np.sqrt((seed_total + 1) * (total[scores.indices] + SHRINKAGE))
                row, item, score = largest(scores, np.full(stop - start, depth))
                found.append(_matrix(score, row, item, scores.shape))
            # A seed's own column then turns negative in any product, and `largest` leaves it out.
            itself = sparse.eye_array(self._items, dtype=np.float32, format="csr")
            tables.append(sparse.vstack(found, format="csr") - np.float32(1e9) * itself)
        return tables


def batches(work: Ints) -> list[tuple[int, int]]:
    """Consecutive rows with a bounded amount of work, which bounds the memory."""
    cuts = np.flatnonzero(np.diff(np.cumsum(work, dtype=np.int64) // BATCH_PRODUCTS)) + 1
    return list(pairwise([0, *cuts.tolist(), len(work)]))


def _matrix(values: Any, rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape, np.float32)


def _recent(histories: Histories, items: int) -> sparse.csr_array:
    user = owners(histories.offsets)
    recent = histories.last[user] - np.arange(len(user)) < RECENT_EVENTS
    return _matrix(
        np.ones(recent.sum()), user[recent], histories.item[recent], (len(histories), items)
    ).sign()


def _together(histories: Histories, items: int) -> sparse.csr_array:
    chosen = _recent(histories, items)
    return chosen.T.tocsr() @ chosen


def _following(histories: Histories, items: int) -> sparse.csr_array:
    """Each event is paired with the first few that come strictly later."""
    user = owners(histories.offsets)
    starts_moment = (np.diff(user, prepend=-1) != 0) | (np.diff(histories.time, prepend=0) != 0)
    later = np.append(np.flatnonzero(starts_moment), len(user))[np.cumsum(starts_moment)]
    counts = sparse.csr_array((items, items), dtype=np.float32)
    for lag, weight in enumerate(NEXT_WEIGHTS):
        valid = later + lag <= histories.last[user]
        pairs = histories.item[valid], histories.item[later[valid] + lag]
        counts += _matrix(np.full(valid.sum(), weight), *pairs, (items, items))
    return counts


def largest(scores: sparse.csr_array, k: Ints) -> tuple[Ints, Ints, Any]:
    """Each row's `k` largest positive entries. One integer sort ranks all rows, with a fixed tie-break."""
    positive = scores.data > 0
    grade = scores.data[positive].astype(np.float32).view(np.int32) >> 15
    keys = owners(scores.indptr)[positive] << 40 | (0xFFFF - grade).astype(np.int64) << 24
    keys |= scores.indices[positive]
    keys.sort()
    row = keys >> 40
    starts = np.searchsorted(row, np.arange(len(k)))
    keys = keys[np.arange(len(keys)) < (starts + k)[row]]
    kept = ((0xFFFF - (keys >> 24 & 0xFFFF)) << 15).astype(np.int32).view(np.float32)
    return keys >> 40, keys & 0xFFFFFF, kept
