"""Evidence by betting that each unit's own outcome scores above the ones still unrevealed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certifier.pools import Floats, Ints, Mask, Pools

PoolScore = Callable[[Pools], NDArray[Any]]
"""Scores in [0, 1]: a row for each betting member, pool by pool, and a column for each member of its pool."""

DAMPING = 1.0
"""A row sum counts as at least one full score, so that a lone, slight hit cannot win a whole pool."""


@dataclass(frozen=True)
class Bets:
    """One entry for each unit that bets, in the order of betting."""

    unit: Ints
    gain: Floats
    """At least −1, with mean exactly 0 under the null, given all earlier entries."""
    variance: Floats
    """About that of `gain` under the null. It is the same however a pool's outcomes are dealt."""
    own: Floats
    others: Floats
    """The mean score on the pool's other outcomes."""
    weight: Floats
    """The pool's size over the damped row sum: what a hit is worth to the bet."""
    hit: Mask | None = None
    """Whether it scored on its own outcome, if `own` also holds imputed scores."""


def place_bets(pools: Iterable[Pools], score: PoolScore) -> Bets:
    parts = [np.empty((6, 0))]
    for batch in pools:
        matrix = score(batch)
        size = matrix.shape[1]
        place = np.nonzero(batch.betting)[1]
        left = size - place
        own = matrix[np.arange(len(place)), place].astype(np.float64)
        revealed, unrevealed = _sums_around(matrix, place)
        total = revealed + unrevealed
        gain = (left * own - unrevealed) / np.maximum(unrevealed, DAMPING)
        squares = total if matrix.dtype == bool else np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64)
        spread = np.round(squares / size - (total / size) ** 2, 12)
        variance = spread * left * (left - 1) / np.maximum(left * total / size, DAMPING) ** 2
        others, weight = np.maximum(total - own, 0) / (size - 1), size / np.maximum(total, DAMPING)
        parts.append(np.stack([batch.members[batch.betting], gain, variance, own, others, weight]))
    unit, gain, variance, own, others, weight = np.concatenate(parts, axis=1)
    # Long shots would use up the variance that a bettor can afford, so they are scaled down.
    usual = np.median(variance[variance > 0]) if variance.any() else 1.0
    scale = usual / np.maximum(variance, usual)
    return Bets(unit.astype(np.int64), gain * np.sqrt(scale), variance * scale, own, others, weight)


def _sums_around(matrix: NDArray[Any], place: NDArray[Any]) -> tuple[Floats, Floats]:
    """Each row's sum before its own column, and from it on, in one pass."""
    starts = np.arange(len(place)) * matrix.shape[1]
    cuts = np.stack([starts, starts + place], axis=1).ravel()
    sums = np.add.reduceat(matrix.ravel(), cuts, dtype=np.int16 if matrix.dtype == bool else np.float64)
    return np.where(place > 0, sums[::2], 0.0), sums[1::2].astype(np.float64)
