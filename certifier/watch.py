"""Watches a finding on period after period of new units: does it still hold, or has it faded?"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from certifier.findings import Surplus, surplus
from certifier.pools import Floats, Mask
from certifier.wealth import STAKES, log_growth

Status = Literal["holds", "faded", "too-early"]
USEFUL_LIFT = 1.5
"""A rule that still adds this much has not faded, however strong it was."""
PERIODS = 12
"""Half of the capital against a rule is put in over so many periods."""
MEMORY = 10
"""Evidence that a rule holds is kept to this multiple of what is needed, so that old news cannot hide new."""


def fading_level(lift: float, min_lift: float) -> float:
    """A rule has faded if it adds less than this: half of its log-lift."""
    return max(min(math.sqrt(lift), USEFUL_LIFT), min_lift)


def shortfall(weights: Floats, inside: Mask, choices: int, level: float, explained: Floats | None) -> Surplus:
    """As `surplus`, turned round: the bet that a rule adds less than `level`."""
    rest = None if explained is None else 1 - explained
    return surplus(weights * np.where(inside, level, 1), ~inside, choices, 1, explained=rest)


@dataclass(frozen=True)
class Watch:
    """Two e-processes, each with a wealth for every stake."""

    holds: tuple[float, ...] = (1 / len(STAKES),) * len(STAKES)
    faded: tuple[float, ...] = (0.0,) * len(STAKES)
    periods: int = 0

    def after(self, over: Surplus, under: Surplus, alpha: float) -> Watch:
        """With one more period's bets. A rule that has faded stays so."""
        if self.status(alpha) == "faded" or not (over.gain.any() or under.gain.any()):
            return self
        # A rule may fade at any time, so each period starts a bettor of its own. Their capital sums to 1.
        fresh = PERIODS / ((self.periods + PERIODS) * (self.periods + PERIODS + 1)) / len(STAKES)
        holds, faded = (
            _grown(np.array(wealth) + added, bets.gain, MEMORY / alpha)
            for wealth, added, bets in ((self.holds, 0, over), (self.faded, fresh, under))
        )
        return Watch(holds, faded, self.periods + 1)

    def status(self, alpha: float) -> Status:
        return (
            "faded"
            if sum(self.faded) >= 1 / alpha
            else "holds"
            if sum(self.holds) >= 1 / alpha
            else "too-early"
        )


def _grown(wealth: Floats, gain: Floats, most: float) -> tuple[float, ...]:
    with np.errstate(divide="ignore"):
        logs = np.log(wealth) + log_growth(gain, STAKES)
    return tuple(np.exp(logs - max(np.logaddexp.reduce(logs) - math.log(most), 0)).tolist())
