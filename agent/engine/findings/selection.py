"""Stepwise choice of the few rules that add something, with each rule's simplifications as rivals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from agent.engine.findings.choice import Assessment, ChoiceModel
from agent.engine.findings.panel import Panel
from agent.hypotheses.rivals import rivals_of, size_of, syntax_of
from certifier.pools import Mask

MIN_ADDED_LIFT = 1.1
MIN_Z = 2.5
SIZE_COST = 0.1
"""Log-likelihood for each node of a rule's syntax tree: between equals, the simpler rule wins."""
RIVAL_COST = 3.0
"""A rival has no certificate, so it must be clearly better to take a rule's place."""
MIN_LENT_SHARE = 0.25
MAX_STEPS = 200


@dataclass(frozen=True)
class Candidate:
    name: str
    code: str
    is_rival: bool = False

    @cached_property
    def cost(self) -> float:
        return SIZE_COST * size_of(self.code) + RIVAL_COST * self.is_rival


def adds(assessment: Assessment) -> bool:
    # Inside a very strong finding, many tiny surpluses can give a large z and still explain nothing.
    clear = assessment.z > MIN_Z and assessment.gain > MIN_Z**2 / 2
    return clear and assessment.added_lift > MIN_ADDED_LIFT


class Selection:
    """In `model`, a rule's key is its code."""

    def __init__(
        self, panel: Panel, model: ChoiceModel, candidates: list[Candidate], with_rivals: bool
    ) -> None:
        self._panel, self.model, self._with_rivals = panel, model, with_rivals
        self._candidates: dict[str, Candidate] = {}
        self._choices = panel.allowed[:, : panel.chosen].copy()
        self._syntaxes: set[str] = set()
        self._challenged: set[Candidate] = set()
        self._enter(candidates)

    @property
    def chosen(self) -> list[Candidate]:
        return [self._candidates[key] for key in self.model.covers if key in self._candidates]

    def extend(self, contenders: list[Candidate]) -> bool:
        """Add the best contender for as long as one adds something. Says whether any did."""
        before = set(self.model.covers)
        waiting = [c for c in contenders if c.code not in before]
        for _ in range(MAX_STEPS):
            scored = [
                (a.gain - c.cost, c) for c, a in zip(waiting, self._assess(waiting), strict=True) if adds(a)
            ]
            if not scored:
                break
            waiting = [candidate for _, candidate in scored]
            best = max(scored, key=lambda pair: pair[0])[1]
            if rivals := self._new_rivals(best, self.model):
                waiting += rivals
                continue
            self.model.add(best.code, self.cover(best))
            self.model.refit([best.code, *self._overlapping(best), best.code])
            waiting.remove(best)
        return set(self.model.covers) != before

    def prune(self, near: list[Candidate]) -> None:
        """Drop each rule that overlaps one of `near` and that the others, refitted, make needless."""
        suspects = {key for candidate in near for key in (candidate.code, *self._overlapping(candidate))}
        for candidate in sorted((c for c in self.chosen if c.code in suspects), key=lambda c: -c.cost):
            rest = self.without(candidate)
            if not adds(rest.assess(self.cover(candidate))):
                self.model = rest

    def settle(self) -> None:
        """One pass depends on the order, so go round until nothing changes, or nearly."""
        for _ in range(3):
            added = self.extend(list(self._candidates.values()))
            self.model.refit(passes=2)
            self.prune(self.chosen)
            if not self._swap() and not added:
                break

    def without(self, candidate: Candidate) -> ChoiceModel:
        rest = self.model.copy()
        rest.remove(candidate.code)
        rest.refit(self._overlapping(candidate), passes=2)
        return rest

    def explainer(self, candidate: Candidate, over_baseline: float) -> Candidate | None:
        """The chosen rule that lends this one's hits the most weight, if that is much of its lift."""
        hits = self._hits(candidate)
        weights = self.model.log_weights
        lent = [(round(weights[c.code] * self._association(hits, self._hits(c)), 9), c) for c in self.chosen]
        most, lender = max(lent, key=lambda pair: pair[0], default=(0, None))
        return lender if most > MIN_LENT_SHARE * np.log(over_baseline) else None

    def _swap(self) -> bool:
        """Let an overlapping rule take a chosen one's place if it explains more."""
        swapped = False
        for candidate in self.chosen:
            others = [c for c in self._candidates.values() if c.code not in self.model.covers]
            options = [candidate, *(c for c in others if _share(self._hits(c), self._hits(candidate)) > 0.3)]
            if len(options) > 1:
                rest = self.without(candidate)
                best = max(options, key=lambda c: rest.assess(self.cover(c)).gain - c.cost)
                if best is not candidate:
                    self._new_rivals(best, rest)
                    rest.add(best.code, self.cover(best))
                    self.model, swapped = rest, True
        return swapped

    def _overlapping(self, candidate: Candidate) -> list[str]:
        """The parts of the model whose hits go with this rule's, or against them, and so move with it."""
        hits, width = self._hits(candidate), self._panel.chosen
        others = {key: cover[:, :width] for key, cover in self.model.covers.items() if key != candidate.code}
        return [k for k, cover in others.items() if abs(self._association(cover & self._choices, hits)) > 0.1]

    def _association(self, first: Mask, second: Mask) -> float:
        """How much more of `first`'s hits are `second`'s than of all choices."""
        return _share(second, first) - _share(second, self._choices)

    def _new_rivals(self, candidate: Candidate, model: ChoiceModel) -> list[Candidate]:
        """A scope must earn its place. A narrower set of items keeps its place unless it is surely idle."""
        if candidate.is_rival or candidate in self._challenged or not self._with_rivals:
            return []
        self._challenged.add(candidate)
        rivals = [r for r in rivals_of(candidate.code) if syntax_of(r.code) not in self._syntaxes]
        admitted = []
        for rival, cover in zip(rivals, self._panel.covers([rival.code for rival in rivals]), strict=True):
            beside = model.copy()
            beside.add(rival.code, cover)
            if not rival.wider_set or beside.assess(self.cover(candidate)).lift.interval[1] < MIN_ADDED_LIFT:
                admitted.append(Candidate(f"{candidate.name} without {rival.left_out}", rival.code, True))
        return self._enter(admitted)

    def _enter(self, candidates: list[Candidate]) -> list[Candidate]:
        entered = []
        for candidate in candidates:
            if (syntax := syntax_of(candidate.code)) not in self._syntaxes:
                self._syntaxes.add(syntax)
                self._candidates[candidate.code] = candidate
                entered.append(candidate)
        return entered

    def _assess(self, candidates: list[Candidate]) -> list[Assessment]:
        return [self.model.assess(cover) for cover in self._panel.covers([c.code for c in candidates])]

    def cover(self, candidate: Candidate) -> Mask:
        return self._panel.covers([candidate.code])[0]

    def _hits(self, candidate: Candidate) -> Mask:
        return self.cover(candidate)[:, : self._panel.chosen] & self._choices


def _share(part: Mask, whole: Mask) -> float:
    return int(np.count_nonzero(part & whole)) / (int(np.count_nonzero(whole)) or 1)
