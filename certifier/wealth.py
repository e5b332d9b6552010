"""What a bettor stakes, and what it then has. Its wealth is the e-value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from certifier.betting import Bets
from certifier.pools import Floats

STAKES = np.geomspace(0.002, 0.9, 11)
UNAIMED = 0.1
"""The share of the capital that is spread over STAKES. It bets on, past the target and the horizon."""
MAX_STAKE = 0.95
AIMS = 24
"""The stake is aimed afresh each time that this fraction of the variance still to come is spent."""
SHORTEST_AIM = 1 / 400


@dataclass(frozen=True)
class Wealth:
    """A unit of capital, bet on one test."""

    log_aimed: float
    log_unaimed: Floats
    """One log-wealth for each of STAKES."""

    @classmethod
    def fresh(cls, unaimed: float = UNAIMED) -> Wealth:
        return cls(math.log(1 - unaimed), np.full(len(STAKES), math.log(unaimed / len(STAKES))))

    @property
    def log_e(self) -> float:
        return float(np.logaddexp.reduce(self.log_unaimed, initial=self.log_aimed))

    @classmethod
    def least(cls, wealths: Sequence[Wealth]) -> Wealth:
        """Stake by stake. It is an e-value if any one of them is."""
        return cls(min(w.log_aimed for w in wealths), np.min([w.log_unaimed for w in wealths], axis=0))

    def topped_up(self, added: float) -> Wealth:
        """With `added` times the capital put in afresh, and counted in units of the new total."""
        fresh, log_added, log_total = self.fresh(), math.log(added), math.log1p(added)
        return Wealth(
            float(np.logaddexp(self.log_aimed, fresh.log_aimed + log_added)) - log_total,
            np.logaddexp(self.log_unaimed, fresh.log_unaimed + log_added) - log_total,
        )

    def after(self, bets: Bets, log_target: float, later_variance: float = 0.0) -> Wealth:
        """`later_variance` is the summed variance of the bets that are expected after these."""
        aimed = _aimed(self.log_aimed, bets, log_target, later_variance)
        return Wealth(aimed, self.log_unaimed + log_growth(bets.gain, STAKES))


def log_growth(gain: Floats, stakes: Floats) -> Floats:
    """For each constant stake."""
    # Factors are multiplied a few at a time, which saves most of the logarithms.
    stride = min(1 + len(gain) // 2048, 16)
    rows = np.pad(gain, (0, -len(gain) % stride)).reshape(-1, stride).T
    factors = np.ones((len(stakes), rows.shape[1]))
    for row in rows:
        factors *= 1 + stakes[:, None] * row
    growth: Floats = np.log(factors).sum(axis=1)
    return growth


def _aimed(log_wealth: float, bets: Bets, log_target: float, later_variance: float) -> float:
    """STaR-Bets (arXiv 2505.22422): stake what just reaches the target in the bets left, and stop there."""
    spent = np.concatenate([[0], np.cumsum(bets.variance)])
    total, start = spent[-1] + later_variance, 0
    while spent[start] < spent[-1] and log_wealth < log_target:
        left = total - spent[start]
        stake = min(math.sqrt(2 * (log_target - log_wealth) / left), MAX_STAKE)
        stop = int(np.searchsorted(spent, spent[start] + max(left / AIMS, total * SHORTEST_AIM)))
        path = log_wealth + np.cumsum(np.log1p(stake * bets.gain[start:stop]))
        log_wealth = float(path[np.argmax(path >= log_target)] if path.max() >= log_target else path[-1])
        start = min(stop, len(bets.gain))
    return log_wealth
