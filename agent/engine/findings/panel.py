"""Opened users, each with the items that they chose and a sample that the baseline would have chosen.

Comparing the two stands in for a sum over the whole catalogue, so nothing is users × items in size.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from agent.data.arrays import owners, padded
from agent.engine.executor import Executor
from agent.hypotheses.evaluator import OpenUnits, Units
from agent.hypotheses.restrictions import Restrictions
from agent.tasks.base import Prediction, ReferenceModel, Task, uniform
from certifier.pools import Floats, Ints, Mask
from sandbox import InvalidHypothesis

FAVOURED = 1 / 3
"""The share of the draws that come from a user's favoured items, if there are any."""


@dataclass(frozen=True)
class Block:
    units: Units
    items: Ints
    covers: dict[str, Mask] = field(default_factory=dict)
    scopes: dict[str, Mask] = field(default_factory=dict)


class Panel:
    """In every matrix here, a row is a user; the first `chosen` columns are outcomes, the rest draws."""

    def __init__(
        self,
        task: Task,
        baseline: ReferenceModel,
        executor: Executor,
        chosen: int,
        favouring: bool = False,
        stream: int = 0,
    ) -> None:
        self._stream = stream
        self.kept: tuple[str, ...] = ()
        """The code of a study's earlier findings, which count among the baseline's classes."""
        self.task, self.baseline, self.executor = task, baseline, executor
        self._blocks: list[Block] = []
        self._covers: dict[str, Mask] = {}
        self.chosen = chosen
        self._draws = round(baseline.draws(chosen) / (1 - FAVOURED * favouring))
        self.parts: list[OpenUnits] = []
        self._segments: list[Mask] = []
        self.items: Ints = np.empty((0, self.chosen + self._draws), np.int32)
        self.weights: Floats = np.empty(self.items.shape)
        """The baseline's chance of each item over its chance of being drawn. 0 for one that is ruled out."""
        self.classes: dict[str, Mask] = {}
        """The baseline's classes of pairs, by name."""

    def __len__(self) -> int:
        return len(self.items)

    @property
    def choices(self) -> Mask:
        return self.weights[:, : self.chosen] > 0

    @property
    def observed(self) -> Floats:
        """Each chosen item's share of its user's outcome."""
        shares: Floats = self.choices / np.maximum(self.choices.sum(axis=1, keepdims=True), 1)
        return shares

    def add(self, units: OpenUnits, favoured: Ints | None = None) -> Prediction:
        """`favoured` is a row of items for each user, padded with -1, that would be drawn too seldom."""
        bits = np.random.PCG64([self._stream, len(self)])
        chosen, drawn = some_choices(units, self.chosen, bits), self.baseline.draw(units, self._draws, bits)
        if favoured is not None:
            favoured, count = -np.sort(-favoured, axis=1), np.count_nonzero(favoured >= 0, axis=1)[:, None]
            swap, spot = uniform(bits, 2, *drawn.shape)
            picked = np.take_along_axis(favoured, (spot * count).astype(np.int64), axis=1)
            drawn = np.where((swap < FAVOURED) & (count > 0), picked, drawn)
        listed = np.hstack([chosen, drawn])
        items = np.maximum(listed, 0).astype(np.int32)
        prediction = self.baseline.predict(units, items)
        weights = (prediction.allowed & (listed >= 0)).astype(np.float64) * prediction.weights
        if favoured is not None:
            chance, share = self.baseline.chances(prediction), FAVOURED * (count > 0)
            weights *= chance / (
                (1 - share) * chance + share * _counts(favoured, items) / np.maximum(count, 1)
            )

        none = np.zeros(self.items.shape, bool)
        self.classes = {n: np.vstack([self.classes.get(n, none), of]) for n, of in prediction.classes.items()}
        self.items, self.weights = np.vstack([self.items, items]), np.vstack([self.weights, weights])
        self.parts.append(units)
        self._blocks.append(Block(Units(units.histories, units.folds, ranks=units.ranks), items))
        self._covers = {}
        self.classes |= dict(zip(self.kept, self.covers(list(self.kept)), strict=True))
        return prediction

    def covers(self, codes: list[str]) -> list[Mask]:
        """Which items each hypothesis's sets hold."""
        missing = [(code, b) for code in dict.fromkeys(codes) for b in self._blocks if code not in b.covers]
        calls = [(self.task, code, block.units, block.items) for code, block in missing]
        for (code, block), covered in zip(missing, self.executor.map(cover, calls), strict=True):
            block.covers[code], block.scopes[code] = covered
        for code in codes:
            if code not in self._covers:
                self._covers[code] = np.vstack([block.covers[code] for block in self._blocks])
        return [self._covers[code] for code in codes]

    def cover(self, code: str) -> Mask:
        return self.covers([code])[0]

    def scope(self, code: str) -> Mask:
        self.covers([code])
        return np.concatenate([block.scopes[code] for block in self._blocks])

    def segments(self) -> Mask:
        """A row for each condition of the grammar, and a column for each user."""
        self._segments += [self.task.segments(part.histories) for part in self.parts[len(self._segments) :]]
        return np.hstack(self._segments)

    @contextmanager
    def briefly(self, codes: list[str]) -> Iterator[None]:
        """Whatever is worked out inside for code that the panel has not met is dropped afterwards."""
        new = [code for code in codes if not any(code in block.covers for block in self._blocks)]
        try:
            yield
        finally:
            for code in new:
                self.task.evaluator.forget(code)
                for held in (self._covers, *(of for b in self._blocks for of in (b.covers, b.scopes))):
                    held.pop(code, None)


def some_choices(units: OpenUnits, count: int, bits: np.random.PCG64) -> Ints:
    """Up to `count` of each user's choices, in random order, padded with -1."""
    user = owners(units.outcomes.offsets)
    return padded(
        user, units.outcomes.item[np.lexsort((bits.random_raw(len(user)), user))], len(units), count
    )


def sets_of(task: Task, code: str, units: Units) -> Restrictions | None:
    try:
        return task.evaluator.restrict_again(code, units)
    except InvalidHypothesis:
        return None  # A simplification need not be valid code.


def cover(task: Task, code: str, units: Units, items: Ints) -> tuple[Mask, Mask]:
    """Which of the items each user's set holds, and who is in scope."""
    if not (sets := sets_of(task, code, units)):
        return np.zeros(items.shape, bool), np.zeros(len(units), bool)
    return sets.contains(np.arange(len(units)), items), sets.in_scope


def _counts(lists: Ints, items: Ints) -> Ints:
    """How often each item stands in its row's list."""
    rows = np.arange(len(items))[:, None] << 32
    keys = np.sort((rows + lists)[lists >= 0])
    counts: Ints = np.searchsorted(keys, rows + items, "right") - np.searchsorted(keys, rows + items, "left")
    return counts
