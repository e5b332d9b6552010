"""What a task works on: a slice of the users, and the world that all slices share."""

from dataclasses import dataclass, field

import numpy as np

from agent.data.dataset import Histories, Ints, Outcomes
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.restrictions import Restrictions
from sandbox import Sandbox

KEPT_RANKS = 12_000


@dataclass(frozen=True)
class Units:
    """Some users, in random order, without their outcomes."""

    histories: Histories
    folds: Ints
    ranks: range | None = field(default=None, kw_only=True)
    """Their places in the vault, if they came from one."""

    def __len__(self) -> int:
        return len(self.histories)


@dataclass(frozen=True)
class OpenUnits(Units):
    outcomes: Outcomes
    clock_runs: Ints


@dataclass(frozen=True)
class Evaluator:
    sandbox: Sandbox
    catalogue: Catalogue
    few_repeats: bool
    seed: int
    _kept: dict[str, dict[range, Restrictions]] = field(default_factory=dict, init=False)

    def restrict(self, code: str, units: Units) -> Restrictions:
        output = self.sandbox.run(code, units.histories)
        return Restrictions.from_output(self.catalogue, output, units.folds)

    def keep(self, code: str, units: Units, restrictions: Restrictions) -> None:
        """Remember sets that the findings are likely to ask for again."""
        if units.ranks is not None and units.ranks.start < KEPT_RANKS:
            self._kept.setdefault(code, {})[units.ranks] = restrictions

    def restrict_again(self, code: str, units: Units) -> Restrictions:
        """As `restrict`, but from kept sets as far as they go. No bet ever uses it."""
        if units.ranks is None:
            return self.restrict(code, units)
        kept = self._kept.get(code, {}).copy()
        first, stop = units.ranks.start, units.ranks.stop
        rank, pieces = first, []
        while rank < stop:
            ranks = next((ranks for ranks in kept if rank in ranks), None)
            if ranks is None:
                ranks = range(rank, min([stop, *(later.start for later in kept if later.start > rank)]))
                gap = np.arange(ranks.start, ranks.stop) - first
                kept[ranks] = self.restrict(code, Units(units.histories.take(gap), units.folds[gap]))
            pieces.append((kept[ranks], slice(rank - ranks.start, stop - ranks.start)))
            rank = ranks.stop
        return Restrictions.joined(pieces)

    def used_up(self, units: Units) -> Restrictions | None:
        """Each unit's own items, in a log where people rarely choose one again."""
        return Restrictions.own_items(self.catalogue, units.histories) if self.few_repeats else None
