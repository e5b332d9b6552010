"""One hypothesis on one batch of units: the bets of each test."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from certifier.betting import Bets, PoolScore, place_bets
from certifier.clocks import Clocks, cells
from certifier.pools import Floats, Ints, Mask, clock_pools, mechanism_pools, significance_pools

RATED_UNITS = 8192


class BatchBets(NamedTuple):
    significance: Bets
    mechanism: Bets
    clock: Bets | None = None
    """Against contemporaries, if the hypothesis follows a clock."""


@dataclass(frozen=True)
class Batch:
    """Independent units whose outcomes are open, and the means to score pools of them."""

    order: Ints
    """A random permutation of the units."""
    in_scope: Mask
    across: PoolScore
    """Scores pools of all units."""
    within: PoolScore
    """Scores pools of in-scope units."""
    times: Ints | None = None
    """As `certifier.clocks` counts them."""
    strata: Ints | None = None
    hit: Mask | None = None
    """By unit, as in `Bets`."""

    def bets(self, clocks: Clocks = ()) -> BatchBets:
        placed = self._placed(clocks)
        if self.hit is None:
            return placed
        return placed._replace(
            significance=replace(placed.significance, hit=self.hit[placed.significance.unit])
        )

    def _placed(self, clocks: Clocks) -> BatchBets:
        order, scope, times = self.order, self.in_scope, self.times
        cell = cells(times, clocks) if clocks and times is not None else None
        if cell is None and scope.all():
            # The tests then ask one question. Two sets of pools would only give two chances to miss.
            both = place_bets(significance_pools(order, scope, self.strata, times), self.across)
            return BatchBets(both, both)
        return BatchBets(
            place_bets(significance_pools(order, scope, self.strata), self.across),
            place_bets(mechanism_pools(order, scope, times, cell), self.within),
            None if cell is None else place_bets(clock_pools(order, scope, cell, times), self.across),
        )

    def rates(self, clocks: Clocks) -> Floats:
        """For `clocks.followed`, from this batch's own outcomes."""
        assert self.times is not None
        rated, rates = np.zeros(len(self.order), bool), np.full(len(self.order), np.nan)
        rated[self.order[self.in_scope[self.order]][:RATED_UNITS]] = True
        bets = place_bets(clock_pools(self.order, rated, cells(self.times, clocks)), self.across)
        rates[bets.unit] = bets.others
        return rates
