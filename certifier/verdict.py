"""From the two tests of one hypothesis to its evidence, or to the reason for dropping it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from certifier.betting import Bets, Wealth
from certifier.lift import Lift
from certifier.overlap import CONSTANT_DIVERSITY
from certifier.reasons import Reason

Claim = Literal["glocal", "unit-specific"]
Verdict = Literal[Claim, "global-prevalence", "reject", "undecided", "duplicate", "invalid"]
CERTIFICATES = get_args(Claim)
FEW_HITS = 10
PRECISE = 1.2
"""A certificate stops refining its lift once the interval's ends are within this ratio."""


def claim_for(diversity: float | None) -> Claim:
    """When in doubt, the claim that needs both tests."""
    return "glocal" if diversity is not None and diversity <= CONSTANT_DIVERSITY else "unit-specific"


@dataclass(frozen=True)
class Test:
    """The record of one test: its wealth and both estimates of its lift."""

    wealth: Wealth = field(default_factory=Wealth.even)
    lift: Lift = field(default_factory=Lift)
    weighted: Lift = field(default_factory=Lift)
    """Rows weighted as the bet weighs them, so that large sets do not drown small, sharp ones."""
    floor: float = 1.0
    """A lift that a known artefact would give alone. Lifts are judged against it."""

    def after(self, bets: Bets, log_target: float | None) -> "Test":
        """With no target, the lift is refined and nothing is bet."""
        return replace(
            self,
            wealth=self.wealth if log_target is None else self.wealth.after(bets.e, log_target),
            lift=self.lift + Lift.of(bets.own, bets.others),
            weighted=self.weighted + Lift.of(bets.own, bets.others, bets.weight),
        )

    def surely_under(self, min_lift: float) -> bool:
        return max(self.lift.interval[1], self.weighted.interval[1]) < min_lift * self.floor

    def reaches(self, min_lift: float) -> bool:
        if self.lift.own <= self.lift.others:  # The lift that is reported must at least point the right way.
            return False
        return any((lift.estimate or 0) >= min_lift * self.floor for lift in (self.lift, self.weighted))

    def log_evidence(self, min_lift: float) -> float:
        if not self.reaches(min_lift):
            return -math.inf
        if self.floor == 1:
            return self.wealth.log_evidence
        # Wealth only refutes a lift of 1. A higher floor must be refuted too, and to the same standard.
        return min(self.wealth.log_evidence, self.lift.log_ratio_over(self.floor))


@dataclass
class Trial:
    """One hypothesis under test. The claim is fixed before any bet."""

    claim: Claim = "unit-specific"
    coverage: float = 0
    significance: Test = field(default_factory=Test)
    mechanism: Test = field(default_factory=Test)
    verdict: Verdict = "undecided"
    reason: Reason | None = None
    """Set with any verdict but `undecided`."""
    certified_at: float | None = None
    """The log-evidence that earned its certificate."""
    units_met: int = 0
    stopped: bool = False

    def plan(self, sample: Sequence[Bets], units: float, log_target: float, floors: Sequence[float]) -> None:
        """Fix the stakes, for `units` in-scope units whose bets vary as those of `sample` do."""
        counts = (units * len(bets.e) / max(len(sample[0].e), 1) for bets in sample)
        self.significance, self.mechanism = (
            Test(Wealth.planned(bets.variance, count, log_target), floor=floor)
            for bets, count, floor in zip(sample, counts, floors, strict=True)
        )

    @property
    def required(self) -> tuple[Test, ...]:
        return (self.significance,) if self.claim == "glocal" else (self.significance, self.mechanism)

    @property
    def lift(self) -> Lift:
        return self.required[-1].lift

    @property
    def needs_data(self) -> bool:
        low, high = self.lift.interval
        refining = self.certified_at is not None and high > PRECISE * low
        return not self.stopped and (self.verdict == "undecided" or refining)

    def take(self, bets: tuple[Bets, Bets], min_lift: float, log_target: float | None) -> None:
        """Bet while undecided, and settle if a required lift is surely too small."""
        undecided = self.verdict == "undecided"
        self.significance = self.significance.after(bets[0], log_target if undecided else None)
        self.mechanism = self.mechanism.after(bets[1], log_target if undecided else None)
        if undecided and (dropped := self._dropped(min_lift)):
            self.verdict, self.reason = dropped

    def log_evidence(self, min_lift: float) -> float:
        if self.verdict != "undecided":
            return -math.inf if self.certified_at is None else self.certified_at
        return min(test.log_evidence(min_lift) for test in self.required)

    def _dropped(self, min_lift: float) -> tuple[Verdict, Reason] | None:
        constant, significance = self.claim == "glocal", self.significance
        # One set for a share s of all units cannot have a lift above 1/s.
        if constant and self.coverage * min_lift > 1:
            return "global-prevalence", Reason("no_comparison")
        if significance.surely_under(min_lift):
            code = "under_floor" if (significance.lift.estimate or 0) >= min_lift else "no_lift"
            reason = Reason(code, {"min_lift": min_lift, "floor": significance.floor})
            return "global-prevalence" if constant else "reject", reason
        if not constant and self.mechanism.surely_under(min_lift):
            code = "confound" if significance.lift.interval[0] > 1 else "no_mechanism"
            return "reject", Reason(code, {"min_lift": min_lift})
        return None

    def why(self, min_lift: float, log_target: float) -> Reason:
        lift = self.significance.lift
        passed = [test.log_evidence(min_lift) >= log_target for test in self.required]
        causes = {
            "empty_scope": not lift.units,
            "only_significance": len(passed) > 1 and passed[0],
            "only_mechanism": len(passed) > 1 and passed[1],
            "few_hits": lift.hits < FEW_HITS,
            "weak_effect": not all(test.reaches(min_lift) for test in self.required),
        }
        code = next((code for code, holds in causes.items() if holds), "little_evidence")
        aside = {"set_aside_after": self.units_met} if self.stopped else {}
        return self.reason or Reason(
            code, {"hits": lift.hits, "units": lift.units, "min_lift": min_lift, **aside}
        )
