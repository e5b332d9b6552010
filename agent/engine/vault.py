"""The only holder of sealed outcomes. It gives out those that the ledger has opened."""

from collections.abc import Iterator

import numpy as np

from agent.data.dataset import Dataset
from agent.data.enrichment import Enrichment, enriched
from agent.data.load import EventLog
from agent.data.options import DataOptions
from agent.data.places import RESERVE, key_at
from agent.engine.ledger import Ledger
from agent.hypotheses.evaluator import Evaluator, OpenUnits, Units
from agent.hypotheses.neighbours import folds_of
from agent.log.events import Schedule, Settings
from agent.tasks.base import Task
from agent.tasks.next_items.further import Further
from agent.tasks.next_items.task import NextItems
from agent.tasks.rows.task import Rows
from sandbox import Interpreter

SUMMARISED_UNITS = 20_000
SCREENED_UNITS = 3072
BLOCK_UNITS, BLOCK_EVENTS = 9216, 800_000
BLOCKS = 4


class Vault:
    """Users are addressed by their rank in the ledger."""

    def __init__(self, dataset: Dataset, schedule: Schedule) -> None:
        self.population = population = dataset.population
        self._rest = dataset.rest
        if self._rest:
            rows = self._rest.partitions.rows
            schedule = schedule.model_copy(update={"further": schedule.reserve * sum(rows[1:]) // rows[0]})
        self.ledger, self._outcomes = Ledger(population, schedule), dataset.outcomes
        self._folds, self._log = folds_of(population), dataset.log
        self.enrichment: Enrichment | None = None

    def enrich(self, enrichment: Enrichment | None) -> None:
        self.population, self.enrichment = enriched(self.population, enrichment), enrichment

    def histories(self, start: int, stop: int) -> Units:
        users = self.ledger.ranked[start:stop]
        ranks = range(start, start + len(users))
        return Units(self.population.histories.take(users), self._folds[users], ranks=ranks)

    def first_histories(self, most: int) -> Units:
        """No user comes twice, so these may be counted to tell how many share a value."""
        return self.histories(0, min(most, self.population.earlier or most))

    def opened_units(self, start: int, stop: int) -> OpenUnits:
        if stop > self.ledger.opened:
            raise PermissionError(f"users ranked {self.ledger.opened} and later are sealed")
        users, seen = self.ledger.ranked[start:stop], self.histories(start, stop)
        return OpenUnits(seen.histories, seen.folds, self._outcomes.take(users), ranks=seen.ranks)

    def first_opened(self, most: int) -> OpenUnits:
        return self.opened_units(0, min(self.ledger.opened, most))

    @property
    def users_in_all(self) -> float:
        """Those with an outcome in the newest period, held or on disk."""
        rows = self._rest.partitions.rows if self._rest else [1]
        return (self.ledger.users - self.population.earlier) * sum(rows) / rows[0]

    def further(self) -> Further | None:
        """The reserve's users on disk, once it is open."""
        return (
            Further.of(self._rest, self.population)
            if self._rest and self.ledger.opened == self.ledger.users
            else None
        )

    def whole_log(self) -> EventLog | None:
        if self.ledger.opened < self.ledger.users:
            raise PermissionError("the log holds sealed outcomes")
        return self._log

    def key_at(self, rank: int) -> int:
        """The key from which users are in the reserve, if it begins at this rank.

        In a study that goes on every new outcome is, so the usual place stands in.
        """
        population = self.population
        return key_at(RESERVE) if population.earlier else int(population.user_keys[self.ledger.ranked[rank]])

    def task(self, interpreter: Interpreter, options: DataOptions, settings: Settings) -> Task:
        """The task, fitted to the histories and to the users who are open from the start."""
        sample, opened = self.first_histories(SUMMARISED_UNITS).histories, self.first_opened(SUMMARISED_UNITS)
        evaluator = Evaluator(self.population, interpreter, list(self._first_blocks()))
        if self.population.outcome:
            return Rows(evaluator, sample, self.population, settings.goal)
        return NextItems(evaluator, sample, opened, self.population, options, settings.goal)

    def _first_blocks(self) -> Iterator[Units]:
        """The screened users are a block of their own, since many rules get no further."""
        sizes = np.diff(self.population.histories.offsets)[self.ledger.ranked[: BLOCKS * BLOCK_UNITS]]
        start, most = 0, min(self.ledger.schedule.open, SCREENED_UNITS)
        for _ in range(BLOCKS):
            if count := int(np.count_nonzero(np.cumsum(sizes[start : start + most]) <= BLOCK_EVENTS)):
                yield self.histories(start, start + count)
            start, most = start + count, BLOCK_UNITS
