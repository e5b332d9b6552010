"""The user's own ranker, known by the scores that it gave."""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from agent.data.arrays import look_up, owners, padded, spans
from agent.data.dataset import Population
from agent.data.pairs import Pairs
from agent.errors import UserError
from agent.hypotheses.evaluator import OpenUnits, Units
from agent.log.events import Against
from certifier.pools import Floats, Ints, Mask

MIN_USERS, MIN_CHOICES = 0.5, 0.05
"""The least shares that scores must cover."""


@dataclass(frozen=True)
class Scores:
    """Each user's scored items, in ascending order. Users are numbered by their rank in the ledger."""

    offsets: Ints
    item: Ints
    grades: dict[str, Floats]
    """Forms of the score. Its scale is unknown, so a fit picks among them."""

    def of(self, units: Units) -> Scores:
        offsets, rows = spans(self.offsets, np.array(units.ranks))
        return Scores(offsets, self.item[rows], {name: grade[rows] for name, grade in self.grades.items()})

    @property
    def covered(self) -> Mask:
        return np.diff(self.offsets) > 0

    def nearest(self, count: int) -> Ints:
        """Each user's best items, padded with -1."""
        user = owners(self.offsets)
        return padded(user, self.item[np.lexsort((-self.grades["rank"], user))], len(self.covered), count)

    def signals(self, items: Ints) -> dict[str, Floats]:
        """For a row of items for each user. Each is 0 for an item that has no score."""
        place, scored = self._find(np.arange(len(items))[:, None], items)
        return {name: np.append(grade, 0)[place] * scored for name, grade in self.grades.items()}

    def _find(self, user: Ints, items: Ints) -> tuple[Ints, Mask]:
        keys = np.append(owners(self.offsets) << 32 | self.item, np.iinfo(np.int64).max)
        return look_up(keys, user << 32 | items)


def scores_of(
    pairs: Pairs, population: Population, ranked: Ints, opened: OpenUnits
) -> tuple[Scores, Against]:
    """`ranked` holds the users in the ledger's order, and `opened` the first of them."""
    assert pairs.score is not None
    user, item = pairs.positions(population.user_ids, population.item_ids)
    unknown_user = (user < 0) & (pairs.user.codes > 0)
    unknown_item = (item < 0) & (pairs.item.codes > 0) & ~unknown_user
    usable = (user >= 0) & (item >= 0) & np.isfinite(pairs.score)
    rank, people = np.argsort(ranked), population.people
    latest = np.zeros(len(people), np.int64)
    np.maximum.at(latest, people, rank)  # A user who is two units has the scores in both.
    ranks = np.append(rank[user[usable]], latest[people[user[usable]]])
    keys, score = ranks << 32 | np.tile(item[usable], 2), np.tile(pairs.score[usable], 2)
    order = np.lexsort((-score, keys))
    keys, first = np.unique(keys[order], return_index=True)  # Of a repeated pair, the best score counts.
    user, score = keys >> 32, score[order[first]]
    offsets = np.searchsorted(user, np.arange(len(ranked) + 1))
    if (covered := int(np.count_nonzero(np.diff(offsets)))) < MIN_USERS * len(ranked):
        raise UserError(
            f"--against has scores for {covered:,} of the run's {len(ranked):,} users, and needs "
            f"{MIN_USERS:.0%}. Of its {len(usable):,} rows, {unknown_user.sum():,} have an unknown user and "
            f"{unknown_item.sum():,} an unknown item. Score more users, and write ids as the log does."
        )
    scores = Scores(offsets, keys & 0xFFFFFFFF, _grades(user, score))
    chooser = owners(opened.outcomes.offsets)
    scored = scores._find(chooser, opened.outcomes.item)[1][scores.covered[chooser]]
    if scored.sum() < MIN_CHOICES * len(scored):
        raise UserError(
            f"--against has a score for only {scored.sum():,} of {len(scored):,} held-out choices of the "
            f"open users, and needs {MIN_CHOICES:.0%}. Score more items, such as each user's best 200."
        )
    return scores, Against(
        digest=sha256(keys.astype("<i8").tobytes() + score.astype("<f8").tobytes()).hexdigest(),
        rows=len(usable),
        unknown_users=int(unknown_user.sum()),
        unknown_items=int(unknown_item.sum()),
        unusable=int(
            len(usable)
            - int((latest[people[ranked[user]]] == user).sum())
            - unknown_user.sum()
            - unknown_item.sum()
        ),
        missing_users=len(ranked) - covered,
        choices=len(scored),
        missing_choices=int((~scored).sum()),
    )


def _grades(user: Ints, score: Floats) -> dict[str, Floats]:
    levels = np.unique(score, return_inverse=True)[1]
    keys = user << 32 | (levels.max() - levels)
    ordered = np.sort(keys)
    # Equal scores share the middle of their ranks.
    middle = (np.searchsorted(ordered, keys, "left") + np.searchsorted(ordered, keys, "right")) / 2
    rank = middle - np.searchsorted(user, user)
    low, centre, high = np.quantile(score, (0.001, 0.5, 0.999))
    grades = {
        "scored": np.ones(len(score)),
        "rank": -np.log(rank + 2),
        "top ten": (rank < 10).astype(np.float64),
        "score": 4 * (score.clip(low, high) - centre) / (high - low or 1),
    }
    return grades | ({"log score": np.log(score / centre).clip(-30, 30)} if score.min() > 0 else {})
