"""Running a hypothesis on a slice of the units."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import numpy as np

from agent.data.arrays import Histories, Outcomes
from agent.data.dataset import Population
from agent.hypotheses.blocks import Block
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.parts import plain_parts
from agent.hypotheses.restrictions import Restrictions
from certifier.pools import Ints
from sandbox import RAISED, Interpreter, InvalidHypothesis, Sandbox

KEPT_RANKS = 12_000
MAX_AT_ONCE = 4096
"""As many units as a bank's slice has, since the limits on work are for one call."""
MAX_RAISED_SHARE = 0.01


@dataclass(frozen=True)
class Units:
    """Some users, in random order, without their outcomes."""

    histories: Histories
    folds: Ints
    ranks: range | None = field(default=None, kw_only=True)
    """Their places in the vault, if they came from one."""

    def __len__(self) -> int:
        return len(self.histories)

    @cached_property
    def block(self) -> Block:
        return Block(self.histories, self.folds)


@dataclass(frozen=True)
class OpenUnits(Units):
    outcomes: Outcomes


class Evaluator:
    """Runs code in the sandbox, and works out the item sets that it names."""

    def __init__(self, population: Population, interpreter: Interpreter, first: Sequence[Units] = ()) -> None:
        """`first` holds the first users of the ranking, on whom the parts of rules are run and kept."""
        self._first = first
        task = population.outcome.source if population.outcome else "items"
        self.sandbox = Sandbox(interpreter, population.item_ids, population.item_columns, task)
        self.catalogue = Catalogue(population)
        self._kept: dict[str, dict[range, Restrictions]] = {}

    def restrict(self, code: str, units: Units) -> Restrictions:
        if found := self.from_parts(code, units):
            return found[0]
        return Restrictions.from_output(self.catalogue, self.sandbox.run(code, units.histories), units.folds)

    def from_parts(self, code: str, units: Units) -> tuple[Restrictions, int] | None:
        """The sets, and on how many units the code raised. None if it has to be run whole."""
        if not (rule := plain_parts(code, self.sandbox.task)):
            return None
        ranks, pieces = units.ranks, [(units.block, slice(None))]
        if ranks and ranks.stop <= sum(map(len, self._first)):
            starts = [0, *accumulate(map(len, self._first))]
            pieces = [
                (first.block, slice(max(ranks.start - start, 0), ranks.stop - start))
                for first, start in zip(self._first, starts, strict=False)
                if start < ranks.stop and ranks.start < start + len(first)
            ]
        try:
            found = [block.restrict(rule, some, self.sandbox, self.catalogue) for block, some in pieces]
        except InvalidHypothesis:
            return None
        return Restrictions.joined([(sets, slice(None)) for sets, _ in found]), sum(
            int(r.sum()) for _, r in found
        )

    def restrict_checked(self, code: str, units: Units, least: int = 1) -> tuple[Restrictions, float]:
        """For code that is met for the first time. Also gives the share of units on which it raised.

        That fewer than `least` units raised is never told.
        """
        if (found := self.from_parts(code, units)) and not found[1]:
            return found[0], 0.0
        output = self.sandbox.run(code, units.histories, verify=True)
        raised = float((output.choice == RAISED).mean())
        if raised > MAX_RAISED_SHARE and (output.choice == RAISED).sum() >= least and output.failure:
            raise InvalidHypothesis(f"raised on {raised:.0%} of users: {output.failure.summary}")
        return Restrictions.from_output(self.catalogue, output, units.folds), raised

    def keep(self, code: str, units: Units, restrictions: Restrictions) -> None:
        """Remember sets that the findings are likely to ask for again."""
        if units.ranks is not None and units.ranks.start < KEPT_RANKS and not self._is_cheap(code):
            self._kept.setdefault(code, {})[units.ranks] = restrictions

    def forget(self, code: str) -> None:
        self._kept.pop(code, None)

    def restrict_again(self, code: str, units: Units) -> Restrictions:
        """As `restrict`, but from kept sets as far as they go. No bet ever uses it."""
        if units.ranks is None or (self._is_cheap(code) and units.ranks.stop <= sum(map(len, self._first))):
            return self.restrict(code, units)
        kept = self._kept.get(code, {}).copy()
        first, stop = units.ranks.start, units.ranks.stop
        rank, pieces = first, []
        while rank < stop:
            ranks = next((ranks for ranks in kept if rank in ranks), None)
            if ranks is None:
                ranks = range(
                    rank,
                    min([stop, rank + MAX_AT_ONCE, *(later.start for later in kept if later.start > rank)]),
                )
                gap = np.arange(ranks.start, ranks.stop) - first
                kept[ranks] = self.restrict(
                    code, Units(units.histories.take(gap), units.folds[gap], ranks=ranks)
                )
            pieces.append((kept[ranks], slice(rank - ranks.start, stop - ranks.start)))
            rank = ranks.stop
        return Restrictions.joined(pieces)

    def _is_cheap(self, code: str) -> bool:
        """Whether its sets follow from its parts with next to no work."""
        return bool((rule := plain_parts(code, self.sandbox.task)) and not rule.is_costly)
