"""Whether units get different restrictions.

A *profile* is a row that scores one unit's restriction on shared probes, such as items. The overlap
of two units is the weighted inner product of their profiles.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

PROFILED_UNITS = 400
CONSTANT_DIVERSITY = 0.1
CAPPED_SHARE = 0.05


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
