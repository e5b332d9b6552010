"""A summary of the data that is safe to show to a model: aggregates of histories, and no ids."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from agent.data.arrays import Column, Histories, distinct, owners
from agent.data.outcome import Outcome
from agent.data.privacy import MIN_SHARERS, Gate
from agent.data.reading import Kind, Table
from certifier.clocks import DAY
from certifier.pools import Ints

COMMON_VALUES = 100
QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)


@dataclass(frozen=True)
class ColumnSummary:
    table: Table
    name: str
    kind: Kind
    distinct: int
    missing_share: float
    common: tuple[tuple[Any, float], ...]
    """The commonest values (single tags for `tags`) that may be shown, with their shares."""
    quantiles: tuple[float, ...]
    """For numbers, rounded, at QUANTILES."""
    is_prose: bool = False
    """Whether `common` holds single words of free text."""


@dataclass(frozen=True)
class Timing:
    first: str
    last: str
    """The dates of the histories. Both are reached by 10 users."""
    lengths: tuple[float, ...]
    """The events in a history, at QUANTILES."""
    pauses: tuple[float, ...]
    """The days between a user's distinct times, likewise. Empty if too few users have two."""


@dataclass(frozen=True)
class Profile:
    users: int
    items: int
    median_history: int
    holdout: str
    few_repeats: bool
    """True if users rarely choose an item again."""
    columns: tuple[ColumnSummary, ...]
    timing: Timing | None = None
    labelled: tuple[str, ...] = ()
    """The columns that a model wrote."""
    outcome: Outcome | None = None
    shares: tuple[float, ...] = ()
    """Among the opened units: of each of the outcome's classes, or of the values above each of its cuts."""


def summarise_columns(
    histories: Histories, item_columns: dict[str, Column], gate: Gate
) -> tuple[ColumnSummary, ...]:
    """Item columns are weighted by how often each item was chosen."""
    user = owners(histories.offsets)
    return (
        *(_summary("item", n, c.take(histories.item), user, gate) for n, c in item_columns.items()),
        *(_summary("event", n, c, user, gate) for n, c in histories.event_columns.items()),
        *(_summary("user", n, c, np.arange(len(histories)), gate) for n, c in histories.user_columns.items()),
    )


def summarise_times(histories: Histories) -> Timing | None:
    if len(histories) < MIN_SHARERS:
        return None
    ends = (
        np.sort(histories.time[histories.offsets[:-1]])[MIN_SHARERS - 1],
        np.sort(histories.now)[-MIN_SHARERS],
    )
    first, last = (str(np.datetime64(int(end), "us").astype("M8[D]")) for end in ends)
    user, steps = owners(histories.offsets), np.diff(histories.time)
    paused = (steps > 0) & (np.diff(user) == 0)
    pauses = _coarse_quantiles(steps[paused] / DAY) if len(distinct(user[1:][paused])) >= MIN_SHARERS else ()
    return Timing(first, last, _coarse_quantiles(np.diff(histories.offsets)), pauses)


def _coarse_quantiles(numbers: np.ndarray) -> tuple[float, ...]:
    return tuple(rounded(cut, cut) for cut in np.quantile(numbers, QUANTILES, method="lower").tolist())


def rounded(value: float, spread: float) -> float:
    """Round to two digits of the spread, so that years stay years and no one user's value shows."""
    digits = 1 - int(np.floor(np.log10(spread or abs(value) or 1)))
    result = round(float(value), digits)
    return int(result) if result.is_integer() else result


def _summary(table: Table, name: str, column: Column, user: Ints, gate: Gate) -> ColumnSummary:
    size = len(column.values)
    counts = np.bincount(column.codes, minlength=size)
    shares: dict[Any, float] = {}
    for code in np.flatnonzero(counts).tolist():
        value = column.values[code]
        for part in value if isinstance(value, tuple) else (value,):
            if part is not None and gate.shows(table, name, part):
                shares[part] = shares.get(part, 0.0) + int(counts[code]) / len(column.codes)
    common = sorted(shares.items(), key=lambda pair: (-pair[1], pair[0]))[:COMMON_VALUES]
    quantiles: tuple[float, ...] = ()
    if (
        column.kind == "number"
        and counts[1:].sum() >= 10 * MIN_SHARERS
        and len(distinct(user[column.codes > 0])) >= MIN_SHARERS
    ):
        cumulative = np.cumsum(counts[1:])
        cuts = [
            column.values[1 + i] for i in np.searchsorted(cumulative, np.multiply(QUANTILES, cumulative[-1]))
        ]
        quantiles = tuple(gate.cut(table, name, rounded(cut, cuts[-1] - cuts[0])) for cut in cuts)
    missing = float(counts[0] / len(column.codes))
    return ColumnSummary(table, name, column.kind, size - 1, missing, tuple(common), quantiles)
