import doctest
import itertools
import math
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from certifier.paper import Bank, evaluate, extend, verdict
from certifier.scores import checked
from tests.support.plain_paper import plain_evaluate, plain_verdict


def signals(result):
    return result.e_sig, result.e_mech, result.diversity


def lookup(matrix):
    return lambda rows, cols: matrix[np.ix_(rows, cols)]


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("block_entries", [1, 100, 10_000])
def test_agrees_with_the_plain_version(dtype, block_entries, monkeypatch):
    monkeypatch.setattr("certifier.diversity.BLOCK_ENTRIES", block_entries)
    rng = np.random.default_rng(block_entries)
    for _ in range(30):
        units = int(rng.integers(1, 30))
        shape = (units, units)
        matrix = (rng.uniform(1, 250, shape) * (rng.random(shape) < rng.random() ** 2)).astype(dtype)
        scope = rng.permutation(units)[: rng.integers(1, units + 1)].tolist()
        alpha, tau = rng.uniform(0.3, 0.99), rng.uniform(0, 2)
        plain = plain_evaluate(matrix.item, units, scope, alpha, tau)
        for score, in_scope in ((matrix, scope), (lookup(matrix), np.isin(range(units), scope))):
            fast = evaluate(score, units=units, in_scope=in_scope, alpha=alpha, tau=tau)
            assert signals(fast) == pytest.approx(signals(plain), rel=1e-9)
            assert (fast.verdict, fast.support) == (plain.verdict, len(scope))


@pytest.mark.parametrize("seed", range(10))
def test_samples_agree_with_the_plain_version_on_some_subsets(seed):
    matrix = np.random.default_rng(seed).random((6, 6))
    fast = evaluate(matrix, in_scope=[0, 2, 3, 5], background=3, cap=3, seed=seed)
    candidates = [
        signals(plain_evaluate(matrix.item, 6, scope, background=background))
        for scope in itertools.combinations([0, 2, 3, 5], 3)
        for background in itertools.combinations(range(6), 3)
    ]
    assert pytest.approx(signals(fast)) in candidates
    assert fast.support == 4


@pytest.mark.parametrize("options", [{}, {"background": 2}, {"background": 3, "cap": 2, "seed": 1}])
def test_both_e_values_average_exactly_one_under_their_nulls(options):
    matrix = np.array([[5, 0, 0, 0, 1], [0, 0, 0, 0, 0], [0, 2, 9, 0, 0], [1, 1, 3, 0, 7], [0, 0, 0, 4, 0]])

    def under(orders):
        return [evaluate(matrix[:, order], in_scope=range(4), **options) for order in orders]

    anyone = under(itertools.permutations(range(5)))
    within_scope = under((*order, 4) for order in itertools.permutations(range(4)))
    assert np.mean([result.e_sig for result in anyone]) == pytest.approx(1, abs=1e-12)
    assert np.mean([result.e_mech for result in within_scope]) == pytest.approx(1, abs=1e-12)


def test_verdict_follows_equation_seven_on_its_boundaries():
    for case in itertools.product([0, 19.99, 20, math.inf], [0, 19.99, 20, math.inf], [0, 0.1, 0.11]):
        assert verdict(*case) == plain_verdict(*case)


def test_each_verdict_has_its_kind_of_matrix():
    rare = np.arange(1000) < 30
    halves = np.arange(1000)[:, None] % 2 == np.arange(1000) // 2 % 2
    assert evaluate(np.eye(20)).verdict == "unit-specific"
    assert evaluate(np.tile(rare, (1000, 1)), in_scope=rare).verdict == "glocal"
    assert evaluate(np.tile(rare, (1000, 1))).verdict == "global-prevalence"
    assert evaluate(halves, in_scope=rare).verdict == "reject"
    confound = evaluate(rare & halves, in_scope=rare)
    assert (confound.verdict, confound.e_sig > 20) == ("reject", True)


def test_no_scores_and_no_scope_are_no_evidence():
    assert signals(evaluate(np.zeros((5, 5)))) == (1, 1, 0)
    empty = evaluate(np.eye(5), in_scope=[])
    assert (empty.verdict, empty.support, empty.heterogeneous) == ("undecided", 0, False)


@pytest.mark.parametrize(("hits", "flagged"), [(49, True), (50, False)])
def test_a_rule_that_fails_for_most_units_is_flagged(hits, flagged):
    result = evaluate(np.diag(np.arange(100) < hits))
    assert (result.verdict, result.heterogeneous) == ("unit-specific", flagged)


def test_a_flat_score_never_beats_its_base_rate():
    assert all(evaluate(np.full((n, n), 0.1)).above_base_rate == 0 for n in range(1, 40))


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_the_scale_of_scores_does_not_matter(scale):
    matrix = np.random.default_rng(0).random((20, 20))
    assert signals(evaluate(matrix * scale)) == pytest.approx(signals(evaluate(matrix)))


def test_memory_stays_bounded_at_fifty_thousand_units():
    label = (np.arange(50_000) % 50).astype(np.int8)
    tracemalloc.start()
    result = evaluate(lambda rows, cols: label[rows, None] == label[cols], units=50_000, in_scope=range(5000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.e_sig == pytest.approx(50)
    assert peak < 25e6  # The in-scope rows alone would take 250 MB.


def test_banks_multiply_e_values_and_weight_diversity_by_support():
    rng = np.random.default_rng(0)
    banks = [Bank(rng.random((9, 9)), in_scope=range(size)) for size in (2, 0, 7)]
    first, _, last = (evaluate(bank.score, in_scope=bank.in_scope) for bank in banks)
    assert signals(extend(banks, support_target=9)) == pytest.approx(
        (first.e_sig * last.e_sig, first.e_mech * last.e_mech, (2 * first.diversity + 7 * last.diversity) / 9)
    )


def test_banks_are_drawn_only_until_the_target():
    banks = iter([np.eye(4), Bank(lookup(np.eye(5)), units=5), "unopened"])
    result = extend(banks, support_target=6)
    assert (result.verdict, result.e_mech, result.support) == ("unit-specific", 20, 9)
    assert next(banks) == "unopened"


@pytest.mark.parametrize("banks", [[], [np.eye(50)]])
def test_too_little_support_is_undecided_whatever_the_evidence(banks):
    assert extend(banks, support_target=51).verdict == "undecided"


def test_products_outlast_the_range_of_a_float():
    huge = extend(itertools.repeat(np.eye(10)), support_target=4000)
    assert (huge.verdict, huge.e_sig) == ("unit-specific", sys.float_info.max)
    assert huge.log_e_mech == pytest.approx(400 * math.log(10))
    ruined = extend([np.eye(10)] * 400 + [1 - np.eye(2)], support_target=4002)
    assert (ruined.verdict, ruined.e_sig, ruined.log_e_sig) == ("reject", 0, -math.inf)


@pytest.mark.parametrize(
    ("score", "options", "message"),
    [
        ([[1, math.nan], [0, 1]], {}, "unit 0 on outcome 1 is NaN"),
        ([[1, 0], [math.inf, 1]], {}, "infinite"),
        ([[1, 0], [-1, 1]], {}, "negative"),
        ([[1, 0], [1]], {}, "differ in length"),
        ([["a", "b"], ["c", "d"]], {}, "real numbers"),
        (np.ma.masked_equal(np.eye(2), 0), {}, "masked"),
        (np.ones((2, 3)), {}, "square"),
        (np.full((3, 3), 1e308), {}, "too large"),
        (np.eye(3), {"units": 4}, "has 3 rows"),
        (lookup(np.eye(3)), {}, "needs units="),
        (lookup(-np.eye(3)), {"units": 3}, "negative"),
        (lambda rows, cols: rows == cols, {"units": 3}, "must return shape"),
        (np.eye(3), {"in_scope": [True, False]}, "mask has 2 entries"),
        (np.eye(3), {"in_scope": [1, 0, 1]}, "dtype bool"),
        (np.eye(3), {"in_scope": [-1]}, "numbered 0 to 2"),
        (np.eye(3), {"in_scope": [0.5]}, "unit indexes"),
        (np.eye(3), {"alpha": 5}, "alpha"),
        (np.eye(3), {"tau": math.nan}, "tau"),
        (np.eye(3), {"cap": 0}, "cap"),
        (np.eye(3), {"background": 0.5}, "background"),
        (np.eye(3), {"seed": -1}, "seed"),
        (np.eye(3), {"eta": 0.95}, "eta"),
    ],
)
def test_bad_input_is_named(score, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(score, **options)


def test_a_bad_bank_or_target_is_named():
    with pytest.raises(ValueError, match=r"Bank 1: .* negative"):
        extend([np.eye(2), -np.eye(2)], support_target=4)
    with pytest.raises(ValueError, match="support_target"):
        extend([np.eye(2)], support_target=0)


def test_the_manual_s_examples_give_what_it_shows():
    outcome = doctest.testfile(str(Path(__file__).parents[2] / "docs" / "paper.md"), False, encoding="utf-8")
    assert outcome.attempted and not outcome.failed


def test_a_bound_admits_scores_up_to_it_unchanged_and_none_above():
    matrix, everyone = 2 * np.eye(3, dtype=np.float32), np.arange(3)
    score, units = checked(lookup(matrix), 3, bound=2)
    assert (score(everyone, everyone).dtype, units) == (np.float32, 3)
    with pytest.raises(ValueError, match="bound="):
        checked(lookup(matrix), 3, bound=1)[0](everyone, everyone)
    with pytest.raises(ValueError, match="bound="):
        checked(np.eye(3, dtype=bool), None, bound=0.5)
