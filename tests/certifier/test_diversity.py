import numpy as np
import pytest
from scipy.stats import binomtest

from certifier.diversity import Diversity, calibrate_tau, measure_diversity
from certifier.paper import evaluate


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_identical_rows_give_exactly_zero(dtype):
    row = np.random.default_rng(0).random(1500).astype(dtype)  # Enough for several blocks.
    found = measure_diversity(lambda rows, cols: np.tile(row[cols], (len(rows), 1)), units=1500)
    assert (found.value, found.share, found.severity) == (0, 0, None)


def test_factors_match_equation_eleven():
    matrix = np.full((20, 20), 3.0)
    matrix[:5, :8] = 1
    matrix[:, 19] = 0
    found = measure_diversity(matrix)
    assert found.share == 0.4
    assert found.severity == pytest.approx(np.sqrt(0.25 * 0.75) * 2 / 2.5)
    assert found.value == pytest.approx(found.share * found.severity)
    assert evaluate(matrix).factors == found


@pytest.mark.parametrize(("units", "published"), [(50, 0.14), (1000, 0.03)])
def test_one_deviant_unit_fades_as_published(units, published):
    matrix = np.ones((units, units), bool)
    matrix[0] = False
    assert round(measure_diversity(matrix).value, 2) == published


def test_a_wider_probe_set_finds_differences_that_no_outcome_shows():
    def score(rows, cols):
        """Outcomes 0 to 9 satisfy everyone, and each unit also allows an item that nobody chose."""
        return (cols < 10) | (cols == 300 + rows[:, None])

    options = {"units": 300, "in_scope": range(10)}
    assert measure_diversity(score, probes=300, **options).value == 0
    assert measure_diversity(score, probes=310, **options).distinguishing == 10
    assert evaluate(score, tau=0.05, **options).verdict == "glocal"
    assert evaluate(score, tau=0.05, probes=310, **options).verdict == "reject"


@pytest.mark.parametrize(("probes", "published"), [(9, 0.28), (50, 0.058), (1000, 0.0030)])
def test_the_bound_at_zero_is_equation_twelve(probes, published):
    low, high = Diversity(0, 0, probes).share_bounds()
    assert (low, high) == pytest.approx((0, 1 - 0.05 ** (1 / probes)))
    assert float(f"{high:.2g}") == published


@pytest.mark.parametrize("hits", [1, 17, 40])
def test_share_bounds_are_clopper_pearson(hits):
    assert Diversity(1, hits, 40).share_bounds(0.05) == pytest.approx(binomtest(hits, 40).proportion_ci(0.9))


def test_the_noise_floor_removes_noise_and_keeps_real_differences():
    rng = np.random.default_rng(0)

    def noisy(matrix):
        return lambda rows, cols: matrix[np.ix_(rows, cols)] * rng.uniform(0.5, 1.5, (len(rows), len(cols)))

    constant, varied = np.ones((200, 200)), rng.random((200, 200)) < 0.5
    assert evaluate(noisy(constant), units=200).verdict == "reject"
    assert evaluate(noisy(constant), units=200, noisy=True).verdict == "global-prevalence"
    assert measure_diversity(noisy(varied), units=200, noisy=True).value == pytest.approx(1, abs=0.1)
    assert measure_diversity(varied, noisy=True).value == pytest.approx(measure_diversity(varied).value)


def test_the_bounded_variant_never_contradicts_the_point_estimate():
    routes = set()
    for hits in range(61):
        for severity in (0.05, 0.3, 1, 4):
            found = Diversity(hits / 60 * severity, hits, 60)
            routes.add((found.route(tau=0.1), found.value <= 0.1))
    assert routes == {("constant", True), ("undecided", True), ("undecided", False), ("divergent", False)}


@pytest.mark.parametrize(("support", "expected"), [(9, "undecided"), (40, "glocal")])
def test_the_bounded_variant_asks_for_more_support(support, expected):
    scope = np.arange(1000) < support
    assert evaluate(np.tile(scope, (1000, 1)), in_scope=scope, eta=0.05).verdict == expected


def test_the_bounded_variant_leaves_a_mechanism_alone():
    tau = measure_diversity(np.eye(30)).value * 0.99
    assert measure_diversity(np.eye(30)).route(tau) == "undecided"
    assert evaluate(np.eye(30), tau=tau, eta=0.05).verdict == "unit-specific"


def test_tau_is_calibrated_to_the_midpoint():
    assert calibrate_tau(0, 0.4) == 0.2
    with pytest.raises(ValueError, match="must exceed"):
        calibrate_tau(0.4, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"in_scope": []}, "at least one unit"), ({"probes": 2}, "at least 3"), ({"probes": 4}, "callable")],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        measure_diversity(np.eye(3), **options)
