"""The whole logs of some opened users."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from agent.data.arrays import Column, distinct, owners, spans
from agent.data.dataset import Population
from agent.data.load import EventLog
from agent.data.places import open_from_the_start
from agent.tasks.next_items.holdout import Cuts
from certifier.pools import Floats, Ints, Mask

MAX_USERS = 2000
MAX_EVENTS = 500_000


@dataclass(frozen=True)
class Sample:
    """User `u` has events `offsets[u]:offsets[u + 1]`. Those from `cut[u]` on come after the history."""

    units: Ints
    offsets: Ints
    cut: Ints
    time: Ints
    columns: dict[str, Column]
    """What each event's item, and the event itself, was like."""

    @classmethod
    def of(
        cls, log: EventLog, users: Ints, cuts: Cuts, population: Population, among: Mask | None = None
    ) -> Sample:
        units = population.ranked[: open_from_the_start(population.user_keys, population.earlier)]
        units = (units if among is None else units[among[units]])[:MAX_USERS]
        sizes = np.diff(log.offsets)[users[units]]
        units = units[np.cumsum(sizes) <= MAX_EVENTS]
        offsets, rows = spans(log.offsets, users[units])
        item = log.item[rows].astype(np.int32)
        columns = {"item": Column("text", [None, *log.item_ids], item + 1)}
        columns |= {name: column.take(item) for name, column in population.item_columns.items()}
        for choice in population.reading.columns:
            if choice.table == "event" and choice.identifier:
                columns[choice.identifier] = log.events.columns[choice.name].take(rows)
        cut = offsets[:-1] + (cuts.cut - cuts.start)[units]
        return cls(units, offsets, cut, log.events.time[rows], columns)

    @property
    def before_last(self) -> Ints:
        """Each user's last event but one."""
        return self.offsets[1:] - 2

    @property
    def later(self) -> Mask:
        """The events after their user's history."""
        return np.arange(len(self.time)) >= self.cut[owners(self.offsets)]

    @cached_property
    def numbers(self) -> dict[str, Floats]:
        """The numeric columns, with 0 for a missing cell, and small enough to multiply."""
        return {
            name: np.nan_to_num(np.array(column.values, float)).clip(-1e100, 1e100)[column.codes]
            for name, column in self.columns.items()
            if column.kind == "number"
        }


def membership(column: Column) -> tuple[dict[str, int], Any]:
    """The column's single values, and a sparse matrix of which of them each code holds."""
    values: dict[str, int] = {}
    cells = [
        (code, values.setdefault(spelling(part), len(values)))
        for code in distinct(column.codes[column.codes > 0]).tolist()
        for part in (column.values[code] if column.kind == "tags" else [column.values[code]])
    ]
    places = tuple(np.array(cells, np.int64).reshape(-1, 2).T)
    return values, csr_array((np.ones(len(cells)), places), (len(column.values), max(len(values), 1)))


def commonest(column: Column, most: int) -> list[Mask]:
    """For each of the column's commonest single values, the rows that hold it."""
    holds = membership(column)[1]
    counts = np.bincount(column.codes, minlength=len(column.values)) @ holds
    dense = holds[:, np.argsort(-counts, kind="stable")[:most]].toarray() > 0
    return [holding.take(column.codes) for holding in dense.T]


def spelling(value: Any) -> str:
    return str(value).strip().casefold()
