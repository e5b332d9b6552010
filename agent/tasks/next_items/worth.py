"""From a backtest's snapshots to the ranker's weights, and to what the findings are worth."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from agent.data.arrays import Outcomes, look_up, owners
from agent.log.events import Accuracy, BacktestFigures, Estimate, Weights, Worth
from agent.tasks.logit import climb_logit
from agent.tasks.next_items.backtest import TOP, Snapshot
from agent.tasks.next_items.ranking import best_places
from certifier.lift import Z
from certifier.pools import Floats, Ints, Mask

USUAL_WEIGHTS = {"sales, half week": 0.3, "sales, two months": 0.5, "with history, rank": 0.2, "own": 2.0}
"""The ranker's prior, which is all that it has if nobody comes back across a date."""
SIGNAL_PRECISION = 4.0
FINDING_PRECISION = 4.0
MIN_USERS = 30


def fit_and_measure(
    snapshots: list[Snapshot], prior: Weights, first_scored: int, found_without: dict[str, Mask] | None
) -> tuple[Weights, Worth | None]:
    """The weights from all users. Users whose key is `first_scored` or more measure weights from the rest.

    `found_without` says, for each finding, whether it is one without each fold of the scored users.
    """
    prior = prior.model_copy(update={"signals": USUAL_WEIGHTS})
    weights = fit_weights(snapshots, [np.ones(len(s.keys), bool) for s in snapshots], prior)
    scored = [snapshot.keys >= first_scored for snapshot in snapshots]
    keys = [snapshot.keys[users] for snapshot, users in zip(snapshots, scored, strict=True)]
    if (
        found_without is None
        or len(ids := np.unique(np.concatenate([np.empty(0, np.uint64), *keys]))) < MIN_USERS
    ):
        return weights, None
    user, taught = np.searchsorted(ids, np.concatenate(keys)), [~users for users in scored]
    is_scored = np.concatenate(scored)

    def measured(lists: Iterable[Ints]) -> Floats:
        return np.hstack([accuracy(top, s.outcomes) for top, s in zip(lists, snapshots, strict=True)])

    def plain(name: str) -> Accuracy:
        tried = [measured(lists) for lists in zip(*(s.plain_lists[name] for s in snapshots), strict=True)]
        recall, ndcg = max(tried, key=lambda figures: figures[1, ~is_scored].sum().round(9))[:, is_scored]
        return Accuracy(recall=_mean(recall, user), ndcg=_mean(ndcg, user))

    alone = fit_weights(snapshots, taught, prior.model_copy(update={"findings": {}}), weights)
    full = fit_weights(snapshots, taught, prior, alone) if prior.findings else alone
    without = measured(ranked(snapshot, alone) for snapshot in snapshots)[:, is_scored]
    figures = measured(ranked(_unswayed(s, found_without), full) for s in snapshots)[:, is_scored]
    by_date = zip(snapshots, np.split(figures[1], np.cumsum(list(map(len, keys)))[:-1]), strict=True)
    return weights, Worth(
        users=len(ids),
        baseline_recall=_mean(without[0], user),
        recall=_mean(figures[0], user),
        recall_gain=_mean(figures[0] - without[0], user),
        baseline_ndcg=_mean(without[1], user),
        ndcg=_mean(figures[1], user),
        ndcg_gain=_mean(figures[1] - without[1], user),
        backtest=BacktestFigures(
            horizon=prior.horizon,
            ndcg_by_date={
                str(np.datetime64(s.date // 10**6, "s")): float(of.mean()) for s, of in by_date if len(of)
            },
            bestsellers=plain("bestsellers"),
            buy_again=plain("buy_again"),
        ),
    )


def _unswayed(snapshot: Snapshot, found_without: dict[str, Mask]) -> Snapshot:
    """Each user is served only the findings that their own choices were not needed for."""
    held = {
        n: holds & found_without[n][snapshot.folds, None] for n, holds in snapshot.candidates.findings.items()
    }
    return replace(snapshot, candidates=replace(snapshot.candidates, findings=held))


def _mean(values: Floats, user: Ints) -> Estimate:
    """A user may have come back after several dates, and counts as one draw in the interval."""
    mean = float(values.mean())
    margin = Z * float(np.sqrt(np.square(np.bincount(user, values - mean)).sum())) / len(values)
    return Estimate(value=mean, low=mean - margin, high=mean + margin)


def fit_weights(
    snapshots: list[Snapshot], taught: list[Mask], prior: Weights, near: Weights | None = None
) -> Weights:
    """On each snapshot's `taught` users. Weights are drawn towards the prior's, and sought from `near`."""
    if not snapshots:
        return prior
    names, findings = list(snapshots[0].candidates.signals), list(prior.findings)
    shape = sum(int(users.sum()) for users in taught), max(s.candidates.items.shape[1] for s in snapshots)
    signals = np.zeros((*shape, len(names) + len(findings)), np.float32)
    offset, chosen, start = np.full(shape, -np.inf), np.zeros(shape), 0
    for snapshot, users in zip(snapshots, taught, strict=True):
        candidates = snapshot.candidates
        part = slice(start, start := start + int(users.sum())), slice(candidates.items.shape[1])
        columns = [*(candidates.signals[n] for n in names), *(candidates.findings[n] for n in findings)]
        signals[part] = np.moveaxis(np.stack([column[users] for column in columns]), 0, 2)
        offset[part] = np.where(candidates.offered, 0, -np.inf)[users]
        # As in NDCG, a user with many choices counts no more than one with few.
        hits = _hits(candidates.items, snapshot.outcomes) & candidates.offered
        chosen[part] = (hits / np.minimum(snapshot.outcomes.sizes, TOP)[:, None])[users]
    mean = np.array([*(prior.signals.get(name, 0.0) for name in names), *prior.findings.values()])
    precision = np.repeat([SIGNAL_PRECISION, FINDING_PRECISION], [len(names), len(findings)])
    known = (near or prior).signals
    first = np.array([*(known.get(name, 0.0) for name in names), *prior.findings.values()])
    fitted = climb_logit(signals, offset, chosen, mean, precision, first)[0].tolist()
    return prior.model_copy(
        update={
            "signals": dict(zip(names, fitted, strict=False)),
            "findings": dict(zip(findings, fitted[len(names) :], strict=True)),
        }
    )


def accuracy(items: Ints, outcomes: Outcomes) -> Floats:
    """Each user's recall and NDCG, for one row of at most ten ranked items, padded with -1."""
    hits, discount = _hits(items, outcomes), 1 / np.log2(np.arange(TOP) + 2)
    ideal = np.cumsum(discount)[np.minimum(outcomes.sizes, TOP) - 1]
    return np.stack(
        [hits.sum(axis=1) / outcomes.sizes, (hits * discount[: items.shape[1]]).sum(axis=1) / ideal]
    )


def _hits(items: Ints, outcomes: Outcomes) -> Mask:
    chosen = owners(outcomes.offsets) << 32 | outcomes.item
    return look_up(chosen, np.arange(len(items))[:, None] << 32 | items)[1]


def ranked(snapshot: Snapshot, weights: Weights) -> Ints:
    candidates = snapshot.candidates
    best = best_places(candidates.log_weights(weights), TOP)
    return np.take_along_axis(np.where(candidates.offered, candidates.items, -1), best, axis=1)
