"""Which users meet each condition of the grammar, for all conditions at once."""

from functools import cache

import numpy as np

from agent.data.arrays import Column, Histories, owners, spans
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
            return _favourites(catalogue.columns[name], histories)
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


def _favourites(column: Column, histories: Histories) -> tuple[list[object], Ints]:
    """As `x.top`: the commonest value of each history, and on a tie the latest event's first."""
    parts = [
        cell[::-1] if isinstance(cell, tuple) else () if cell is None else (cell,) for cell in column.values
    ]
    number = {value: n for n, value in enumerate(dict.fromkeys(v for cell in parts for v in cell), 1)}
    flat = np.array([number[value] for cell in parts for value in cell], np.int64)
    offsets, positions = spans(np.cumsum([0, *map(len, parts)]), column.codes[histories.item])
    keys = owners(histories.offsets)[owners(offsets)] * (len(number) + 1) + flat[positions]
    pairs, from_end, counts = np.unique(keys[::-1], return_index=True, return_counts=True)
    user, value = np.divmod(pairs, len(number) + 1)
    order = np.lexsort((from_end, -counts, user))
    best = order[np.diff(user[order], prepend=-1) != 0]
    favourite = np.zeros(len(histories), np.int64)
    favourite[user[best]] = value[best]
    return [None, *number], favourite
