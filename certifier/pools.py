"""Small groups of units whose outcomes stand in for one another under a null.

Pools replace the N×N matrix by blocks on its diagonal, which makes the cost linear.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Floats = NDArray[np.float64]

SIGNIFICANCE_POOL = (128, 1024)
SIGNIFICANCE_SCORES = 1 << 19
"""Large pools help a rare scope. Once bets are plentiful, pools shrink to keep near this many scores."""
MECHANISM_POOL = (16, 64)
CLOCK_POOL = 16
BATCH_SCORES = 1 << 17


@dataclass(frozen=True)
class Pools:
    """Pools of one size. Each row of `members` lists units in the order that they are revealed."""

    members: Ints
    betting: Mask
    """Which members bet. They come first in their pool."""


def shuffled(count: int, seed: int) -> Ints:
    """A permutation that is the same on every NumPy version and CPU."""
    return sorted_by((np.random.PCG64(seed).random_raw(count) >> np.uint64(33)).astype(np.int64))


def sorted_by(labels: Ints) -> Ints:
    """A stable argsort for labels under 2³¹, several times faster than NumPy's."""
    return np.sort(labels.astype(np.int64) << 32 | np.arange(len(labels))) & 0xFFFFFFFF


def ordered_by(units: Ints, keys: Ints) -> Ints:
    """`units` sorted by their keys. Ties keep their order."""
    keys = keys[units]
    return units[np.argsort(keys, kind="stable") if (keys.astype(np.int64) >> 31).any() else sorted_by(keys)]


def significance_pools(
    order: Ints, in_scope: Mask, strata: Ints | None = None, times: Ints | None = None
) -> Iterator[Pools]:
    """Pools of all units, never across strata: random, or cut by `times`. `order` is a random permutation."""
    size = int(np.clip(SIGNIFICANCE_SCORES // max(in_scope.sum(), 1), *SIGNIFICANCE_POOL))
    return _grouped(
        order, _cut(order, np.zeros_like(order) if strata is None else strata, size, times), in_scope
    )


def mechanism_pools(
    order: Ints, in_scope: Mask, times: Ints | None = None, cells: Ints | None = None
) -> Iterator[Pools]:
    """Pools of in-scope units that are close in time, or first of all in their clocks' `cells`."""
    order = order[in_scope[order]]
    lined_up, size = order if times is None else ordered_by(order, times), MECHANISM_POOL[1]
    if cells is not None:
        lined_up, size = ordered_by(lined_up, cells), int(np.clip(len(order) // 16, *MECHANISM_POOL))
    pool = np.empty(len(in_scope), np.int64)
    pool[lined_up] = np.arange(len(order)) * max(len(order) // size, 1) // max(len(order), 1)
    return _grouped(order, pool, in_scope)


def clock_pools(order: Ints, in_scope: Mask, cells: Ints, times: Ints | None = None) -> Iterator[Pools]:
    """Pools of contemporaries, in scope or not. A large cell is cut by `times`, or else at random."""
    return _grouped(order, _cut(order, cells, CLOCK_POOL, times), in_scope)


def _cut(order: Ints, groups: Ints, most: int, times: Ints | None) -> Ints:
    """Each unit's pool, when each group is cut evenly, along any `times`, into pools of at most `most`."""
    lined_up = ordered_by(order if times is None else ordered_by(order, times), groups)
    ordered = groups[lined_up]
    starts = np.flatnonzero(np.diff(ordered, prepend=ordered[:1] - 1))
    counts = np.diff(starts, append=len(ordered))
    start, count = np.repeat(starts, counts), np.repeat(counts, counts)
    pool = np.empty(len(groups), np.int64)
    pool[lined_up] = start + (np.arange(len(ordered)) - start) * -(-count // most) // count
    return pool


def _grouped(order: Ints, pool: Ints, in_scope: Mask) -> Iterator[Pools]:
    order = order[sorted_by(2 * pool[order] + ~in_scope[order])]
    starts = np.flatnonzero(np.diff(pool[order], prepend=-1))
    sizes = np.diff(starts, append=len(order))
    useful = (sizes > 1) & in_scope[order[starts]]
    for size in np.unique(sizes[useful]).tolist():
        members = order[starts[useful & (sizes == size), None] + np.arange(size)]
        betting = in_scope[members]
        step = max(BATCH_SCORES * len(members) // (size * int(betting.sum())), 1)
        for first in range(0, len(members), step):
            yield Pools(members[first : first + step], betting[first : first + step])
