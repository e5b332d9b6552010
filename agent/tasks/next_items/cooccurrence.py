"""Graded co-occurrence: how well each item goes with a user's history, as item-kNN would score it."""

import numpy as np
from scipy import sparse

from agent.data.arrays import look_up, owners, padded, places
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


class Cooccurrence:
    """Each user's DEPTH nearest items in each view. Their own items are not among them."""

    def __init__(self, catalogue: Catalogue, units: Units) -> None:
        histories, self._items, self._users = units.histories, catalogue.size, len(units)
        user = owners(histories.offsets)
        age = histories.last[user] - np.arange(len(user))
        self._views: dict[str, tuple[Ints, Ints, Floats]] = {}
        for name, (kind, events) in SEEDS.items():
            seed = age < events
            # Whole numbers, whose sums are the same in any order.
            weights = 1000 // (10 + age[seed])
            seeds = sparse.csr_array((weights, (user[seed], histories.item[seed])), (len(units), self._items))
            row, item, score = catalogue.neighbours.nearest(
                kind, seeds, units.folds, np.full(len(units), DEPTH)
            )
            order = np.argsort(row, kind="stable")
            self._views[name] = row[order], item[order], (score / seeds.sum(axis=1)[row])[order]

    def nearest(self, count: int, views: tuple[str, ...] = ("with history", "after recent")) -> Ints:
        """`count` items for each user from each view, padded with -1."""
        return np.hstack([padded(*self._views[name][:2], self._users, count) for name in views])

    def signals(self, items: Ints) -> dict[str, Floats]:
        """For a row of items for each user. Each is 0 for an item that is not near."""
        wanted, signals = np.arange(self._users)[:, None] * self._items + items, {}
        for name, (row, item, score) in self._views.items():
            keys = np.append(row * self._items + item, -1)
            order = np.argsort(keys)
            place, near = look_up(keys[order], wanted)
            rank = places(row)
            grades = {"rank": np.log((DEPTH + 3) / (rank + 2)), "top ten": rank < 10, "score": np.sqrt(score)}
            for grade, values in grades.items():
                signals[f"{name}, {grade}"] = np.append(values, 0.0)[order[place]] * near
        return signals
