"""The share of findings that are false, in whole runs of `search` on worlds with hidden rules.

    python -m benchmarks.false_findings --runs 50

A finding counts as false unless it matches a hidden rule, as in `benchmarks.discovery`. That is stricter
than the guarantee, which would let pass a rule that is blunt but true. Seeds under 1,000 are for development.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from agent.proposers.search import SearchProposer
from agent.tasks.next_items.baseline import Baseline
from agent.tasks.next_items.task import NextItems
from benchmarks.discovery import MATCH, discover
from benchmarks.hidden_worlds import hidden_world
from benchmarks.simulated_runs import print_header, print_row

USERS, ROUNDS = 4000, 4


def as_built(catalogue, histories, rng):
    return histories


def blind_to_time(catalogue, histories, rng):
    return replace(histories, time=rng.permutation(histories.time))


def wrong_by_column(catalogue, histories, rng):
    """Each category's and each brand's popularity is off by a factor of about 1.6."""
    columns = catalogue.columns["category"], catalogue.columns["brand"]
    return _resampled(
        histories, np.prod([rng.lognormal(0, 0.5, len(c.values))[c.codes] for c in columns], axis=0), rng
    )


def wrong_by_item(catalogue, histories, rng):
    """Each item's is off by a factor of about 2.7."""
    return _resampled(histories, rng.lognormal(0, 1, catalogue.size), rng)


def _resampled(histories, errors, rng):
    chances = errors[histories.item]
    return replace(histories, item=rng.choice(histories.item, len(chances), p=chances / chances.sum()))


BASELINES = {
    "As built": (as_built, 0),
    "Blind to fashions that come and go in weeks": (blind_to_time, 1),
    "Wrong by category and brand": (wrong_by_column, 0),
    "Wrong by item": (wrong_by_item, 0),
}
"""What is done to the histories that the baseline counts, and the strength of the world's fashions."""


def one_run(name, seed):
    """Hidden rules, those found, findings, and the names of the false ones."""
    distort, fashions = BASELINES[name]

    def reference(task, histories):
        catalogue = task.evaluator.catalogue
        counted = distort(catalogue, histories, np.random.default_rng(seed))
        baseline = Baseline(catalogue, counted, task.profile.few_repeats)
        if counted is not histories:
            counts = np.bincount(counted.item, minlength=catalogue.size) + 0.5
            baseline._popularity = counts / counts.sum()
        return baseline

    with patch.object(NextItems, "reference", reference):
        world = hidden_world(seed, USERS, fashions)
        _, findings, overlaps = discover(world, SearchProposer(), rounds=ROUNDS, workers=1)
    matches = overlaps >= MATCH
    false = [
        finding.name for finding, matched in zip(findings, matches.any(axis=1), strict=True) if not matched
    ]
    return len(world.rules), int(matches.any(axis=0).sum()), len(findings), false


def report(name, results):
    rules, found, findings, false = np.array([(*counts, len(false)) for *counts, false in results]).T
    shares = false / np.maximum(findings, 1)
    rate = f"{shares.mean():.1%} ± {1.96 * shares.std(ddof=1) / np.sqrt(len(shares)):.1%}"
    print_row(name, len(results), findings.sum(), false.sum(), rate, f"{found.sum() / rules.sum():.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=50, help="for each baseline")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--misses", action="store_true", help="list the false findings")
    flags = parser.parse_args()
    print_header("Baseline", "Runs", "Findings", "False", "Mean false share", "Rules found")
    everything = []
    with ProcessPoolExecutor(flags.workers) as pool:
        for number, name in enumerate(BASELINES):
            seeds = range(first := flags.first_seed + number * flags.runs, first + flags.runs)
            results = list(pool.map(one_run, [name] * flags.runs, seeds))
            report(name, results)
            if flags.misses:
                print({seed: false for seed, (*_, false) in zip(seeds, results, strict=True) if false})
            everything += results
    report("All", everything)


if __name__ == "__main__":
    main()
