import numpy as np
import pandas as pd
import pytest

from certifier import Certifier, certify
from certifier.batch import BatchBets
from certifier.betting import Bets
from certifier.study import Study
from certifier.verdict import Trial


def bets(rng, units, lift):
    """Guesses that are right one time in ten by chance."""
    own, ones = (rng.random(units) < lift / 10) * 1.0, np.ones(units)
    both = Bets(np.arange(units), 10 * own - 1, 9 * ones, own, ones / 10, 10 * ones)
    return BatchBets(both, both)


def registered(study, rng, lift):
    trial = Trial()
    trial.plan(bets(rng, 300, lift), 300, 700, (1, 1))
    study.trials.append(trial)
    return trial


@pytest.mark.parametrize("seed", range(20))
def test_shares_never_sum_to_more_than_one(seed):
    rng = np.random.default_rng(seed)
    rounds, per_round = rng.integers(1, 7, 2)
    study, lifts = Study(rounds * per_round, 0.05, 1.1), []
    for done in [*range(1, rounds + 1), None]:
        for lift in rng.choice([1, 1.3, 3], rng.integers(per_round + 1)) if done else ():
            registered(study, rng, lift)
            lifts.append(lift)
        study.fund((rounds - (done or rounds)) * per_round, last=not done)
        assert sum(trial.share for trial in study.trials) <= 1 + 1e-12
        assert all(trial.share > 0 for trial in study.trials)
        study.bet([(t, bets(rng, 100, lift)) for t, lift in zip(study.trials, lifts, strict=True)], 100, 300)
        assert all(min(t.log_e) >= np.log(20) for t in study.trials if t.certified)


def test_promise_draws_the_larger_share():
    rng, study = np.random.default_rng(0), Study(20, 0.05, 1.1)
    true, *false = (registered(study, rng, lift) for lift in [2] + [1] * 19)
    study.fund(0, last=True)
    assert true.share > 5 / 20 and true.share > max(trial.share for trial in false)


def test_a_certificate_is_withdrawn_when_its_lift_falls_under_the_least():
    rng, study = np.random.default_rng(0), Study(1, 0.05, 1.5)
    trial = registered(study, rng, 3)
    study.fund(0, last=True)
    study.bet([(trial, bets(rng, 100, 3))], 100, 5000)
    assert trial.certified
    study.bet([(trial, bets(rng, 5000, 1.2))], 5000)
    assert trial.headline.lift.estimate < 1.5 and not trial.certified


def guesses(rng, units, right):
    label = rng.integers(10, size=units)
    return np.where(rng.random(units) < right, label, rng.integers(10, size=units))[:, None] == label


def test_the_library_s_certificate_keeps_the_lift_that_earned_it():
    rng, certifier = np.random.default_rng(0), Certifier(min_lift=2)
    first = certifier.add(guesses(rng, 200, 0.4))
    later = certifier.add(guesses(rng, 2000, 0))
    assert first.certified and later.certified and later.lift == first.lift >= 2


def test_a_lift_of_two_needs_about_125_units():
    rng = np.random.default_rng(0)
    assert np.mean([certify(guesses(rng, 125, 1 / 9)).certified for _ in range(200)]) > 0.75


@pytest.mark.parametrize("form", ["naive", "zoned", "objects", "seconds"])
def test_the_library_reads_the_time_of_day_from_any_form_of_time(form):
    rng = np.random.default_rng(0)
    seconds = 1_700_000_000 + rng.integers(3e7, size=600)
    guess, label = np.where(
        rng.random((2, 600)) < 0.6, seconds % 86_400 // 21_600, rng.integers(4, size=(2, 600))
    )
    naive = pd.to_datetime(seconds, unit="s")
    zoned = naive.tz_localize("Asia/Tokyo")
    times = {"naive": naive, "zoned": zoned, "objects": list(zoned.to_pydatetime()), "seconds": seconds}[form]
    assert certify(guess[:, None] == label).certified
    assert not certify(guess[:, None] == label, times=times).certified
