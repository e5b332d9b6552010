"""Keeps the choice model up to date through a run, and has the last word on what is a finding."""

import numpy as np

from agent.engine.executor import Executor
from agent.engine.findings.choice import Assessment, ChoiceModel, fitted
from agent.engine.findings.leads import LeadMiner
from agent.engine.findings.panel import Panel
from agent.engine.findings.selection import MIN_ADDED_LIFT, Candidate, Selection
from agent.engine.vault import Vault
from agent.hypotheses.rivals import syntax_of
from agent.log.events import Weights, Worth
from agent.log.patterns import BASELINE, Novelty, Pattern, finite_interval
from agent.proposers.tools import Lead
from agent.tasks.base import Task
from agent.tasks.next_items.ranking import worth_of

MAX_PANEL = 12_000
MAX_CHOICES = 72_000
"""The panel stops growing at MAX_PANEL users, or at this many of their choices."""
MAX_MEASURED = 4_000
GROWTH = 1.3
"""The panel takes in newly opened users once they would make it this much larger."""


class Analyst:
    """It answers a proposer's `Tools`."""

    def __init__(self, vault: Vault, task: Task, executor: Executor) -> None:
        self._vault, self._task, self._executor = vault, task, executor
        self.profile, self.grammar, first = task.profile, task.grammar, vault.first_opened(MAX_PANEL)
        self._baseline = task.reference(vault.population.histories)
        self._baseline.fit(first)
        chosen = int(np.quantile(first.outcomes.sizes, 0.9, method="higher"))
        self._panel = Panel(task, self._baseline, executor, chosen)
        self._capacity = min(MAX_PANEL, MAX_CHOICES // self._panel.chosen)
        self._panel.add(vault.first_opened(self._capacity), task.seed)
        self._plain = fitted(self._panel, [], {}, passes=4)
        self._model = self._plain.copy()
        self._novelty: dict[str, Novelty] = {}
        self._miner: LeadMiner | None = None

    def leads(self, earlier: list[Pattern], wanted: int) -> list[Lead]:
        self._miner = self._miner or LeadMiner(self._task, self._panel)
        tried = {syntax_of(pattern.code) for pattern in earlier if pattern.verdict != "invalid"}
        return self._miner.leads(self._model, tried, wanted)

    def review(self, patterns: list[Pattern], min_lift: float) -> dict[str, Novelty]:
        """A provisional view, on opened users, of each hypothesis that is certified or may yet be."""
        hopeful = [
            p for p in patterns if p.certified or (p.verdict == "undecided" and (p.lift or 0) >= min_lift)
        ]
        candidates = [Candidate(p.name, p.code) for p in hopeful]
        known = {candidate.code for candidate in candidates} | set(self._panel.classes)
        for code in [code for code in self._model.covers if code not in known]:
            self._model.remove(code)
        grown = self._grow(self._vault.ledger.opened, GROWTH)
        due = [
            candidate
            for candidate, pattern in zip(candidates, hopeful, strict=True)
            if candidate.name not in self._novelty
            or (grown and (pattern.certified or pattern.restates is None))
        ]
        # Rivals wait for the end: in the meantime the leads point to a rule's better, simpler forms.
        selection = Selection(self._panel, self._model, candidates, with_rivals=False)
        before = selection.chosen
        if selection.extend(due) or grown:
            selection.prune(near=[c for c in selection.chosen if grown or c not in before])
        self._model, chosen = selection.model, selection.chosen
        names = {candidate.name for candidate in chosen} | {BASELINE}
        for candidate in candidates:
            restates = self._novelty[candidate.name].restates if candidate not in due else ""
            if (restates is not None) if candidate in chosen else (restates not in names):
                self._novelty[candidate.name] = self._judge(candidate, selection, selection)
        return {candidate.name: self._novelty[candidate.name] for candidate in candidates}

    def conclude(self, patterns: list[Pattern], target: str) -> tuple[dict[str, Novelty], Weights, Worth]:
        """Choose among the certificates afresh, then measure on reserve users who had no part in that."""
        users = self._vault.ledger.opened
        measured = self._vault.opened_units(
            users - min(self._vault.ledger.schedule.reserve // 2, MAX_MEASURED), users
        )
        self._grow(users - len(measured), 1)
        candidates = [Candidate(p.name, p.code) for p in patterns if p.certified]
        selection = Selection(self._panel, self._plain.copy(), candidates, with_rivals=True)
        selection.settle()

        unseen = Panel(self._task, self._baseline, self._executor, self._panel.chosen)
        unseen.add(measured, self._task.seed + 1)
        unseen.covers([candidate.code for candidate in candidates])
        again = _on(unseen, selection)
        # Leads came from the users who chose, so chance flatters a choice. One that adds nothing here goes.
        for candidate in selection.chosen:
            lift = again.without(candidate).assess(again.cover(candidate)).lift
            if lift.own < lift.others or lift.interval[1] < MIN_ADDED_LIFT:
                selection.model, again.model = selection.without(candidate), again.without(candidate)
        novelty = {candidate.name: self._judge(candidate, selection, again) for candidate in candidates}

        for rival in [candidate for candidate in selection.chosen if candidate.is_rival]:
            selection.model.remove(rival.code)
        selection.model.refit(passes=3)
        weights = self._weights(selection.model, selection.chosen)
        restrict, plain = self._task.evaluator.restrict_again, self._weights(self._plain, [])
        findings = [(restrict(c.code, measured), weights.findings[c.name]) for c in selection.chosen]
        return novelty, weights, worth_of(self._baseline, plain, weights, findings, measured, target)

    def weigh(self, findings: list[Pattern]) -> Weights:
        """Fit weights for findings that were chosen by another method."""
        codes = [finding.code for finding in findings]
        model = fitted(self._panel, codes, self._plain.log_weights, 8)
        return self._weights(model, [Candidate(finding.name, finding.code) for finding in findings])

    def _judge(self, candidate: Candidate, selection: Selection, measure: Selection) -> Novelty:
        if candidate in selection.chosen:
            return _novelty(measure.without(candidate).assess(measure.cover(candidate)), None)
        alone = self._plain.assess(selection.cover(candidate)).added_lift
        explainer = selection.explainer(candidate, alone) if alone > MIN_ADDED_LIFT else None
        return _novelty(
            measure.model.assess(measure.cover(candidate)), explainer.name if explainer else BASELINE
        )

    def _grow(self, users: int, factor: float) -> bool:
        users, size = min(users, self._capacity), len(self._panel)
        if users <= size or users < min(factor * size, self._capacity):
            return False
        codes = [code for code in self._model.covers if code not in self._panel.classes]
        self._panel.add(self._vault.opened_units(size, users), self._task.seed)
        self._plain = fitted(self._panel, [], self._plain.log_weights, passes=2)
        self._model = fitted(self._panel, codes, self._model.log_weights, passes=1)
        return True

    def _weights(self, model: ChoiceModel, findings: list[Candidate]) -> Weights:
        return Weights(
            mixture=tuple(self._baseline.mixture.tolist()),
            classes={name: model.log_weights[name] for name in self._panel.classes},
            findings={finding.name: model.log_weights[finding.code] for finding in findings},
        )


def _on(panel: Panel, selection: Selection) -> Selection:
    """The same choice of rules, fitted on other users."""
    codes = [candidate.code for candidate in selection.chosen]
    model = fitted(panel, codes, selection.model.log_weights, 2)
    return Selection(panel, model, selection.chosen, with_rivals=False)


def _novelty(assessment: Assessment, restates: str | None) -> Novelty:
    lift = assessment.lift
    return Novelty(
        added_lift=lift.estimate, added_lift_interval=finite_interval(lift.interval), restates=restates
    )
