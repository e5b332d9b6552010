"""The grammar's terms on the panel: which cells each one holds, and sums over all terms at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from agent.engine.findings.panel import Panel
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.grammar import Rule, Term
from certifier.pools import Floats, Ints, Mask

USERS_AT_ONCE, CELLS_AT_ONCE = 64, 4096
"""What stays in the cache."""


class Terms:
    """A snapshot of the panel. Constant terms come first, as they are sets of items and need no sandbox."""

    def __init__(self, terms: tuple[Term, ...], catalogue: Catalogue, panel: Panel) -> None:
        constant = [term for term in terms if term.constant]
        personal = [term for term in terms if term.personal]
        self.all = constant + personal
        self._chosen, self._constants = panel.chosen, len(constant)
        sets = [catalogue.select(term.family, *term.constant or ()) for term in constant]
        # Items that no term tells apart count as one. Sums of random numbers say which those are.
        marks = np.zeros(catalogue.size, np.uint64)
        for items, mark in zip(sets, np.random.PCG64(0).random_raw(len(sets)), strict=True):
            marks[items] += mark
        kinds, kind = np.unique(marks, return_inverse=True)
        self._items = kind.astype(np.int32)[panel.items]
        self._holds = np.zeros((len(constant), len(kinds)), bool)
        for row, items in zip(self._holds, sets, strict=True):
            row[kind[items]] = True
        self._of_item = self._holds.T.astype(np.float32, order="C")
        self._of_term = sparse.csr_array(self._holds, dtype=np.float64)
        self._covers = panel.covers([Rule((), (term,)).code for term in personal])
        self._of_cell = np.stack(self._covers).reshape(len(personal), -1).T.copy()

    def cover(self, term: int, users: Ints | slice) -> Mask:
        if term < self._constants:
            return self._holds[term].take(self._items[users])
        return self._covers[term - self._constants][users]

    def by_user(self, masses: Floats) -> NDArray[Any]:
        """The observed and the expected mass in each term: 2 × users × terms."""
        sums = np.empty((2, len(masses), len(self.all)), np.float32)
        of_cell = self._of_cell.reshape(*masses.shape, -1)
        for side, columns in zip(sums, (slice(self._chosen), slice(self._chosen, None)), strict=True):
            mass, items = masses[:, columns], self._items[:, columns]
            starts = np.arange(0, mass.size + 1, mass.shape[1], dtype=np.int32)
            on_items = sparse.csr_array(
                (mass.ravel(), items.ravel(), starts), (len(mass), self._holds.shape[1])
            )
            side[:, : self._constants] = on_items @ self._of_item
            for first in range(0, len(mass), USERS_AT_ONCE):
                users = slice(first, first + USERS_AT_ONCE)
                held = of_cell[users, columns].astype(np.float32)
                side[users, self._constants :] = (mass[users, None] @ held)[:, 0]
        return sums

    def over(self, masses: Floats, users: Ints, held: Mask) -> Floats:
        """The same, summed over the `held` cells of some users: 2 × terms."""
        sums, width = [], masses.shape[1]
        for first, stop in ((0, self._chosen), (self._chosen, width)):
            row, column = np.nonzero(held[:, first:stop])
            at = users[row] * width + column + first
            mass = masses.take(at)
            on_items = np.bincount(self._items.take(at), mass, self._holds.shape[1])
            personal = np.zeros(self._of_cell.shape[1])
            for start in range(0, len(at), CELLS_AT_ONCE):
                some = slice(start, start + CELLS_AT_ONCE)
                personal += mass[some] @ self._of_cell.take(at[some], axis=0).astype(np.float32)
            sums.append(np.append(self._of_term @ on_items, personal))
        return np.stack(sums)
