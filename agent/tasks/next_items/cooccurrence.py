"""Graded co-occurrence: how well each item goes with a user's history, as item-kNN would score it."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from agent.data.arrays import at, find_in_rows, owners
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.evaluator import Units
from certifier.pools import Floats, Ints

SEEDS = {
    "with history": ("chosen_with", 128),
    "with recent": ("chosen_with", 5),
    "with last": ("chosen_with", 1),
    "after recent": ("chosen_after", 5),
}
"""Each view's table of neighbours, and how many of the latest events it starts from."""


class Depth(NamedTuple):
    of_seed: int
    """How many items each seed votes for."""
    of_user: int
    """How many of a user's nearest items are graded."""


DEEP = Depth(128, 200)
"""For the reference of findings, which must know all that a rule's `chosen_with` does."""
SHALLOW = Depth(48, 100)
"""For recommendations, where only the first few matter."""


class Cooccurrence:
    """Each user's nearest items in each view. Their own items are not among them."""

    def __init__(self, catalogue: Catalogue, units: Units, depth: Depth = DEEP) -> None:
        self._catalogue, self._histories, self._depth = catalogue, units.histories, depth
        self._views: dict[str, tuple[Ints, Ints, Floats]] = {}

    def nearest(self, count: int, views: tuple[str, ...] = ("with history", "after recent")) -> Ints:
        """`count` items for each user from each view, padded with -1."""
        lists = []
        for offsets, item, _ in map(self._view, views):
            place = offsets[:-1, None] + np.arange(count)
            lists.append(np.append(item, -1)[np.where(place < offsets[1:, None], place, -1)])
        return np.hstack(lists)

    def signals(self, items: Ints) -> dict[str, Any]:
        """For a row of items for each user. Each is 0 for an item that is not near."""
        signals: dict[str, Any] = {}
        for name in SEEDS:
            offsets, item, score = self._view(name)
            place = find_in_rows(offsets, item, items, self._catalogue.size)
            rank = np.arange(len(item)) - offsets[owners(offsets)]
            grades = np.log((self._depth.of_user + 3) / (np.arange(self._depth.of_user) + 2))
            of_near = {"rank": grades[rank], "top ten": rank < 10, "score": np.sqrt(score)}
            signals |= {f"{name}, {kind}": at(values, place) for kind, values in of_near.items()}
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
            k = np.full(users, self._depth.of_user)
            row, item, score = self._catalogue.neighbours.nearest(kind, seeds, None, k, self._depth.of_seed)
            totals = np.add.reduceat(weights, offsets[:-1])
            self._views[name] = np.searchsorted(row, np.arange(users + 1)), item, score / totals[row]
        return self._views[name]
