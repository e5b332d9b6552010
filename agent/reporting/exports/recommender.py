"""Recommendations, and scores for the user's own candidates, as of one date."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from agent.data.arrays import owners, padded, places, spans
from agent.data.pairs import Pairs
from agent.log.events import Weights
from agent.reporting.exports.slices import Slice, Slices
from agent.reporting.exports.tables import slice_size
from agent.tasks.next_items.ranking import DEPTH, Candidates, Ranker, best_places, log_totals
from agent.tasks.next_items.signals import ItemSignals
from certifier.pools import Ints

CANDIDATES_PER_ITEM = 12
"""About how many candidates a user has for each item of depth. It only sizes the slices."""
UNKNOWN = pa.array(["", "user", "item", "user and item"])


class Recommender:
    def __init__(
        self, slices: Slices, weights: Weights, few_repeats: bool, target: str, at: int | None
    ) -> None:
        self._slices, self._weights, self._offer = slices, weights, (few_repeats, target)
        self._items = ItemSignals(slices.evaluator.catalogue, slices.population.histories, weights.horizon)
        self._date = self._items.date if at is None else at

    def recommendations(self, top: int) -> Iterator[pa.Table]:
        def table(part: Slice) -> pa.Table:
            candidates = self._ranker(part).candidates(top)
            log_weights = candidates.log_weights(self._weights)
            best = best_places(log_weights, top)
            user, rank = np.nonzero(np.take_along_axis(candidates.offered, best, axis=1))
            cells = user, best[user, rank]
            scores = np.exp(log_weights - log_totals(log_weights))[cells]
            columns = {
                "rank": rank + 1,
                "score": scores,
                "patterns": pa.array(_behind(candidates, cells), pa.string()),
            }
            return pa.table(self._slices.pairs(part.users[user], candidates.items[cells]) | columns)

        return self._slices.map(table, slice_size(CANDIDATES_PER_ITEM * max(top, DEPTH)), self._date)

    def scores(self, pairs: Pairs) -> pa.Table:
        """A row for each pair, in their order."""
        population = self._slices.population
        user, item = pairs.positions(population.user_ids, population.item_ids)
        unknown = (user < 0) + 2 * ((item < 0) | ~population.listed[item])
        rows = np.flatnonzero(unknown == 0)
        rows = rows[np.argsort(user[rows], kind="stable")]
        counts = np.bincount(user[rows], minlength=len(population.user_ids))
        offsets = np.append(0, np.cumsum(counts))
        scores, boosts, behind = np.zeros(len(user)), np.zeros(len(user)), np.full(len(user), "", object)

        def fill(part: Slice) -> None:
            starts, positions = spans(offsets, part.users)
            own, owner, ranker = rows[positions], owners(starts), self._ranker(part)
            asked = ranker.of(padded(owner, item[own], len(part.users), int(counts[part.users].max())))
            cells, totals = (owner, places(owner)), log_totals(ranker.candidates().log_weights(self._weights))
            scores[own] = np.exp(asked.log_weights(self._weights) - totals)[cells]
            boosts[own], behind[own] = (
                asked.log_weights_of_findings(self._weights)[cells],
                _behind(asked, cells),
            )

        list(self._slices.map_parts(fill, _of_like_size(counts), self._date))
        ids = {"user_id": pairs.user, "item_id": pairs.item}
        return pa.table(
            {name: pa.array(column.values, pa.string()).take(column.codes) for name, column in ids.items()}
            | {
                name: pa.array(values, mask=unknown > 0)
                for name, values in (("score", scores), ("log_weight", boosts))
            }
            | {"patterns": pa.array(behind, pa.string()), "unknown": UNKNOWN.take(unknown)}
        )

    def _ranker(self, part: Slice) -> Ranker:
        sets = {finding.name: sets for finding, sets in zip(self._slices.findings, part.sets, strict=True)}
        return Ranker(self._items, part.units, sets, *self._offer)


def _behind(candidates: Candidates, cells: tuple[Ints, Ints]) -> np.ndarray:
    """The names of the findings that hold each of these candidates."""
    behind = np.full(len(cells[0]), "", object)
    for name, held in candidates.findings.items():
        behind[held[cells] & (behind != "")] += "|"
        behind[held[cells]] += name
    return behind


def _of_like_size(counts: Ints) -> list[Ints]:
    """Slices of the users who have pairs. Rows are padded, so each slice's users have about as many."""
    users = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    parts: list[Ints] = []
    while len(users):
        size = slice_size(int(counts[users[0]]) + CANDIDATES_PER_ITEM * DEPTH)
        parts.append(users[:size])
        users = users[size:]
    return parts
