"""Whether units get different restrictions, and whether only the calendar makes them differ.

A *profile* is a row that scores one unit's restriction on shared probes, such as items. The overlap
of two units is the weighted inner product of their profiles.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from certifier.betting import Bets, PoolScore, place_bets
from certifier.pools import Ints, Pools, in_time_order, shuffled

PROFILED_UNITS = 400
CONSTANT_DIVERSITY = 0.1
CAPPED_SHARE = 0.05
CLOCK_RATIO = 1.1


def units_to_profile(units: Ints, times: NDArray[Any] | None, seed: int) -> tuple[Ints, Ints]:
    """A sample of `units` in time order, and each `i` for which no unit lies between `i` and `i + 1`."""
    if times is not None:
        units = in_time_order(units, times)
    places: Ints = np.arange(len(units))
    if len(units) > PROFILED_UNITS:
        firsts = 2 * np.sort(shuffled(len(units) // 2, seed)[: PROFILED_UNITS // 2])
        places = np.stack([firsts, firsts + 1], axis=1).ravel()
    return units[places], np.flatnonzero(np.diff(places) == 1)


def diversity(profiles: NDArray[Any], weights: NDArray[np.float64]) -> float | None:
    """0 if all units share one restriction, 1 if no two overlap. None if there is nothing to compare."""
    if len(profiles) < 2:
        return None
    # A few large restrictions must not outvote the rest, so the largest count only as much as the next.
    sizes = np.einsum("ij,ij,j->i", profiles, profiles, weights)
    if sizes.any():
        cap = np.quantile(sizes[sizes > 0], 1 - CAPPED_SHARE)
        profiles = profiles * np.sqrt(cap / np.maximum(sizes, cap))[:, None]
    itself, others = _mean_overlaps(profiles, weights)
    return round(max(1 - others / itself, 0.0), 12) if itself else None


def follows_clock(profiles: NDArray[Any], weights: NDArray[np.float64], neighbours: Ints) -> bool:
    """Whether neighbours in time overlap clearly more than random pairs do."""
    if len(neighbours) < 2:
        return False
    adjacent = np.einsum("ij,ij,j->i", profiles[neighbours], profiles[neighbours + 1], weights)
    return _clearly_above(adjacent, _mean_overlaps(profiles, weights)[1])


def fits_neighbours(scope: Ints, times: NDArray[Any], score: PoolScore, wide: Bets) -> bool:
    """Whether restrictions fit the outcomes next to them in time clearly better than those of `wide` pools.

    If a share s of the restrictions follows the calendar, their overlap shows s² of it, and this shows s.
    """
    if len(scope) < 3:
        return False
    scope = in_time_order(scope, times)
    pairs = np.column_stack([scope[:-1], scope[1:]])
    near = place_bets([Pools(pairs, np.ones(pairs.shape, bool))], score).others
    return _clearly_above(near.reshape(-1, 2).mean(axis=1), float(wide.others.mean()))


def _clearly_above(values: NDArray[np.float64], typical: float) -> bool:
    error = values.std(ddof=1) / np.sqrt(len(values))
    return bool(values.mean() - 2 * error > CLOCK_RATIO * typical)


def _mean_overlaps(profiles: NDArray[Any], weights: NDArray[np.float64]) -> tuple[float, float]:
    count = len(profiles)
    itself = float((np.einsum("ij,ij->j", profiles, profiles, dtype=np.float64) * weights).sum())
    all_pairs = float((profiles.sum(axis=0, dtype=np.float64) ** 2 * weights).sum())
    return itself / count, (all_pairs - itself) / (count * (count - 1))


def imputed(scores: NDArray[Any], ruled_out: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Over the units on axis -2: each column's mean among those for whom it is not ruled out."""
    possible = ruled_out.shape[-2] - np.count_nonzero(ruled_out, axis=-2)
    means = (scores * ~ruled_out).sum(axis=-2) / np.maximum(possible, 1)
    return means if possible.all() else np.where(possible > 0, means, scores.mean(axis=-2))
