"""Where opened users' choices depart from a choice model, told by facet and by group of users."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from agent.data.privacy import MIN_SHARERS
from agent.engine.findings.choice import ChoiceModel
from agent.engine.findings.panel import Panel
from agent.hypotheses.facets import Facets
from agent.proposers.tools import Excess, Facet
from certifier.pools import Floats, Ints, Mask

LISTED_Z, CLEAR_Z = 2.0, 3.5
"""For a list that was asked for, and for a remark that was not."""
LEAST_LIFT = 1.1
GROUPS_AT_ONCE = 256
REPEATS = 3
"""How often one group, or one facet, stands in a list of pairs."""


class Residuals:
    def __init__(self, panel: Panel, model: ChoiceModel, facets: Facets) -> None:
        self._panel, self._facets, self._masses = panel, facets, model.masses()

    def commonest_items(self, users: Mask, most: int) -> list[Excess]:
        hits, lift, z = (row[0] for row in self._figures(_group(users)))
        order = [f for f in np.argsort(-hits, kind="stable").tolist() if self._facets.kinds[f] == "item"]
        return [
            Excess(int(hits[f]), lift[f], z[f], self._facet(f))
            for f in order[:most]
            if hits[f] >= MIN_SHARERS
        ]

    def surprises(self, users: Mask, most: int, least_z: float = LISTED_Z) -> list[Excess]:
        """Up to `most` facets of each kind, the surest first."""
        taken: Counter[str] = Counter()
        found = []
        for z, hits, lift, _, place in sorted(
            self._standing_out(_group(users), least_z), key=lambda row: -row[0]
        ):
            facet = self._facet(place)
            taken[facet.kind] += 1
            if taken[facet.kind] <= most:
                found.append(Excess(hits, lift, z, facet))
        return found

    def pairs(self, most: int) -> list[Excess]:
        """Over the grammar's conditions, and the words and ids of the last item."""
        taken: Counter[Facet | str] = Counter()
        found: list[Excess] = []
        for z, hits, lift, group, place in self._pairs:
            facet = self._facet(place)
            if len(found) < most and max(taken[group], taken[facet.text]) < REPEATS:
                taken.update([group, facet.text])
                found.append(Excess(hits, lift, z, facet, group))
        return found

    def stronger_among(self, cover: Mask, most: int) -> list[Excess]:
        """The conditions under which these sets do clearly better than they do overall."""
        inside, chosen = self._masses * cover, self._panel.chosen
        observed, expected = inside[:, :chosen].sum(axis=1), inside[:, chosen:].sum(axis=1)
        surplus = observed - expected * observed.sum() / (expected.sum() or 1)
        hits, seen, due, gain, spread = (
            self._segments @ v for v in (observed > 0, observed, expected, surplus, surplus**2)
        )
        z, conditions = gain / np.sqrt(spread + 1e-12), self._panel.task.grammar.conditions
        return [
            Excess(int(hits[c]), float(seen[c] / due[c]), float(z[c]), among=conditions[c].code)
            for c in np.argsort(-z, kind="stable")[:most].tolist()
            if z[c] >= CLEAR_Z and hits[c] >= MIN_SHARERS and due[c] > 0
        ]

    def _facet(self, place: int) -> Facet:
        return Facet(self._facets.kinds[place], self._facets.texts[place])

    @cached_property
    def _segments(self) -> sparse.csr_array:
        return sparse.csr_array(self._panel.segments(), dtype=np.float64)

    @cached_property
    def _pairs(self) -> list[tuple[float, int, float, Facet | str, int]]:
        last: Ints = np.concatenate([part.histories.item[part.histories.last] for part in self._panel.parts])
        by_last = self._facets.of_item[last].T.tocsr()
        common = np.flatnonzero(by_last.sum(axis=1) >= 2 * MIN_SHARERS).tolist()
        places = [place for place in common if self._facets.kinds[place] != "value"]
        names: list[Facet | str] = [condition.code for condition in self._panel.task.grammar.conditions]
        names += map(self._facet, places)
        groups = sparse.vstack([self._segments, by_last[places]], format="csr")
        found = [
            (z, hits, lift, names[start + row], place)
            for start in range(0, len(names), GROUPS_AT_ONCE)
            for z, hits, lift, row, place in self._standing_out(
                groups[start : start + GROUPS_AT_ONCE], CLEAR_Z
            )
        ]
        return sorted(found, key=lambda row: -row[0])

    def _standing_out(
        self, groups: sparse.csr_array, least_z: float
    ) -> Iterator[tuple[float, int, float, int, int]]:
        hits, lift, z = self._figures(groups)
        where = np.nonzero((hits >= MIN_SHARERS) & (z >= least_z) & (lift >= LEAST_LIFT))
        columns = z[where], hits[where].astype(int), lift[where], *where
        return zip(*(column.tolist() for column in columns), strict=True)

    def _figures(self, groups: sparse.csr_array) -> tuple[Floats, Floats, Floats]:
        """For each group and facet: the users who chose it, the lift and z."""
        hits, observed, expected, spread = ((groups @ by_user).toarray() for by_user in self._by_user)
        # The expected mass is itself a sample, and may be 0 by chance.
        lift = observed / np.maximum(expected, observed / (8 * hits + 1) + 1e-12)
        return hits, lift, (observed - expected) / np.sqrt(spread + 1e-12)

    @cached_property
    def _by_user(self) -> tuple[sparse.csr_array, ...]:
        chosen, items, of_item = self._panel.chosen, self._panel.items, self._facets.of_item
        sides = []
        for columns in (slice(chosen), slice(chosen, None)):
            user, place = np.nonzero(masses := self._masses[:, columns])
            on_items = masses[user, place], (user, items[:, columns][user, place])
            sides.append(sparse.csr_array(on_items, (len(items), of_item.shape[0])) @ of_item)
        observed, expected = sides
        # What everyone favours is a flaw in the baseline, and says nothing of any group.
        expected = sparse.csr_array(expected * (observed.sum(axis=0) / expected.sum(axis=0).clip(1e-12)))
        return observed.sign(), observed, expected, (observed - expected).power(2)


def _group(users: Mask) -> sparse.csr_array:
    return sparse.csr_array(users[None, :], dtype=np.float64)
