"""Columns, histories and outcomes as plain arrays."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent.data.reading import Kind
from certifier.pools import Ints, Mask
from sandbox.favourites import Favourites, favourites

LOOKUP_CELLS = 1 << 21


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
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    return np.arange(len(owner)) - np.repeat(starts, np.diff(starts, append=len(owner)))


def padded(owner: Ints, entries: Ints, rows: int, width: int) -> Ints:
    """The first `width` entries of each row as a matrix, padded with -1."""
    place, matrix = places(owner), np.full((rows, width), -1)
    matrix[owner[place < width], place[place < width]] = entries[place < width]
    return matrix


def look_up(keys: Ints, wanted: Ints) -> tuple[Ints, Mask]:
    """Where each wanted number stands among ascending keys, and whether it is there."""
    place = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return place, keys[place] == wanted


def at(values: NDArray[Any], places: Ints) -> NDArray[np.float32]:
    """In single precision, and 0 at the place -1."""
    return np.concatenate([values, [0]], dtype=np.float32).take(places)


def distinct(numbers: Ints) -> Ints:
    """As `np.unique`, whose hash table is many times slower than a sort on large arrays."""
    ordered = np.sort(numbers, axis=None)
    first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return ordered[first]


def distinct_rows(*columns: NDArray[Any]) -> tuple[Ints, Ints]:
    """The first row with each distinct combination, and each row's combination."""
    first = combination = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        is_small = column.dtype.kind == "i" and 0 <= column.min(initial=0) <= column.max(initial=0) < 2**31
        codes = column if is_small else np.unique(column, return_inverse=True)[1]
        _, first, combination = np.unique(combination << 32 | codes, True, True)
    return first, combination


def find_in_rows(offsets: Ints, members: Ints, wanted: Ints, size: int) -> Ints:
    """Where each of a row's `wanted` numbers stands among its `members`, or -1. All are under `size`."""
    step = max(min(LOOKUP_CELLS // size, len(wanted), 128), 1)
    table, found = np.full(step * size, -1, np.int32), np.empty(wanted.shape, np.int32)
    cells, shifts = owners(offsets) % step * size + members, np.arange(step)[:, None] * size
    for first in range(0, len(wanted), step):
        rows = wanted[first : first + step]
        start, stop = offsets[first], offsets[first + len(rows)]
        table[cells[start:stop]] = np.arange(start, stop)
        table.take(rows + shifts[: len(rows)], out=found[first : first + step])
        table[cells[start:stop]] = -1
    return found


@dataclass(frozen=True, eq=False)
class Column:
    """A dictionary-coded column: row `i` holds `values[codes[i]]`.

    `values[0]` is None (missing) and the rest are distinct and ascending: strings for `text`,
    finite ints or floats for `number`, non-empty tuples of strings for `tags`.
    """

    kind: Kind
    values: list[Any]
    codes: NDArray[np.int32]

    def take(self, rows: Ints) -> Column:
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

    def latest(self, count: int) -> tuple[Ints, Ints]:
        """As `ranges`, for each unit's latest events."""
        return ranges(np.maximum(self.offsets[1:] - count, self.offsets[:-1]), self.offsets[1:])

    def favourites(self, of_items: Column) -> Favourites:
        return favourites(of_items.kind, of_items.values, of_items.codes[self.item], self.offsets)

    def of_events(self, offsets: Ints, events: Ints) -> Histories:
        """The same units, with these events."""
        columns = {name: column.take(events) for name, column in self.event_columns.items()}
        return Histories(offsets, self.item[events], self.time[events], columns, self.user_columns)

    def take(self, units: Ints) -> Histories:
        of_users = {name: column.take(units) for name, column in self.user_columns.items()}
        return replace(self.of_events(*spans(self.offsets, units)), user_columns=of_users)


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

    def take(self, units: Ints) -> Outcomes:
        offsets, positions = spans(self.offsets, units)
        return Outcomes(offsets, self.item[positions], self.time[positions])
