"""Evidence by betting that each unit's own outcome scores above the ones still unrevealed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certifier.pools import Floats, Pools

PoolScore = Callable[[Pools], NDArray[Any]]
"""Scores in [0, 1]: a row for each betting member, pool by pool, and a column for each member of its pool."""

STAKES = np.geomspace(0.002, 0.9, 11)
EVEN_SHARE = 0.25
"""The share of the capital that is spread evenly over STAKES, in case the planned stake is wrong."""
DAMPING = 1.0
"""A row sum counts as at least one full score, so that a lone, slight hit cannot win a whole pool."""


@dataclass(frozen=True)
class Bets:
    """One entry for each unit that bets, in the order of betting."""

    e: Floats
    """Non-negative, with mean exactly 1 under the null, given all earlier entries."""
    own: Floats
    others: Floats
    """The mean score on the pool's other outcomes."""
    weight: Floats
    """The pool's size over the damped row sum: what a hit is worth to the bet."""
    variance: float
    """A typical variance of `e` under the null. It is the same however a pool's outcomes are dealt."""


def place_bets(pools: Iterable[Pools], score: PoolScore) -> Bets:
    parts = [np.empty((4, 0))]
    variances = [np.empty(0)]
    for batch in pools:
        matrix = score(batch)
        size = matrix.shape[1]
        place = np.nonzero(batch.betting)[1]
        left = size - place
        own = matrix[np.arange(len(place)), place].astype(np.float64)
        revealed, unrevealed = _sums_around(matrix, place)
        total = revealed + unrevealed
        e = 1 + (left * own - unrevealed) / np.maximum(unrevealed, DAMPING)
        others = np.maximum(total - own, 0) / (size - 1)
        parts.append(np.stack([e, own, others, size / np.maximum(total, DAMPING)]))
        if len(variances) <= 2:
            damped = np.maximum(left * total / size, DAMPING)
            variances.append(matrix.var(axis=1, dtype=np.float64) * left * (left - 1) / damped**2)
    sampled = np.concatenate(variances)
    e, own, others, weight = np.concatenate(parts, axis=1)
    return Bets(e, own, others, weight, float(sampled.mean()) if len(sampled) else 0.0)


def _sums_around(matrix: NDArray[Any], place: NDArray[Any]) -> tuple[Floats, Floats]:
    """Each row's sum before its own column, and from it on, in one pass."""
    starts = np.arange(len(place)) * matrix.shape[1]
    cuts = np.stack([starts, starts + place], axis=1).ravel()
    sums = np.add.reduceat(matrix.ravel(), cuts, dtype=np.int16 if matrix.dtype == bool else np.float64)
    return np.where(place > 0, sums[::2], 0.0), sums[1::2].astype(np.float64)


@dataclass(frozen=True)
class Wealth:
    """A unit of capital, split over STAKES and bet on one test."""

    log_shares: Floats
    log_growth: Floats
    """One log-wealth for each stake. They add across pools, banks and machines."""
    log_held: float | None = None
    """The log-wealth at the moment that it first reached the target."""

    @classmethod
    def even(cls) -> "Wealth":
        return cls(np.full(len(STAKES), -np.log(len(STAKES))), np.zeros(len(STAKES)))

    @classmethod
    def planned(cls, variance: float, bets: float, log_target: float) -> "Wealth":
        """Favour the stake that reaches the target on the weakest effect that this many bets can show."""
        if variance * bets <= 0:
            return cls.even()
        stake = np.clip(np.sqrt(2 * log_target / (variance * bets)), STAKES[0], STAKES[-1])
        near = np.exp(-2 * np.log(STAKES / stake) ** 2)
        shares = EVEN_SHARE / len(STAKES) + (1 - EVEN_SHARE) * near / near.sum()
        return cls(np.log(shares), np.zeros(len(STAKES)))

    @property
    def log_e(self) -> float:
        """The log of the e-value after all bets so far."""
        return float(np.logaddexp.reduce(self.log_shares + self.log_growth))

    @property
    def log_evidence(self) -> float:
        """As `log_e`, but a target once reached stays reached: the bettor could have stopped there.

        It passes that target, or any lower, only if the stopped wealth does. Unlike `log_e`, it is not
        itself an e-value, so it must not be multiplied or averaged with others.
        """
        return self.log_e if self.log_held is None else max(self.log_e, self.log_held)

    def after(self, e: Floats, log_target: float = np.inf) -> "Wealth":
        if not len(e):
            return self
        # Long series are looked at every few bets, which saves most of the logarithms.
        stride = min(1 + len(e) // 2048, 16)
        gains = np.pad(e - 1, (0, -len(e) % stride)).reshape(-1, stride).T
        factors = np.ones((len(STAKES), gains.shape[1]))
        for gain in gains:
            factors *= 1 + STAKES[:, None] * gain
        path = self.log_growth[:, None] + np.cumsum(np.log(factors), axis=1)
        held = self.log_held
        if held is None:
            mixed = np.exp(np.clip(path + self.log_shares[:, None], -700, 700)).sum(axis=0)
            reached = np.log(mixed[mixed >= np.exp(log_target)][:1])
            held = float(reached[0]) if len(reached) else None
        return replace(self, log_growth=path[:, -1], log_held=held)
