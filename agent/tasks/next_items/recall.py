"""The score that the certifier bets on: the share of an outcome that a unit's set holds.

Where people rarely repeat, a set says nothing about the unit's own history items: each counts as
the share of in-scope units that include it, among those that have not seen it. "Popular minus
seen" is then the constant that it really is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from agent.data.dataset import Ints, distinct, owners, spans
from agent.hypotheses.catalogue import Floats
from agent.hypotheses.evaluator import OpenUnits
from agent.hypotheses.itemsets import Mask
from agent.hypotheses.restrictions import Restrictions
from certifier.betting import Bets, place_bets
from certifier.overlap import PROFILED_UNITS, fits_neighbours
from certifier.pools import Pools, mechanism_pools, significance_pools

Shares = Callable[[Ints, Mask, Mask], Floats]


def unseen_shares(inside: Mask, seen: Mask) -> Floats:
    """Over the units on axis -2: the share that include an item, among those that have not seen it."""
    unseen = seen.shape[-2] - np.count_nonzero(seen, axis=-2)
    shares = np.count_nonzero(inside > seen, axis=-2) / np.maximum(unseen, 1)
    return shares if unseen.all() else np.where(unseen > 0, shares, inside.mean(axis=-2))


@dataclass(frozen=True)
class Recall:
    restrictions: Restrictions
    units: OpenUnits
    used_up: Restrictions | None

    def significance(self) -> Bets:
        # Outcome size gives activity away, so only outcomes of a like size are compared.
        strata = np.frexp(self.units.outcomes.sizes)[1]
        pools = significance_pools(np.arange(len(self.units)), self.restrictions.in_scope, strata)
        return place_bets(pools, lambda batch: self._scores(batch, lambda items, *_: self._shares[items]))

    def mechanism(self, follows_clock: bool) -> Bets:
        runs = self.units.clock_runs if follows_clock else None
        order, now = np.arange(len(self.units)), self.units.histories.now
        return place_bets(mechanism_pools(order, self.restrictions.in_scope, now, runs), self.within_pools)

    def shows_clock(self) -> bool:
        """Whether these outcomes reveal a calendar that ordinary pools are too wide to cancel."""
        scope = np.flatnonzero(self.restrictions.in_scope)
        return fits_neighbours(scope, self.units.histories.now, self.within_pools, self.mechanism(False))

    def within_pools(self, pools: Pools) -> Floats:
        def shares(items: Ints, inside: Mask, seen: Mask) -> Floats:
            shape = (*pools.members.shape, -1)
            return unseen_shares(inside.reshape(shape), seen.reshape(shape))

        return self._scores(pools, shares)

    def _scores(self, pools: Pools, shares: Shares) -> Floats:
        outcomes, (count, size) = self.units.outcomes, pools.members.shape
        offsets, positions = spans(outcomes.offsets, pools.members.ravel())
        # Each pool's outcomes lie on one line; the padding at its end is a member of its own.
        member = owners(offsets)
        bounds = np.column_stack([offsets[:-1].reshape(count, size), offsets[size::size]])
        starts = bounds[:, :1].copy()
        bounds -= starts
        width = int(bounds.max()) + 1
        slot = member // size, np.arange(len(member)) - starts[member // size, 0]
        items, column = np.zeros((count, width), np.int32), np.full((count, width), size)
        items[slot], column[slot] = outcomes.item[positions], member % size

        line, place = np.nonzero(pools.betting)
        rows = pools.members[line, place]
        inside = self.restrictions.contains(rows, items, line)
        row, at = np.divmod(np.flatnonzero(inside), width)
        cells = row * (size + 1) + column[line[row], at]
        hits = np.bincount(cells, minlength=len(rows) * (size + 1)).astype(np.float64)
        if self.used_up is not None:
            seen = self.used_up.contains(rows, items, line)
            row, at = np.divmod(np.flatnonzero(seen), width)
            credit = shares(items, inside, seen)[line[row], at] - inside[row, at]
            np.add.at(hits, row * (size + 1) + column[line[row], at], credit)
        scores: Floats = hits.reshape(-1, size + 1)[:, :size] / np.diff(bounds)[line]
        return np.maximum(scores, 0, out=scores)

    @cached_property
    def _shares(self) -> Floats:
        assert self.used_up is not None
        histories, scope = self.units.histories, np.flatnonzero(self.restrictions.in_scope)
        seen = distinct(histories.item[spans(histories.offsets, scope)[1]])
        items, sample = seen[np.isin(seen, self.units.outcomes.item)], scope[:PROFILED_UNITS]
        shares = np.zeros(self.restrictions.catalogue.size)
        shares[items] = unseen_shares(
            self.restrictions.contains(sample, items), self.used_up.contains(sample, items)
        )
        return shares
