"""Counts wrong verdicts in simulated and shuffled logs.

    python -m benchmarks.validity faults --runs 20
    python -m benchmarks.validity ordinary --runs 20
    python -m benchmarks.validity clocks --runs 10
    python -m benchmarks.validity shuffled --runs 5 --data FOLDER

FOLDER holds `movietweetings/` and `online-retail/`, as docs/data.md describes them.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np

from agent.data.options import DataOptions, Sources
from agent.engine.options import RunOptions
from agent.proposers.search import SearchProposer
from agent.tasks.next_items.population import load_dataset
from benchmarks.ordinary_logs import MISLEADING
from benchmarks.simulated_runs import print_header, print_row, run_loop
from benchmarks.validity_faults import FAULTS, calendar, many_nulls
from benchmarks.validity_worlds import shuffled_outcomes


def wrong(trial, defended, runs, **options):
    count = sum(trial(np.random.default_rng(seed), defended, **options) for seed in range(runs))
    return f"{count} of {runs}"


def faults(flags):
    print_header("Fault", "Defence", "Without it", "Default")
    for name, (defence, trial) in FAULTS.items():
        runs = -(-flags.runs // 4) if trial is many_nulls else flags.runs  # It is ten times the work.
        print_row(name, defence, wrong(trial, False, runs), wrong(trial, True, runs))


def searched(make, seed, **options):
    """Whether four rounds of search certify anything."""
    log = load_dataset(Sources(*make(np.random.default_rng(seed))), DataOptions(**options))
    run = run_loop(log, SearchProposer(), findings=True, proposer="search", rounds=4, **options)
    return bool(run.certified)


def ordinary(flags):
    print_header("Log", "Safeguard off", "Default")
    for name, (make, off) in MISLEADING.items():
        few = -(-flags.runs // 10)
        without = f"{sum(searched(make, seed, **off) for seed in range(few))} of {few}" if off else ""
        print_row(name, without, f"{sum(searched(make, seed) for seed in range(flags.runs))} of {flags.runs}")


def clocks(flags):
    print_header("Period", "Scope", "Users", "Without contemporaries", "Default")
    scopes = {"all": "True", "5%": "x.user.tag < 2"}
    for days, scope, users in product((28, 7, 1), scopes, (2000, 20_000, 100_000)):
        runs = -(-flags.runs // 3) if users > 20_000 else flags.runs
        counts = (
            wrong(calendar, on, runs, days=days, users=users, scope=scopes[scope]) for on in (False, True)
        )
        print_row(f"{days} d", scope, f"{users:,}", *counts)


def shuffled(flags):
    films = flags.data / "movietweetings"
    headers = {"event_header": "user,item,rating,time", "item_header": "item,title,genres"}
    logs = {
        "MovieTweetings": (
            RunOptions.of(films / "ratings.dat", films / "movies.dat", proposer="search", **headers),
            True,
        ),
        "Online Retail": (
            RunOptions.of(str(flags.data / "online-retail/*.csv.gz"), proposer="search"),
            False,
        ),
    }
    print_header("Log", "Outcomes", "Hypotheses", "Certificates", "Runs with one")
    for name, (order, rarely_repeats) in logs.items():
        real = order.load()
        for without_seen in (False, True)[: 1 + rarely_repeats]:
            runs = [
                run_loop(
                    shuffled_outcomes(np.random.default_rng(seed), real, without_seen),
                    SearchProposer(),
                    findings=True,
                    proposer="search",
                    rounds=2,
                    seed=seed,
                )
                for seed in range(flags.runs)
            ]
            print_row(
                name,
                "shuffled, repeats struck out" if without_seen else "shuffled",
                sum(len(run.patterns) for run in runs),
                sum(len(run.certified) for run in runs),
                f"{sum(bool(run.certified) for run in runs)} of {len(runs)}",
            )


def main():
    tables = {table.__name__: table for table in (faults, ordinary, clocks, shuffled)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--data", type=Path, default=Path("data"))
    flags = parser.parse_args()
    tables[flags.table](flags)


if __name__ == "__main__":
    main()
