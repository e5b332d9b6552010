"""Which users meet each condition of the grammar, for all conditions at once."""

from functools import cache

import numpy as np

from agent.data.arrays import Histories
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.grammar import Condition
from certifier.pools import Ints, Mask

HOUR = 3_600_000_000


def segments(conditions: tuple[Condition, ...], histories: Histories, catalogue: Catalogue) -> Mask:
    """A row for each condition and a column for each user."""

    @cache
    def cells(source: str, name: str | None) -> tuple[list[object], Ints]:
        """The distinct values of one input, and each user's."""
        if source == "top":
            assert name is not None
            found = histories.favourites(catalogue.columns[name])
            return list(found.values), found.first
        if name is None:
            values, codes = np.unique(_numbers(source, histories), return_inverse=True)
            return values.tolist(), codes
        if source == "user":
            column = histories.user_columns[name]
        elif name in catalogue.columns:
            column = catalogue.columns[name].take(histories.item[histories.last])
        else:
            column = histories.event_columns[name].take(histories.last)
        used, codes = np.unique(column.codes, return_inverse=True)
        return [column.values[code] for code in used.tolist()], codes

    met = np.zeros((len(conditions), len(histories)), bool)
    for row, condition in zip(met, conditions, strict=True):
        values, codes = cells(condition.source, condition.column)
        row[:] = np.array([_holds(condition, value) for value in values])[codes]
    return met


def _holds(condition: Condition, value: object) -> bool:
    if value is None:
        return False
    if condition.test == "==":
        return condition.value in value if isinstance(value, tuple) else bool(value == condition.value)
    return bool(value >= condition.value) == (condition.test == ">=")


def _numbers(source: str, histories: Histories) -> Ints:
    if source == "length":
        return np.diff(histories.offsets)
    if source == "month":
        return histories.now.astype("M8[us]").astype("M8[M]").astype(np.int64) % 12 + 1
    hours = histories.now // HOUR
    return hours % 24 if source == "hour" else (hours // 24 + 3) % 7
