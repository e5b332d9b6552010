"""The sequential certifier for one hypothesis and any bounded score."""

import math
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cache, partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from certifier import overlap
from certifier.batch import Batch
from certifier.clocks import DAY, Clocks, followed, is_season
from certifier.pools import Ints, Pools, shuffled
from certifier.scores import Score, checked, require_count, require_level, scope_indexes
from certifier.study import Study
from certifier.verdict import CERTIFICATES, Test, Trial, claim_for
from certifier.wealth import UNAIMED, Wealth

OPEN_ENDED_UNAIMED = 0.5
"""With no horizon, the aimed capital is spent on the first batch, so more is kept for later ones."""
UNITS_A_DAY = 8
EPOCH_SECONDS = (3e8, 5e9)


@dataclass(frozen=True)
class Result:
    """A verdict with its figures."""

    verdict: str
    """`unit-specific` or `glocal` (the certificates), `global-prevalence`, `reject` or `undecided`."""
    reason: str
    """Why, in words."""
    support: int
    """The in-scope units so far."""
    lift: float | None
    """The significance lift for a glocal claim, otherwise the mechanism lift."""
    lift_interval: tuple[float, float]
    """A descriptive 95% interval."""
    diversity: float | None
    """0 if all units make one prediction, near 1 if the predictions barely overlap."""
    log_e_sig: float
    """An e-value, in logs."""
    log_e_mech: float

    @property
    def certified(self) -> bool:
        """Whether the verdict is a certificate."""
        return self.verdict in CERTIFICATES


class Certifier:
    """Accumulates evidence over independent batches. Stop whenever you like: the level stays `alpha`.

    Args:
        alpha: The chance of ever certifying under the null.
        min_lift: The least estimated lift that may be certified.
        bound: The largest possible score.
        horizon: How many in-scope units you expect in all. It only tunes the stakes, but saves many units.
        floor: A lift that a known artefact would give alone. Both tests must beat it.
        seed: Fixes the pools. Choose it before you look.
    """

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        min_lift: float = 1.1,
        bound: float = 1.0,
        horizon: int | None = None,
        floor: float = 1.0,
        seed: int = 0,
    ) -> None:
        require_level("alpha", alpha)
        if not (1 <= min_lift < math.inf and 1 <= floor < math.inf):
            raise ValueError(f"min_lift and floor must be at least 1, not {min_lift} and {floor}")
        checked(np.empty((0, 0)), bound=bound)
        require_count("seed", seed, least=0)
        require_count("horizon", 1 if horizon is None else horizon)
        self._bound, self._horizon, self._floor, self._seed = bound, horizon, floor, seed
        self._study = Study(1, alpha, min_lift)
        self._diversity: float | None = None
        self._clocks: Clocks = ()
        self._units = self._support = 0

    def add(
        self,
        score: Score | ArrayLike,
        *,
        units: int | None = None,
        in_scope: ArrayLike | None = None,
        times: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        ruled_out: Score | ArrayLike | None = None,
    ) -> Result:
        """Bet on one batch of new units.

        Args:
            score: `score[i, j]` is unit i's prediction scored on unit j's outcome: a square matrix, or a
                callable `score(rows, cols)` that is asked for small blocks.
            units: The number of units, if `score` is a callable.
            in_scope: A boolean mask or a list of indexes. By default, all units.
            times: One for each unit. A hypothesis that follows a clock must then beat contemporaries.
            strata: One for each unit. The significance test then compares within a stratum only.
            ruled_out: Like `score`, and true where unit i could not have had outcome j. Such a score
                counts as the mean of the other in-scope units' scores on that outcome.

        Returns:
            The verdict so far.

        Raises:
            ValueError: If a score is NaN, negative or over the bound, or an argument has the wrong shape.
        """
        scores, count = checked(score, units, self._bound)
        if ruled_out is not None:
            scores = partial(_imputing, scores, checked(ruled_out, count)[0])
        scope = np.zeros(count, bool)
        scope[scope_indexes(in_scope, count)] = True
        clock_times, stratum = _clock_times(times, count), _ranks("strata", strata, count)
        self._units += count
        self._support += int(scope.sum())
        if not scope.any() or any(trial.certified for trial in self._study.trials):
            return self._result()

        order, by_pool = (
            shuffled(count, self._seed + self._units),
            partial(_pool_by_pool, scores, self._bound),
        )
        batch = Batch(order, scope, by_pool, by_pool, clock_times, stratum)
        if not self._study.trials:
            self._begin(scores, batch)
        [trial] = self._study.trials
        trial.coverage = self._support / self._units
        bets = batch.bets(self._clocks)
        (tried := replace(trial)).take(bets, self._study.min_lift)
        # A clock can only take a certificate away, so none is sought for a hypothesis that fails anyway.
        timed = clock_times is not None and not tried.reason
        if timed and not (trial.claim == "glocal" and is_season(cast(Ints, clock_times), scope)):
            before, self._clocks = self._clocks, followed(cache(batch.rates), self._clocks)
            bets = bets if self._clocks == before else batch.bets(self._clocks)
        units_left = max((self._horizon or 0) - self._support, 0) / trial.coverage
        self._study.bet([(trial, bets)], count, units_left)
        return self._result()

    def _begin(self, scores: Score, batch: Batch) -> None:
        profiled = batch.order[batch.in_scope[batch.order]][: overlap.PROFILED_UNITS]
        probes = np.union1d(profiled, batch.order[: overlap.PROFILED_UNITS])
        self._diversity = overlap.diversity(scores(profiled, probes), np.ones(len(probes)))
        test = Test(Wealth.fresh(UNAIMED if self._horizon else OPEN_ENDED_UNAIMED), floor=self._floor)
        self._study.trials.append(Trial(claim_for(self._diversity), 0, test, test, share=1))

    def _result(self) -> Result:
        [trial] = self._study.trials or [Trial()]
        reason, lift = (
            trial.why(self._study.min_lift, self._study.log_threshold()).words(),
            trial.headline.lift,
        )
        return Result(
            trial.verdict, reason, self._support, lift.estimate, lift.interval, self._diversity, *trial.log_e
        )


def certify(
    score: Score | ArrayLike,
    *,
    units: int | None = None,
    in_scope: ArrayLike | None = None,
    times: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    ruled_out: Score | ArrayLike | None = None,
    alpha: float = 0.05,
    min_lift: float = 1.1,
    bound: float = 1.0,
    floor: float = 1.0,
    seed: int = 0,
) -> Result:
    """Test one hypothesis on one batch.

    Args:
        score: `score[i, j]` is unit i's prediction scored on unit j's outcome: a square matrix, or a
            callable `score(rows, cols)`.
        units, in_scope, times, strata, ruled_out: As for `Certifier.add`.
        alpha, min_lift, bound, floor, seed: As for `Certifier`.

    Returns:
        The verdict, with the lift and the evidence.
    """
    # Any horizon that the batch reaches says that no other will follow.
    certifier = Certifier(alpha=alpha, min_lift=min_lift, bound=bound, horizon=1, floor=floor, seed=seed)
    return certifier.add(
        score, units=units, in_scope=in_scope, times=times, strata=strata, ruled_out=ruled_out
    )


def _imputing(score: Score, ruled_out: Score, rows: Ints, cols: Ints) -> NDArray[Any]:
    block, impossible = score(rows, cols), ruled_out(rows, cols) > 0
    return np.where(impossible, overlap.imputed(block, impossible), block)


def _pool_by_pool(score: Score, bound: float, pools: Pools) -> NDArray[Any]:
    bettors = pools.betting.sum(axis=1).tolist()
    matrix = np.concatenate([score(pool[:n], pool) for pool, n in zip(pools.members, bettors, strict=True)])
    return matrix if bound == 1 else matrix / bound


def _clock_times(times: ArrayLike | None, count: int) -> Ints | None:
    """Without a calendar, each value of a coarse clock, or each few units of a fine one, stands for a day."""
    ranks = _ranks("times", times, count)
    if ranks is None or not count:
        return ranks
    array = np.asarray(times)
    if isinstance(array[0], date):  # Zones are dropped, since a shop follows its wall clock.
        array = np.array([t.replace(tzinfo=None) if isinstance(t, datetime) else t for t in array], "M8[us]")
    if array.dtype.kind == "M":
        return array.astype("M8[us]").astype(np.int64)
    if array.dtype.kind in "iuf" and EPOCH_SECONDS[0] < array.min() <= array.max() < EPOCH_SECONDS[1]:
        return (array * 1e6).astype(np.int64)
    day, place = np.divmod(ranks, 1 if 2 * ranks.max() < count else UNITS_A_DAY)
    return day * DAY + place


def _ranks(name: str, values: ArrayLike | None, count: int) -> Ints | None:
    if values is None:
        return None
    array = np.asarray(values)
    try:
        if array.shape != (count,) or (array != array).any():
            raise ValueError(f"{name} must hold one value, not a missing one, for each of the {count} units")
        return np.unique(array, return_inverse=True)[1]
    except TypeError:
        raise ValueError(f"{name} must hold values of one kind that can be sorted, and no None") from None
