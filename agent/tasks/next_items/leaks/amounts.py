"""An amount or a tier, such as lifetime spend: does it sum up the whole log, and not just the history?"""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent.data.arrays import Column
from agent.tasks.next_items.leaks.sample import Sample
from certifier.pools import Floats

MAX_TIERS = 12
MULTIPLIED_COLUMNS = 5
FEWEST_USERS = 10
RESIDUAL_RATIO = 0.5
"""Of the fall in unexplained variance that more events alone would bring, if the column were a real trait."""
CLEAR_ERRORS = 4


class Amounts:
    """Summaries of each user's events, as ranks among the sample."""

    def __init__(self, sample: Sample) -> None:
        numbers = {
            name: np.nan_to_num(np.array(column.values, float))[column.codes]
            for name, column in sample.columns.items()
            if column.kind == "number"
        }
        for first, second in combinations(list(numbers)[:MULTIPLIED_COLUMNS], 2):
            numbers[f"{first} × {second}"] = numbers[first] * numbers[second]
        start, cut, end = sample.offsets[:-1], sample.cut, sample.offsets[1:]
        self._length, self._history_share = (
            _ranks(cut - start),
            np.mean(1 / (end - start)) / np.mean(1 / (cut - start)),
        )
        summaries = {
            "number of events": (cut - start, end - start),
            "last time": (sample.time[cut - 1], sample.time[end - 1]),
        }
        self._means = {}
        bounds = np.column_stack([start, cut]).ravel()
        for name, values in numbers.items():
            before, after = np.add.reduceat(values, bounds).reshape(-1, 2).T
            self._means[name] = _ranks(before / (cut - start)), _ranks(after / (end - cut))
            summaries |= {
                f"total {name}": (before, before + after),
                f"mean {name}": (before / (cut - start), (before + after) / (end - start)),
                f"last {name}": (values[cut - 1], values[end - 1]),
            }
            for word, extreme in (("highest", np.maximum), ("lowest", np.minimum)):
                summaries[f"{word} {name}"] = (
                    extreme.reduceat(values, bounds)[::2],
                    extreme.reduceat(values, start),
                )
        self._summaries = {name: (_ranks(a), _ranks(b)) for name, (a, b) in summaries.items()}

    def leak(self, column: Column) -> str | None:
        """The summary that gives the column away, if any."""
        known = column.codes > 0
        if known.sum() < FEWEST_USERS or column.kind == "tags":
            return None
        # Codes ascend with the values, which orders dates too. Tiers have no order of their own.
        tier = np.unique(column.codes[known], return_inverse=True)[1]
        few = tier.max() < min(MAX_TIERS, len(tier) // FEWEST_USERS)
        terms = np.eye(tier.max() + 1)[tier] if few else np.vander(_ranks(tier), 4)
        spare = len(tier) - terms.shape[1]

        ratios = {}
        for name, summaries in self._summaries.items():
            of_history, of_all = (_unexplained(summary[known], terms) for summary in summaries)
            ratios[name] = (of_all + 1e-4) / (of_history + 1e-4)
        closest = min(ratios, key=ratios.__getitem__)
        if ratios[closest] < min(
            RESIDUAL_RATIO * self._history_share, np.exp(-2 * CLEAR_ERRORS / np.sqrt(spare))
        ):
            return closest

        # A cause of both history and holdout leaves them unrelated once it is known, or still alike.
        # A sum of both, however noisy, leaves them opposed.
        lengths = np.vander(self._length[known], 3)
        for name, means in self._means.items():
            alone, given = (
                _correlation(*(_residuals(mean[known], basis) for mean in means))
                for basis in (lengths, np.column_stack([lengths, terms]))
            )
            if given * np.sqrt(spare) < -CLEAR_ERRORS and given < 2 * alone:
                return name
        return None


def _ranks(values: NDArray[Any]) -> Floats:
    ordered = np.sort(values)
    ranks: Floats = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / len(
        values
    ) - 1
    return ranks


def _residuals(values: Floats, terms: Floats) -> Floats:
    residuals: Floats = values - terms @ np.linalg.lstsq(terms, values, rcond=None)[0]
    return residuals


def _unexplained(values: Floats, terms: Floats) -> float:
    return float(_residuals(values, terms).var() / values.var()) if np.ptp(values) else 1.0


def _correlation(first: Floats, second: Floats) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))
