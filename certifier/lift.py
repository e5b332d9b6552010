"""How many times better a restriction scores its own outcome than others: a ratio of sums."""

import math
from dataclasses import astuple, dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Z = 1.959964


@dataclass(frozen=True)
class Lift:
    """Sums over units, which add across banks."""

    units: int = 0
    hits: int = 0
    own: float = 0.0
    others: float = 0.0
    own_squares: float = 0.0
    products: float = 0.0
    others_squares: float = 0.0
    weights: float = 0.0

    @classmethod
    def of(
        cls, own: NDArray[np.float64], others: NDArray[np.float64], weight: NDArray[np.float64] | None = None
    ) -> Lift:
        weights = float(len(own))
        if weight is not None:
            own, others, weights = own * weight, others * weight, float(weight.sum())
        sums = (float(terms.sum()) for terms in (own, others, own * own, own * others, others * others))
        return cls(len(own), int(np.count_nonzero(own)), *sums, weights)  # type: ignore[call-arg]

    @classmethod
    def of_fit(cls, log_lift: float, error: float) -> Lift:
        """One that was fitted elsewhere, with this standard error of its logarithm."""
        count = error**-2
        return cls(1, 1, count, count / math.exp(log_lift), own_squares=count, weights=0.0)

    def __add__(self, other: Lift) -> Lift:
        return Lift(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def estimate(self) -> float | None:
        """None while nothing has scored."""
        return self.own / self._expected if self._expected else None

    @property
    def interval(self) -> tuple[float, float]:
        """A descriptive 95% score interval for an overdispersed count."""
        lift = self.estimate
        if lift is None:
            return 0.0, math.inf
        dispersion = self._dispersion(lift)
        count = self.own / dispersion
        if not self.others:
            return lift / (2 * Z**2), math.inf
        centre, half = count + Z**2 / 2, Z * math.sqrt(count + Z**2 / 4)
        return max(centre - half, 0) * dispersion / self.others, (centre + half) * dispersion / self.others

    def log_ratio_over(self, floor: float) -> float:
        """The quasi-likelihood ratio, in logs, of the estimate against a true lift of `floor`."""
        lift = self.estimate
        if lift is None or lift <= floor:
            return 0.0
        return self.own * (math.log(lift / floor) - 1 + floor / lift) / self._dispersion(lift)

    def _dispersion(self, lift: float) -> float:
        # One imagined full hit joins in, so that few hits, or none, give a wide interval.
        residual = max(self.own_squares - 2 * lift * self.products + lift**2 * self.others_squares, 0)
        full_hit = self.weights / self.units
        return (residual + full_hit**2) / (self.own + full_hit)

    @property
    def _expected(self) -> float:
        # If no other outcome has scored, half a hit on one of seven stands in: a floor for the lift.
        return self.others or (self.own / self.hits / 14 if self.hits else 0.0)


def smallest_lift(expected_hits: float, budget: int, alpha: float) -> float:
    """Roughly the least lift that is certified four times in five, if it is a budget's only true rule.

    Hits are taken as a Poisson count. Betting needs about 1.4 times the hits of a test of fixed size, and a
    rule that shows its promise gets a share of α near `budget ** (-2/3)`: see the power benchmarks.
    """
    lifts, quantile = np.geomspace(1.001, 1000, 4000), NormalDist().inv_cdf
    errors = quantile(0.8) * np.sqrt(lifts) - quantile(alpha * budget ** (-2 / 3))
    enough = expected_hits * (lifts - 1) ** 2 >= 1.4 * errors**2
    return float(lifts[enough][0]) if enough.any() else math.inf
