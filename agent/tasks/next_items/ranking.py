"""Ranks items for each user with the choice model, and measures what the findings are worth."""

from dataclasses import dataclass

import numpy as np

from agent.data.arrays import Outcomes, owners
from agent.hypotheses.evaluator import OpenUnits, Units
from agent.hypotheses.restrictions import Restrictions
from agent.log.events import Estimate, Weights, Worth
from agent.tasks.next_items.baseline import Baseline
from certifier.lift import Z
from certifier.pools import Floats, Ints, Mask

MIN_DEPTH = 20
"""How many of its likeliest items each part of the model puts forward, at least."""
WORTH_TOP = 10
Weighted = list[tuple[Restrictions, float]]
"""Each finding's sets, with its log-weight."""


@dataclass(frozen=True)
class Ranking:
    """A row for each user, best first. An item of -1 means that there was nothing more to offer."""

    items: Ints
    scores: Floats
    """The model's chance, as a share of all the candidates'."""
    behind: Mask
    """Whether each finding holds the item: findings × users × ranks."""


def rank(
    baseline: Baseline, weights: Weights, findings: Weighted, units: Units, top: int, target: str
) -> Ranking:
    """`target` may keep to `new` or `repeat` items."""
    catalogue, everyone, depth = baseline.catalogue, np.arange(len(units)), max(2 * top, MIN_DEPTH)
    own = Restrictions.own_items(catalogue, units.histories)
    without = own if baseline.few_repeats or target == "new" else None
    sources = [Restrictions.all_items(catalogue, len(units)), *(sets for sets, _ in findings)]
    offered = [source.most_popular(everyone, depth, without) for source in sources]
    padded = _distinct_in_rows(np.hstack([*offered, baseline.candidates(units.histories, 2 * depth)]))
    items = np.maximum(padded, 0)

    prediction = baseline.predict(units.histories, items)
    log_weight = np.zeros(items.shape)
    for name, classes in prediction.classes.items():
        log_weight += np.array([weights.classes.get(f"{name} {n}", 0.0) for n in range(classes.max() + 1)])[
            classes
        ]
    behind = np.zeros((len(findings), *items.shape), bool)
    for holds, (sets, weight) in zip(behind, findings, strict=True):
        holds[:] = sets.contains(everyone, items)
        log_weight += weight * holds
    scores = baseline.chances(prediction) * np.exp(log_weight) * (padded >= 0)
    if target != "all":
        scores *= own.contains(everyone, items) == (target == "repeat")
    scores /= np.maximum(scores.sum(axis=1, keepdims=True), 1e-300)
    # Single precision hides last-digit differences between machines from the tie-break.
    best = np.argsort(-scores.astype(np.float32), axis=1, kind="stable")[:, :top]
    rows = everyone[:, None]
    return Ranking(
        np.where(scores[rows, best] > 0, items[rows, best], -1), scores[rows, best], behind[:, rows, best]
    )


def accuracy(items: Ints, outcomes: Outcomes) -> tuple[Floats, Floats]:
    """Each user's recall and NDCG for one row of ranked items."""
    user = owners(outcomes.offsets)
    entry, place = np.nonzero(items[user] == outcomes.item[:, None])
    discount = 1 / np.log2(np.arange(max(items.shape[1], WORTH_TOP)) + 2)
    ideal = np.cumsum(discount)[np.minimum(outcomes.sizes, len(discount)) - 1]
    hits = np.bincount(user[entry], minlength=len(items))
    return hits / outcomes.sizes, np.bincount(user[entry], discount[place], len(items)) / ideal


def worth_of(
    baseline: Baseline, plain: Weights, full: Weights, findings: Weighted, units: OpenUnits, target: str
) -> Worth:
    (plain_recall, plain_ndcg), (recall, ndcg) = (
        accuracy(rank(baseline, weights, sets, units, WORTH_TOP, target).items, units.outcomes)
        for weights, sets in ((plain, []), (full, findings))
    )
    return Worth(
        users=len(units),
        baseline_recall=_mean(plain_recall),
        recall=_mean(recall),
        recall_gain=_mean(recall - plain_recall),
        baseline_ndcg=_mean(plain_ndcg),
        ndcg=_mean(ndcg),
        ndcg_gain=_mean(ndcg - plain_ndcg),
    )


def _mean(values: Floats) -> Estimate:
    mean, margin = float(values.mean()), float(Z * values.std(ddof=1) / np.sqrt(len(values)))
    return Estimate(value=mean, low=mean - margin, high=mean + margin)


def _distinct_in_rows(items: Ints) -> Ints:
    items = np.sort(items, axis=1)
    items[:, 1:][items[:, 1:] == items[:, :-1]] = -1
    items = np.sort(items, axis=1)
    return items[:, (items >= 0).any(axis=0)]
