"""Mines the opened users for the grammar's rules that the model so far fails to explain."""

import numpy as np

from agent.engine.findings.choice import LEAST_Z, MIN_Z, ChoiceModel
from agent.engine.findings.climb import OFF_GOAL, Climber, Draft, SearchSpace
from agent.engine.findings.panel import Panel
from agent.engine.findings.terms import Terms
from agent.hypotheses.grammar import Rule
from agent.hypotheses.parts import OWN_ITEMS
from agent.hypotheses.reads import reads_cooccurrence
from agent.hypotheses.rivals import syntax_of
from agent.proposers.tools import Lead
from agent.tasks.base import Task

RUNNERS_UP = 3
MIN_WORTH = -3.0
"""A little under what the best rule reaches by chance. A lead need only be worth a try."""
SEEDS_PER_LEAD = 3
CLIMBS_PER_LEAD = 1.5
REVISITS = 2


class LeadMiner:
    def __init__(self, task: Task, panel: Panel, on_goal: bool = False) -> None:
        self._task, self._panel, self._on_goal = task, panel, on_goal
        # What the user asked about is worth a test even if it hardly shows.
        self._min_z, self._min_worth = (LEAST_Z, -OFF_GOAL / 2) if on_goal else (MIN_Z, MIN_WORTH)
        self._drafts: dict[str, Draft] = {}
        """The origin of each lead so far, by its syntax."""
        self._revisited: set[str] = set()
        self._barren: set[Draft] = set()
        """Seeds that led nowhere with this many users."""
        self._seeds: list[Draft] = []
        self._found_any = True
        """If the last round found nothing, the model has hardly moved and its seeds still serve."""
        self._catch_up()

    def leads(self, model: ChoiceModel, tried: set[str], wanted: int) -> tuple[list[Lead], ChoiceModel]:
        """Each is judged with the earlier ones fitted, as they are in the model that is given back.

        `tried` holds the syntax of earlier rules.
        """
        if self._users < len(self._panel):
            self._catch_up()
        leads: list[Lead] = []

        def offer(draft: Draft, against: ChoiceModel) -> bool:
            rule, cover = self._rule(draft), self._space.cover(draft)
            if (syntax := syntax_of(rule.code)) in tried or not (found := against.assess(cover)).adds(
                min_z=self._min_z
            ):
                return False
            tried.add(syntax)
            self._drafts[syntax] = draft
            leads.append(
                Lead(rule, found.added_lift, found.z, len(self._space.users(draft.scope)) / len(cover))
            )
            against.add(rule.code, cover)
            return True

        model = model.copy()
        # With more users open, an earlier lead may climb to a better form.
        rules = [
            code for code in model.covers if code not in self._panel.classes and code not in self._revisited
        ]
        for code in [code for code in rules if syntax_of(code) in self._drafts][: min(REVISITS, wanted - 1)]:
            self._revisited.add(code)
            rest = model.copy()
            rest.remove(code)
            if offer(Climber(self._space, rest).climb(self._drafts[syntax_of(code)])[0][1], rest):
                model = rest

        climber = Climber(self._space, model)
        if self._found_any:
            self._seeds = [seed for seed in climber.seeds() if seed not in self._barren]
        revisits = len(leads)
        for _ in range(round(CLIMBS_PER_LEAD * wanted)):
            if len(leads) == wanted or not self._seeds:
                break
            seed = max(self._seeds[: SEEDS_PER_LEAD * wanted], key=climber.worth)
            self._seeds.remove(seed)
            # If the peak was tried and failed, a rule beside it may still pass.
            if any(
                offer(draft, model)
                for worth, draft in climber.climb(seed)[:RUNNERS_UP]
                if worth > self._min_worth
            ):
                climber = Climber(self._space, model)
            else:
                self._barren.add(seed)
        self._found_any = len(leads) > revisits
        return leads, model

    def _catch_up(self) -> None:
        panel, task = self._panel, self._task
        self._users: int = len(panel)
        unseen = None if task.profile.few_repeats else ~panel.covers([OWN_ITEMS])[0]
        # Co-occurrence would lead every round, and is no news.
        sought = tuple(term for term in task.grammar.terms if not reads_cooccurrence(term.code))
        terms = Terms(sought, task.evaluator.catalogue, panel)
        named = [
            np.array([p.code in task.grammar.focus for p in parts])
            for parts in (task.grammar.conditions, terms.all)
        ]
        focus = (named[0], named[1]) if self._on_goal else None
        self._space = SearchSpace(panel.segments(), terms, unseen, panel.chosen, panel.items.shape[1], focus)
        self._revisited.clear()
        self._barren.clear()
        self._found_any = True

    def _rule(self, draft: Draft) -> Rule:
        scope = tuple(self._task.grammar.conditions[position] for position in draft.scope)
        return Rule(scope, tuple(self._space.terms.all[position] for position in draft.terms), draft.unseen)
