"""One hypothesis on one batch of units: the bets of both tests."""

from dataclasses import dataclass
from functools import cached_property

from certifier.betting import Bets, PoolScore, place_bets
from certifier.overlap import fits_neighbours
from certifier.pools import Ints, Mask, mechanism_pools, significance_pools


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
    runs: Ints | None = None
    """From `clock_runs`."""
    strata: Ints | None = None

    def bets(self, follows_clock: bool) -> tuple[Bets, Bets]:
        """Those of the significance test, and of the mechanism test."""
        significance = place_bets(significance_pools(self.order, self.in_scope, self.strata), self.across)
        return significance, self._mechanism(self.runs) if follows_clock else self._wide

    def shows_clock(self) -> bool:
        """Whether these outcomes reveal a calendar that ordinary pools are too wide to cancel."""
        scope = self.order[self.in_scope[self.order]]
        return self.times is not None and fits_neighbours(scope, self.times, self.within, self._wide)

    @cached_property
    def _wide(self) -> Bets:
        return self._mechanism(None)

    def _mechanism(self, runs: Ints | None) -> Bets:
        return place_bets(mechanism_pools(self.order, self.in_scope, self.times, runs), self.within)
