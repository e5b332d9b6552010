"""The whole logs of some opened users."""

from dataclasses import dataclass

import numpy as np

from agent.data.arrays import Column, owners, spans
from agent.data.dataset import Population, open_from_the_start
from agent.data.load import EventLog
from agent.tasks.next_items.holdout import Cuts
from certifier.pools import Ints, Mask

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
    def of(cls, log: EventLog, users: Ints, cuts: Cuts, population: Population) -> "Sample":
        units = np.argsort(population.user_keys, kind="stable")[
            : min(open_from_the_start(len(users)), MAX_USERS)
        ]
        units = units[np.cumsum(np.diff(log.offsets)[users[units]]) <= MAX_EVENTS]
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
    def later(self) -> Mask:
        """The events after their user's history."""
        return np.arange(len(self.time)) >= self.cut[owners(self.offsets)]
