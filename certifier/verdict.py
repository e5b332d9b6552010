"""From the two tests of one hypothesis to its evidence, or to the reason for dropping it."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from certifier.betting import Bets, Wealth
from certifier.lift import Lift
from certifier.overlap import CONSTANT_DIVERSITY

Claim = Literal["glocal", "unit-specific"]
FEW_HITS = 10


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

    def after(self, bets: Bets, log_target: float) -> "Test":
        return replace(self.measured(bets), wealth=self.wealth.after(bets.e, log_target))

    def measured(self, bets: Bets) -> "Test":
        """Refine the lift without betting."""
        return replace(
            self,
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


@dataclass(frozen=True)
class Trial:
    """One hypothesis under test. The claim is fixed before any bet."""

    claim: Claim
    coverage: float
    significance: Test = field(default_factory=Test)
    mechanism: Test = field(default_factory=Test)

    @property
    def required(self) -> tuple[Test, ...]:
        return (self.significance,) if self.claim == "glocal" else (self.significance, self.mechanism)

    @property
    def lift(self) -> Lift:
        return self.required[-1].lift

    def log_evidence(self, min_lift: float) -> float:
        return min(test.log_evidence(min_lift) for test in self.required)

    def dropped(self, min_lift: float) -> tuple[Literal["global-prevalence", "reject"], str] | None:
        """The verdict and reason, once a required lift is surely too small."""
        constant = self.claim == "glocal"
        # One set for a share s of all units cannot have a lift above 1/s.
        if constant and self.coverage * min_lift > 1:
            return "global-prevalence", "one set for nearly everyone: there is nobody to compare them with"
        if self.significance.surely_under(min_lift):
            reason = f"no lift: surely under {min_lift:g} against the whole population"
            if (self.significance.lift.estimate or 0) >= min_lift:
                reason = (
                    f"no lift beyond the {self.significance.floor:.2f} that used-up choices alone would give"
                )
            return "global-prevalence" if constant else "reject", reason
        if not constant and self.mechanism.surely_under(min_lift):
            if self.significance.lift.interval[0] > 1:
                return "reject", (
                    "a lift without a mechanism (structural confound): the sets fit other in-scope units as "
                    "well; try one constant set, or split the scope"
                )
            return "reject", f"no lift: surely under {min_lift:g} against other in-scope units"
        return None

    def why_undecided(self, min_lift: float, log_target: float) -> str:
        def passed(test: Test) -> bool:
            return test.log_evidence(min_lift) >= log_target

        lift = self.significance.lift
        if not lift.units:
            return "no unit in scope"
        if self.claim != "glocal" and passed(self.significance):
            return "only significance passed: try one constant set, or split the scope"
        if self.claim != "glocal" and passed(self.mechanism):
            return "only the mechanism test passed: the scope does not choose these more than others do"
        if lift.hits < FEW_HITS:
            return f"few hits: {lift.hits} in {lift.units} units"
        if not all(test.reaches(min_lift) for test in self.required):
            return f"weak effect: the lift is not clearly {min_lift:g} or more"
        return "too little evidence so far for a lift of this size"
