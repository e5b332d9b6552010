"""Columns, histories and outcomes as plain arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent.data.reading import Kind
from certifier.pools import Ints, Mask


def spans(offsets: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """For some rows of a ragged array: their own offsets, and their positions in the whole."""
    return ranges(offsets[rows], offsets[rows + 1])


def ranges(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """The same, for rows that run from `starts` to `ends`."""
    lengths = ends - starts
    taken = np.concatenate([[0], np.cumsum(lengths)])
    return taken, np.repeat(starts - taken[:-1], lengths) + np.arange(taken[-1])


def owners(offsets: Ints) -> Ints:
    """The row that each entry of a ragged array belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def places(owner: Ints) -> Ints:
    """Each entry's position in its row, given ascending owners."""
    entries = np.arange(len(owner))
    return entries - np.maximum.accumulate(entries * (np.diff(owner, prepend=-1) != 0))


def padded(owner: Ints, entries: Ints, rows: int, width: int) -> Ints:
    """The first `width` entries of each row as a matrix, padded with -1."""
    place, matrix = places(owner), np.full((rows, width), -1)
    matrix[owner[place < width], place[place < width]] = entries[place < width]
    return matrix


def look_up(keys: Ints, wanted: Ints) -> tuple[Ints, Mask]:
    """Where each wanted number stands among ascending keys, and whether it is there."""
    place = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return place, keys[place] == wanted


def distinct(numbers: Ints) -> Ints:
    """As `np.unique`, whose hash table is many times slower than a sort on large arrays."""
    ordered = np.sort(numbers, axis=None)
    return ordered[np.diff(ordered, prepend=ordered[:1] - 1) != 0]


@dataclass(frozen=True, eq=False)
class Column:
    """A dictionary-coded column: row `i` holds `values[codes[i]]`.

    `values[0]` is None (missing) and the rest are distinct and ascending: strings for `text`,
    finite ints or floats for `number`, non-empty tuples of strings for `tags`.
    """

    kind: Kind
    values: list[Any]
    codes: NDArray[np.int32]

    def take(self, rows: Ints) -> "Column":
        return Column(self.kind, self.values, self.codes[rows])


@dataclass(frozen=True, eq=False)
class Histories:
    """All that a hypothesis may see. Unit `u` owns events `offsets[u]:offsets[u + 1]`, oldest first.

    Every unit has at least one event. `time` is the wall clock in microseconds since 1970.
    """

    offsets: Ints
    item: NDArray[np.int32]
    time: NDArray[np.int64]
    event_columns: dict[str, Column]
    user_columns: dict[str, Column]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def last(self) -> Ints:
        """The position of each unit's latest event."""
        return self.offsets[1:] - 1

    @property
    def now(self) -> NDArray[np.int64]:
        return self.time[self.last]

    def take(self, units: Ints) -> "Histories":
        offsets, events = spans(self.offsets, units)
        of_events = {name: column.take(events) for name, column in self.event_columns.items()}
        of_users = {name: column.take(units) for name, column in self.user_columns.items()}
        return Histories(offsets, self.item[events], self.time[events], of_events, of_users)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Each unit's held-out items: distinct, ascending, and at least one."""

    offsets: Ints
    item: NDArray[np.int32]
    time: NDArray[np.int64]
    """When each was first chosen, on the wall clock."""

    @property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    def take(self, units: Ints) -> "Outcomes":
        offsets, positions = spans(self.offsets, units)
        return Outcomes(offsets, self.item[positions], self.time[positions])
