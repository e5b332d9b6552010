"""Stepwise choice of the few rules that add something. Rules are known by their code."""

from collections.abc import Collection, Mapping
from functools import cache

import numpy as np

from agent.engine.findings.choice import MIN_ADDED_LIFT, MIN_Z, Assessment, ChoiceModel
from agent.engine.findings.covers import held_by
from agent.engine.findings.panel import Panel
from agent.hypotheses.rivals import size_of
from certifier.pools import Ints

SIZE_COST = 0.1
"""Log-likelihood for each node of a rule's syntax tree: between equals, the simpler rule wins."""
MIN_LENT_SHARE = 0.25
MAX_STEPS = 200
OVERLAP = 0.3
"""The share of a rule's hits that another must hold to take its place."""


class Selection:
    def __init__(
        self,
        panel: Panel,
        model: ChoiceModel,
        min_lift: float = MIN_ADDED_LIFT,
        min_z: float = MIN_Z,
        handicaps: Mapping[str, float] | None = None,
    ) -> None:
        """`handicaps` are in log-likelihood."""
        self.panel, self.model, self._choices = panel, model, np.packbits(panel.choices)
        self._bar, self._handicaps = (min(min_lift, MIN_ADDED_LIFT), min_z), handicaps or {}
        self._size = cache(size_of)

    @property
    def chosen(self) -> list[str]:
        return [key for key in self.model.covers if key not in self.panel.classes]

    def cost(self, code: str) -> float:
        return SIZE_COST * self._size(code) + self._handicaps.get(code, 0)

    def assess(self, code: str, model: ChoiceModel | None = None) -> Assessment:
        return (model or self.model).assess(self.panel.cover(code))

    def extend(self, contenders: list[str]) -> bool:
        """Add the best contender for as long as one adds something. Says whether any did."""
        before = set(self.model.covers)
        waiting = [code for code in dict.fromkeys(contenders) if code not in before]
        self.panel.covers(waiting)
        for _ in range(MAX_STEPS):
            worth = {c: a.gain - self.cost(c) for c in waiting if (a := self.assess(c)).adds(*self._bar)}
            if not worth:
                break
            best = max(worth, key=worth.__getitem__)
            self.model, waiting = self.beside(self.model, best), [code for code in worth if code != best]
        return set(self.model.covers) != before

    def prune(self, near: list[str], spared: Collection[str] = ()) -> None:
        """Drop each rule that overlaps one of `near` and that the others, refitted, make needless."""
        suspects = {key for code in near for key in (code, *self.overlapping(code)) if key not in spared}
        for code in sorted((c for c in self.chosen if c in suspects), key=lambda c: -self.cost(c)):
            rest = self.without(code)
            if not self.assess(code, rest).adds(*self._bar):
                self.model = rest

    def settle(self, contenders: list[str]) -> None:
        """One pass depends on the order, so go round until nothing changes, or nearly."""
        for _ in range(3):
            added = self.extend(contenders)
            self.model.refit(passes=2)
            self.prune(self.chosen)
            if not self._swap(contenders) and not added:
                break

    def without(self, *codes: str) -> ChoiceModel:
        """The model, refitted without these rules."""
        rest = self.model.copy()
        for code in codes:
            rest.remove(code)
        rest.refit(list(dict.fromkeys(key for c in codes for key in self.overlapping(c, rest))), passes=2)
        return rest

    def beside(self, model: ChoiceModel, code: str) -> ChoiceModel:
        """A model, refitted with this rule too."""
        model = model.copy()
        if code not in model.covers:
            model.add(code, self.panel.cover(code))
        model.refit([code, *self.overlapping(code, model)], passes=2)
        model.refit([code], passes=2)
        return model

    def superseded_by(self, code: str) -> list[str]:
        """The chosen rules that are fragments or blunt forms of this one, which they would otherwise hide."""
        inside = [c for c in self.chosen if c != code and _share(self._hits(code), self._hits(c)) > OVERLAP]
        if not inside:
            return []
        instead = self.beside(self.without(*inside), code)
        needless = [rule for rule in inside if not self.assess(rule, instead).adds(*self._bar)]
        return needless if len(needless) > 1 or self.assess(code).adds(*self._bar) else []

    def explainer(self, code: str, over_baseline: float) -> str | None:
        """The chosen rule that lends this one's hits the most weight, if that is much of its lift."""
        hits, weights = self._hits(code), self.model.log_weights
        lent = {
            c: round(weights[c] * self._association(hits, self._hits(c)), 9)
            for c in (*self.chosen, *self.panel.kept)
        }
        lender = max(lent, key=lent.__getitem__, default=None)
        return lender if lender and lent[lender] > MIN_LENT_SHARE * np.log(over_baseline) else None

    def overlapping(self, code: str, model: ChoiceModel | None = None) -> list[str]:
        """The parts of the model whose hits go with this rule's, or against them, and so move with it."""
        hits, width = self._hits(code), self.panel.chosen
        others = {
            key: held_by(cover, width).bits
            for key, cover in (model or self.model).covers.items()
            if key != code
        }
        held = np.array(list(others.values()), np.uint8).reshape(len(others), len(hits)) & self._choices
        both, theirs = (np.bitwise_count(bits).sum(axis=1, dtype=np.int32) for bits in (held & hits, held))
        association = both / np.maximum(theirs, 1) - _share(hits, self._choices)
        return [key for key, size in zip(others, association.tolist(), strict=True) if abs(size) > 0.1]

    def _swap(self, contenders: list[str]) -> bool:
        """Let an overlapping rule take a chosen one's place if it explains more."""
        swapped = False
        for code in self.chosen:
            others = [c for c in contenders if c not in self.model.covers]
            options = [code, *(c for c in others if _share(self._hits(c), self._hits(code)) > OVERLAP)]
            if len(options) > 1:
                rest = self.without(code)
                best = max(options, key=lambda c: self.assess(c, rest).gain - self.cost(c))
                if best != code:
                    self.model, swapped = self.beside(rest, best), True
        return swapped

    def _association(self, first: Ints, second: Ints) -> float:
        """How much more of `first`'s hits are `second`'s than of all choices."""
        return _share(second, first) - _share(second, self._choices)

    def _hits(self, code: str) -> Ints:
        """A bit for each choice."""
        return held_by(self.panel.cover(code), self.panel.chosen).bits & self._choices


def _share(part: Ints, whole: Ints) -> float:
    return int(np.bitwise_count(part & whole).sum()) / (int(np.bitwise_count(whole).sum()) or 1)
