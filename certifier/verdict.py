"""From the tests of one hypothesis to its evidence, or to the reason for dropping it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, get_args

import numpy as np

from certifier.batch import BatchBets
from certifier.betting import Bets
from certifier.lift import Lift
from certifier.overlap import CONSTANT_DIVERSITY
from certifier.reasons import Reason
from certifier.wealth import MAX_STAKE, Wealth, log_growth

Claim = Literal["glocal", "unit-specific"]
Verdict = Literal[Claim, "global-prevalence", "reject", "undecided", "duplicate", "invalid"]
CERTIFICATES = get_args(Claim)
FEW_HITS = 10
PRECISE = 1.2
"""A certificate stops refining its lift once the interval's ends are within this ratio."""
BORDERLINE_ERRORS = 3.5
"""The size, in standard errors, of an effect that a run can only just certify."""
MAX_SAMPLE_PROMISE = math.log(100)
"""A proposer has seen the sample, so a great success on it is not believed."""
MISMATCHED = 0.25
"""Ticks never quite meet a shop's own, so this share of contemporaries is taken to be from another time."""
NEGLIGIBLE_FLOOR = 1.02


def claim_for(diversity: float | None) -> Claim:
    """When in doubt, the claim that needs both tests."""
    return "glocal" if diversity is not None and diversity <= CONSTANT_DIVERSITY else "unit-specific"


def least_lift(min_lift: float, base_rate: float) -> float:
    """The lift of a rate whose odds grow by `min_lift`. A rate near 1 cannot grow by much."""
    return min_lift / (1 + (min_lift - 1) * base_rate)


class Aim(NamedTuple):
    """The log-wealth to reach, within this batch of `units` and the `units_left` after it."""

    log_target: float
    units: int
    units_left: float


@dataclass(frozen=True)
class Test:
    """The record of one test: its wealth and both estimates of its lift."""

    wealth: Wealth = field(default_factory=Wealth.fresh)
    lift: Lift = field(default_factory=Lift)
    weighted: Lift = field(default_factory=Lift)
    """Rows weighted as the bet weighs them, so that large sets do not drown small, sharp ones."""
    floor: float = 1.0
    """A lift that a known artefact would give alone. Lifts are judged against it."""
    unit_variance: float = 0.0
    """The variance of the bets, for each unit met, on a sample."""
    borderline_stake: float = 0.0
    """The best stake if the effect is one that the sealed units can only just show."""
    log_promise: float = 0.0
    """That stake's log-growth on all that has been opened: the odds of such an effect against none."""

    @classmethod
    def planned(cls, sample: Bets, units: int, units_left: int, floor: float) -> Test:
        variance = float(sample.variance.sum()) / units
        stake = min(BORDERLINE_ERRORS / math.sqrt(variance * units_left), MAX_STAKE) if variance else 0.0
        promise = min(float(log_growth(sample.gain, np.array([stake]))[0]), MAX_SAMPLE_PROMISE)
        return cls(floor=floor, unit_variance=variance, borderline_stake=stake, log_promise=promise)

    def refined(self, bets: Bets) -> Test:
        lift, weighted = Lift.of(bets.own, bets.others), Lift.of(bets.own, bets.others, bets.weight)
        if bets.hit is not None:
            lift = replace(lift, hits=int(bets.hit.sum()))
        return replace(self, lift=self.lift + lift, weighted=self.weighted + weighted)

    def after(self, bets: Bets, aim: Aim) -> Test:
        later = aim.units_left * max(self.unit_variance, float(bets.variance.sum()) / aim.units)
        promise = self.log_promise + float(log_growth(bets.gain, np.array([self.borderline_stake]))[0])
        return replace(self, wealth=self.wealth.after(bets, aim.log_target, later), log_promise=promise)

    def surely_under(self, min_lift: float) -> bool:
        return self.lift.interval[1] < min_lift * self.floor

    def reaches(self, min_lift: float) -> bool:
        return self.lift.own > self.lift.others and (self.lift.estimate or 0) >= min_lift * self.floor

    def log_evidence(self, min_lift: float) -> float:
        if not self.reaches(min_lift):
            return -math.inf
        if self.floor == 1:
            return self.wealth.log_e
        # Wealth only refutes a lift of 1. A higher floor must be refuted too, and to the same standard.
        return min(self.wealth.log_e, self.lift.log_ratio_over(self.floor))


def _leftover(clock: Test, significance: Test) -> float:
    """The lift over contemporaries that the clock alone could still give. It grows with its effect."""
    near, wide = (test.lift.others / max(test.lift.units, 1) for test in (clock, significance))
    leftover = (1 - MISMATCHED * wide / near) / (1 - MISMATCHED) if near else 1.0
    return leftover if leftover > NEGLIGIBLE_FLOOR else 1.0


@dataclass
class Trial:
    """One hypothesis under test. The claim is fixed before any bet."""

    claim: Claim = "unit-specific"
    coverage: float = 0
    significance: Test = field(default_factory=Test)
    mechanism: Test = field(default_factory=Test)
    clock: Test | None = None
    """The significance test once more, among contemporaries."""
    share: float = 0.0
    """Its share of α."""
    verdict: Verdict = "undecided"
    reason: Reason | None = None
    """Set with any verdict but `undecided`."""
    units_met: int = 0
    stopped: bool = False
    base_rate: float = 0
    """How common its outcome is, where `min_lift` is meant of the odds."""
    earlier_share: float = 0.0
    """The part of `share` that a study's earlier steps gave."""

    def plan(self, sample: BatchBets, units: int, units_left: int, floors: tuple[float, float]) -> None:
        """Learn from the bets on a sample of opened `units`, before any that counts."""
        self.significance = Test.planned(sample.significance, units, units_left, floors[0])
        self.mechanism = Test.planned(sample.mechanism, units, units_left, floors[1])
        self.clock = Test.planned(sample.clock, units, units_left, floors[0]) if sample.clock else None

    @property
    def required(self) -> tuple[Test, ...]:
        tests = (self.significance, self.clock, None if self.claim == "glocal" else self.mechanism)
        return tuple(filter(None, tests))

    @property
    def headline(self) -> Test:
        """The claim's own test, or the one among contemporaries if its lift is lower."""
        own, clock = self.significance if self.claim == "glocal" else self.mechanism, self.clock
        lower = clock and clock.lift.estimate is not None and clock.lift.estimate < (own.lift.estimate or 0)
        return clock if clock and lower else own

    @property
    def log_e(self) -> tuple[float, float]:
        """Of significance, which must hold among contemporaries too, and of the mechanism."""
        among_all = self.significance
        return min(
            among_all.wealth.log_e, (self.clock or among_all).wealth.log_e
        ), self.mechanism.wealth.log_e

    @property
    def certified(self) -> bool:
        return self.verdict in CERTIFICATES

    @property
    def needs_data(self) -> bool:
        low, high = self.headline.lift.interval
        return not self.stopped and (self.verdict == "undecided" or (self.certified and high > PRECISE * low))

    def go_on(self, share: float, wealths: Sequence[Wealth]) -> None:
        """From an earlier step's wealths, in the order of `BatchBets`. A test that is new begins afresh."""
        self.share = self.earlier_share = share
        self._update(lambda test, n: replace(test, wealth=wealths[n]) if n < len(wealths) else test)

    def fund(self, share: float) -> None:
        if self.share and share:
            self._update(lambda test, _: replace(test, wealth=test.wealth.topped_up(share / self.share)))
        self.share += share

    def take(self, bets: BatchBets, min_lift: float, aim: Aim | None = None) -> None:
        """Refine the lifts. While undecided, bet, and settle if a required lift is surely too small."""
        min_lift = least_lift(min_lift, self.base_rate)
        if bets.clock and not self.clock:
            self.clock = Test(floor=self.significance.floor)
        same = bets.significance is bets.mechanism
        self._update(lambda test, n: test.refined(bets[n] or bets.significance), same)
        if self.clock:
            self.clock = replace(
                self.clock, floor=self.significance.floor * _leftover(self.clock, self.significance)
            )
        if self.verdict != "undecided":
            return
        if aim:
            self._update(lambda test, n: test.after(bets[n] or bets.significance, aim), same)
        if dropped := self._dropped(min_lift):
            self.verdict, self.reason = dropped

    def log_evidence(self, min_lift: float) -> float:
        if not (self.certified or self.verdict == "undecided"):
            return -math.inf
        return min(test.log_evidence(least_lift(min_lift, self.base_rate)) for test in self.required)

    def _update(self, change: Callable[[Test, int], Test], same: bool = False) -> None:
        """`change` gets each test, with its place in `BatchBets`. `same`: it treats the first two alike."""
        once = same and self.significance is self.mechanism
        self.significance = change(self.significance, 0)
        self.mechanism = self.significance if once else change(self.mechanism, 1)
        self.clock = self.clock and change(self.clock, 2)

    def _dropped(self, min_lift: float) -> tuple[Verdict, Reason] | None:
        constant, significance = self.claim == "glocal", self.significance
        # One set for a share s of all units cannot have a lift above 1/s.
        if constant and self.coverage * min_lift > 1:
            return "global-prevalence", Reason("no_comparison")
        if significance.surely_under(min_lift):
            code = "under_floor" if (significance.lift.estimate or 0) >= min_lift else "no_lift"
            reason = Reason(code, {"min_lift": min_lift, "floor": significance.floor})
            return "global-prevalence" if constant else "reject", reason
        if self.clock and self.clock.surely_under(min_lift):
            return "global-prevalence" if constant else "reject", Reason(
                "clock", {"least": min_lift * self.clock.floor}
            )
        if not constant and self.mechanism.surely_under(min_lift):
            code = "confound" if significance.lift.interval[0] > 1 else "no_mechanism"
            return "reject", Reason(code, {"min_lift": min_lift})
        return None

    def why(self, min_lift: float, log_target: float) -> Reason:
        min_lift = least_lift(min_lift, self.base_rate)
        lift, personal = self.significance.lift, self.claim != "glocal"
        among_all, in_scope, in_time = (
            test.log_evidence(min_lift) >= log_target
            for test in (self.significance, self.mechanism, self.clock or self.significance)
        )
        causes = {
            "empty_scope": not lift.units,
            "maybe_clock": among_all and not in_time,
            "only_significance": personal and among_all and not in_scope,
            "only_mechanism": personal and in_scope and not among_all,
            "few_hits": lift.hits < FEW_HITS,
            "weak_effect": not all(test.reaches(min_lift) for test in self.required),
        }
        code = next((code for code, holds in causes.items() if holds), "little_evidence")
        aside = {"set_aside_after": self.units_met} if self.stopped else {}
        return self.reason or Reason(
            code, {"hits": lift.hits, "units": lift.units, "min_lift": min_lift, **aside}
        )
