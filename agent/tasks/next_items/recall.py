"""The score that the certifier bets on: the share of an outcome that a unit's set holds.

Where people rarely repeat, or a rule leaves own items out, a set says nothing about the unit's history
items: each counts as the share of in-scope units that include it, among those that have not seen it.
"Popular minus seen" is then the constant that it really is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from agent.data.arrays import distinct, owners, spans
from agent.hypotheses.evaluator import OpenUnits
from agent.hypotheses.restrictions import Restrictions
from certifier.batch import Batch
from certifier.overlap import PROFILED_UNITS, imputed
from certifier.pools import Floats, Ints, Mask, Pools

Shares = Callable[[Ints, Mask, Mask], Floats]


@dataclass(frozen=True)
class Recall:
    restrictions: Restrictions
    units: OpenUnits
    used_up: Restrictions | None
    day_turn: int = 0

    @property
    def batch(self) -> Batch:
        units, scope = self.units, self.restrictions.in_scope
        # Outcome size gives activity away, so only outcomes of a like size are compared.
        strata = np.frexp(units.outcomes.sizes)[1]
        order = np.arange(len(units))
        return Batch(
            order, scope, self._across, self._within, units.histories.now - self.day_turn, strata, self._hit
        )

    @property
    def _hit(self) -> Mask | None:
        if self.used_up is None:
            return None
        outcomes = self.units.outcomes
        held = self.restrictions.contains(owners(outcomes.offsets), outcomes.item[:, None])[:, 0]
        return np.logical_or.reduceat(held, outcomes.offsets[:-1])

    def _across(self, pools: Pools) -> Floats:
        return self._scores(pools, lambda items, *_: self._shares[items])

    def _within(self, pools: Pools) -> Floats:
        def shares(items: Ints, inside: Mask, seen: Mask) -> Floats:
            shape = (*pools.members.shape, -1)
            return imputed(inside.reshape(shape), seen.reshape(shape))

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
        shares[items] = imputed(
            self.restrictions.contains(sample, items), self.used_up.contains(sample, items)
        )
        return shares
