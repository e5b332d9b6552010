"""One seed of each benchmark. The rates are in docs/validity.md."""

import numpy as np
import pytest

from benchmarks import false_discoveries, paper_table, power
from benchmarks.validity_faults import FAULTS, calendar, many_nulls
from certifier import certify, discoveries, paper
from tests.support.planted import FAKE, REAL


@pytest.mark.parametrize("name", [name for name, (_, trial) in FAULTS.items() if trial is not many_nulls])
def test_a_fault_shows_without_its_defence_and_not_with_it(name):
    trial = FAULTS[name][1]
    assert any(trial(np.random.default_rng(seed), False) for seed in range(4))
    assert not trial(np.random.default_rng(0), True)


def test_many_false_rules_share_one_error_budget():
    rng = np.random.default_rng(0)
    results = [certify(rng.random((100, 100)) < 0.1) for _ in range(300)]
    assert any(result.certified for result in results)
    assert not discoveries([min(result.log_e_sig, result.log_e_mech) for result in results], 300, 0.05)
    assert not many_nulls(rng, True, count=10)


def test_a_weekly_calendar_in_a_small_scope():
    options = {"days": 7, "users": 10_000, "scope": "x.user.tag < 2"}
    assert [calendar(np.random.default_rng(0), on, **options) for on in (False, True)] == [True, False]


def test_the_loop_tells_planted_rules_from_overfitted_ones():
    false_shares, true = zip(*(false_discoveries.one_run(seed, mixed=True) for seed in range(4)), strict=True)
    assert not any(false_shares) and sum(true) >= 7, (
        "of 8; chance now and then shows a clock that is not there"
    )


def test_a_rule_that_shines_in_free_trials_earns_nothing_by_it():
    certified, found, best_z = false_discoveries.run_with_trials(0)
    assert best_z > 5 and not certified and not found


def test_the_papers_table():
    verdicts = paper_table.verdicts(0)
    for column in (2, 3):
        assert {name for name, row in verdicts.items() if row[column] in ("glocal", "unit-specific")} == set(
            REAL
        )
    assert all(verdicts[name][0] for name in FAKE)
    assert verdicts["structural_confound"][1]


def test_the_power_benchmark_computes_the_papers_algorithms():
    guess, label = power.draw(np.random.default_rng(0), 60, 5)
    banks = [guess[n::4, None] == label[n::4] for n in range(4)]
    assert power.paper_e_value(guess, label, 4) == pytest.approx(
        paper.extend(banks, support_target=60).e_mech
    )
