"""Families of item sets that are never written out: they answer questions about given items only.

A family holds many sets of one shape, numbered from 0, and works on all of them at once.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from agent.data.arrays import distinct, owners, spans
from agent.hypotheses.catalogue import Catalogue, Index
from certifier.pools import Ints, Mask
from sandbox import InvalidHypothesis

Head = tuple[Ints, Ints, Ints]
"""Pairs of (position among the sets asked for, popularity rank), and for each set a rank up to which
the pairs are complete."""

MAX_LISTED = 100_000_000
MAX_AT_ONCE = 30_000_000
TABLE_BITS = 1 << 27
BATCH_PAIRS = 1 << 18


class WorkLimit:
    """Bounds the host's work on one sandbox result. It counts items, not time, so it repeats."""

    def __init__(self) -> None:
        self._left = MAX_LISTED

    def spend(self, items: int) -> None:
        self._left -= items
        if self._left < 0 or items > MAX_AT_ONCE:
            raise InvalidHypothesis(
                "its sets are too costly to work out; use fewer values or a smaller top(k)"
            )


class Family(Protocol):
    @property
    def mean_size(self) -> float:
        """An upper bound is enough."""

    def contains(self, sets: Ints, items: Ints, line: Ints | None) -> Mask:
        """Row `r` says which of `items[line[r]]` are in set `sets[r]`. With no `line`, of `items[r]`."""

    def head(self, sets: Ints, depth: int, limit: WorkLimit) -> Head:
        """The most popular members, looking about `depth` items deep."""


@dataclass(frozen=True)
class Cells:
    """Set `s` is the items of the cells `cells[offsets[s]:offsets[s + 1]]`."""

    index: Index
    offsets: Ints
    cells: Ints

    @classmethod
    def from_pairs(cls, index: Index, count: int, sets: Ints, cells: Ints) -> Cells:
        sets, cells = np.divmod(distinct(sets * len(index.values) + cells), len(index.values))
        return cls(index, np.searchsorted(sets, np.arange(count + 1)), cells)

    @cached_property
    def mean_size(self) -> float:
        return float(self.index.sizes[self.cells].sum() / max(len(self.offsets) - 1, 1))

    def contains(self, sets: Ints, items: Ints, line: Ints | None) -> Mask:
        if self._table is None:
            return self._in_halves(sets, items, line)
        byte, bit, table = self._table
        places = _by_line(byte.take(items), line)
        places += (sets * table.shape[1]).astype(np.int32)[:, None]
        held: Mask = table.take(places) & _by_line(bit.take(items), line) != 0
        return held

    @cached_property
    def _table(self) -> tuple[Ints, Ints, Ints] | None:
        """Each item's byte and bit, and a row of bits for each set. None if that is too large."""
        present = np.zeros(len(self.index.values), bool)
        present[self.cells] = True
        column = np.cumsum(present, dtype=np.int32) * present  # Column 0 stands for every other cell.
        sets, width = len(self.offsets) - 1, int(column.max()) // 8 + 1
        if 8 * sets * width > TABLE_BITS and sets > 1:
            return None
        table, bits = (
            np.zeros((sets, width), np.uint8),
            distinct(owners(self.offsets) * (8 * width) + column[self.cells]),
        )
        np.add.at(table.ravel(), bits >> 3, (1 << (bits & 7)).astype(np.uint8))
        column = column[self.index.cell_of_item]
        return column >> 3, (1 << (column & 7)).astype(np.uint8), table

    def _in_halves(self, sets: Ints, items: Ints, line: Ints | None) -> Mask:
        used, row = np.unique(sets, return_inverse=True)
        result, middle = np.empty((len(sets), items.shape[1]), bool), len(used) // 2
        for first, stop in ((0, middle), (middle, len(used))):
            half = (row >= first) & (row < stop)
            offsets, positions = spans(self.offsets, used[first:stop])
            some = Cells(self.index, offsets, self.cells[positions])
            asked = (items[half], None) if line is None else (items, line[half])
            result[half] = some.contains(row[half] - first, *asked)
        return result

    def head(self, sets: Ints, depth: int, limit: WorkLimit) -> Head:
        size = len(self.index.ranks)
        reach = min(int(2 * depth * size / max(self.mean_size, 1)), size)
        if reach < min(self.mean_size, depth * len(self.cells) / max(len(self.offsets) - 1, 1)):
            # Sets of many cells are so large that the most popular items soon give enough.
            limit.spend(len(sets) * reach)
            row, rank = np.nonzero(
                self.contains(sets, self.index.by_popularity[None, :reach], np.zeros_like(sets))
            )
            return row, rank, np.full(len(sets), reach)
        offsets, positions = spans(self.offsets, sets)
        owner, cells = owners(offsets), self.cells[positions]
        starts, sizes = self.index.offsets[cells], self.index.sizes[cells]
        horizon = np.full(len(sets), len(self.index.ranks))
        np.minimum.at(horizon, owner[sizes > depth], self.index.ranks[starts[sizes > depth] + depth])
        entry, places = _runs(starts, np.minimum(sizes, depth), limit)
        return owner[entry], self.index.ranks[places], horizon


@dataclass(frozen=True)
class Range:
    """Set `s` is the items of the cells from `first[s]` up to, but without, `end[s]`."""

    catalogue: Catalogue
    index: Index
    first: Ints
    end: Ints

    @property
    def mean_size(self) -> float:
        return float((self.index.offsets[self.end] - self.index.offsets[self.first]).mean())

    def contains(self, sets: Ints, items: Ints, line: Ints | None) -> Mask:
        cells = _by_line(self.index.cell_of_item.take(items), line)
        return (cells >= self.first[sets, None]) & (cells < self.end[sets, None])

    def head(self, sets: Ints, depth: int, limit: WorkLimit) -> Head:
        starts = self.index.offsets[self.first[sets]]
        sizes = self.index.offsets[self.end[sets]] - starts
        # A narrow range is listed whole. A wide one is looked for among the most popular items.
        narrow, wide = np.flatnonzero(sizes <= depth), np.flatnonzero(sizes > depth)
        entry, places = _runs(starts[narrow], sizes[narrow], limit)
        limit.spend(len(wide) * depth)
        popular = self.catalogue.by_popularity[None, :depth]
        row, rank = np.nonzero(self.contains(sets[wide], popular, np.zeros_like(wide)))
        owner, ranks = np.append(narrow[entry], wide[row]), np.append(self.index.ranks[places], rank)
        return owner, ranks, np.where(sizes > depth, depth, self.catalogue.size)


@dataclass(frozen=True)
class Combined:
    """Set `s` is `left`'s set `left_sets[s]` and, or, or minus `right`'s set `right_sets[s]`."""

    catalogue: Catalogue
    operation: str
    left: Family
    left_sets: Ints
    right: Family
    right_sets: Ints
    mean_size: float

    @classmethod
    def of(
        cls, catalogue: Catalogue, operation: str, left: tuple[Family, Ints], right: tuple[Family, Ints]
    ) -> Combined:
        if operation == "and" and right[0].mean_size < left[0].mean_size:
            left, right = right, left  # `head` lists the left side and tests the right.
        size = left[0].mean_size + (right[0].mean_size if operation == "or" else 0)
        return cls(catalogue, operation, *left, *right, size)

    def contains(self, sets: Ints, items: Ints, line: Ints | None) -> Mask:
        left = self.left.contains(self.left_sets[sets], items, line)
        right = self.right.contains(self.right_sets[sets], items, line)
        return {"and": np.logical_and, "or": np.logical_or, "minus": np.greater}[self.operation](left, right)

    def head(self, sets: Ints, depth: int, limit: WorkLimit) -> Head:
        owner, rank, horizon = self.left.head(self.left_sets[sets], depth, limit)
        if self.operation == "or":
            others = self.right.head(self.right_sets[sets], depth, limit)
            limit.spend(len(owner) + len(others[0]))
            return np.append(owner, others[0]), np.append(rank, others[1]), np.minimum(horizon, others[2])
        limit.spend(len(owner))
        items = self.catalogue.by_popularity[rank, None]
        inside = self.right.contains(self.right_sets[sets][owner], items, None)[:, 0]
        keep = inside == (self.operation == "and")
        return owner[keep], rank[keep], horizon


def most_popular(
    catalogue: Catalogue, family: Family, sets: Ints, k: Ints, limit: WorkLimit
) -> tuple[Ints, Ints]:
    """Pairs of (position in `sets`, item): each set's `k` most popular members."""
    found = [np.empty((2, 0), np.int64)]
    pending, depth = np.arange(len(sets)), int(k.max(initial=0)) + 8
    while len(pending):
        unfinished = []
        for batch in np.array_split(pending, min(1 + len(pending) * depth // BATCH_PAIRS, len(pending))):
            owner, rank, horizon = family.head(sets[batch], depth, limit)
            owner, rank = np.divmod(
                distinct((owner * catalogue.size + rank)[rank < horizon[owner]]), catalogue.size
            )
            starts = np.searchsorted(owner, np.arange(len(batch) + 1))
            done = (np.diff(starts) >= k[batch]) | (horizon >= catalogue.size)
            keep = done[owner] & (np.arange(len(owner)) - starts[owner] < k[batch][owner])
            found.append(np.stack([batch[owner[keep]], catalogue.by_popularity[rank[keep]]]))
            unfinished.append(batch[~done])
        pending, depth = np.concatenate(unfinished), depth * 4
    owner, item = np.concatenate(found, axis=1)
    return owner, item


def _by_line(values: NDArray[Any], line: Ints | None) -> NDArray[Any]:
    return values if line is None else values.take(line, axis=0)


def _runs(starts: Ints, lengths: Ints, limit: WorkLimit) -> tuple[Ints, Ints]:
    limit.spend(int(lengths.sum()))
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    entry = owners(offsets)
    return entry, np.arange(len(entry)) + (starts - offsets[:-1])[entry]
