"""Which items go together, and which come next, counted on other users' histories.

Users fall into folds, and a user's neighbours are counted on the other folds. Otherwise their own
history would vote for itself, and plain repeat buying would pass as co-occurrence.
"""

import threading
from typing import Any

import numpy as np
from scipy import sparse

from agent.data.dataset import Histories, Ints, Population, owners

FOLDS = 5
RECENT_EVENTS = 64
"""Co-occurrence is counted among each user's latest events."""
MAX_PAIRS = 20_000_000
"""Past this many pairs, a random sample of the users is counted."""
NEXT_WEIGHTS = (6, 3, 2)
SHRINKAGE = 20
"""Keeps one chance meeting with a rare item from outranking many with a common one."""
TABLE_DEPTHS = (128, 1024)
BATCH_PRODUCTS = 4_000_000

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

    def nearest(self, kind: str, seeds: sparse.csr_array, folds: Ints, k: Ints) -> tuple[Ints, Ints]:
        """Pairs of (row of `seeds`, item): the `k` nearest items that are not seeds themselves."""
        depth = TABLE_DEPTHS[int(k.max(initial=0) > 2 * TABLE_DEPTHS[0])]
        with _building:
            if (kind, depth) not in self._tables:
                self._tables[kind, depth] = self._build(kind, depth)
        found = [np.empty((2, 0), np.int64)]
        for fold, table in enumerate(self._tables[kind, depth]):
            rows = np.flatnonzero(folds == fold)
            batches = np.cumsum(np.diff(seeds.indptr)[rows]) * depth // BATCH_PRODUCTS
            for batch in np.split(rows, np.flatnonzero(np.diff(batches)) + 1):
                given = seeds[batch]
                # A seed's own column turns negative, which `_best` leaves out.
                row, item, _ = _best(given @ table - 1e9 * given, k[batch])
                found.append(np.stack([batch[row], item]))
        row, item = np.concatenate(found, axis=1)
        return row, item

    def _build(self, kind: str, depth: int) -> list[sparse.csr_array]:
        count = _together if kind == "chosen_with" else _following
        parts = [self._histories.take(np.flatnonzero(self._folds == fold)) for fold in range(FOLDS)]
        pairs = [count(part, self._items) for part in parts]
        totals = [_recent(part, self._items).sum(axis=0) for part in parts]
        all_pairs, all_totals = sum(pairs[1:], pairs[0]), sum(totals)
        tables = []
        for own_pairs, own_totals in zip(pairs, totals, strict=True):
            scores, total = all_pairs - own_pairs, all_totals - own_totals
            scores.data /= np.sqrt((total[owners(scores.indptr)] + 1) * (total[scores.indices] + SHRINKAGE))
            row, item, score = _best(scores, np.full(self._items, depth))
            tables.append(sparse.csr_array((score, (row, item)), shape=scores.shape))
        return tables


def _recent(histories: Histories, items: int) -> sparse.csr_array:
    user = owners(histories.offsets)
    recent = histories.last[user] - np.arange(len(user)) < RECENT_EVENTS
    entries = np.ones(recent.sum()), (user[recent], histories.item[recent])
    return sparse.csr_array(entries, shape=(len(histories), items)).sign()


def _together(histories: Histories, items: int) -> sparse.csr_array:
    chosen = _recent(histories, items)
    return chosen.T.tocsr() @ chosen


def _following(histories: Histories, items: int) -> sparse.csr_array:
    """Each event is paired with the first few that come strictly later."""
    user = owners(histories.offsets)
    starts_moment = (np.diff(user, prepend=-1) != 0) | (np.diff(histories.time, prepend=0) != 0)
    later = np.append(np.flatnonzero(starts_moment), len(user))[np.cumsum(starts_moment)]
    counts = sparse.csr_array((items, items))
    for lag, weight in enumerate(NEXT_WEIGHTS):
        valid = later + lag <= histories.last[user]
        pairs = histories.item[valid], histories.item[later[valid] + lag]
        counts += sparse.csr_array((np.full(valid.sum(), float(weight)), pairs), shape=(items, items))
    return counts


def _best(scores: sparse.csr_array, k: Ints) -> tuple[Ints, Ints, Any]:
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
    return keys >> 40, keys & 0xFFFFFF, kept.astype(np.float64)
