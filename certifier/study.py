"""The method: how the bets of many hypotheses, batch after batch, become verdicts under online e-BH."""

import math
from dataclasses import dataclass, field

import numpy as np

from certifier import fdr
from certifier.batch import BatchBets
from certifier.reasons import Reason
from certifier.verdict import Aim, Trial

PATIENCE = 40_000
SLACK = 1.5
"""After PATIENCE units, a hypothesis is set aside if its log-evidence is SLACK behind the straight line
that would reach the threshold at the last one. Stopping never harms validity."""
EVEN_SHARE = 0.2
"""The part of α that goes evenly to the budget's places, since promise can mislead."""
HELD_BACK = 0.5
"""The part of α that a large budget keeps for the last bank, when promise is best known."""
PRIOR = 0.05
"""The chance that a hypothesis is true, before any data. It only steers the shares."""
PACE = 0.25
"""What a sure hypothesis takes of the free α while others are still to come."""
FIRST_PART = 0.9


def part_of_step(step: int) -> float:
    """The part of α that one step of a study may share out. The parts of all steps sum to 1."""
    return FIRST_PART if step == 1 else (1 - FIRST_PART) * 4 / ((step + 2) * (step + 3))


@dataclass
class Study:
    """Trials whose certificates have a false discovery rate of at most `alpha`.

    There are at most `budget` of them before the last bank. More may join for that one.
    """

    budget: int
    alpha: float
    min_lift: float
    trials: list[Trial] = field(default_factory=list)
    part: float = 1.0
    """Of α, for this step of the study."""
    earlier: int = 0
    """The certificates of earlier steps. Their evidence is frozen, and they lower the threshold."""

    def log_threshold(self, more: int = 1) -> float:
        """What a certificate with an even share needs, if there were `more` of them than there are."""
        count = sum(trial.certified for trial in self.trials) + more
        return fdr.log_threshold(self.budget, max(min(count, self.budget) + self.earlier, 1), self.alpha)

    def log_target(self, trial: Trial) -> float:
        """What this trial needs. However large its share, that is enough to stand alone."""
        return max(self.log_threshold() - self._log_weight(trial), -math.log(self.alpha))

    def fund(self, places_left: int, last: bool) -> None:
        """Share out α before a bank opens: to new trials, or before the `last` bank to all undecided ones."""
        waiting = [
            t for t in self.trials if t.verdict == "undecided" and not t.stopped and (last or not t.share)
        ]
        new = sum(not trial.share for trial in waiting)
        even = min(self.part * EVEN_SHARE / self.budget, self._unshared / max(new, 1))
        for trial in waiting:
            trial.share = trial.share or even
        chances = [_chance(trial) for trial in waiting]
        free = self._unshared
        if not last:
            free -= self.part * HELD_BACK * (1 - max(self.budget, 2) ** -0.5) + even * places_left
            free *= 1 - (1 - PACE) ** sum(chances) if places_left else 1
        # A share over 1/k would lower no target. What one trial cannot use goes to the less promising.
        most = 1 / (sum(trial.certified for trial in self.trials) + self.earlier + 1)
        chances_left = np.cumsum(sorted(chances))[::-1].tolist()
        ranked = sorted(zip(chances, waiting, strict=True), key=lambda pair: -pair[0])
        for (chance, trial), left in zip(ranked, chances_left, strict=True):
            share = max(min(free * chance / left, most - trial.share), 0)
            trial.fund(share)
            free -= share

    def bet(self, results: list[tuple[Trial, BatchBets]], units: int, units_left: float = 0) -> None:
        """Take each trial's bets on one batch of `units`, and certify what the evidence then allows."""
        for trial, bets in results:
            trial.take(bets, self.min_lift, Aim(self.log_target(trial), units, units_left))
        places = max(self.budget, len(self.trials) + self.earlier)
        evidence = [self._log_evidence(trial) + math.log(places / self.budget) for trial in self.trials]
        chosen = set(fdr.discoveries(evidence + [math.inf] * self.earlier, places, self.alpha))
        for position, trial in enumerate(self.trials):
            if position in chosen:
                trial.verdict, trial.reason = trial.claim, Reason(trial.claim)
            elif trial.certified:  # More units have brought its lift, or that of another, under `min_lift`.
                trial.verdict, trial.reason = "undecided", None
        for trial, _ in results:
            trial.units_met += units

    def set_aside(self, trials: list[Trial], units_left: int) -> None:
        for trial in trials:
            if trial.verdict == "undecided" and trial.units_met >= PATIENCE and units_left:
                due = self.log_target(trial) * trial.units_met / (trial.units_met + units_left)
                trial.stopped = min(test.wealth.log_e for test in trial.required) < due - SLACK

    @property
    def _unshared(self) -> float:
        return self.part - sum(trial.share - trial.earlier_share for trial in self.trials)

    def _log_weight(self, trial: Trial) -> float:
        return math.log(trial.share * self.budget) if trial.share else -math.inf

    def _log_evidence(self, trial: Trial) -> float:
        evidence = trial.log_evidence(self.min_lift)
        return evidence + self._log_weight(trial) if evidence >= -math.log(self.alpha) else -math.inf


def _chance(trial: Trial) -> float:
    """That the hypothesis is true, by what has been opened."""
    log_odds = min(test.log_promise for test in trial.required) + math.log(PRIOR / (1 - PRIOR))
    return 1 / (1 + math.exp(min(-log_odds, 50)))
