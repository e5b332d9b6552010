"""Fits the ranker, and measures its worth, by cutting the log at past dates and scoring what came next."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from agent.data.arrays import Outcomes, padded
from agent.data.enrichment import Enrichment, enriched
from agent.data.hashing import mix
from agent.data.load import EventLog
from agent.data.reading import Reading
from agent.hypotheses.evaluator import Evaluator, Units
from agent.hypotheses.neighbours import folds_of
from agent.hypotheses.reads import may_read
from agent.hypotheses.restrictions import Restrictions
from agent.log.patterns import Pattern
from agent.tasks.next_items.holdout import held_out_items, rows_before
from agent.tasks.next_items.population import population_before
from agent.tasks.next_items.ranking import Candidates, Ranker, as_of
from agent.tasks.next_items.signals import HALF_LIVES, OWN_HALF_LIVES, ItemSignals, end_of
from certifier.clocks import DAY
from certifier.pools import Ints, Mask
from sandbox import Interpreter, InvalidHypothesis

DATES = 4
ENOUGH_RETURNS = 400
"""The horizon is a week, doubled until so many users came back within it, counted once for each date."""
MAX_USERS = 1500
"""At one date."""
TOP = 10


@dataclass(frozen=True)
class Snapshot:
    """The users who came back within the horizon after one date, as they looked on that date."""

    date: int
    """On the wall clock."""
    keys: NDArray[np.uint64]
    folds: Ints
    candidates: Candidates
    outcomes: Outcomes
    plain_lists: dict[str, list[Ints]]
    """The top ten of `bestsellers` and of `buy_again`, for each half-life."""


def plan_dates(log: EventLog) -> tuple[int, list[int]]:
    """The horizon, and the dates. They lie in the later half of the log."""
    end, start = end_of(log.events.time), log.offsets[:-1]
    longest = max((end - int(np.quantile(log.events.time, 0.001))) // (2 * DATES), 1)
    horizon = min(7 * DAY, longest)
    while True:
        dates = [end - n * horizon for n in range(DATES + 1)]
        rows = np.array([rows_before(log, date) for date in dates])
        returns = ((rows[1:] > start) & (rows[:-1] > rows[1:])).sum(axis=1)
        if returns.sum() >= ENOUGH_RETURNS or 2 * horizon > longest:
            return horizon, [date for date, count in zip(dates[1:], returns, strict=True) if count]
        horizon *= 2


@dataclass(frozen=True)
class Backtest:
    log: EventLog
    interpreter: Interpreter
    findings: list[Pattern]
    few_repeats: bool
    target: str
    enrichment: Enrichment | None

    def snapshot(self, date: int, horizon: int) -> Snapshot | None:
        log = replace(self.log, reading=Reading())
        if not self.enrichment:
            log = log.with_columns(lambda name: any(may_read(p.code, name) for p in self.findings))
        population, cuts = population_before(log, date, date + horizon)
        outcomes = held_out_items(cuts, log, self.target)
        users = np.flatnonzero(outcomes.sizes)
        if not len(users):
            return None
        # Keys also rank the users for opening, so they are mixed before they pick a sample.
        users = users[np.argsort(mix(population.user_keys[users]), kind="stable")[:MAX_USERS]]
        evaluator = Evaluator(enriched(population, self.enrichment), self.interpreter)
        units = Units(population.histories.take(users), folds_of(population)[users])
        items = ItemSignals(evaluator.catalogue, population.histories, horizon)
        sets = {p.name: found for p in self.findings if (found := _sets(evaluator, p, units, items.date))}
        ranker = Ranker(items, units, sets, self.few_repeats, self.target)
        candidates = ranker.candidates()
        absent = {p.name: np.zeros(candidates.items.shape, bool) for p in self.findings}
        candidates = replace(candidates, findings=absent | candidates.findings)
        lists = self._plain_lists(ranker, items, len(users))
        wall = int(log.events.clock.wall(np.array([date]))[0])
        return Snapshot(
            wall, population.user_keys[users], units.folds, candidates, outcomes.take(users), lists
        )

    def _plain_lists(self, ranker: Ranker, items: ItemSignals, users: int) -> dict[str, list[Ints]]:
        def first_ten(lists: Ints, kept: Mask) -> Ints:
            return padded(np.nonzero(kept)[0], lists[kept], users, TOP)

        bestsellers = [np.tile(items.bestsellers[name][: 20 * TOP], (users, 1)) for name in HALF_LIVES]
        seen = [ranker.signals.seen(lists) for lists in bestsellers]
        only_new = self.few_repeats or self.target == "new"
        # Whoever has fewer than ten items of their own is offered bestsellers too.
        again = [np.hstack([ranker.signals.own_items(name, TOP), bestsellers[1]]) for name in OWN_HALF_LIVES]
        return {
            "bestsellers": [first_ten(b, ~(s & only_new)) for b, s in zip(bestsellers, seen, strict=True)],
            "buy_again": [first_ten(a, np.hstack([a[:, :TOP] >= 0, ~seen[1]])) for a in again],
        }


def take_snapshot(backtest: Backtest, when: tuple[int, int]) -> Snapshot | None:
    """For any worker. `when` is the date and the horizon."""
    return backtest.snapshot(*when)


def _sets(evaluator: Evaluator, finding: Pattern, units: Units, date: int) -> Restrictions | None:
    try:
        return evaluator.restrict(finding.code, as_of(date, finding.code, units))
    except InvalidHypothesis:
        return None  # A column that it reads had no value yet.
