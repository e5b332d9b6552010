"""Keeps the choice model up to date through a run, and sees the findings through at its end."""

from abc import ABC, abstractmethod
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from agent.engine.findings.choice import Assessment, ChoiceModel, fitted
from agent.engine.findings.conclusion import Conclusion
from agent.engine.findings.novelty import explained, novelty_of
from agent.engine.findings.panel import Panel
from agent.engine.findings.references import Reference, Retest, Sample
from agent.engine.findings.residuals import Residuals
from agent.engine.findings.selection import Selection
from agent.engine.findings.shortlist import Shortlist, is_hopeful
from agent.engine.findings.splits import split
from agent.engine.findings.stories import stories
from agent.engine.vault import Vault
from agent.hypotheses.evaluator import OpenUnits
from agent.hypotheses.facets import Facets
from agent.hypotheses.reads import reads_cooccurrence
from agent.hypotheses.rivals import syntax_of
from agent.log.events import Finished, Settings, Shortlisted, Started
from agent.log.patterns import UNPROVEN, WAITING, Novelty, Pattern, Proposal
from agent.log.study import Carried
from agent.proposers.tools import Lead
from certifier.watch import fading_level

GROWTH = 1.3
"""The panel takes in newly opened users once they would make it this much larger."""


class Miner(Protocol):
    def leads(self, model: ChoiceModel, tried: set[str], wanted: int) -> tuple[list[Lead], ChoiceModel]: ...


class Analyst(ABC):
    """What every task shares. `capacity` is the most users that the panel, or the reserve's sample, takes."""

    def __init__(self, vault: Vault, panel: Panel, capacity: int, carried: tuple[Carried, ...]) -> None:
        self._carried = carried
        self._kept = {rule.proposal.code: rule.proposal.name for rule in carried if rule.found}
        """By code, the names of a study's earlier findings."""
        panel.kept = tuple(self._kept)
        self._vault, self._task, self._executor = vault, panel.task, panel.executor
        self.panel, self._capacity = panel, capacity
        panel.add(vault.first_opened(capacity))
        self._plain = fitted(self.panel, [], {}, passes=4)
        self._model = self._plain.copy()
        self._novelty: dict[str, Novelty] = {}
        self._miners: dict[bool, Miner] = {}
        self._residuals: Residuals | None = None

    @abstractmethod
    def _miner(self, on_goal: bool) -> Miner: ...

    @abstractmethod
    def _sample(self, units: OpenUnits, favoured: list[str], ranked: bool = True) -> Sample:
        """With draws that favour these rules' sets, and if `ranked` the ranker's items."""

    @abstractmethod
    def _finished(self, conclusion: Conclusion, findings: list[Pattern], started: Started) -> Finished:
        """With the weights that put the findings to work, and what they are worth."""

    @cached_property
    def facets(self) -> Facets:
        return Facets(self._vault.population, self._task.evaluator.catalogue, self._task.grammar)

    def leads(self, earlier: list[Pattern], wanted: int) -> list[Lead]:
        """If the goal names anything, the first half of the places go to leads about that."""
        tried = {syntax_of(pattern.code) for pattern in earlier if pattern.verdict != "invalid"}
        model, leads = self._model, list[Lead]()
        for on_goal, places in ((True, -(-wanted // 2) * bool(self._task.grammar.focus)), (False, wanted)):
            if places > len(leads):
                if on_goal not in self._miners:
                    self._miners[on_goal] = self._miner(on_goal)
                found, model = self._miners[on_goal].leads(model, tried, places - len(leads))
                leads += found
        return leads

    def residuals(self) -> Residuals:
        self._residuals = self._residuals or Residuals(self.panel, self._model, self.facets)
        return self._residuals

    def promising(self, patterns: list[Pattern]) -> dict[str, str]:
        """By code, the names of the hypotheses that the model holds so far."""
        return {p.code: p.name for p in patterns if p.code in self._model.covers and p.verdict != "duplicate"}

    def appraise(self, code: str, patterns: list[Pattern]) -> tuple[Assessment, list[str], str | None]:
        """What this code would add, the hypotheses that it would replace, and one whose story it tells."""
        names, selection = self.promising(patterns), Selection(self.panel, self._model)
        needless = selection.superseded_by(code)
        selection.model, replaced = selection.without(*needless), [names[rule] for rule in needless]
        if not (found := selection.assess(code)).adds():
            alone = selection.assess(code, self._plain)
            lender = selection.explainer(code, alone.added_lift) if alone.adds() else None
            return found, [], names.get(lender or "")
        selection.model = selection.beside(selection.model, code)
        told = stories(selection, self._plain, {rule: self.panel.scope(rule) for rule in selection.chosen})
        story = next(story for head, rest in told.items() if code in (story := [head, *rest]))
        return found, replaced, next((names[rule] for rule in story if rule in names), None)

    def splits(self, patterns: list[Pattern]) -> list[Proposal]:
        """Only a model's rules need it: the miner tries every plain set on each scope that it can write."""
        self._grow(self._vault.ledger.opened, 1)
        known = {syntax_of(pattern.code) for pattern in patterns if pattern.verdict != "invalid"}
        found = (
            split(pattern, self.panel, self._plain, self.facets, self._vault.population)
            for pattern in patterns
            if pattern.proposed_by == "model" and pattern.only_significant
        )
        new = {syntax_of(proposal.code): proposal for proposal in found if proposal}
        return [proposal for syntax, proposal in new.items() if syntax not in known]

    def review(self, patterns: list[Pattern], min_lift: float) -> dict[str, Novelty]:
        """A provisional view, on opened users, of each hypothesis that is certified or may yet be."""
        hopeful = {p.code: p for p in patterns if is_hopeful(p, min_lift) and not reads_cooccurrence(p.code)}
        hopeful = {code: pattern for code, pattern in hopeful.items() if code not in self._kept}
        for code in [c for c in self._model.covers if c not in hopeful and c not in self.panel.classes]:
            self._model.remove(code)
        grown, self._residuals = self._grow(self._vault.ledger.opened, GROWTH), None
        due = [
            code
            for code, pattern in hopeful.items()
            if pattern.name not in self._novelty
            or (grown and (pattern.certified or not pattern.is_explained))
        ]
        selection = Selection(self.panel, self._model)
        before = selection.chosen
        for code in [c for c in due if hopeful[c].proposed_by == "model" and c not in before]:
            if needless := selection.superseded_by(code):
                selection.model = selection.beside(selection.without(*needless), code)
        if selection.extend(due) or grown:
            selection.prune(near=[code for code in selection.chosen if grown or code not in before])
        self._model, names = selection.model, {code: hopeful[code].name for code in selection.chosen}
        dropped = {hopeful[code].name for code in before if code not in names}
        for code, pattern in hopeful.items():
            if code in due or pattern.name in dropped or pattern.restates in dropped:
                self._novelty[pattern.name] = self._provisional(pattern, selection, names | self._kept)
        return {pattern.name: self._novelty[pattern.name] for pattern in hopeful.values()}

    def derive(self, patterns: list[Pattern], settings: Settings) -> list[Proposal]:
        """Draw up the shortlist. Gives the simpler and more general rules on it that need registering."""
        ledger = self._vault.ledger
        self._grow(ledger.opened, 1)
        self._opened = self._vault.opened_units(0, len(self.panel))
        sealed = min(ledger.users - ledger.opened, self._capacity)
        self._reserve = ledger.opened, ledger.opened + sealed
        self._shortlist = Shortlist(
            self.panel, self._plain, patterns, partial(self._sample, self._opened), settings, sealed
        )
        return self._shortlist.proposals(patterns)

    def shortlist(self, patterns: list[Pattern]) -> Shortlisted:
        return self._shortlist.close(patterns)

    def conclude(self, patterns: list[Pattern], started: Started, faded: set[str]) -> Finished:
        """Once the reserve is open."""
        conclusion = self._conclusion(patterns, started)
        findings = [p for p in patterns if p.name in conclusion.findings and p.name not in faded]
        finished = self._finished(conclusion, findings, started)
        return finished.model_copy(update={"capital": conclusion.capital})

    def retest(self, findings: list[Pattern], min_lift: float) -> dict[str, Retest]:
        """Each finding against the baseline and the others, fitted on opened units, on all the rest."""
        ledger, codes = self._vault.ledger, [finding.code for finding in findings]
        self._opened, first = self._vault.opened_units(0, len(self.panel)), ledger.schedule.open
        opened = self._sample(self._opened, codes, False)
        selection = Selection(opened.panel, fitted(opened.panel, codes, self._plain.log_weights, 3))
        new = self._sample(
            self._vault.opened_units(first, min(ledger.users, first + self._capacity)), codes, False
        )
        retests = {}
        for finding in findings:
            rest = Reference("baseline", selection.without(finding.code).log_weights)
            level = fading_level((finding.added_lift_interval or (1,))[0], min_lift)
            reference = opened.tuned(finding.code, rest, np.empty(0), min_lift)
            retests[finding.name] = new.retest(finding.code, reference, min_lift, level)
        return retests

    def _conclusion(self, patterns: list[Pattern], started: Started, share: float = 1) -> Conclusion:
        """With this share of the findings' α."""
        sample = self._sample(self._vault.opened_units(*self._reserve), self._shortlist.favoured)
        settings = started.settings.model_copy(update={"alpha": started.settings.alpha * share})
        return Conclusion(self._shortlist, sample, patterns, settings, started.step_number, self._carried)

    def _provisional(self, pattern: Pattern, selection: Selection, names: dict[str, str]) -> Novelty:
        code, chosen = pattern.code, pattern.code in names
        if not chosen and (found := explained(code, pattern.lift or 1, selection, self._plain, names)):
            return found
        return novelty_of(
            selection.assess(code, selection.without(code) if chosen else None).lift, UNPROVEN, *WAITING.notes
        )

    def _grow(self, users: int, factor: float) -> bool:
        users, size = min(users, self._capacity), len(self.panel)
        if users <= size or users < min(factor * size, self._capacity):
            return False
        codes = [code for code in self._model.covers if code not in self.panel.classes]
        self.panel.add(self._vault.opened_units(size, users))
        self._plain = fitted(self.panel, [], self._plain.log_weights, passes=2)
        self._model = fitted(self.panel, codes, self._model.log_weights, passes=1)
        return True
