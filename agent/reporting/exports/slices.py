"""The users of a log, a slice at a time, with each finding's sets for them."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from agent.data.dataset import Population
from agent.data.reading import Reading
from agent.engine.executor import Threads
from agent.errors import UserError
from agent.hypotheses.evaluator import MAX_RAISED_SHARE, Evaluator, Units
from agent.hypotheses.neighbours import folds_of
from agent.hypotheses.restrictions import Restrictions
from agent.log.folder import interpreter_of
from agent.log.patterns import Pattern
from agent.log.state import Run
from agent.tasks.next_items.ranking import as_of
from certifier.pools import Ints
from sandbox import RAISED, InvalidHypothesis
from sandbox.failure import written_in

FEW_USERS = 5
REMEDY = "Give the data the columns that the run had, with --items, --users or --derive."


@dataclass(frozen=True)
class Slice:
    users: Ints
    user_ids: pa.Array
    units: Units
    sets: list[Restrictions]
    """One for each finding."""


class Slices:
    def __init__(
        self,
        run: Run,
        population: Population,
        workers: int | None,
        later: Callable[[], Iterable[Population]] = tuple,
    ) -> None:
        """For a log too large to hold, `later` gives its other users, a partition at a time."""
        started, self._later = run.started, later
        self.population, self.findings, self._workers = population, run.findings_in_use, workers
        for finding in self.findings:
            _check_kinds(finding, started.provenance.reading, population.reading)
        self.evaluator = Evaluator(population, interpreter_of(run.path, started.provenance.interpreter))
        self.item_ids = pa.array(population.item_ids)
        self.names = pa.array([finding.name for finding in self.findings], pa.string())

    def pairs(self, part: Slice, users: Ints, items: Ints) -> dict[str, pa.Array]:
        """`users` are places in the slice."""
        return {"user_id": part.user_ids.take(users), "item_id": self.item_ids.take(items)}

    def populations(self) -> Iterator[Population]:
        yield self.population
        # The next partition is read while this one is worked on.
        with ThreadPoolExecutor(1) as reader:
            later = iter(self._later())
            coming = reader.submit(next, later, None)
            while population := coming.result():
                coming = reader.submit(next, later, None)
                yield population

    def map[T](self, task: Callable[[Slice], T], size: int, date: int | None = None) -> Iterator[T]:
        """For everyone, in slices of `size` users."""
        for population in self.populations():
            everyone = np.arange(len(population.user_ids))
            yield from self.map_parts(
                task, population, np.array_split(everyone, -(-len(everyone) // size)), date
            )

    def map_parts[T](
        self, task: Callable[[Slice], T], population: Population, parts: list[Ints], date: int | None
    ) -> Iterator[T]:
        """The results in order, with one slice held for each worker. `date` is that of a ranking."""
        ids, folds = pa.array(population.user_ids, pa.string()), folds_of(population)

        def done(users: Ints) -> T:
            units = Units(population.histories.take(users), folds[users])
            sets = [
                self._sets(p, units if date is None else as_of(date, p.code, units)) for p in self.findings
            ]
            return task(Slice(users, ids.take(users), units, sets))

        with closing(Threads(self._workers)) as threads:
            for first in range(0, len(parts), threads.workers):
                wave = [(users,) for users in parts[first : first + threads.workers]]
                try:
                    yield from threads.map(done, wave)
                except InvalidHypothesis as error:
                    raise UserError(
                        f"The findings' sets are too large: {error}. Ask for fewer items."
                    ) from None

    def _sets(self, finding: Pattern, units: Units) -> Restrictions:
        if (found := self.evaluator.from_parts(finding.code, units)) and not found[1]:
            return found[0]
        try:
            output = self.evaluator.sandbox.run(finding.code, units.histories)
            sets = Restrictions.from_output(self.evaluator.catalogue, output, units.folds)
        except InvalidHypothesis as error:
            raise _cannot_run(finding, str(error)) from None
        # As in the run, a stray user on whom the code raises is out of scope. So is a row with a new blank.
        raised = np.count_nonzero(output.choice == RAISED)
        blanks = self.population.outcome and output.failure and "NoneType" in output.failure.message
        if (
            output.failure
            and not blanks
            and raised > max(sets.in_scope.sum(), MAX_RAISED_SHARE * len(units), FEW_USERS)
        ):
            raise _cannot_run(finding, f"it raised on {raised / len(units):.0%}: {output.failure.summary}")
        return sets


def _check_kinds(finding: Pattern, logged: Reading, read: Reading) -> None:
    """Text never equals a number, so a column that is typed anew would silently match nothing."""
    kinds = {(column.table, column.identifier): column.kind for column in read.columns}
    for column in logged.columns:
        kind = kinds.get((column.table, column.identifier), column.kind)
        if kind != column.kind and written_in(finding.code, column.identifier or ""):
            raise _cannot_run(
                finding, f"the {column.table} column {column.name} was {column.kind}, and is now {kind}"
            )


def _cannot_run(finding: Pattern, reason: str) -> UserError:
    return UserError(f"The finding {finding.name} cannot run on this data: {reason.rstrip('.')}. {REMEDY}")
