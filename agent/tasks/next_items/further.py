"""The users of a large log's later partitions, with the columns and the catalogue that its sample has."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from agent.data.arrays import Column, Histories, owners
from agent.data.attributes import usual_values
from agent.data.columns import coded
from agent.data.dataset import Population
from agent.data.load import EventLog, Rest
from agent.data.numbers import parse_number
from agent.data.places import RESERVE
from agent.data.reading import ColumnChoice, Reading
from agent.data.times import LATEST
from agent.hypotheses.evaluator import OpenUnits
from agent.hypotheses.neighbours import folds_of
from agent.tasks.next_items.holdout import Cuts, cut_users, held_out_items, rows_before
from agent.tasks.next_items.periods import Periods
from agent.tasks.next_items.population import date_of, population_before
from certifier.pools import Ints


@dataclass(frozen=True, eq=False)
class Further:
    """It holds no user, so any worker may have it."""

    rest: Rest
    like: Population

    @classmethod
    def of(cls, rest: Rest, sample: Population) -> Further:
        nobody = np.empty(0, np.int64)
        emptied = Histories(
            np.zeros(1, np.int64), sample.histories.item[nobody], sample.histories.time[nobody], {}, {}
        )
        return cls(rest, replace(sample, user_ids=[], user_keys=sample.user_keys[nobody], histories=emptied))

    def reserve(self, number: int, size: int) -> Iterator[OpenUnits]:
        """A partition's users who are placed in the reserve, in that order, `size` at a time."""
        if not (log := self.rest.log(number, RESERVE)):
            return
        options = self.rest.options
        cuts, failures = cut_users(log, options.parsed_holdout(), self.like.gap)
        users = Periods(log, options, None, active_only=True).without(failures)
        outcomes = held_out_items(cuts.take(users), log, options.target)
        population = self._population(log, users, cuts.take(users))
        order, folds = population.ranked, folds_of(population)
        order = order[outcomes.sizes[order] > 0]
        for some in np.array_split(order, -(-len(order) // size)) if len(order) else ():
            yield OpenUnits(population.histories.take(some), folds[some], outcomes.take(some))

    def before(self, number: int, date: int) -> tuple[Population, EventLog, Cuts] | None:
        """As `population_before`, for a partition. None if it has nobody."""
        if not (log := self.rest.log(number)):
            return None
        cut = rows_before(log, date)
        if not len(users := np.flatnonzero(cut > log.offsets[:-1])):
            return None
        cuts = Cuts(log.offsets[:-1], cut, cut).take(users)
        return self._population(log, users, cuts), log, cuts

    def _population(self, log: EventLog, users: Ints, cuts: Cuts) -> Population:
        (offsets, rows), ids = cuts.history(), [log.user_ids[user] for user in users.tolist()]
        described = log.tables["user"].columns_for(ids)
        columns: dict[str, dict[str, Column]] = {"event": {}, "user": {}}
        for choice in (c for c in self.like.reading.columns if c.identifier and c.table != "item"):
            count = len(rows if choice.table == "event" else users)
            column = described.get(choice.name) if choice.table == "user" else None
            if not column and (of_events := log.events.columns.get(choice.name)):
                column = of_events.take(rows)
                if choice.table == "user":
                    column = usual_values(column, owners(offsets), len(users)).column
            column = column or Column("text", [None], np.zeros(count, np.int32))
            told = self.like.reading.formats.get(f"decimal mark of {choice.name}", "point").split()[0]
            decimal = self.rest.options.decimal or told
            columns[choice.table][str(choice.identifier)] = _of_kind(column, choice, decimal)
        time = log.events.clock.wall(log.events.time[rows])
        histories = Histories(
            offsets, log.item[rows].astype(np.int32), time, columns["event"], columns["user"]
        )
        return replace(self.like, user_ids=ids, user_keys=log.user_keys[users], histories=histories)


def _of_kind(column: Column, choice: ColumnChoice, decimal: str) -> Column:
    """One stray word makes text of a partition's numbers, and lists may all have one entry."""
    if column.kind == choice.kind or not choice.kind:
        return column
    texts = ["|".join(value) if isinstance(value, tuple) else str(value) for value in column.values[1:]]
    cells: list[Any] = [(text,) if choice.kind == "tags" else text for text in texts]
    if choice.kind == "number":
        readings = ([parse_number(text, mark) for text in texts] for mark in (decimal, "point", "comma"))
        cells = min(readings, key=lambda numbers: numbers.count(None))
    return coded(choice.kind, [None, *cells], column.codes)


def everyone_before(
    log: EventLog,
    at: datetime | None,
    finish: Callable[[Population, EventLog, Cuts, int], Population] = lambda units, *_: units,
) -> tuple[Population, Callable[[], Iterator[Population]]]:
    """Every user who has an event before `at`, with nothing held out: those who are held, and the others."""
    date = date_of(log, at)
    sample, cuts = population_before(log, date, date)
    further = Further.of(log.rest, sample) if log.rest else None
    if further:  # `finish` adds columns of its own to the reading, and the other partitions need it as it is.
        further = replace(further, like=replace(further.like, reading=sample.reading.model_copy(deep=True)))

    def others() -> Iterator[Population]:
        for number in further.rest.numbers if further else ():
            # With no `at`, the log's very last events may lie in any partition.
            if further and (found := further.before(number, date if at else LATEST)):
                population, part, their_cuts = found
                yield finish(replace(population, reading=Reading()), part, their_cuts, date)

    return finish(sample, log, cuts, date), others
