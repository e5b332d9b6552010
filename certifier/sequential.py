"""The sequential certifier for one hypothesis and any bounded score."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from certifier import overlap
from certifier.betting import Bets, PoolScore, Wealth, place_bets
from certifier.pools import Ints, Pools, clock_runs, mechanism_pools, shuffled, significance_pools
from certifier.scores import Score, checked, require_count, scope_indexes
from certifier.verdict import Test, Trial, claim_for


@dataclass(frozen=True)
class Result:
    verdict: str
    """`unit-specific` or `glocal` (the certificates), `global-prevalence`, `reject` or `undecided`."""
    reason: str
    support: int
    lift: float | None
    """The significance lift for a glocal claim, otherwise the mechanism lift."""
    lift_interval: tuple[float, float]
    diversity: float | None
    log_e_sig: float
    """An e-value, in logs. It may have fallen back under 1/α since it reached it and certified."""
    log_e_mech: float

    @property
    def certified(self) -> bool:
        return self.verdict in ("unit-specific", "glocal")


class Certifier:
    """Accumulates evidence over independent batches. Stop whenever you like: the level stays `alpha`.

    `bound` is the largest possible score. `horizon` is how many in-scope units you expect in all;
    it only tunes the stakes, and defaults to the first batch's count.
    """

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        min_lift: float = 1.1,
        bound: float = 1.0,
        horizon: int | None = None,
        seed: int = 0,
    ) -> None:
        if not 0 < alpha < 1:
            raise ValueError(f"alpha must be between 0 and 1, not {alpha}")
        if not 1 <= min_lift < math.inf:
            raise ValueError(f"min_lift must be at least 1, not {min_lift}")
        if not 0 < bound < math.inf:
            raise ValueError(f"bound must be a positive, finite number, not {bound}")
        require_count("seed", seed, least=0)
        if horizon is not None:
            require_count("horizon", horizon)
        self._log_target = -math.log(alpha)
        self._min_lift, self._bound, self._horizon, self._seed = min_lift, bound, horizon, seed
        self._trial: Trial | None = None
        self._diversity: float | None = None
        self._settled: tuple[str, str] | None = None
        self._units = self._support = 0

    def add(
        self,
        score: Score | ArrayLike,
        *,
        units: int | None = None,
        in_scope: ArrayLike | None = None,
        times: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> Result:
        """Bet on one batch of new units, and return the verdict so far.

        With `times`, the mechanism test compares contemporaries only. With `strata`, the significance
        test compares units of one stratum only.
        """
        scores, count = checked(score, units, self._bound)
        scope = np.zeros(count, bool)
        scope[scope_indexes(in_scope, count)] = True
        time_ranks, stratum = _ranks("times", times, count), _ranks("strata", strata, count)
        self._units += count
        self._support += int(scope.sum())
        if not scope.any():
            return self._result()

        order = shuffled(count, self._seed + self._units)
        profiled, neighbours = overlap.units_to_profile(order[scope[order]], time_ranks, self._seed)
        probes = np.union1d(profiled, order[: overlap.PROFILED_UNITS])
        profiles, weights = scores(profiled, probes), np.ones(len(probes))
        runs = None
        if time_ranks is not None and overlap.follows_clock(profiles, weights, neighbours):
            runs = clock_runs(time_ranks, _periods(np.asarray(times), time_ranks))
        by_pool = _pool_by_pool(scores, self._bound)
        significance = place_bets(significance_pools(order, scope, stratum), by_pool)
        mechanism = place_bets(mechanism_pools(order, scope, time_ranks, runs), by_pool)

        if self._trial is None:
            self._diversity = overlap.diversity(profiles, weights)
            self._trial = Trial(
                claim_for(self._diversity), 0, self._test(significance), self._test(mechanism)
            )
        self._trial = replace(
            self._trial,
            coverage=self._support / self._units,
            significance=self._trial.significance.after(significance, self._log_target),
            mechanism=self._trial.mechanism.after(mechanism, self._log_target),
        )
        self._settled = self._settled or self._trial.dropped(self._min_lift)
        if not self._settled and self._trial.log_evidence(self._min_lift) >= self._log_target:
            self._settled = self._trial.claim, "the evidence reached 1/alpha"
        return self._result()

    def _test(self, first: Bets) -> Test:
        # The variance says nothing of who got which outcome, so the batch may tune its own stakes.
        return Test(Wealth.planned(first.variance, self._horizon or len(first.e), self._log_target))

    def _result(self) -> Result:
        trial = self._trial or Trial("unit-specific", 0)
        verdict, reason = self._settled or (
            "undecided",
            trial.why_undecided(self._min_lift, self._log_target),
        )
        return Result(
            verdict,
            reason,
            self._support,
            trial.lift.estimate,
            trial.lift.interval,
            self._diversity,
            trial.significance.wealth.log_e,
            trial.mechanism.wealth.log_e,
        )


def certify(
    score: Score | ArrayLike,
    *,
    units: int | None = None,
    in_scope: ArrayLike | None = None,
    times: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    alpha: float = 0.05,
    min_lift: float = 1.1,
    bound: float = 1.0,
    seed: int = 0,
) -> Result:
    """Test one hypothesis on one batch. `score[i, j]` is unit i's restriction on unit j's outcome."""
    certifier = Certifier(alpha=alpha, min_lift=min_lift, bound=bound, seed=seed)
    return certifier.add(score, units=units, in_scope=in_scope, times=times, strata=strata)


def _pool_by_pool(score: Score, bound: float) -> PoolScore:
    def scores(pools: Pools) -> NDArray[Any]:
        bettors = pools.betting.sum(axis=1).tolist()
        matrix = np.concatenate(
            [score(pool[:n], pool) for pool, n in zip(pools.members, bettors, strict=True)]
        )
        return matrix if bound == 1 else matrix / bound

    return scores


def _periods(times: NDArray[Any], ranks: Ints) -> NDArray[Any] | None:
    """What a run of contemporaries must not straddle: two days, or two values of a coarse clock."""
    if 2 * ranks.max() < len(ranks):
        return ranks
    return times.astype("M8[D]") if times.dtype.kind == "M" else None


def _ranks(name: str, values: ArrayLike | None, count: int) -> Ints | None:
    if values is None:
        return None
    array = np.asarray(values)
    if array.shape != (count,) or (array != array).any():
        raise ValueError(f"{name} must hold one value, not a missing one, for each of the {count} units")
    try:
        return np.unique(array, return_inverse=True)[1]
    except TypeError:
        raise ValueError(f"{name} must hold values of one kind that can be sorted, and no None") from None
