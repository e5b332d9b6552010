"""The choice model: the baseline's chance of an item, times a weight for each pattern that holds it.

It is a conditional logit in which each chosen item competes with its user's draws from the baseline
(McFadden's sampling of alternatives), so it stays unbiased however rare a pattern's items are.
"""

import copy
import math
from dataclasses import dataclass

import numpy as np

from agent.engine.findings.covers import Held, held_by
from agent.engine.findings.panel import Panel
from agent.tasks.base import uniform
from agent.tasks.logit import climb_logit
from certifier.lift import Lift
from certifier.pools import Floats, Mask

MIN_ADDED_LIFT = 1.1
MIN_Z, LEAST_Z = 2.5, 1.0
MARGINAL_Z = 2.0
"""What a rule about an outcome must show by itself, since its certificate depends on that."""
EVEN_ODDS = 8.0
"""The gain at which a rule is as likely as not to be true. A miner finds rules that gain this by chance."""
NESTED_PASSES = 6
"""Weights are fitted one at a time, so those of a rule and of its refinement settle slowly."""
PRIOR = 0.25
"""An imagined outcome on each side, which keeps a weight finite."""
PRECISION = 0.05
"""Of a normal prior, which does the same in a joint fit."""


@dataclass(frozen=True)
class Assessment:
    """How a set of items fares against the model."""

    log_odds: float
    """The further log-weight that it would get."""
    gain: float
    """The log-likelihood that this would add, scaled so that 2 × gain is about z²."""
    z: float
    lift: Lift
    """Observed against expected recall."""

    @property
    def added_lift(self) -> float:
        return self.lift.estimate or 1.0

    def adds(self, min_lift: float = MIN_ADDED_LIFT, min_z: float = MIN_Z) -> bool:
        # Inside a very strong finding, many tiny surpluses can give a large z and still explain nothing.
        return self.z > min_z and self.gain > min_z**2 / 2 and self.added_lift > min_lift


class ChoiceModel:
    def __init__(self, panel: Panel, factors: Floats | None = None) -> None:
        """`factors` turn the baseline into another reference."""
        self._chosen, weights = panel.chosen, panel.weights * (1 if factors is None else factors)
        self._drawn = weights[:, panel.chosen :].copy()
        self._total = self._drawn.sum(axis=1)
        self._observed = panel.observed * (self._total > 0)[:, None]
        self._own = np.where(self._observed > 0, weights[:, : panel.chosen], 1)
        self.hit_size = float((self._observed**2).sum() / max(self._observed.sum(), 1)) or 1.0
        self.covers: dict[str, Mask] = {}
        self.log_weights: dict[str, float] = {}

    def copy(self) -> ChoiceModel:
        twin = copy.copy(self)
        twin._own, twin._drawn, twin._total = self._own.copy(), self._drawn.copy(), self._total.copy()
        twin.covers, twin.log_weights = dict(self.covers), dict(self.log_weights)
        return twin

    def add(self, name: str, cover: Mask, log_weight: float | None = None) -> None:
        self.covers[name], self.log_weights[name] = cover, 0.0
        if log_weight is None:
            self.refit([name], passes=2)
        else:
            self._shift(name, log_weight)

    def remove(self, name: str) -> None:
        self._shift(name, -self.log_weights[name])
        del self.covers[name], self.log_weights[name]

    def reweighted(self, panel: Panel, log_weights: dict[str, float]) -> ChoiceModel:
        """With these log-weights, as they were fitted on other users."""
        twin = self.copy()
        for name in dict.fromkeys([*self.covers, *log_weights]):
            if name not in twin.covers:
                twin.add(name, panel.cover(name), 0.0)
            if change := log_weights.get(name, 0.0) - twin.log_weights[name]:
                twin._shift(name, change)
        return twin

    @property
    def weights(self) -> Floats:
        """As the panel's, under this model."""
        return np.hstack([self._own * (self._observed > 0), self._drawn])

    def refit(self, names: list[str] | None = None, passes: int = 1) -> None:
        for name in (list(self.covers) if names is None else names) * passes:
            mass, wins, losses = self._contests(held_by(self.covers[name], self._chosen))
            self._shift(name, _log_odds(wins, losses), mass)

    def assess(self, cover: Mask) -> Assessment:
        held = held_by(cover, self._chosen)
        rows, inside, (mass, wins, losses) = held.rows, held.inside, self._contests(held)
        log_odds = _log_odds(wins, losses)
        own, observed = self._own.take(rows, axis=0), self._observed.take(rows, axis=0)
        field = own + self._total[rows, None]
        grown = np.log1p(math.expm1(log_odds) * (own * inside + mass[:, None]) / field)
        gain = float((observed * (log_odds * inside - grown)).sum()) / self.hit_size
        surplus = wins - losses
        z = float(surplus.sum() / math.sqrt((surplus**2).sum() or 1))
        expected = mass * (observed / field).sum(axis=1)
        return Assessment(log_odds, round(gain, 6), z, Lift.of(np.maximum(expected + surplus, 0), expected))

    def lift(self, cover: Mask) -> Lift:
        """What a set adds, even if that is under 1."""
        return self.assess(cover).lift

    def masses(self) -> Floats:
        """For the chosen items their observed mass, and for the draws the mass that the model expects.

        If the model is right, the two agree on average over any set of items.
        """
        scale = self._observed / (self._own + self._total[:, None])
        return np.hstack([scale * self._total[:, None], self._drawn * scale.sum(axis=1, keepdims=True)])

    def _contests(self, held: Held) -> tuple[Floats, Floats, Floats]:
        """By user: the set's mass among the draws, how far its items beat the others, and the reverse."""
        mass, total = self._mass(held), self._total.take(held.rows)
        scale = self._own.take(held.rows, axis=0)
        scale += total[:, None]
        np.divide(self._observed.take(held.rows, axis=0), scale, out=scale)
        every = np.einsum("ij->i", scale)
        within = np.einsum("ij,ij->i", scale, held.inside)
        return mass, within * np.maximum(total - mass, 0), np.maximum(every - within, 0) * mass

    def _mass(self, held: Held) -> Floats:
        mass: Floats = held.by_user @ self._drawn.ravel()
        return mass

    def _shift(self, name: str, change: float, mass: Floats | None = None) -> None:
        if not change:
            return
        self.log_weights[name] += change
        held = held_by(self.covers[name], self._chosen)
        total = self._total.take(held.rows) + math.expm1(change) * (
            self._mass(held) if mass is None else mass
        )
        self._total[held.rows] = np.maximum(total, 0)
        for weights, cells in ((self._own, held.choices), (self._drawn, held.draws)):
            np.multiply.at(weights.ravel(), cells, math.exp(change))


class ExactModel(ChoiceModel):
    """For a panel that lists all that each outcome could have been.

    There a rule holds much of the mass, so its weight moves with the others, and all are fitted at once.
    """

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._base = panel.weights
        self._salt = uniform(np.random.PCG64(0), self._base.shape[1])

    def refit(self, names: list[str] | None = None, passes: int = 1) -> None:
        if passes and self.covers:
            covers = list(self.covers.values())
            fitted = self._fit(covers, list(self.log_weights.values()))[0]
            weights = self._base * np.exp(np.tensordot(fitted, np.array(covers, np.float64), 1))
            self.log_weights = dict(zip(self.covers, fitted.tolist(), strict=True))
            self._own, self._drawn = np.where(self._observed > 0, weights[:, :1], 1), weights[:, 1:].copy()
            self._total = self._drawn.sum(axis=1)

    def assess(self, cover: Mask) -> Assessment:
        """The gain is that of fitting the set along with the rest, and z follows from it."""
        alone = super().assess(cover)
        if alone.z <= 0:
            return alone
        weights, gain = self._fit([*self.covers.values(), cover], [*self.log_weights.values(), 0.0])
        log_odds, z = float(weights[-1]), math.sqrt(2 * round(gain, 4))
        return (
            Assessment(log_odds, z**2 / 2, z, Lift.of_fit(log_odds, log_odds / z))
            if min(z, log_odds) > 0
            else alone
        )

    def lift(self, cover: Mask) -> Lift:
        weights, gain = self._fit([*self.covers.values(), cover], [*self.log_weights.values(), 0.0])
        if gain < 1e-4 or not (log_odds := float(weights[-1])):
            return super().assess(cover).lift
        return Lift.of_fit(log_odds, abs(log_odds) / math.sqrt(2 * gain))

    def projection(self, cover: Mask) -> dict[str, float]:
        """The weighted sum of the model's terms that is nearest to a set, where outcomes are in doubt."""
        chances = self.weights / self.weights.sum(axis=1, keepdims=True).clip(1e-300)
        terms = np.stack([*self.covers.values(), cover], axis=2).astype(np.float64)
        terms -= chances[:, None, :] @ terms
        flat = (terms * np.sqrt(chances)[:, :, None]).reshape(-1, terms.shape[2])
        products = flat.T @ flat
        found = np.linalg.solve(products[:-1, :-1] + PRECISION * np.eye(len(self.covers)), products[:-1, -1])
        return dict(zip(self.covers, found.round(4).tolist(), strict=True))

    def _fit(self, covers: list[Mask], start: list[float]) -> tuple[Floats, float]:
        """The likeliest weights, and what they gain in log-likelihood. Units that are alike count as one."""
        signature = self._base @ self._salt
        for cover, salt in zip(covers, uniform(np.random.PCG64(1), len(covers), 1) + 1, strict=True):
            signature = signature + cover @ (np.sqrt(self._salt + salt) * salt)
        _, rows, counts = np.unique(signature.round(11), return_index=True, return_counts=True)
        chosen = np.zeros((len(rows), self._base.shape[1]))
        chosen[:, 0] = counts * (self._base[rows, 0] > 0)
        signals = np.stack([cover[rows] for cover in covers], axis=2).astype(np.float64)
        with np.errstate(divide="ignore"):
            offset = np.log(self._base[rows])
        return climb_logit(
            signals, offset, chosen, np.zeros(len(covers)), np.full(len(covers), PRECISION), np.array(start)
        )


def fitted(
    panel: Panel, codes: list[str], start: dict[str, float], passes: int, factors: Floats | None = None
) -> ChoiceModel:
    """The calibrated baseline with these rules, fitted from the log-weights in `start`."""
    model = ExactModel(panel) if panel.baseline.exhaustive else ChoiceModel(panel, factors)
    for name, cover in (panel.classes | dict(zip(codes, panel.covers(codes), strict=True))).items():
        model.add(name, cover, start.get(name, 0.0))
    model.refit(passes=passes)
    return model


def _log_odds(wins: Floats, losses: Floats) -> float:
    return math.log((wins.sum() + PRIOR) / (losses.sum() + PRIOR))
