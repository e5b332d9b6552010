"""Tries proposals on opened users, and registers those that are valid, new and not surely false."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from agent.data.labels import item_labels
from agent.data.privacy import MIN_SHARERS
from agent.engine import work
from agent.engine.executor import Executor
from agent.engine.method import standing_of
from agent.engine.vault import SCREENED_UNITS, Vault
from agent.hypotheses.checks import StaticChecks
from agent.hypotheses.reads import columns_read
from agent.hypotheses.rivals import syntax_of
from agent.log.events import Screened
from agent.log.patterns import WAITING, Example, Names, Proposal, Standing
from agent.log.state import digest_of
from agent.log.study import Carried
from agent.tasks.base import Task
from certifier.reasons import Reason
from certifier.study import Study
from certifier.verdict import Trial, claim_for
from sandbox import InvalidHypothesis

WIDER_UNITS = 12_288
EXAMPLES = 3
Considered = tuple[Screened, Trial | None]


class Screen:
    def __init__(self, vault: Vault, task: Task, executor: Executor, study: Study, has_model: bool) -> None:
        self._vault, self._task, self._executor, self._study = vault, task, executor, study
        self._units = vault.first_opened(SCREENED_UNITS)
        self._wider = vault.first_histories(WIDER_UNITS)
        self._checks, self.gated_checks = (StaticChecks(vault.population, gated) for gated in (False, True))
        self._has_model = has_model
        self._least = 1
        """A model's code that gives fewer users an item is taken for a mistake."""
        self._names = Names()
        self._first_with: dict[str, str] = {}
        """The first hypothesis with each syntax, and the first registered one with each behaviour."""

    def preview(self, proposals: list[Proposal]) -> list[Screened]:
        """What `consider` would make of them, for a free trial. Nothing is registered."""
        twin = copy.copy(self)
        twin._checks, twin._names, twin._first_with = self.gated_checks, Names(), dict(self._first_with)
        twin._least = MIN_SHARERS
        return [screened for screened, _ in twin.consider(proposals, 0)]

    def carry(self, rules: tuple[Carried, ...]) -> Iterator[Considered]:
        """A study's earlier hypotheses. A certificate stands, and the others bet on from their wealth."""
        for rule in rules:
            if standing := rule.certificate:
                proposal = rule.proposal
                self._first_with.setdefault(syntax_of(proposal.code), self._names.unique(proposal.name))
                self._study.earlier += 1
                fixed = {
                    "proposal": proposal,
                    "code_digest": digest_of(proposal.code),
                    "claim": standing.verdict,
                }
                seen = {"standing": standing, "shape": rule.shape, "hit_items": rule.hit_items}
                yield Screened.model_validate(fixed | seen | {"round": 0, "novelty": WAITING}), None
        waiting = [rule for rule in rules if not rule.certificate]
        considered = self.consider([rule.proposal for rule in waiting], 0)
        for rule, (screened, trial) in zip(waiting, considered, strict=True):
            if trial and rule.capital:
                trial.go_on(rule.capital.share, rule.capital.wealths)
            yield screened, trial

    def consider(self, proposals: list[Proposal], round: int) -> Iterator[Considered]:
        """Each proposal's event, with its trial if it is to be registered."""
        problems = {proposal.code: self._checks.problem(proposal.code) for proposal in proposals}
        derived = {proposal.code for proposal in proposals if proposal.derived_from}
        fresh = [
            code
            for code, problem in problems.items()
            if not problem and (code in derived or syntax_of(code) not in self._first_with)
        ]
        of_model = {proposal.code for proposal in proposals if self._has_model and not proposal.mined}
        calls = [
            (self._task, code, self._units, self._wider, self._least * (code in of_model)) for code in fresh
        ]
        results = dict(zip(fresh, self._executor.map(work.examine, calls), strict=True))
        for proposal in proposals:
            name, code = self._names.unique(proposal.name), proposal.code
            named, digest = proposal.model_copy(update={"name": name}), digest_of(code)
            event = partial(Screened, round=round, proposal=named, code_digest=digest)
            if isinstance(result := problems[code] or results.get(code), str | InvalidHypothesis):
                standing = Standing(verdict="invalid", why=Reason("invalid", detail=str(result)))
            elif result and code in of_model - derived and result.offered_to < self._least:
                cause = "all_empty" if result.profile.shape.coverage else "nobody"
                standing = Standing(verdict="invalid", why=Reason(cause))
            elif result and code in derived:  # It is no duplicate even if it behaves alike: it is simpler.
                yield self._decide(named, replace(result, behaviour=None), event)
                continue
            elif (first := self._first_with.setdefault(syntax_of(code), name)) != name or not result:
                standing = Standing(verdict="duplicate", why=Reason("same_code", {"other": first}))
            else:
                yield self._decide(named, result, event)
                continue
            yield event(standing=standing), None

    def _decide(
        self, proposal: Proposal, result: work.Examination, event: Callable[..., Screened]
    ) -> Considered:
        profile, ledger, coverage = result.profile, self._vault.ledger, result.profile.shape.coverage or 0
        trial = Trial(claim_for(profile.shape.diversity), coverage, base_rate=profile.shape.base_rate)
        if profile.shape.season and trial.claim != "glocal":
            trial = Trial("glocal")  # Each time has one set, and is compared with the other times.
        trial.plan(
            result.bets,
            len(self._units),
            ledger.users + ledger.schedule.further - ledger.opened,
            profile.floors,
        )
        tried = replace(trial)
        tried.take(result.bets, self._study.min_lift)
        labelled = columns_read(proposal.code, self._vault.population.labelled)
        shape = profile.shape.model_copy(
            update={"examples": self._examples(result), "model_labelled": labelled}
        )
        event = partial(event, shape=shape, claim=trial.claim, clocks=profile.clocks)
        if result.behaviour in self._first_with:
            why = Reason("same_behaviour", {"other": self._first_with[result.behaviour]})
            return event(standing=standing_of(tried, "duplicate", why)), None
        if tried.reason:
            return event(standing=standing_of(tried, tried.verdict, tried.reason)), None
        if result.behaviour:
            self._first_with[result.behaviour] = proposal.name
        labels = item_labels(self._vault.population, result.hit_items)
        hit_items = tuple((label, result.hit_items[item]) for item, label in labels.items())
        standing = standing_of(tried, "undecided", Reason("registered"))
        return event(standing=standing, matrix=result.matrix, hit_items=hit_items, novelty=WAITING), trial

    def _examples(self, result: work.Examination) -> tuple[Example, ...]:
        named = [item for *items, _ in result.examples for item in items if item is not None]
        labels: dict[int | None, str | None] = {None: None}
        labels.update(item_labels(self._vault.population, named).items())
        return tuple(
            Example(chose=labels[earlier], offered=str(labels[item]), users=users)
            for earlier, item, users in result.examples
            if earlier in labels and item in labels
        )[:EXAMPLES]
