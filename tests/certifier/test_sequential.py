import doctest
from pathlib import Path

import numpy as np
import pytest

from certifier import Certifier, certify


def matching(guess, label):
    return guess[:, None] == label


def test_the_documented_examples():
    failed, tried = doctest.testfile(
        str(Path(__file__).parents[2] / "docs/certifier.md"), module_relative=False
    )
    assert tried and not failed


def test_each_verdict():
    rng = np.random.default_rng(0)
    scope = np.arange(4000) < 2000
    label = np.where(scope, rng.integers(2, size=4000), rng.integers(10, size=4000))
    constant, coin = np.zeros(4000), rng.integers(2, size=4000)
    assert certify(matching(label, label), in_scope=scope).verdict == "unit-specific"
    assert certify(matching(constant, label), in_scope=scope).verdict == "glocal"
    assert certify(matching(constant, label)).verdict == "global-prevalence"
    confound = certify(matching(coin, label), in_scope=scope)
    assert confound.verdict == "reject" and "confound" in confound.reason
    assert certify(matching(label, label), in_scope=[]).verdict == "undecided"


def test_stopping_at_the_first_certificate_keeps_the_level():
    def ever_certified(rng):
        certifier = Certifier(alpha=0.2, min_lift=1)
        return any(certifier.add(matching(*rng.integers(4, size=(2, 30)))).certified for _ in range(5))

    assert np.mean([ever_certified(np.random.default_rng(seed)) for seed in range(150)]) <= 0.2


@pytest.mark.parametrize("dates", [False, True])
def test_a_calendar_is_no_mechanism(dates):
    rng = np.random.default_rng(0)
    seconds = rng.integers(200 * 86_400, size=2000)
    day = seconds // 86_400
    assert certify(matching(day, day)).certified
    assert not certify(matching(day, day), times=seconds.astype("M8[s]") if dates else day).certified


def test_a_calendar_that_a_tenth_of_the_predictions_follow_is_no_mechanism():
    rng = np.random.default_rng(0)
    day, decoy = rng.integers(365, size=(2, 6000))
    guess, label = (
        np.where(rng.random(6000) < 0.1, day, decoy),
        np.where(rng.random(6000) < 0.5, day, rng.permutation(day)),
    )
    assert certify(matching(guess, label)).certified
    assert not certify(matching(guess, label), times=day).certified


def test_outcomes_that_a_unit_could_not_have_had_are_no_evidence():
    rng = np.random.default_rng(0)
    order = np.argsort(rng.random((1500, 20)), axis=1)
    seen = np.zeros((1500, 20), bool)
    np.put_along_axis(seen, order[:, :10], True, axis=1)
    not_seen_yet = ~seen[:, order[:, 10]]
    assert certify(not_seen_yet).certified
    assert not certify(not_seen_yet, ruled_out=~not_seen_yet).certified


def test_a_floor_must_be_beaten():
    rng = np.random.default_rng(0)
    label = rng.integers(10, size=3000)
    right = matching(np.where(rng.random(3000) < 0.1, label, rng.integers(10, size=3000)), label)
    assert [certify(right, floor=floor).certified for floor in (1.3, 2)] == [True, False]


def test_a_bound_only_sets_the_scale():
    label = np.arange(200) % 5
    assert certify(matching(label, label) * 8.0, bound=8) == certify(matching(label, label))


@pytest.mark.parametrize(
    ("score", "options", "message"),
    [
        (np.full((3, 3), np.nan), {}, "NaN"),
        (-np.eye(3), {}, "negative"),
        (np.ones((2, 3)), {}, "square"),
        (np.eye(3) * 2, {}, "bound="),
        (lambda rows, cols: np.ones(3), {"units": 3}, "shape"),
        (np.eye(3), {"times": [1, 2]}, "times"),
        (np.eye(3), {"times": [1, np.nan, 2]}, "missing"),
        (np.eye(3), {"strata": ["a", None, "b"]}, "None"),
        (np.eye(3), {"seed": -1}, "seed"),
        (np.eye(3), {"alpha": 5}, "alpha"),
    ],
)
def test_bad_input_is_named(score, options, message):
    with pytest.raises(ValueError, match=message):
        certify(score, **options)
