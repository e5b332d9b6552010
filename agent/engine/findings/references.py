"""What a finding must beat, worked out on one group of users: opened ones to fit it, sealed ones to test."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from agent.engine.findings.choice import ChoiceModel, ExactModel, fitted
from agent.engine.findings.panel import Panel, sets_of
from agent.hypotheses.evaluator import OpenUnits
from agent.hypotheses.restrictions import Restrictions
from certifier import Surplus, surplus
from certifier.lift import Lift
from certifier.pools import Floats, Mask
from certifier.watch import shortfall


@dataclass(frozen=True)
class Reference:
    """Frozen before the reserve opens."""

    kind: Literal["baseline", "simpler", "ranker", "contemporaries"]
    log_weights: dict[str, float] = field(default_factory=dict)
    """Of the baseline's classes and of other rules."""
    left_out: str = ""
    """The part that a simpler form lacks."""
    beyond: str | None = None
    """The code of a simpler form that is narrower. Then only what the rule holds beyond it is tested."""
    scale: float = 1.0
    projection: dict[str, float] | None = None
    """The rule as a weighted sum of the reference's own terms, as near as it can be."""

    @property
    def label(self) -> str:
        return f"without {self.left_out}" if self.left_out else self.kind


class Retest(NamedTuple):
    """A finding on new units: the bets that it holds and that it has faded, and what it adds."""

    over: Surplus
    under: Surplus
    lift: Lift
    in_scope: int


class Sample:
    """A panel on one group of units, with the rules' sets there."""

    has_ranker = False

    def __init__(self, like: Panel, units: OpenUnits) -> None:
        self.units, self._task = units, like.task
        self._sets: dict[str, Restrictions | None] = {}
        self._models: dict[bool, ChoiceModel] = {}
        self.panel = Panel(like.task, like.baseline, like.executor, like.chosen, self.has_ranker, stream=1)
        self.panel.kept = like.kept
        self._draw()

    def sets(self, code: str) -> Restrictions | None:
        if code not in self._sets:
            self._sets[code] = sets = sets_of(self._task, code, self.units)
            if sets:
                self._task.evaluator.keep(code, self.units, sets)
        return self._sets[code]

    def scope(self, code: str) -> Mask:
        return sets.in_scope if (sets := self.sets(code)) else np.zeros(len(self.units), bool)

    def surplus(self, code: str, reference: Reference, ranker: Floats, min_lift: float) -> Surplus:
        model, inside, explained = self._contest(code, reference, ranker)
        return surplus(model.weights, inside, self.panel.chosen, min_lift, reference.scale, explained)

    def retest(self, code: str, reference: Reference, min_lift: float, level: float) -> Retest:
        model, inside, explained = self._contest(code, reference, np.empty(0))
        under = shortfall(model.weights, inside, self.panel.chosen, level, explained)
        over = self.surplus(code, reference, np.empty(0), min_lift)
        # The figure only describes, so its reference is fitted again, as it was for the run's own.
        model = fitted(
            self.panel,
            [key for key in reference.log_weights if key not in self.panel.classes],
            model.log_weights,
            2,
        )
        return Retest(over, under, model.lift(inside), int(self.scope(code).sum()))

    def tuned(self, code: str, reference: Reference, ranker: Floats, min_lift: float) -> Reference:
        """With the scale, and any projection, that suit these units."""
        if self.panel.baseline.exhaustive:
            model = fitted(self.panel, [], {}, 0).reweighted(self.panel, reference.log_weights)
            assert isinstance(model, ExactModel)
            reference = replace(reference, projection=model.projection(self._tested(code, reference)))
        return replace(reference, scale=self.surplus(code, reference, ranker, min_lift).best_scale)

    def fit_ranker(self) -> Floats:
        """A weight for each of the ranker's signals, on top of the baseline."""
        return np.empty(0)

    def ranker_factors(self, ranker: Floats) -> Floats | None:
        return None

    def is_the_trend(self, code: str) -> bool:
        return False

    def holds_new_items(self, code: str) -> bool:
        """If so, the rule must also beat what others chose at the time."""
        return False

    def _contest(
        self, code: str, reference: Reference, ranker: Floats
    ) -> tuple[ChoiceModel, Mask, Floats | None]:
        """The reference on these units, the rule's cells, and how far the reference's terms explain them."""
        ranked = reference.kind == "ranker"
        if ranked not in self._models:
            factors = self.ranker_factors(ranker) if ranked else None
            self._models[ranked] = fitted(self.panel, [], {}, 0, factors)
        # References differ in a few weights, so each is reached from the one before.
        model = self._models[ranked] = self._models[ranked].reweighted(self.panel, reference.log_weights)
        inside = self._tested(code, reference)
        if reference.projection is None:
            return model, inside, None
        terms = (weight * model.covers[name] for name, weight in reference.projection.items())
        return model, inside, sum(terms, np.zeros(inside.shape)).astype(np.float64)

    def _tested(self, code: str, reference: Reference) -> Mask:
        inside = self.panel.cover(code)
        return inside & ~self.panel.cover(reference.beyond) if reference.beyond else inside

    def _draw(self) -> None:
        self.panel.add(self.units)
