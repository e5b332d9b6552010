"""Small groups of units whose outcomes stand in for one another under a null.

Pools replace the N×N matrix by blocks on its diagonal, which makes the cost linear.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]

SIGNIFICANCE_POOL = (128, 1024)
SIGNIFICANCE_SCORES = 1 << 19
"""Large pools help a rare scope. Once bets are plentiful, pools shrink to keep near this many scores."""
MECHANISM_POOL = (8, 64)
CLOCK_RUN = 8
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


def in_time_order(units: Ints, times: NDArray[Any]) -> Ints:
    """`units` sorted by time. Ties keep their order."""
    times = times[units]
    small = times.dtype.kind == "i" and not (times >> 31).any()
    return units[sorted_by(times) if small else np.argsort(times, kind="stable")]


def significance_pools(order: Ints, in_scope: Mask, strata: Ints | None = None) -> Iterator[Pools]:
    """Random pools of all units, never across strata. `order` is a random permutation."""
    size = int(np.clip(SIGNIFICANCE_SCORES // max(in_scope.sum(), 1), *SIGNIFICANCE_POOL))
    if strata is None:
        strata = np.zeros(len(order), np.int64)
    order = order[sorted_by(strata[order])]
    pool = np.empty(len(order), np.int64)
    start = 0
    for count in np.bincount(strata).tolist():
        pool[order[start : start + count]] = start + _even_cut(count, -(-count // size))
        start += count
    return _grouped(order, pool, in_scope)


def mechanism_pools(
    order: Ints, in_scope: Mask, times: NDArray[Any] | None = None, runs: Ints | None = None
) -> Iterator[Pools]:
    """Pools of in-scope contemporaries. A rule that follows the clock gets the `runs` of `clock_runs`."""
    order = order[in_scope[order]]
    if runs is not None:
        return _grouped(order, runs, in_scope)
    by_time, size = order, MECHANISM_POOL[1]
    if times is not None:
        by_time = in_time_order(order, times)
        size = int(np.clip(len(order) // 16, *MECHANISM_POOL))
    pool = np.empty(len(in_scope), np.int64)
    pool[by_time] = _even_cut(len(order), max(len(order) // size, 1))
    return _grouped(order, pool, in_scope)


def clock_runs(times: NDArray[Any], periods: NDArray[Any] | None = None) -> Ints:
    """Label runs of a few units that are adjacent in time. No run crosses from one period to the next."""
    position = np.arange(len(times))
    order = in_time_order(position, times)
    if periods is not None:
        ordered = periods[order]
        position = position - np.searchsorted(ordered, ordered)
    runs = np.empty(len(times), np.int64)
    runs[order] = np.cumsum(position % CLOCK_RUN == 0)
    return runs


def _even_cut(count: int, pools: int) -> Ints:
    return np.arange(count) * pools // max(count, 1)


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
