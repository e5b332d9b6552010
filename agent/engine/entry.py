"""A registered hypothesis: its trial so far, and the standing that follows from it."""

from dataclasses import dataclass, replace

from agent.log.patterns import Standing, Verdict, finite_interval
from certifier.betting import Bets
from certifier.verdict import Trial

PRECISE = 1.2
"""A certificate stops refining its lift once the interval's ends are within this ratio."""
PATIENCE = 40_000
SLACK = 1.5
"""After PATIENCE sealed users, a hypothesis is set aside if its log-evidence is SLACK behind the straight
line that would reach the threshold at the last one. Stopping never harms validity."""


@dataclass
class Entry:
    name: str
    code: str
    follows_clock: bool
    trial: Trial
    verdict: Verdict = "undecided"
    reason: str = ""
    frozen_evidence: float | None = None
    stopped: bool = False
    users_met: int = 0

    @property
    def needs_data(self) -> bool:
        low, high = self.trial.lift.interval
        refining = self.frozen_evidence is not None and high > PRECISE * low
        return not self.stopped and (self.verdict == "undecided" or refining)

    def take(self, significance: Bets, mechanism: Bets, log_target: float) -> None:
        tests = zip((self.trial.significance, self.trial.mechanism), (significance, mechanism), strict=True)
        betting = self.verdict == "undecided"
        first, second = (
            test.after(bets, log_target) if betting else test.measured(bets) for test, bets in tests
        )
        self.trial = replace(self.trial, significance=first, mechanism=second)

    def keep_pace(self, users: int, users_left: int, log_target: float) -> None:
        self.users_met += users
        if self.verdict == "undecided" and self.users_met >= PATIENCE and users_left:
            due = log_target * self.users_met / (self.users_met + users_left)
            if min(test.wealth.log_evidence for test in self.trial.required) < due - SLACK:
                self.stopped, self.reason = True, f"; set aside after {self.users_met:,} users"

    def fail(self, reason: str) -> None:
        """The code broke a limit on later users. A certificate that it has earned stands."""
        self.stopped = True
        if self.verdict == "undecided":
            self.verdict, self.reason = "invalid", reason

    def evidence(self, min_lift: float) -> float:
        if self.frozen_evidence is not None:
            return self.frozen_evidence
        return self.trial.log_evidence(min_lift) if self.verdict == "undecided" else float("-inf")


def standing_of(trial: Trial, verdict: Verdict, reason: str) -> Standing:
    lift, everyone = trial.lift, trial.significance.lift
    return Standing(
        verdict=verdict,
        reason=reason,
        support=everyone.units,
        hits=everyone.hits,
        lift=lift.estimate,
        lift_interval=finite_interval(lift.interval) if lift.estimate is not None else None,
        weighted_lift=trial.required[-1].weighted.estimate,
        own_rate=lift.own / lift.units if lift.units else None,
        comparison_rate=lift.others / lift.units if lift.units else None,
        significance_lift=everyone.estimate,
        mechanism_lift=trial.mechanism.lift.estimate,
        log_e_sig=trial.significance.wealth.log_evidence,
        log_e_mech=trial.mechanism.wealth.log_evidence,
    )
