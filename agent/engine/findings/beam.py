"""Searches conjunctions of conditions for the one whose units most exceed what a model expects of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from agent.data.privacy import MIN_SHARERS
from certifier.pools import Floats, Ints, Mask

WIDTH, DEPTH = 12, 4
MAX_PAIRED = 400
OFF_GOAL = 1e6
FINER_GAIN = 1.5
"""What a threshold must gain by moving."""
Scope = tuple[int, ...]
type Singles = NDArray[np.float32]


@dataclass(frozen=True)
class Conditions:
    met: Mask
    """A row for each condition, and a column for each unit."""
    by_unit: Singles
    """The same, turned, for the first conditions only. The rest are finer cuts, which no search adds."""
    costs: Floats
    """What the best of the conditions like each one gains by chance."""
    paired: Ints
    """Those of which every pair is tried, since two may matter only together."""
    focus: Mask | None
    """If given, a scope must have one of these."""
    cuts: dict[int, list[int]]
    """For a threshold: all those of its column and direction."""

    def units(self, scope: Scope) -> Mask:
        return np.asarray(self.met[list(scope)].all(axis=0))

    def cost(self, scope: Scope) -> float:
        off_goal = self.focus is not None and not self.focus[list(scope)].any()
        return float(self.costs[list(scope)].sum()) + OFF_GOAL * off_goal


class Beam:
    def __init__(self, conditions: Conditions, observed: Floats | Mask, expected: Floats) -> None:
        """By unit: whether its outcome is in the set, and the chance of that."""
        self._conditions = conditions
        self._stats = np.stack([np.ones(len(observed)), observed, expected]).astype(np.float32)
        self._worth: dict[Scope, float] = {}
        self._extended: set[Scope] = set()

    def best(self, seeds: list[Scope], count: int, pairs: bool = False) -> list[tuple[float, Scope]]:
        """With their worth. It starts from everyone, from `seeds` and with `pairs` from the best pairs."""
        self._extend([(), *seeds])
        if pairs:
            self._try_pairs()
        for size in range(1, DEPTH):
            self._extend(self._top([scope for scope in self._worth if len(scope) == size], WIDTH))
        # The first condition of a scope may be idle once the others have joined it.
        for scope in self._top(list(self._worth), count):
            self._extend([scope[:n] + scope[n + 1 :] for n in range(len(scope))])
        return [(self._worth[scope], scope) for scope in self._top(list(self._worth), count)]

    def sharpened(self, scope: Scope) -> Scope:
        """With each threshold at its best cut. What a blunt one leaves would be reported as further rules."""
        conditions, moved = self._conditions, list(scope)
        for place, cuts in ((n, conditions.cuts[c]) for n, c in enumerate(scope) if c in conditions.cuts):
            rest = np.flatnonzero(conditions.units((*moved[:place], *moved[place + 1 :])))
            gains = _gain(*self._stats[:, rest] @ conditions.met[cuts][:, rest].T.astype(np.float32))
            if gains.max() > gains[cuts.index(moved[place])] + FINER_GAIN:
                moved[place] = cuts[gains.argmax()]
        return tuple(sorted(set(moved)))

    def promise(self) -> float:
        """The worth of the best single condition."""
        self._extend([()])
        return max(self._worth.values(), default=-OFF_GOAL)

    def _top(self, scopes: list[Scope], count: int) -> list[Scope]:
        """One column at many cuts would fill the beam, so near twins are passed over."""
        kept: list[tuple[Scope, Mask]] = []
        for scope in sorted(scopes, key=lambda scope: (-self._worth[scope], scope))[: 10 * count]:
            units = self._conditions.units(scope)
            if len(kept) < count and all(
                np.count_nonzero(units ^ other) > 0.15 * np.count_nonzero(units) for _, other in kept
            ):
                kept.append((scope, units))
        return [scope for scope, _ in kept]

    def _extend(self, scopes: list[Scope]) -> None:
        conditions = self._conditions
        scopes = [
            scope for scope in dict.fromkeys(scopes) if scope not in self._extended and len(scope) < DEPTH
        ]
        if not scopes:
            return
        self._extended.update(scopes)
        within = np.array([conditions.units(scope) for scope in scopes])
        sums = (self._stats[:, None, :] * within).reshape(-1, within.shape[1]) @ conditions.by_unit
        for scope, gains in zip(scopes, _gain(*sums.reshape(3, len(scopes), -1)), strict=True):
            worth = gains - conditions.costs[: len(gains)] - conditions.costs[list(scope)].sum()
            if conditions.focus is not None and not conditions.focus[list(scope)].any():
                worth -= OFF_GOAL * ~conditions.focus[: len(gains)]
            for added in np.argsort(-worth, kind="stable")[: 4 * WIDTH].tolist():
                if added not in scope and gains[added] > 0:
                    self._worth[tuple(sorted((*scope, added)))] = float(worth[added])

    def _try_pairs(self) -> None:
        conditions, paired = self._conditions, self._conditions.paired
        met = conditions.by_unit[:, paired]
        gains = _gain(*((met.T * row) @ met for row in self._stats))
        worth = np.triu(gains, 1) - conditions.costs[paired] - conditions.costs[paired, None]
        for place in np.argsort(-worth, axis=None, kind="stable")[: 4 * WIDTH].tolist():
            first, second = divmod(place, len(paired))
            if first < second:
                scope = int(paired[first]), int(paired[second])
                self._worth[scope] = float(gains[first, second]) - conditions.cost(scope)


def _gain(units: Singles, observed: Singles, expected: Singles) -> Floats:
    """The binomial log-likelihood ratio of a surplus, rounded so that summation order breaks few ties."""
    size, hits, due = (part.astype(np.float64) for part in (units, observed, expected))
    misses = np.maximum(size - hits, 0)
    gain = xlogy(hits, hits / np.maximum(due, 1e-3)) + xlogy(misses, misses / np.maximum(size - due, 1e-3))
    gains: Floats = np.where((hits > due) & (size >= MIN_SHARERS / 2), gain, 0).round(2)
    return gains
