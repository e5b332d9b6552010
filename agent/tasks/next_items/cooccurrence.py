"""Graded co-occurrence: how well each item goes with a user's history, as item-kNN would score it."""

from typing import Any

import numpy as np
from scipy import sparse

from agent.data.arrays import find_in_rows
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.evaluator import Units
from certifier.pools import Floats, Ints

DEPTH = 200
SEEDS = {
    "with history": ("chosen_with", 128),
    "with recent": ("chosen_with", 5),
    "with last": ("chosen_with", 1),
    "after recent": ("chosen_after", 5),
}
"""Each view's table of neighbours, and how many of the latest events it starts from."""


GRADES = np.append(np.log((DEPTH + 3) / (np.arange(DEPTH) + 2)), 0)
"""By rank, and last for an item that is not near."""


class Cooccurrence:
    """Each user's DEPTH nearest items in each view. Their own items are not among them."""

    def __init__(self, catalogue: Catalogue, units: Units) -> None:
        self._catalogue, self._histories = catalogue, units.histories
        self._views: dict[str, tuple[Ints, Ints, Floats]] = {}

    def nearest(self, count: int, views: tuple[str, ...] = ("with history", "after recent")) -> Ints:
        """`count` items for each user from each view, padded with -1."""
        lists = []
        for offsets, item, _ in map(self._view, views):
            place = offsets[:-1, None] + np.arange(count)
            lists.append(np.append(item, -1)[np.where(place < offsets[1:, None], place, -1)])
        return np.hstack(lists)

    def signals(self, items: Ints) -> dict[str, Floats]:
        """For a row of items for each user. Each is 0 for an item that is not near."""
        signals: dict[str, Any] = {}
        for name in SEEDS:
            offsets, item, score = self._view(name)
            place = find_in_rows(offsets, item, items, self._catalogue.size)
            rank = np.where(place >= 0, place - offsets[:-1, None], DEPTH)
            signals[f"{name}, rank"], signals[f"{name}, top ten"] = GRADES.take(rank), rank < 10
            signals[f"{name}, score"] = np.sqrt(np.append(score, 0.0).take(place))
        return signals

    def _view(self, name: str) -> tuple[Ints, Ints, Floats]:
        """Offsets, items and scores, nearest first."""
        if name not in self._views:
            (kind, count), histories, users = SEEDS[name], self._histories, len(self._histories)
            offsets, events = histories.latest(count)
            # Whole numbers, whose sums are the same in any order.
            weights = 1000 // (10 + np.repeat(histories.last, np.diff(offsets)) - events)
            seeds = sparse.csr_array(
                (weights, histories.item[events], offsets), (users, self._catalogue.size)
            )
            row, item, score = self._catalogue.neighbours.nearest(kind, seeds, None, np.full(users, DEPTH))
            totals = np.add.reduceat(weights, offsets[:-1])
            self._views[name] = np.searchsorted(row, np.arange(users + 1)), item, score / totals[row]
        return self._views[name]
