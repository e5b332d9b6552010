import math
from itertools import permutations

import numpy as np
import pytest

from certifier import discoveries
from certifier.betting import place_bets
from certifier.lift import Lift
from certifier.pools import clock_pools, mechanism_pools, shuffled, significance_pools
from certifier.verdict import Test as Record
from certifier.wealth import STAKES, Wealth, log_growth


def bets_on(matrix, pools):
    def score(batch):
        line, place = np.nonzero(batch.betting)
        return matrix[batch.members[line, place][:, None], batch.members[line]]

    return place_bets(pools, score)


def plain_bets(matrix, pools):
    for batch in pools:
        for members, betting in zip(batch.members.tolist(), batch.betting, strict=True):
            for t, unit in enumerate(members[: betting.sum()]):
                row = [float(matrix[unit, other]) for other in members]
                left = sum(row[t:])
                yield (
                    (len(row[t:]) * row[t] - left) / max(left, 1),
                    row[t],
                    (sum(row) - row[t]) / (len(row) - 1),
                )


def random_scores(rng, units, kind):
    hit = rng.random((units, units)) < 0.4
    return {"bool": hit, "float": hit * rng.random(hit.shape), "faint": hit * 0.1}[kind]


@pytest.mark.parametrize("kind", ["bool", "float", "faint"])
@pytest.mark.parametrize("test", ["significance", "mechanism", "clock"])
def test_mean_wealth_over_all_deals_is_exactly_one(test, kind):
    matrix = random_scores(np.random.default_rng(1), 6, kind)
    order, scope = shuffled(6, 0), np.array([1, 1, 0, 1, 1, 1], bool)
    makers = {"significance": significance_pools, "mechanism": mechanism_pools}
    pools = list(
        makers[test](order, scope) if test in makers else clock_pools(order, scope, np.zeros(6, int))
    )
    dealt = np.flatnonzero(scope) if test == "mechanism" else np.arange(6)
    final, topped, variances = [], [], set()
    for deal in permutations(dealt):
        columns = np.arange(6)
        columns[dealt] = deal
        bets = bets_on(matrix[:, columns], pools)
        wealth = Wealth.fresh().after(bets, math.log(1.2), later_variance=0.5)
        final.append(wealth.log_e)
        topped.append(wealth.topped_up(3).log_e)
        variances.add(tuple(bets.variance.round(9)))
    assert np.std(final) > np.std(topped) > 0
    assert np.exp(final).mean() == pytest.approx(1, abs=1e-9)
    assert np.exp(topped).mean() == pytest.approx(1, abs=1e-9)
    assert len(variances) == 1, "the stakes must not depend on the deal"


@pytest.mark.parametrize("seed", range(12))
def test_fast_bets_agree_with_plain_ones(seed):
    rng = np.random.default_rng(seed)
    units = int(rng.integers(20, 300))
    matrix = random_scores(rng, units, ("bool", "float", "faint")[seed % 3])
    order, scope = shuffled(units, seed), rng.random(units) < rng.uniform(0.3, 1.2)
    strata, times = rng.integers(3, size=units), rng.integers(50, size=units)
    for pools in (
        significance_pools(order, scope, strata),
        mechanism_pools(order, scope, times),
        mechanism_pools(order, scope, times, strata),
        clock_pools(order, scope, strata, times),
    ):
        pools = list(pools)
        bets = bets_on(matrix, pools)
        gain, own, others = np.array(list(plain_bets(matrix, pools))).T
        assert np.allclose(bets.own, own) and np.allclose(bets.others, others)
        assert np.isclose(bets.gain, gain).mean() >= 0.5, "only the long shots are scaled down"
        assert (bets.gain * gain >= -1e-12).all() and (abs(bets.gain) <= abs(gain) + 1e-9).all()
        assert bets.gain.min() >= -1 - 1e-12
        members = np.concatenate([batch.members.ravel() for batch in pools])
        assert len(set(members)) == len(members), "no outcome may be bet on twice"
        assert all((batch.betting == scope[batch.members]).all() for batch in pools)


def test_pools_keep_to_their_stratum_and_day():
    rng = np.random.default_rng(0)
    order, everyone, times = shuffled(900, 0), np.ones(900, bool), rng.integers(3000, size=900)
    days = times // 100
    for pools in (
        significance_pools(order, everyone, days),
        clock_pools(order, everyone, days, times),
    ):
        assert {int(np.ptp(days[batch.members], axis=1).max()) for batch in pools} == {0}


@pytest.mark.parametrize("count", [1, 100, 5001])
def test_growth_is_the_plain_product(count):
    gain = np.random.default_rng(count).exponential(size=count) - 1
    assert np.allclose(log_growth(gain, STAKES), np.log1p(STAKES[:, None] * gain).sum(axis=1))


def test_the_lift_interval_covers_and_stays_wide_without_hits():
    rng = np.random.default_rng(0)
    lifts = [Lift.of((rng.random(300) < 0.04) / 2, np.full(300, 0.01)) for _ in range(400)]
    assert np.mean([lift.interval[0] < 2 < lift.interval[1] for lift in lifts]) > 0.93
    assert Lift.of(np.zeros(50), np.full(50, 0.01)).interval[1] > 5


def test_a_lift_that_equals_its_floor_is_rarely_evidence():
    rng, rich = np.random.default_rng(0), Wealth(50.0, np.zeros(len(STAKES)))
    lifts = (Lift.of((rng.random(500) < 0.06) * 1.0, np.full(500, 0.02)) for _ in range(2000))
    evidence = np.array([Record(rich, lift, lift, floor=3).log_evidence(1.1) for lift in lifts])
    for needed in (20, 400):
        assert np.mean(evidence >= math.log(needed)) <= 1 / needed


def test_e_bh_takes_the_largest_set_that_pays_for_itself():
    def found(*evidence):
        return discoveries(np.log(evidence).tolist(), 10, 0.05)

    assert found(199, 1) == []
    assert found(1, 201) == [1]
    assert found(101, 1, 101, 60) == [0, 2]
    assert found(67, 67, 67) == [0, 1, 2]
    with pytest.raises(ValueError, match="budget"):
        found(*[1] * 11)
