"""Recommendations, and scores for the user's own candidates, as of one date."""

from collections.abc import Iterator
from functools import partial
from itertools import compress

import numpy as np
import pyarrow as pa

from agent.data.arrays import distinct_rows, owners, padded, places, spans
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
            return pa.table(self._slices.pairs(part, user, candidates.items[cells]) | columns)

        return self._slices.map(table, slice_size(CANDIDATES_PER_ITEM * max(top, DEPTH)), self._date)

    def scores(self, pairs: Pairs) -> pa.Table:
        """A row for each pair, in their order."""
        count = len(pairs.user.codes)
        scores, boosts, behind = np.zeros(count), np.zeros(count), np.full(count, "", object)
        unknown_user = np.ones(count, bool)

        def fill(rows: Ints, offsets: Ints, item: Ints, part: Slice) -> None:
            starts, positions = spans(offsets, part.users)
            own, owner, ranker = rows[positions], owners(starts), self._ranker(part)
            asked = ranker.of(padded(owner, item[own], len(part.users), int(np.diff(starts).max())))
            cells, totals = (owner, places(owner)), log_totals(ranker.candidates().log_weights(self._weights))
            scores[own] = np.exp(asked.log_weights(self._weights) - totals)[cells]
            boosts[own], behind[own] = (
                asked.log_weights_of_findings(self._weights)[cells],
                _behind(asked, cells),
            )

        for population in self._slices.populations():
            user, item = pairs.positions(population.user_ids, population.item_ids)
            unknown_item = (item < 0) | ~population.listed[item]
            unknown_user &= user < 0
            rows = np.flatnonzero((user >= 0) & ~unknown_item)
            rows = rows[np.argsort(user[rows], kind="stable")]
            counts = np.bincount(user[rows], minlength=len(population.user_ids))
            task = partial(fill, rows, np.append(0, np.cumsum(counts)), item)
            list(self._slices.map_parts(task, population, _of_like_size(counts), self._date))
        unknown = unknown_user + 2 * unknown_item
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
    held = [holds[cells] for holds in candidates.findings.values()]
    firsts, kind = distinct_rows(
        np.zeros(len(cells[0]), np.int64), *(holds.astype(np.int64) for holds in held)
    )
    names = ["|".join(compress(candidates.findings, (holds[first] for holds in held))) for first in firsts]
    return np.array(names, object)[kind]


def _of_like_size(counts: Ints) -> list[Ints]:
    """Slices of the users who have pairs. Rows are padded, so each slice's users have about as many."""
    users = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    parts: list[Ints] = []
    while len(users):
        size = slice_size(int(counts[users[0]]) + CANDIDATES_PER_ITEM * DEPTH)
        parts.append(users[:size])
        users = users[size:]
    return parts
