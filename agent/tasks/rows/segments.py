"""Which units meet each condition of the grammar, for all conditions at once."""

from bisect import bisect_left
from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np

from agent.data.arrays import Column, Histories
from agent.data.columns import compact
from agent.hypotheses.grammar import Condition
from certifier.pools import Mask
from sandbox.guest import texts


def segments(conditions: tuple[Condition, ...], histories: Histories) -> Mask:
    """A row for each condition and a column for each unit."""
    met, views = np.zeros((len(conditions), len(histories)), bool), dict[tuple[str, Any], _Values]()
    for row, condition in zip(met, conditions, strict=True):
        if (key := (condition.source, condition.column)) not in views:
            table = histories.event_columns if condition.source == "ever" else histories.user_columns
            views[key] = _Values(compact(table[str(condition.column)]), condition.source)
        held = views[key].meeting(condition)
        row[:] = np.logical_or.reduceat(held, histories.offsets[:-1]) if condition.source == "ever" else held
    return met


class _Values:
    """One column, or one measure of its texts."""

    def __init__(self, column: Column, source: str) -> None:
        self._column, self._phrases = column, defaultdict[str, list[int]](list)
        measured = list(map(texts.HELPERS[source], column.values)) if source in texts.HELPERS else None
        self._measured = None if measured is None else np.array(measured)

    def meeting(self, condition: Condition) -> Mask:
        column, test, value = self._column, condition.test, condition.value
        held = np.zeros(len(column.values), bool)
        if self._measured is not None:
            held = (self._measured >= value) == (test == ">=")
        elif test == "blank":
            held[0] = True
        elif test in ("has", "lacks"):
            held[self._holding(value)] = True
        elif test in (">=", "<"):
            place = bisect_left(column.values, value, lo=1)
            held[slice(place, None) if test == ">=" else slice(1, place)] = True
        else:
            held[1:] = [
                value in cell if column.kind == "tags" else cell == value for cell in column.values[1:]
            ]
        met: Mask = (~held if test in ("!=", "lacks") else held)[column.codes]
        return met

    def _holding(self, phrase: str) -> list[int]:
        if not self._phrases:
            for code, found in enumerate(map(texts.words, self._column.values)):
                for run in {*found, *map(" ".join, pairwise(found))}:
                    self._phrases[run].append(code)
        return self._phrases.get(phrase, [])
