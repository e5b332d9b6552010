"""A log once it has been read and cut: one unit for each user."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agent.data.arrays import Column, Histories, Outcomes
from agent.data.extent import Extent
from agent.data.load import EventLog, Rest
from agent.data.outcome import Outcome
from agent.data.places import ranked
from agent.data.privacy import Gate
from agent.data.reading import Reading
from certifier.pools import Ints, Mask


@dataclass(frozen=True, eq=False)
class Population:
    """Users, their histories and the catalogue, with no outcome. Ids are in ascending order."""

    user_ids: list[str]
    user_keys: NDArray[np.uint64]
    """A hash of each user's id: the source of every per-user random choice."""
    histories: Histories
    item_ids: list[str]
    listed: Mask
    """The items that the items file or a history names. Even to count the others would tell of outcomes."""
    item_columns: dict[str, Column]
    reading: Reading
    gate: Gate
    digest: str
    """A SHA-256 that changes when any row of any source does, but not with row order or path."""
    gap: int = 0
    """The least time between a history and its holdout."""
    labelled: tuple[str, ...] = ()
    """The item columns that a model wrote."""
    outcome: Outcome | None = None
    """If there is one, the items are its values, and the histories' own items are columns of the events."""
    opened_counts: Ints | None = None
    """With an outcome: how many of the units that are open from the start have each value."""
    earlier: int = 0
    """The first so many units are from a study's earlier data. A user may then be a unit twice."""

    @property
    def ranked(self) -> Ints:
        return ranked(self.user_keys, self.earlier)

    @property
    def people(self) -> Ints:
        """A number for each unit's user."""
        return (
            np.unique(self.user_keys, return_inverse=True)[1]
            if self.earlier
            else np.arange(len(self.user_keys))
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    population: Population
    outcomes: Outcomes
    log: EventLog | None = None
    """All the events of a random sample of the users, units or not, for the backtest."""
    extent: Extent | None = None
    rest: Rest | None = None
    """Of a log too large to hold: its other users."""
