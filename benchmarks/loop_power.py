"""The users that the whole loop needs for one true rule among its default 80 hypotheses.

    python -m benchmarks.loop_power --runs 100 [--first-round]

The rule is that of `benchmarks.power`, and comes in the first round or in any. Each run has another number
of users, and a probit curve through all the runs gives the number for 80% power.
"""

import argparse

import numpy as np
from scipy import optimize, stats

from agent.data.places import open_share
from agent.proposers.listed import ListingProposer
from benchmarks import power
from benchmarks.simulated_runs import print_header, print_row, run_loop
from benchmarks.validity_worlds import dataset, rule

ROUNDS, PER_ROUND, ITEMS = 20, 4, 1000


class OneTrueRule(ListingProposer):
    def __init__(self, place):
        self._place = place

    def hypotheses(self, briefing):
        first = (briefing.round - 1) * PER_ROUND
        return [
            {"name": "true", "code": rule("items.where(group=x.user.guess)")}
            if n == self._place
            else {"name": "false", "code": rule(f"items.where(group=x.user.lot * {37 * n + 11} % 9973 % 10)")}
            for n in range(first, first + PER_ROUND)
        ]


def found(rng, users, lift, rounds):
    guess, label = power.draw(rng, users, lift)
    outcome = label + power.CLASSES * rng.integers(ITEMS // power.CLASSES, size=users)
    history, groups = rng.integers(ITEMS, size=(users, 1)), np.arange(ITEMS) % power.CLASSES
    log = dataset(rng, history, outcome[:, None], groups, guess=guess, lot=rng.integers(9973, size=users))
    run = run_loop(log, OneTrueRule(rng.integers(rounds * PER_ROUND)), proposer="search")
    assert len(run.patterns) == ROUNDS * PER_ROUND
    return any(pattern.name == "true" for pattern in run.certified)


def size_for_power(sizes, successes):
    roots, sign = np.sqrt(sizes / sizes.mean()), 2 * successes - 1
    slope, shift = optimize.minimize(
        lambda p: -stats.norm.logcdf(sign * (p[0] * roots + p[1])).sum(), (4, -3)
    ).x
    return sizes.mean() * ((stats.norm.ppf(power.POWER) - shift) / slope) ** 2


def permutation_units(rng, lift, runs=6000):
    sizes = np.geomspace(1, 3, runs) * power.FEWEST_UNITS[lift]
    passed = [power.permutation_test(rng, *power.draw(rng, int(units), lift)) for units in sizes]
    return size_for_power(sizes, np.array(passed))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="for each lift")
    parser.add_argument("--first-round", action="store_true", help="so that the rule meets every bank")
    parser.add_argument("--lifts", type=float, nargs="+", default=[1.2, 1.5, 2], choices=power.FEWEST_UNITS)
    flags = parser.parse_args()
    print_header(
        "Lift", "Permutation test", "Sealed users", "Ratio (95% interval)", "Ratio, opened users too"
    )
    for lift in flags.lifts:
        rng = np.random.default_rng(0)
        limit = permutation_units(rng, lift)
        users = np.rint(np.geomspace(2.2, 6, flags.runs) * limit).astype(int)
        successes = np.array(
            [found(rng, int(count), lift, 1 if flags.first_round else ROUNDS) for count in users]
        )
        sealed = users - np.array([count * open_share(count) for count in users])
        resampled = rng.integers(flags.runs, size=(300, flags.runs))
        low, high = np.quantile(
            [size_for_power(sealed[n], successes[n]) / limit for n in resampled], (0.025, 0.975)
        )
        needed, in_all = size_for_power(sealed, successes), size_for_power(users, successes)
        ratio = f"{needed / limit:.1f}× ({low:.1f} to {high:.1f})"
        print_row(lift, f"{limit:,.0f}", f"{needed:,.0f}", ratio, f"{in_all / limit:.1f}×")


if __name__ == "__main__":
    main()
