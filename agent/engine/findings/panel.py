"""Opened users, each with the items that they chose and a sample that the baseline would have chosen.

Comparing the two stands in for a sum over the whole catalogue, so nothing is users × items in size.
"""

from dataclasses import dataclass

import numpy as np

from agent.data.arrays import owners
from agent.engine.executor import Executor
from agent.hypotheses.evaluator import OpenUnits, Units
from agent.tasks.base import Task
from agent.tasks.next_items.baseline import Baseline
from certifier.pools import Floats, Ints, Mask
from sandbox import InvalidHypothesis

MAX_CHOSEN = 24
DRAWS_PER_CHOSEN = 8
MIN_DRAWS = 32


@dataclass(frozen=True)
class Block:
    units: Units
    items: Ints
    covers: dict[str, Mask]


class Panel:
    """In every matrix here, a row is a user; the first `chosen` columns are outcomes, the rest draws."""

    def __init__(self, task: Task, baseline: Baseline, executor: Executor, chosen: int) -> None:
        self._task, self._baseline, self._executor = task, baseline, executor
        self._blocks: list[Block] = []
        self._covers: dict[str, Mask] = {}
        self.chosen = min(chosen, MAX_CHOSEN)
        self._draws = max(DRAWS_PER_CHOSEN * self.chosen, MIN_DRAWS)
        self.parts: list[OpenUnits] = []
        self.items: Ints = np.empty((0, self.chosen + self._draws), np.int32)
        self.allowed: Mask = np.empty(self.items.shape, bool)
        self.classes: dict[str, Mask] = {}
        """The baseline's classes of pairs, by name."""

    def __len__(self) -> int:
        return len(self.items)

    @property
    def observed(self) -> Floats:
        """Each chosen item's share of its user's outcome."""
        chosen = self.allowed[:, : self.chosen]
        shares: Floats = chosen / np.maximum(chosen.sum(axis=1, keepdims=True), 1)
        return shares

    def add(self, units: OpenUnits, seed: int) -> None:
        bits = np.random.PCG64([seed, len(self)])
        user = owners(units.outcomes.offsets)
        mixed = units.outcomes.item[np.lexsort((bits.random_raw(len(user)), user))]
        place = np.arange(len(user)) - units.outcomes.offsets[user]
        chosen, keep = np.full((len(units), self.chosen), -1), place < self.chosen
        chosen[user[keep], place[keep]] = mixed[keep]
        padded = np.hstack([chosen, self._baseline.draw(units.histories, self._draws, bits)])
        items = np.maximum(padded, 0).astype(np.int32)
        prediction = self._baseline.predict(units.histories, items)

        earlier, absent = self.classes, np.zeros(self.items.shape, bool)
        added = {
            f"{name} {n}": of == n for name, of in prediction.classes.items() for n in range(1, of.max() + 1)
        }
        self.classes = {
            name: np.vstack([earlier.get(name, absent), added.get(name, np.zeros(items.shape, bool))])
            for name in sorted(earlier | added)
        }
        self.items = np.vstack([self.items, items])
        self.allowed = np.vstack([self.allowed, prediction.allowed & (padded >= 0)])
        self.parts.append(units)
        self._blocks.append(Block(Units(units.histories, units.folds, ranks=units.ranks), items, {}))
        self._covers = {}

    def covers(self, codes: list[str]) -> list[Mask]:
        """Which items each hypothesis's sets hold."""
        missing = [(code, b) for code in dict.fromkeys(codes) for b in self._blocks if code not in b.covers]
        calls = [(self._task, code, block.units, block.items) for code, block in missing]
        for (code, block), covered in zip(missing, self._executor.map(cover, calls), strict=True):
            block.covers[code] = covered
        for code in codes:
            if code not in self._covers:
                self._covers[code] = np.vstack([block.covers[code] for block in self._blocks])
        return [self._covers[code] for code in codes]


def cover(task: Task, code: str, units: Units, items: Ints) -> Mask:
    try:
        return task.evaluator.restrict_again(code, units).contains(np.arange(len(units)), items)
    except InvalidHypothesis:
        return np.zeros(items.shape, bool)  # A simplification need not be valid code.
