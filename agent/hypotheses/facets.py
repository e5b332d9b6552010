"""The plain sets of items that may be named to a proposer: single items, values, ranges and words."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Literal

import numpy as np
from scipy import sparse

from agent.data.arrays import owners
from agent.data.dataset import Population
from agent.data.labels import is_shown, item_labels, name_column, shown_cell
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.grammar import Grammar, literal
from agent.hypotheses.likeness import words_of
from certifier.pools import Ints

FacetKind = Literal["value", "word", "item"]
MAX_OF_KIND = 1500
MAX_VALUE = 100
"""Characters."""


class Facets:
    """Each holds only what the gate shows. No two hold the same items."""

    def __init__(self, population: Population, catalogue: Catalogue, grammar: Grammar) -> None:
        self._population, self._catalogue = population, catalogue
        shown = (item for item in catalogue.by_popularity.tolist() if is_shown(population, item))
        self._labels = item_labels(population, islice(shown, MAX_OF_KIND))
        by_kind: dict[FacetKind, list[tuple[str, Ints]]] = {
            "item": [(label, np.array([item])) for item, label in self._labels.items()],
            "value": [*self._ranges(grammar), *self._values()],
            "word": list(self._words()),
        }
        if population.outcome:
            by_kind = {
                "value": [
                    (t.code, catalogue.select(t.family, *t.constant)) for t in grammar.terms if t.constant
                ]
            }
        found: dict[bytes, tuple[FacetKind, str, Ints]] = {}
        for kind, sets in by_kind.items():
            for text, items in sorted(sets, key=lambda pair: -catalogue.choosers[pair[1]].sum())[
                :MAX_OF_KIND
            ]:
                found.setdefault(np.sort(items).astype(np.int64).tobytes(), (kind, text, items))
        self.kinds = [kind for kind, _, _ in found.values()]
        self.texts = [text for _, text, _ in found.values()]
        """An item's label, or the code of a set."""
        self.members = [items for _, _, items in found.values()]

    @cached_property
    def of_item(self) -> sparse.csr_array:
        """A row for each item, and a column for each facet."""
        items = np.concatenate([np.empty(0, np.int64), *self.members])
        facet = owners(np.cumsum([0, *map(len, self.members)]))
        return sparse.csr_array(
            (np.ones(len(items)), (items, facet)), (self._catalogue.size, len(self.texts))
        )

    def _ranges(self, grammar: Grammar) -> Iterator[tuple[str, Ints]]:
        for term in grammar.terms:
            if term.constant and term.constant[0] == "between":
                yield term.code, self._catalogue.select(term.family, *term.constant)

    def _values(self) -> Iterator[tuple[str, Ints]]:
        for name, column in self._catalogue.columns.items():
            index, gate = self._catalogue.index(name), self._population.gate
            choosers = np.bincount(column.codes, self._catalogue.choosers, len(column.values))
            shared = [
                (value, cells)
                for value, cells in index.cells_holding.items()
                if gate.shows("item", name, value) and len(str(value)) <= MAX_VALUE
            ]
            for value, _ in sorted(shared, key=lambda pair: -choosers[pair[1]].sum())[:MAX_OF_KIND]:
                yield f"items.where({name}={literal(value)})", self._catalogue.select(name, "where", value)

    def _words(self) -> Iterator[tuple[str, Ints]]:
        if name := name_column(self._population):
            names = (shown_cell(self._population, name, item) for item in self._labels)
            for word in dict.fromkeys(word for text in names for word in words_of(text or "")):
                if 2 < len(word) <= MAX_VALUE:
                    yield (
                        f'items.matching("{name}", {literal(word)})',
                        self._catalogue.select(name, "matching", word),
                    )
