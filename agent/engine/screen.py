"""Tries proposals on opened users, and registers those that are valid, new and not surely false."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from hashlib import sha256

from agent.data.labels import item_labels
from agent.engine import work
from agent.engine.executor import Executor
from agent.engine.method import standing_of
from agent.engine.vault import Vault
from agent.hypotheses.checks import StaticChecks
from agent.hypotheses.rivals import syntax_of
from agent.log.events import Screened
from agent.log.patterns import WAITING, Names, Proposal, Standing
from agent.tasks.base import Task
from certifier.reasons import Reason
from certifier.study import Study
from certifier.verdict import Trial, claim_for
from sandbox import InvalidHypothesis

SCREENED_UNITS = 3072
WIDER_UNITS = 12_288
Considered = tuple[Screened, Trial | None]


class Screen:
    def __init__(self, vault: Vault, task: Task, executor: Executor, study: Study) -> None:
        self._vault, self._task, self._executor, self._study = vault, task, executor, study
        self._units = vault.first_opened(SCREENED_UNITS)
        self._wider = vault.histories(0, WIDER_UNITS)
        self._checks = StaticChecks(vault.population)
        self._names = Names()
        self._first_with: dict[str, str] = {}
        """The first hypothesis with each syntax, and the first registered one with each behaviour."""

    def consider(self, proposals: list[Proposal], round: int) -> Iterator[Considered]:
        """Each proposal's event, with its trial if it is to be registered."""
        problems = {proposal.code: self._checks.problem(proposal.code) for proposal in proposals}
        derived = {proposal.code for proposal in proposals if proposal.derived_from}
        fresh = [
            code
            for code, problem in problems.items()
            if not problem and (code in derived or syntax_of(code) not in self._first_with)
        ]
        calls = [(self._task, code, self._units, self._wider) for code in fresh]
        results = dict(zip(fresh, self._executor.map(work.examine, calls), strict=True))
        for proposal in proposals:
            name, code = self._names.unique(proposal.name), proposal.code
            named, digest = proposal.model_copy(update={"name": name}), sha256(code.encode()).hexdigest()
            event = partial(Screened, round=round, proposal=named, code_digest=digest)
            if isinstance(result := problems[code] or results.get(code), str | InvalidHypothesis):
                standing = Standing(verdict="invalid", why=Reason("invalid", detail=str(result)))
            elif result and code in derived:  # It is no duplicate even if it behaves alike: it is simpler.
                yield self._decide(name, replace(result, behaviour=None), event)
                continue
            elif (first := self._first_with.setdefault(syntax_of(code), name)) != name or not result:
                standing = Standing(verdict="duplicate", why=Reason("same_code", {"other": first}))
            else:
                yield self._decide(name, result, event)
                continue
            yield event(standing=standing), None

    def _decide(self, name: str, result: work.Examination, event: Callable[..., Screened]) -> Considered:
        profile, ledger, coverage = result.profile, self._vault.ledger, result.profile.shape.coverage or 0
        trial = Trial(claim_for(profile.shape.diversity), coverage)
        if profile.shape.season and trial.claim != "glocal":
            trial = Trial("glocal")  # Each time has one set, and is compared with the other times.
        trial.plan(result.bets, len(self._units), ledger.users - ledger.opened, profile.floors)
        tried = replace(trial)
        tried.take(result.bets, self._study.min_lift)
        event = partial(event, shape=profile.shape, claim=trial.claim, clocks=profile.clocks)
        if result.behaviour in self._first_with:
            why = Reason("same_behaviour", {"other": self._first_with[result.behaviour]})
            return event(standing=standing_of(tried, "duplicate", why)), None
        if tried.reason:
            return event(standing=standing_of(tried, tried.verdict, tried.reason)), None
        if result.behaviour:
            self._first_with[result.behaviour] = name
        labels = item_labels(self._vault.population, result.hit_items)
        hit_items = tuple((label, result.hit_items[item]) for item, label in labels.items())
        standing = standing_of(tried, "undecided", Reason("registered"))
        return event(standing=standing, matrix=result.matrix, hit_items=hit_items, novelty=WAITING), trial
