"""Mines the opened units for a whole set of rules about an outcome, and gives them out as leads.

One rule at a time would stop at a broad rule that is only a blur of several narrow ones. So rules are
added, and then each is taken out and sought again with the others in place.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from agent.engine.findings.beam import MAX_PAIRED, Beam, Conditions, Scope
from agent.engine.findings.choice import LEAST_Z, MARGINAL_Z, ChoiceModel, fitted
from agent.engine.findings.panel import Panel
from agent.hypotheses.grammar import Rule
from agent.hypotheses.rivals import syntax_of
from agent.proposers.tools import Lead
from agent.tasks.base import Task
from agent.tasks.rows.segments import segments
from certifier.pools import Mask

MAX_RULES = 14
MIN_WORTH = -2.0
"""A little under what the best rule reaches by chance. A lead need only be worth a try."""
ON_GOAL_WORTH = -8.0
FINALISTS = 4
"""Of each search, so many are judged by a fit of all the weights."""
PASSES = 2
NEGATION = 2.0
"""What it costs to say what a unit is not, which is harder to read."""
SEARCHED_TERMS = 6


@dataclass(frozen=True)
class Subgroup:
    scope: Scope
    term: int


@dataclass(frozen=True)
class RuleSet:
    rules: dict[Subgroup, str]
    """Each with its code, under which the model holds it."""
    model: ChoiceModel


class SubgroupMiner:
    def __init__(self, task: Task, panel: Panel, on_goal: bool) -> None:
        self._grammar, self._panel, self._on_goal = task.grammar, panel, on_goal
        self._least, self._units = ON_GOAL_WORTH if on_goal else MIN_WORTH, 0
        self._found: list[Subgroup] = []
        self._listed = task.grammar.conditions + task.grammar.finer

    def leads(self, model: ChoiceModel, tried: set[str], wanted: int) -> tuple[list[Lead], ChoiceModel]:
        """The set is sought again whenever more units have opened."""
        if self._units < len(self._panel):
            self._catch_up()
            self._found = self._rule_set()
        leads: list[Lead] = []
        for rule in self._found:
            if len(leads) < wanted and (syntax := syntax_of(self._rule(rule).code)) not in tried:
                tried.add(syntax)
                found, share = (
                    self._plain.assess(self._cover(rule)),
                    self._conditions.units(rule.scope).mean(),
                )
                leads.append(Lead(self._rule(rule), found.added_lift, found.z, float(share)))
        return leads, model

    def _rule_set(self) -> list[Subgroup]:
        """Rules that all raise one rate are the plainest story, so each direction is first tried alone."""
        terms, everything = self._grammar.terms, list(range(len(self._grammar.terms)))
        starts = [self._with(RuleSet({}, self._plain), *self._found)]
        if not self._found and not self._on_goal:
            two_classes = sum(term.constant is not None for term in terms) == 2
            sides = [everything[:1], everything[1:2]] if two_classes else []
            starts = [self._settled(starts[0], side) for side in sides] or starts
        best = self._settled(max(starts, key=self._worth), everything)
        return sorted(best.rules, key=lambda rule: -self._gain_of(best, rule))

    def _settled(self, rules: RuleSet, terms: list[int]) -> RuleSet:
        most = MAX_RULES // 3 if self._on_goal else MAX_RULES
        for _ in range(PASSES):
            before = set(rules.rules)
            while len(rules.rules) < most and (found := self._best(rules, terms, None)):
                rules = self._with(rules, found)
            for rule in list(rules.rules):
                rest = self._without(rules, rule)
                rules = self._with(rest, *filter(None, [self._best(rest, terms, rule)]))
            if set(rules.rules) == before:
                break
        return rules

    def _best(self, rules: RuleSet, terms: list[int], old: Subgroup | None) -> Subgroup | None:
        """`old` is a rule that was just taken out. It competes, and the search also starts from its parts."""
        beams = {term: self._beam(rules.model, term) for term in terms}
        searched = [old.term] if old and len(terms) > 2 else terms
        if len(searched) > SEARCHED_TERMS:
            searched = sorted(terms, key=lambda t: -beams[t].promise())[:SEARCHED_TERMS]
        seeds = [tuple(c for c in old.scope if c != gone) for gone in (*old.scope, None)] if old else []
        for pairs in (False,) if old else (False, True):
            ranked = sorted(
                (
                    (worth, Subgroup(scope, t))
                    for t in searched
                    for worth, scope in beams[t].best(seeds, FINALISTS, pairs)
                ),
                key=lambda pair: -pair[0],
            )
            finalists = list(islice((rule for _, rule in ranked if self._holds(rule)), FINALISTS))
            finalists += [
                Subgroup(beams[rule.term].sharpened(rule.scope), rule.term)
                for rule in (*finalists, old)
                if rule and rule.term in beams
            ]
            finalists += [rule for rule in self._personal if rule.term in terms]
            finalists += [Subgroup(old.scope, t) for t in terms] if old else []
            worths = {
                rule: self._gain(rules, rule)
                for rule in finalists
                if rule not in rules.rules and self._holds(rule)
            }
            best = max(worths, key=worths.__getitem__, default=None)
            if best and worths[best] > self._least:
                return best
        return None

    def _beam(self, model: ChoiceModel, term: int) -> Beam:
        weights, held = model.weights, self._held[term]
        chances = weights / weights.sum(axis=1, keepdims=True).clip(1e-300)
        return Beam(self._conditions, held[:, 0] * chances.any(axis=1), (chances * held).sum(axis=1))

    def _own_scope(self, term: int) -> Subgroup:
        """The scope in which a personal term holds by itself. Beside others, a wider one fits as well."""
        scopes = [(), *(scope for _, scope in self._beam(self._plain, term).best([], FINALISTS))]
        return max(
            (Subgroup(scope, term) for scope in scopes), key=partial(self._gain, RuleSet({}, self._plain))
        )

    def _holds(self, rule: Subgroup) -> bool:
        return ChoiceModel.assess(self._plain, self._cover(rule)).z > MARGINAL_Z

    def _gain(self, rules: RuleSet, rule: Subgroup) -> float:
        """In log-likelihood, less what its parts would gain by chance."""
        found = rules.model.assess(self._cover(rule))
        cost = self._conditions.cost(rule.scope) + np.log(len(self._held) / 2).clip(0)
        return found.gain - cost if found.adds(min_z=LEAST_Z) else -np.inf

    def _gain_of(self, rules: RuleSet, rule: Subgroup) -> float:
        return self._gain(self._without(rules, rule), rule)

    def _worth(self, rules: RuleSet) -> float:
        weights = rules.model.weights[self._panel.choices[:, 0]]
        fit = np.log(weights[:, 0] / weights.sum(axis=1)).sum()
        return float(fit - sum(self._conditions.cost(rule.scope) for rule in rules.rules))

    def _with(self, rules: RuleSet, *added: Subgroup) -> RuleSet:
        model, codes = rules.model.copy(), {rule: self._rule(rule).code for rule in added}
        for rule, code in codes.items():
            model.add(code, self._cover(rule))
        return RuleSet(rules.rules | codes, model)

    def _without(self, rules: RuleSet, rule: Subgroup) -> RuleSet:
        model = rules.model.copy()
        model.remove(rules.rules[rule])
        model.refit()
        return RuleSet({other: code for other, code in rules.rules.items() if other != rule}, model)

    def _cover(self, rule: Subgroup) -> Mask:
        return self._held[rule.term] & self._conditions.units(rule.scope)[:, None]

    def _rule(self, rule: Subgroup) -> Rule:
        return Rule(tuple(self._listed[n] for n in rule.scope), (self._grammar.terms[rule.term],))

    def _catch_up(self) -> None:
        panel, grammar = self._panel, self._grammar
        self._units, self._plain = len(panel), fitted(panel, [], {}, 1)
        self._held = panel.covers([Rule((), (term,)).code for term in grammar.terms])
        searched, listed = panel.segments(), self._listed
        met = np.vstack(
            [searched, np.hstack([segments(grammar.finer, part.histories) for part in panel.parts])]
        )
        alike = Counter((c.source, c.column, c.test) for c in grammar.conditions)
        columns = len({kind[:2] for kind in alike})
        # Cuts of one column overlap, so choosing among them gains less than choosing among values.
        is_cut, negative = (
            np.array([c.test in tests for c in listed]) for tests in ((">=", "<"), ("!=", "lacks"))
        )
        choices = np.log([max(alike[c.source, c.column, c.test], 1) for c in listed]) / (1 + is_cut)
        costs = np.log(max(columns, 2)) + choices + NEGATION * negative
        balance = np.abs(searched.mean(axis=1) - 0.5) + negative[: len(searched)]
        paired = np.sort(np.argsort(balance, kind="stable")[:MAX_PAIRED])
        focus = np.array([c.code in grammar.focus for c in listed]) if self._on_goal else None
        runs = defaultdict[object, list[int]](list)
        for n in np.flatnonzero(is_cut).tolist():
            runs[listed[n].source, listed[n].column, listed[n].test].append(n)
        cuts = {n: run for run in runs.values() for n in run}
        self._conditions = Conditions(met, searched.T.astype(np.float32), costs, paired, focus, cuts)
        self._personal = [self._own_scope(n) for n, term in enumerate(grammar.terms) if term.personal]
