"""Tries proposals on opened users, and registers those that are valid, new and not surely false."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from agent.data.labels import item_labels
from agent.data.profile import Profile
from agent.engine import work
from agent.engine.executor import Executor, Shared
from agent.engine.method import standing_of
from agent.engine.vault import Vault
from agent.hypotheses.checks import StaticChecks
from agent.hypotheses.rivals import syntax_of
from agent.log.events import Screened
from agent.log.patterns import Names, Proposal, Standing
from agent.tasks.base import Task
from certifier.reasons import Reason
from certifier.study import Study
from certifier.verdict import Trial
from sandbox import InvalidHypothesis

SCREENED_UNITS = 3072
WIDER_UNITS = 12_288


class Screen:
    def __init__(
        self, vault: Vault, task: Shared[Task], executor: Executor, study: Study, profile: Profile
    ) -> None:
        self._vault, self._task, self._executor, self._study = vault, task, executor, study
        self._units = executor.share(vault.first_opened(SCREENED_UNITS))
        self._wider = executor.share(vault.histories(0, WIDER_UNITS))
        self._checks = StaticChecks(vault.population, profile.columns)
        self._names = Names()
        self._first_with: dict[str, str] = {}
        """The first hypothesis with each syntax, and the first registered one with each behaviour."""

    def consider(self, proposals: list[Proposal], round: int) -> Iterator[tuple[Screened, Trial | None]]:
        """Each proposal's event, with its trial if it is to be registered."""
        problems = {proposal.code: self._checks.problem(proposal.code) for proposal in proposals}
        fresh = [
            code
            for code, problem in problems.items()
            if not problem and syntax_of(code) not in self._first_with
        ]
        calls = [(self._task, code, self._units, self._wider) for code in fresh]
        results = dict(zip(fresh, self._executor.map(work.examine, calls), strict=True))
        for proposal in proposals:
            proposal = proposal.model_copy(update={"name": self._names.unique(proposal.name)})
            digest = hashlib.sha256(proposal.code.encode()).hexdigest()
            event = partial(Screened, round=round, proposal=proposal, code_digest=digest)
            result = problems[proposal.code] or results.get(proposal.code)
            if isinstance(result, str | InvalidHypothesis):
                yield (
                    event(standing=Standing(verdict="invalid", why=Reason("invalid", detail=str(result)))),
                    None,
                )
            elif (
                first := self._first_with.setdefault(syntax_of(proposal.code), proposal.name)
            ) != proposal.name or not result:
                yield (
                    event(standing=Standing(verdict="duplicate", why=Reason("same_code", {"other": first}))),
                    None,
                )
            else:
                yield self._decide(proposal.name, result, event)

    def _decide(
        self, name: str, result: work.Examination, event: Callable[..., Screened]
    ) -> tuple[Screened, Trial | None]:
        profile, ledger, coverage = result.profile, self._vault.ledger, result.profile.shape.coverage or 0
        horizon, log_target = coverage * (ledger.users - ledger.opened), self._study.log_threshold()
        trial = Trial.planned(
            profile.shape.diversity, coverage, result.bets, horizon, log_target, profile.floors
        )
        tried = replace(trial)
        tried.take(result.bets, self._study.min_lift, None)
        event = partial(event, shape=profile.shape, claim=trial.claim, follows_clock=profile.follows_clock)
        if result.behaviour in self._first_with:
            why = Reason("same_behaviour", {"other": self._first_with[result.behaviour]})
            return event(standing=standing_of(tried, "duplicate", why)), None
        if tried.reason:
            return event(standing=standing_of(tried, tried.verdict, tried.reason)), None
        if result.behaviour:
            self._first_with[result.behaviour] = name
        labels = item_labels(self._vault.population, list(result.hit_items))
        hit_items = tuple(zip(labels, result.hit_items.values(), strict=True))
        standing = standing_of(tried, "undecided", Reason("registered"))
        return event(standing=standing, matrix=result.matrix, hit_items=hit_items), trial
