"""The items, with their popularity and the indexes that turn a column test into items."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent.data.arrays import Column, distinct, spans
from agent.data.dataset import Population
from agent.hypotheses.likeness import Likeness, words_of
from agent.hypotheses.neighbours import Neighbours
from certifier.pools import Floats, Ints, sorted_by

PRIOR_COUNT = 0.5
"""Lets an item that is in no history still count for something."""
PRIOR_BUYERS = 5
"""Imagined choosers of each item, who come back for it at the usual rate."""


class Index:
    """Groups the items into *cells*, one for each distinct value of a column."""

    def __init__(self, values: list[Any], cell_of_item: Ints, by_popularity: Ints) -> None:
        self.values = values
        self.cell_of_item, self.by_popularity = cell_of_item, by_popularity
        self.sizes = np.bincount(cell_of_item, minlength=len(values))
        self.offsets = np.concatenate([[0], np.cumsum(self.sizes)])
        self.ranks = sorted_by(cell_of_item[by_popularity])
        """The popularity ranks of each cell's items, most popular first."""

    @cached_property
    def cells_holding(self) -> dict[Any, list[int]]:
        cells = defaultdict(list)
        for cell, value in enumerate(self.values[1:], 1):
            for part in value if isinstance(value, tuple) else (value,):
                cells[part].append(cell)
        return dict(cells)

    def cells_matching(self, words: list[str]) -> list[int]:
        found = sorted((self._cells_with_word.get(word, set()) for word in words), key=len)
        return sorted(set.intersection(*found)) if found else []

    def cells_between(self, low: Any, high: Any) -> tuple[Ints, Ints]:
        """The first cell in each range, and the one after its last."""
        first = 1 + np.searchsorted(self._numbers, low, "left")
        end = 1 + np.searchsorted(self._numbers, high, "right")
        return first, np.where(np.less_equal(low, high), end, first)

    @cached_property
    def _numbers(self) -> Floats:
        return np.array(self.values[1:], np.float64)

    @cached_property
    def _cells_with_word(self) -> dict[str, set[int]]:
        cells = defaultdict(set)
        for value, holding in self.cells_holding.items():
            for word in words_of(str(value)):
                cells[word].update(holding)
        return dict(cells)


class Catalogue:
    """Everything here is counted on histories alone, or for an outcome's values on the first opened units."""

    def __init__(self, population: Population) -> None:
        histories = population.histories
        self.size = len(population.item_ids)
        self.columns: dict[str, Column] = population.item_columns
        person = np.repeat(population.people, np.diff(histories.offsets))
        user, item = np.divmod(distinct(person * self.size + histories.item), self.size)
        self.choosers: Ints = np.bincount(item, minlength=self.size)
        """How many users have each item in their history."""
        usual, sales = len(histories.item) / len(item), np.bincount(histories.item, minlength=self.size)
        self.repeat_rates = (sales / usual + PRIOR_BUYERS) / (self.choosers + PRIOR_BUYERS)
        """How many times each item's choosers have it, against the usual number."""
        if population.opened_counts is not None:
            self.choosers = population.opened_counts
        self.listed, counts = population.listed, self.choosers + PRIOR_COUNT * population.listed
        self.popularity = counts / counts.sum()
        self.by_popularity = sorted_by(self.choosers.max() - self.choosers + ~self.listed)
        self.rank = sorted_by(self.by_popularity)
        self.appeal = np.zeros(self.size)
        """Popularity as it would be if choosing an item did not use it up."""
        self.appeal[self.listed] = _appeal(counts[self.listed], np.bincount(user))
        boost = 1 / np.maximum(1 - np.bincount(user, self.appeal[item]), 1e-3)
        self.availability = (boost.sum() - np.bincount(item, boost[user], self.size)) / len(boost)
        """If nobody repeats, the average user next chooses an item with chance appeal × availability."""
        self.neighbours = Neighbours(population)
        own = {name: column for name, column in self.columns.items() if name not in population.labelled}
        self.likeness = Likeness(own, self.by_popularity[: self.listed.sum()], self.size)
        self.by_item = Index([None] * self.size, np.arange(self.size), self.by_popularity)
        self._indexes: dict[str, Index] = {}

    def index(self, column: str) -> Index:
        if column not in self._indexes:
            held = self.columns[column]
            self._indexes[column] = Index(held.values, held.codes, self.by_popularity)
        return self._indexes[column]

    def select(self, column: str, operation: str, *arguments: Any) -> Ints:
        """The items of one constant `where`, `between` or `matching`."""
        index = self.index(column)
        cells: Any
        if operation == "between":
            cells = np.arange(*index.cells_between(*arguments))
        elif operation == "matching":
            cells = index.cells_matching(list(arguments))
        else:
            cells = index.cells_holding.get(arguments[0], [])
        _, places = spans(index.offsets, np.array(cells, np.int64))
        return self.by_popularity[index.ranks[places]]


def _appeal(choosers: NDArray[Any], lengths: Ints) -> Floats:
    """Fit P(user has item) = 1 − exp(−appeal × effort) to the counts by item and by history length."""
    counts, item_group, items = np.unique(choosers, return_inverse=True, return_counts=True)
    _, user_group, users = np.unique(np.round(4 * np.log(lengths)), return_inverse=True, return_counts=True)
    length = np.bincount(user_group, lengths) / users
    counts = counts * lengths.sum() / choosers.sum()
    appeal, effort = counts / lengths.sum(), length
    for _ in range(30):
        appeal = appeal * counts / (-np.expm1(-np.outer(appeal, effort)) * users).sum(axis=1)
        effort = effort * length / (-np.expm1(-np.outer(effort, appeal)) * items).sum(axis=1)
    result: Floats = appeal[item_group] / (appeal * items).sum()
    return result
