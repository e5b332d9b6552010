"""What a task works on: a slice of the users, and the world that all slices share."""

from dataclasses import dataclass

from agent.data.catalogue import Catalogue
from agent.data.dataset import Histories, Ints, Outcomes
from agent.data.restrictions import Restrictions
from sandbox import Sandbox


@dataclass(frozen=True)
class Units:
    """Some users, in random order, without their outcomes."""

    histories: Histories
    folds: Ints

    def __len__(self) -> int:
        return len(self.histories)


@dataclass(frozen=True)
class OpenUnits(Units):
    outcomes: Outcomes
    clock_runs: Ints


@dataclass(frozen=True)
class World:
    sandbox: Sandbox
    catalogue: Catalogue
    few_repeats: bool
    seed: int

    def restrict(self, code: str, units: Units) -> Restrictions:
        output = self.sandbox.run(code, units.histories)
        return Restrictions.from_output(self.catalogue, output, units.folds)

    def used_up(self, units: Units) -> Restrictions | None:
        """Each unit's own items, in a log where people rarely choose one again."""
        return Restrictions.own_items(self.catalogue, units.histories) if self.few_repeats else None
