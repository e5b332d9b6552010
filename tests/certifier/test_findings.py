"""The test of what a rule adds to a reference, with no other part of the product."""

import numpy as np
import pytest

from certifier import certify_findings, surplus

ITEMS = 50


def choices(rng, units, weight, size=5, min_lift=1.1, scale=1.0, draws=16):
    """The reference and the draws are uneven and differ. Each unit's set is `size` items at random."""
    reference, drawing = np.linspace(1, 4, ITEMS), np.linspace(3, 1, ITEMS) / 100
    inside = rng.random((units, ITEMS)).argsort(axis=1) < size
    chosen = np.argmax(reference * weight**inside / rng.exponential(size=inside.shape), axis=1)
    items = np.column_stack([chosen, rng.choice(ITEMS, (units, draws), p=drawing)])
    return surplus((reference / drawing)[items], np.take_along_axis(inside, items, 1), 1, min_lift, scale)


@pytest.mark.parametrize("scale", [1, 20])
@pytest.mark.parametrize("weight", [1, 3])
def test_a_bet_is_fair_when_the_rule_has_exactly_the_least_lift(weight, scale):
    gain = choices(np.random.default_rng(0), 100_000, weight, min_lift=weight, scale=scale, draws=4).gain
    assert gain.min() >= -1 and abs(gain.mean()) < 3 * gain.std() / np.sqrt(len(gain))


def test_rules_at_the_least_lift_are_seldom_certified_and_clear_ones_are():
    rng = np.random.default_rng(1)

    def certified(weight):
        return certify_findings({"rule": [choices(rng, 500, weight, min_lift=1.5, scale=4)]})[
            "rule"
        ].certified

    assert np.mean([certified(1.5) for _ in range(300)]) < 0.075
    assert np.mean([certified(3) for _ in range(30)]) > 0.9


def test_a_rule_must_beat_every_reference_and_a_stand_in_serves_only_if_its_rule_fails():
    rng = np.random.default_rng(2)
    strong, idle = choices(rng, 2000, 3), choices(rng, 2000, 1)
    rules = {"a": [strong], "b": [strong, idle], "for a": [strong], "for b": [strong], "c": [strong]}
    verdicts = certify_findings(rules, stand_ins={"for a": "a", "for b": "b"}, barred=["c"])
    assert [name for name, verdict in verdicts.items() if verdict.certified] == ["a", "for b"]
    assert [lift.estimate for lift in verdicts["b"].lifts] == pytest.approx([2.5, 1], rel=0.15)


def test_padding_and_units_with_no_choice_count_for_nothing():
    padded = surplus([[1, 0, 1, 1, 0], [0, 0, 1, 1, 1]], [[1, 1, 0, 1, 1], [1, 1, 1, 0, 0]], choices=2)
    assert padded.gain.tolist() == [*surplus([[1, 1, 1]], [[1, 0, 1]]).gain, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 1]], [[1, 0, 0]]), "one shape"),
        (([[1, 1]], [[1, 0]], 2), "at least one draw"),
        (([[1, np.nan]], [[1, 0]]), "finite"),
        (([[1, 1]], [[2, 0]]), "True and False"),
        (([[1, 1]], [[1, 0]], 1, 0.5), "at least 1"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        surplus(*arguments)


def test_a_bet_on_the_unexplained_part_is_fair_whatever_is_called_explained():
    rng, units = np.random.default_rng(3), 200_000
    chances, inside = rng.dirichlet([1, 1, 1], units), rng.random((units, 3)) < 0.5
    chosen = np.argmax(chances * 1.5**inside / rng.exponential(size=(units, 3)), axis=1)
    order = (chosen[:, None] + np.arange(3)) % 3
    chances, inside, explained = (
        np.take_along_axis(part, order, 1) for part in (chances, inside, rng.normal(size=(units, 3)))
    )
    gain = surplus(chances, inside, 1, 1.5, 5, explained).gain
    assert gain.min() >= -1 and abs(gain.mean()) < 3 * gain.std() / np.sqrt(units)
