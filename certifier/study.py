"""The method: how the bets of many hypotheses, batch after batch, become verdicts under online e-BH."""

from dataclasses import dataclass, field

from certifier import fdr
from certifier.betting import Bets
from certifier.reasons import Reason
from certifier.verdict import Trial

PATIENCE = 40_000
SLACK = 1.5
"""After PATIENCE units, a hypothesis is set aside if its log-evidence is SLACK behind the straight line
that would reach the threshold at the last one. Stopping never harms validity."""


@dataclass
class Study:
    """At most `budget` trials, whose certificates have a false discovery rate of at most `alpha`."""

    budget: int
    alpha: float
    min_lift: float
    trials: list[Trial] = field(default_factory=list)

    def log_threshold(self, more: int = 1) -> float:
        """What each certificate needs, if there were `more` of them than there are."""
        count = sum(trial.certified_at is not None for trial in self.trials) + more
        return fdr.log_threshold(self.budget, min(max(count, 1), self.budget), self.alpha)

    def bet(self, results: list[tuple[Trial, tuple[Bets, Bets]]], units: int, units_left: int = 0) -> None:
        """Take each trial's bets on one batch of `units`, and certify what the evidence then allows."""
        log_target = self.log_threshold()
        for trial, bets in results:
            trial.take(bets, self.min_lift, log_target)
        evidence = [trial.log_evidence(self.min_lift) for trial in self.trials]
        for position in fdr.discoveries(evidence, self.budget, self.alpha):
            trial = self.trials[position]
            trial.certified_at = evidence[position]
            trial.verdict, trial.reason = trial.claim, Reason(trial.claim)
        for trial, _ in results:
            trial.units_met += units
            if trial.verdict == "undecided" and trial.units_met >= PATIENCE and units_left:
                due = self.log_threshold() * trial.units_met / (trial.units_met + units_left)
                trial.stopped = min(test.wealth.log_evidence for test in trial.required) < due - SLACK
