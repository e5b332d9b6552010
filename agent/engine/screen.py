"""Tries proposals on opened users, and registers those that are valid, new and not surely false."""

import hashlib
from dataclasses import replace
from typing import Any

from agent.data.labels import item_labels
from agent.data.profile import Profile
from agent.engine import work
from agent.engine.entry import Entry, standing_of
from agent.engine.executor import Executor, Shared
from agent.engine.vault import Vault
from agent.hypotheses.checks import StaticChecks
from agent.hypotheses.evaluator import Evaluator
from agent.hypotheses.syntax import syntax_of
from agent.log.events import Screened
from agent.log.patterns import Names, Proposal, Standing
from agent.log.settings import Settings
from certifier.betting import Wealth
from certifier.verdict import Test, Trial, claim_for
from sandbox import InvalidHypothesis

SCREENED_UNITS = 3072
WIDER_UNITS = 12_288


class Screen:
    def __init__(
        self, vault: Vault, world: Shared[Evaluator], executor: Executor, settings: Settings, profile: Profile
    ) -> None:
        self._vault, self._world, self._executor, self._settings = vault, world, executor, settings
        self._units = executor.share(vault.opened_units(0, min(vault.opened, SCREENED_UNITS)))
        self._wider = executor.share(vault.histories(0, WIDER_UNITS))
        self._checks = StaticChecks(vault.population, profile.columns)
        self._names = Names()
        self._first_with: dict[str, str] = {}
        """The first hypothesis with each syntax, and the first registered one with each behaviour."""

    def consider(
        self, proposals: list[Proposal], round: int, log_target: float
    ) -> list[tuple[Screened, Entry | None]]:
        problems = [self._checks.problem(proposal.code) for proposal in proposals]
        codes = [p.code for p, problem in zip(proposals, problems, strict=True) if not problem]
        fresh = [code for code in dict.fromkeys(codes) if syntax_of(code) not in self._first_with]
        calls = [(self._world, code, self._units, self._wider) for code in fresh]
        results = dict(zip(fresh, self._executor.map(work.examine, calls), strict=True))
        considered = []
        for proposal, problem in zip(proposals, problems, strict=True):
            proposal = proposal.model_copy(update={"name": self._names.unique(proposal.name)})
            result = InvalidHypothesis(problem) if problem else results.get(proposal.code)
            details, entry = self._decide(proposal, result, log_target)
            digest = hashlib.sha256(proposal.code.encode()).hexdigest()
            considered.append(
                (Screened(round=round, proposal=proposal, code_digest=digest, **details), entry)
            )
        return considered

    def _decide(
        self, proposal: Proposal, result: work.Examination | InvalidHypothesis | None, log_target: float
    ) -> tuple[dict[str, Any], Entry | None]:
        if isinstance(result, InvalidHypothesis):
            return {"standing": Standing(verdict="invalid", reason=str(result))}, None
        first = self._first_with.setdefault(syntax_of(proposal.code), proposal.name)
        if result is None or first != proposal.name:
            return {"standing": Standing(verdict="duplicate", reason=f"the same code as {first}")}, None

        profile, bets = result.profile, (result.significance, result.mechanism)
        coverage = profile.shape.coverage or 0
        expected = coverage * (self._vault.users - self._vault.opened)
        significance, mechanism = (
            Test(
                Wealth.planned(seen.variance, expected * len(seen.e) / max(len(bets[0].e), 1), log_target),
                floor=floor,
            )
            for seen, floor in zip(bets, profile.floors, strict=True)
        )
        trial = Trial(claim_for(profile.shape.diversity), coverage, significance, mechanism)
        tried = replace(
            trial, significance=significance.measured(bets[0]), mechanism=mechanism.measured(bets[1])
        )
        details: dict[str, Any] = {
            "shape": profile.shape,
            "claim": trial.claim,
            "follows_clock": profile.follows_clock,
        }
        if result.behaviour in self._first_with:
            reason = f"behaves as {self._first_with[result.behaviour]} on opened users"
            return details | {"standing": standing_of(tried, "duplicate", reason)}, None
        if dropped := tried.dropped(self._settings.min_lift):
            return details | {"standing": standing_of(tried, *dropped)}, None
        if result.behaviour:
            self._first_with[result.behaviour] = proposal.name
        labels = item_labels(self._vault.population, [item for item, _ in result.hit_items])
        details |= {
            "standing": standing_of(tried, "undecided", "registered; waiting for sealed users"),
            "matrix": result.matrix,
            "hit_items": [(label, count) for label, (_, count) in zip(labels, result.hit_items, strict=True)],
        }
        return details, Entry(proposal.name, proposal.code, profile.follows_clock, trial)
