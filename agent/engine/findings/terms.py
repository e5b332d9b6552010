"""The grammar's terms on the panel: which cells each one holds, and sums over all terms at once."""

import numpy as np
from scipy import sparse

from agent.engine.findings.panel import Panel
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.grammar import Rule, Term
from certifier.pools import Floats, Ints, Mask


class Terms:
    """A snapshot of the panel. Constant terms come first, as they are sets of items and need no sandbox."""

    def __init__(self, terms: tuple[Term, ...], catalogue: Catalogue, panel: Panel) -> None:
        constant = [term for term in terms if term.constant]
        personal = [term for term in terms if term.personal]
        self.all = constant + personal
        self._chosen, self._constants = panel.chosen, len(constant)
        items, numbered = np.unique(panel.items, return_inverse=True)
        self._items = numbered.reshape(panel.items.shape).astype(np.int32)
        self._holds = np.zeros((len(constant), len(items)), bool)
        for row, term in zip(self._holds, constant, strict=True):
            row[:] = np.isin(items, catalogue.select(term.family, *term.constant or ()), kind="table")
        self._of_item = sparse.csr_array(self._holds.T, dtype=np.float64)
        self._covers = panel.covers([Rule((), (term,)).code for term in personal])
        self._of_cell = np.stack([cover.ravel() for cover in self._covers], axis=1)

    def cover(self, term: int, users: Ints | slice) -> Mask:
        if term < self._constants:
            return self._holds[term].take(self._items[users])
        return self._covers[term - self._constants][users]

    def by_user(self, masses: Floats) -> Floats:
        """The observed and the expected mass in each term: 2 × users × terms."""
        sums = np.empty((2, len(masses), len(self.all)))
        of_cell = self._of_cell.reshape(*masses.shape, -1)
        for side, columns in zip(sums, (slice(self._chosen), slice(self._chosen, None)), strict=True):
            mass, items = masses[:, columns], self._items[:, columns]
            starts = np.arange(0, mass.size + 1, mass.shape[1], dtype=np.int32)
            on_items = sparse.csr_array(
                (mass.ravel(), items.ravel(), starts), (len(mass), self._holds.shape[1])
            )
            side[:, : self._constants] = (on_items @ self._of_item).toarray()
            side[:, self._constants :] = np.einsum("ij,ijk->ik", mass, of_cell[:, columns])
        return sums

    def over(self, masses: Floats, cells: Ints) -> Floats:
        """The same, summed over some cells only: 2 × terms."""
        drawn = cells % masses.shape[1] >= self._chosen
        sums = []
        for at in (cells[~drawn], cells[drawn]):
            mass = masses.take(at)
            on_items = np.bincount(self._items.take(at), mass, self._holds.shape[1])
            personal = np.einsum("i,ik->k", mass, self._of_cell.take(at, axis=0))
            sums.append(np.append(on_items @ self._of_item, personal))
        return np.stack(sums)
