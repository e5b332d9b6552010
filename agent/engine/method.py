"""The method: how banks become evidence and verdicts. The statistics are those of `certifier.study`."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from agent.engine import work
from agent.engine.executor import Executor
from agent.engine.vault import Vault
from agent.log.events import Judgement, Screened, Started
from agent.log.patterns import Standing, finite_interval
from agent.tasks.base import Task
from agent.tasks.next_items.further import Further
from certifier.reasons import Reason
from certifier.study import Study, part_of_step
from certifier.verdict import Trial, Verdict
from sandbox import InvalidHypothesis

VERSION = 8
"""Raise it with any change that moves a logged figure. A run is recomputed only under its own version."""
SLICE = 4096
MOSTLY_EMPTY = 0.5


class Method:
    def __init__(self, vault: Vault, task: Task, executor: Executor, started: Started) -> None:
        self._vault, self._task, self._executor = vault, task, executor
        settings, part = started.settings, part_of_step(started.step_number)
        self.study = Study(settings.budget, settings.alpha, settings.min_lift, part=part)
        self._registered: list[tuple[Screened, Trial]] = []

    def register(self, screened: Screened, trial: Trial) -> None:
        self._registered.append((screened, trial))
        self.study.trials.append(trial)

    @property
    def bettors(self) -> tuple[str, ...]:
        return tuple(s.proposal.name for s, t in self._registered if not (t.reason or t.stopped))

    def bet_on(self, bank: range, notify: Callable[[str], None]) -> dict[str, Judgement]:
        """Feed the bank in fixed slices, until it ends or everything is settled."""
        met, before = self._active(), [trial.verdict for trial in self.study.trials]
        ledger, workers = self._vault.ledger, self._executor.workers
        edges = np.linspace(bank.start, bank.stop, -(-len(bank) // SLICE) + 1).astype(int).tolist()
        slices = list(pairwise(edges))
        while slices and (asked := self._active()):
            # Spare workers run ahead. What they find for a trial that settles first is thrown away,
            # so the number of workers changes nothing.
            ahead = -(-workers // len(asked))
            due, slices = slices[:ahead], slices[ahead:]
            wave = [self._vault.opened_units(*edge) for edge in due]
            calls = [(self._task, *_bettor(screened), part) for part in wave for screened, _ in asked]
            results = iter(self._executor.map(work.bet, calls))
            for start, stop in due:
                found = [(trial, next(results)) for _, trial in asked]
                self._fold(found, stop - start, ledger.users + ledger.schedule.further - stop)
        if further := self._vault.further():
            self._bet_further(further, notify)
        names = {screened.proposal.name for screened, _ in met}
        return {
            screened.proposal.name: self._judgement(screened, trial)
            for (screened, trial), verdict in zip(self._registered, before, strict=True)
            if screened.proposal.name in names or trial.verdict != verdict
        }

    def _active(self) -> list[tuple[Screened, Trial]]:
        return [(screened, trial) for screened, trial in self._registered if trial.needs_data]

    def _bet_further(self, further: Further, notify: Callable[[str], None]) -> None:
        """On the reserve of a large log's other partitions, each read by the worker that bets on it."""
        waiting, rows = list(further.rest.numbers), further.rest.partitions.rows
        per_row = self._vault.ledger.schedule.further / sum(rows[1:])
        asked = self._active()
        while waiting and (asked := [bettor for bettor in asked if _unsettled(bettor[1])]):
            notify(
                f"  partition {waiting[0]} of {len(rows) - 1}: {len(asked)} hypotheses are not yet settled"
            )
            due, waiting = waiting[: self._executor.workers], waiting[self._executor.workers :]
            bettors = tuple(_bettor(screened) for screened, _ in asked)
            calls = [(self._task, further, (number, SLICE, bettors)) for number in due]
            betting = list(enumerate(trial for _, trial in asked))
            for number, slices in zip(due, self._executor.map(work.bet_on_partition, calls), strict=True):
                # Settled after each partition, so that how many were read at once changes nothing.
                betting = [(place, trial) for place, trial in betting if _unsettled(trial)]
                left = round(per_row * sum(rows[number + 1 :])) + sum(units for units, _ in slices)
                for units, results in slices:
                    left -= units
                    self._fold([(trial, results[place]) for place, trial in betting], units, left)
            asked = [asked[place] for place, _ in betting]

    def _fold(self, results: list[tuple[Trial, Any]], units: int, units_left: int) -> None:
        if not (results := [(trial, result) for trial, result in results if trial.needs_data]):
            return
        for trial, result in results:
            if isinstance(result, InvalidHypothesis):
                trial.stopped = True  # The code broke a limit on later users. A certificate stands.
                if trial.verdict == "undecided":
                    trial.verdict, trial.reason = "invalid", Reason("invalid", detail=str(result))
        betting = [(trial, bets) for trial, bets in results if trial.needs_data]
        self.study.bet(betting, units, units_left)
        self.study.set_aside([trial for trial, _ in betting], units_left)

    def _judgement(self, screened: Screened, trial: Trial) -> Judgement:
        why = trial.why(self.study.min_lift, self.study.log_target(trial))
        if trial.verdict == "undecided" and (empty := screened.shape.empty_share or 0) > MOSTLY_EMPTY:
            why = replace(why, figures={"empty_share": empty, **why.figures})
        return Judgement(
            standing=standing_of(trial, trial.verdict, why),
            significance_log_wealth=tuple(trial.significance.wealth.log_unaimed.tolist()),
            mechanism_log_wealth=tuple(trial.mechanism.wealth.log_unaimed.tolist()),
            clock_log_wealth=tuple(trial.clock.wealth.log_unaimed.tolist()) if trial.clock else (),
            log_aimed=tuple(
                t.wealth.log_aimed for t in (trial.significance, trial.mechanism, trial.clock) if t
            ),
        )


def _unsettled(trial: Trial) -> bool:
    return trial.needs_data and not trial.certified


def _bettor(screened: Screened) -> work.Bettor:
    return screened.proposal.code, (screened.clocks, screened.shape.season)


def standing_of(trial: Trial, verdict: Verdict, why: Reason) -> Standing:
    lift, everyone = trial.headline.lift, trial.significance.lift
    return Standing(
        verdict=verdict,
        why=why,
        support=everyone.units,
        hits=everyone.hits,
        lift=lift.estimate,
        lift_interval=finite_interval(lift.interval) if lift.estimate is not None else None,
        weighted_lift=trial.headline.weighted.estimate,
        own_rate=lift.own / lift.units if lift.units else None,
        comparison_rate=lift.others / lift.units if lift.units else None,
        significance_lift=everyone.estimate,
        mechanism_lift=trial.mechanism.lift.estimate,
        clock_lift=trial.clock.lift.estimate if trial.clock else None,
        log_e_sig=trial.log_e[0],
        log_e_mech=trial.log_e[1],
        alpha_share=trial.share or None,
    )
