"""An amount or a tier, such as lifetime spend: does it sum up the whole log, and not just the history?"""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agent.data.arrays import Column
from agent.tasks.next_items.leaks.sample import Sample, commonest
from certifier.pools import Floats

MAX_TIERS = 12
MULTIPLIED_COLUMNS = 5
COUNTED_VALUES = 30
FEWEST_USERS = 10
RESIDUAL_RATIO = 0.5
"""Of the fall in unexplained variance that more events alone would bring, if the column were a real trait."""
CLEAR_ERRORS = 4
SLIGHT = 0.01
"""An unexplained share that is as good as none."""


class Amounts:
    """Summaries of each user's events, as ranks among the sample."""

    def __init__(self, sample: Sample) -> None:
        numbers = dict(sample.numbers)
        for first, second in combinations(list(numbers)[:MULTIPLIED_COLUMNS], 2):
            numbers[f"{first} × {second}"] = numbers[first] * numbers[second]
        # The values go unnamed, since a rare one must not reach the log.
        counted = [
            (f"of one {name}", rows)
            for name, column in sample.columns.items()
            if column.kind != "number"
            for rows in commonest(column, COUNTED_VALUES)
        ]
        start, cut, end = sample.offsets[:-1], sample.cut, sample.offsets[1:]
        self._length = _ranks(cut - start)
        self._history_share = np.mean(1 / (end - start)) / np.mean(1 / (cut - start))
        summaries: list[tuple[str, Any, Any]] = [
            ("number of events", cut - start, end - start),
            ("last time", sample.time[cut - 1], sample.time[end - 1]),
        ]
        means, bounds = [], np.column_stack([start, cut]).ravel()
        for name, values in [*numbers.items(), *counted]:
            before, after = np.add.reduceat(values, bounds, dtype=np.float64).reshape(-1, 2).T
            means.append((f"mean {name}", before / (cut - start), after / (end - cut)))
            summaries += [
                (f"total {name}", before, before + after),
                (f"mean {name}", before / (cut - start), (before + after) / (end - start)),
                (f"last {name}", values[cut - 1], values[end - 1]),
                (
                    f"highest {name}",
                    np.maximum.reduceat(values, bounds)[::2],
                    np.maximum.reduceat(values, start),
                ),
                (
                    f"lowest {name}",
                    np.minimum.reduceat(values, bounds)[::2],
                    np.minimum.reduceat(values, start),
                ),
            ]
        self._summaries, self._means = _Pairs.of(summaries), _Pairs.of(means)
        self._lasts = np.flatnonzero([name.startswith("last of one ") for name in self._summaries.names])
        self._before_lasts = np.zeros((len(cut), len(counted)))
        for place, (_, values) in enumerate(counted):
            self._before_lasts[:, place] = _ranks(values[sample.before_last])

    def leak(self, column: Column) -> str | None:
        """The summary that gives the column away, if any."""
        if column.kind == "tags":
            flags = (
                Column("number", [None, 0, 1], rows + np.int32(1)) for rows in commonest(column, MAX_TIERS)
            )
            return next(filter(None, map(self.leak, flags)), None)
        known = column.codes > 0
        if known.sum() < FEWEST_USERS:
            return None
        # Codes ascend with the values, which orders dates too. Tiers have no order of their own.
        tier = np.unique(column.codes[known], return_inverse=True)[1]
        few = tier.max() < min(MAX_TIERS, len(tier) // FEWEST_USERS)
        terms = np.eye(tier.max() + 1)[tier] if few else np.vander(_ranks(tier), 4)
        error = (len(tier) - terms.shape[1]) ** -0.5

        of_history, of_all = (_unexplained(ranks[known], terms) for ranks in self._summaries.ranks)
        # A segment's rule fits its other held-out events as well as its last one.
        if len(self._lasts):
            other = _unexplained(self._before_lasts[known], terms)
            of_history[self._lasts] = np.minimum(of_history[self._lasts], other)
        ratios = (of_all + SLIGHT) / (of_history + SLIGHT)
        if ratios.min() < min(RESIDUAL_RATIO * self._history_share, np.exp(-2 * CLEAR_ERRORS * error)):
            return self._summaries.names[ratios.argmin()]

        # A cause of both history and holdout leaves them unrelated once it is known, or still alike.
        # A sum of both, however noisy, leaves them opposed.
        lengths = np.vander(self._length[known], 3)
        alone, given = (
            _errors_from_zero([ranks[known] for ranks in self._means.ranks], basis)
            for basis in (lengths, np.column_stack([lengths, terms]))
        )
        opposed = np.flatnonzero((given < -CLEAR_ERRORS) & (given < 2 * alone))
        return self._means.names[opposed[0]] if len(opposed) else None


class _Pairs(NamedTuple):
    """Named pairs of figures: two tables, with a row for each user and a column for each name."""

    names: tuple[str, ...]
    ranks: list[Floats]

    @classmethod
    def of(cls, entries: list[tuple[str, Any, Any]]) -> _Pairs:
        names, *sides = zip(*entries, strict=True)
        return cls(names, [np.column_stack(list(map(_ranks, side))) for side in sides])


def _ranks(values: NDArray[Any]) -> Floats:
    """From −1 to 1. Ties share theirs."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = ((2 * counts.cumsum() - counts) / len(values) - 1)[place]
    return ranks


def _residuals(table: Floats, terms: Floats) -> Floats:
    residuals: Floats = table - terms @ (np.linalg.pinv(terms, 1e-9) @ table)
    return residuals


def _unexplained(table: Floats, terms: Floats) -> Floats:
    """The share of each column's variance. One that sets only a few users apart could be fitted by chance."""
    usual = np.median(table[: FEWEST_USERS + 1], axis=0)
    varied = np.count_nonzero(table != usual, axis=0) >= FEWEST_USERS / 2
    squares, sums = np.einsum("ij,ij->j", table, table), terms.T @ table
    fitted = np.einsum("ij,ij->j", sums, np.linalg.pinv(terms.T @ terms, 1e-12) @ sums)
    return np.where(varied, (squares - fitted) / (squares - table.sum(axis=0) ** 2 / len(table) + 1e-9), 1)


def _errors_from_zero(tables: list[Floats], terms: Floats) -> Floats:
    """The covariance of each pair of columns given `terms`, in standard errors."""
    first, second = (_residuals(table, terms) for table in tables)
    # A rare value varies in a few users alone, whom `terms` may single out.
    spreads = [np.maximum(part**2 - _residuals(part**2, terms), 0) for part in (first, second)]
    variance = np.maximum((spreads[0] * spreads[1]).sum(axis=0), ((first * second) ** 2).sum(axis=0))
    errors: Floats = (first * second).sum(axis=0) / np.sqrt(variance + 1e-12)
    return errors
