"""The seam between the engine and one kind of question."""

from dataclasses import dataclass
from typing import Protocol

from agent.data.arrays import Histories
from agent.data.profile import Profile
from agent.hypotheses.evaluator import Evaluator, OpenUnits, Units
from agent.hypotheses.grammar import Grammar
from agent.hypotheses.restrictions import Restrictions
from agent.log.patterns import Shape
from agent.tasks.next_items.baseline import Baseline
from certifier.batch import Batch
from certifier.clocks import Clocks
from certifier.pools import Mask


@dataclass(frozen=True)
class SetProfile:
    shape: Shape
    clocks: Clocks = ()
    floors: tuple[float, float] = (1.0, 1.0)
    """The significance and mechanism lifts that used-up choices alone would give."""


class Task(Protocol):
    """It holds no sealed outcome, so any worker may have it."""

    evaluator: Evaluator
    profile: Profile
    grammar: Grammar
    seed: int
    day_turn: int
    """The time of day at which the log's days turn."""

    def batch(self, restrictions: Restrictions, units: OpenUnits) -> Batch:
        """The score that the certifier bets on."""

    def profile_sets(self, restrictions: Restrictions, units: Units, code: str) -> SetProfile: ...

    def reference(self, histories: Histories) -> Baseline:
        """What units would choose with no pattern at all. A finding must add to it."""

    def segments(self, histories: Histories) -> Mask:
        """A row for each condition of the grammar, and a column for each unit."""
