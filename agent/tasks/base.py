"""The seam between the engine and one kind of question."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from agent.data.arrays import Histories
from agent.data.profile import Profile
from agent.hypotheses.evaluator import Evaluator, OpenUnits, Units
from agent.hypotheses.grammar import Grammar
from agent.hypotheses.restrictions import Restrictions
from agent.log.patterns import Shape
from certifier.batch import Batch
from certifier.clocks import Clocks
from certifier.pools import Floats, Ints, Mask


@dataclass(frozen=True)
class SetProfile:
    shape: Shape
    clocks: Clocks = ()
    floors: tuple[float, float] = (1.0, 1.0)
    """The significance and mechanism lifts that used-up choices alone would give."""


@dataclass(frozen=True)
class Prediction:
    """The baseline's view of a matrix of items, one row for each user."""

    components: Floats
    """The chance of each item under each part of the baseline."""
    allowed: Mask
    seen: Mask
    classes: dict[str, Mask]
    """The pairs of each class. The names are the same for any users."""
    weights: Floats | float = 1.0
    """The baseline's chance of each item over its chance of being drawn."""


class ReferenceModel(Protocol):
    """What units would choose with no pattern at all."""

    few_repeats: bool
    exhaustive: bool
    """Whether a unit's outcome and its draws stand for all that it could have been, with no sampling."""
    columns: tuple[str, ...]
    """The units' own columns that it takes into account."""

    def draws(self, chosen: int) -> int:
        """How many are needed beside so many outcomes."""

    def draw(self, units: OpenUnits, count: int, bits: np.random.PCG64) -> Ints: ...

    def predict(self, units: OpenUnits, items: Ints) -> Prediction: ...

    def chances(self, prediction: Prediction) -> Floats: ...


class Task(Protocol):
    """It holds no sealed outcome, so any worker may have it."""

    evaluator: Evaluator
    profile: Profile
    grammar: Grammar
    day_turn: int
    """The time of day at which the log's days turn."""

    def batch(self, restrictions: Restrictions, units: OpenUnits) -> Batch:
        """The score that the certifier bets on."""

    def profile_sets(self, restrictions: Restrictions, units: Units, code: str) -> SetProfile: ...

    def reference(self, histories: Histories) -> ReferenceModel:
        """A finding must add to it."""

    def segments(self, histories: Histories) -> Mask:
        """A row for each condition of the grammar, and a column for each unit."""


def uniform(bits: np.random.PCG64, *shape: int) -> Floats:
    """From the raw stream, which NumPy never changes."""
    numbers: Floats = (bits.random_raw(shape) >> np.uint64(11)) * 2.0**-53
    return numbers
