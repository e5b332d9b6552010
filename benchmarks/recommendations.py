"""`recommend` against tuned classic recommenders, on the week after a date.

    python -m benchmarks.recommendations --movietweetings DIR --online-retail DIR --complete-journey DIR

Each log is cut at three dates. A run sees only what came before, and so do the rivals, which are tuned on
the last two weeks of that. Everyone who has a history and chose something in the next week is scored.
"""

import argparse
import tempfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd

import agent
from agent.data.load import load
from agent.data.options import DataOptions, Sources
from agent.tasks.next_items.holdout import held_out_items
from agent.tasks.next_items.population import population_before
from agent.tasks.next_items.worth import accuracy
from benchmarks.rival_recommenders import GRIDS, TOP, Rivals
from benchmarks.simulated_runs import print_header, print_row

WEEK = timedelta(7)
TUNING_WEEKS = 2
LOGS = {
    "movietweetings": (
        ("ratings.dat", "movies.dat"),
        {
            "event_header": "user,item,rating,time",
            "item_header": "item,title,genres",
            "derive": [r"year=regexp_extract(title, '\((\d{4})\)', 1)"],
        },
    ),
    "online_retail": (("*.csv.gz",), {}),
    "complete_journey": (("transactions.parquet", "products.parquet", "demographics.parquet"), {}),
}
SHARES = (0.65, 0.8, 0.95)
"""The dates, as shares of the time that the log spans."""


def dates_of(log, shares):
    first, last = np.quantile(log.events.time, (0, 1))
    return [
        pd.Timestamp(first + share * (last - first), unit="us").normalize().to_pydatetime()
        for share in shares
    ]


def next_week(log, date):
    """Everyone as they were on the date, those who came back within a week, and what they chose."""
    population, cuts = population_before(log, *map(log.events.clock.position, (date, date + WEEK)))
    outcomes = held_out_items(cuts, log, "all")
    users = np.flatnonzero(outcomes.sizes)
    return population, users, outcomes.take(users)


def rival_accuracies(log, date):
    """Each rival's recall and NDCG by user, under the setting that had the best NDCG in the weeks before."""
    past = {name: np.zeros((len(grid), 2)) for name, grid in GRIDS.items()}
    for weeks in range(1, TUNING_WEEKS + 1):
        population, users, outcomes = next_week(log, date - weeks * WEEK)
        rivals = Rivals(population, users)
        for name, grid in GRIDS.items():
            past[name] += [[accuracy(top, outcomes)[1].mean() for top in rivals.top(name, s)] for s in grid]
    population, users, outcomes = next_week(log, date)
    rivals, results = Rivals(population, users), {}
    for name, grid in GRIDS.items():
        best, only_new = np.unravel_index(past[name].argmax(), past[name].shape)
        results[name] = accuracy(rivals.top(name, grid[best])[only_new], outcomes)
    return results


def our_accuracy(files, options, log, date, rounds):
    population, users, outcomes = next_week(log, date)
    with tempfile.TemporaryDirectory() as folder:
        settings = {"rounds": rounds, "proposer": "search", "quiet": True, "report": False}
        run = agent.run(*files, **options, **settings, where=f"time < '{date}'", out=folder)
        frame = agent.apply_run(run, quiet=True).recommendations(TOP)
    ranked = np.full((len(population.user_ids), TOP), -1)
    rows = pd.Index(population.user_ids).get_indexer(frame["user_id"])
    ranked[rows, frame["rank"] - 1] = pd.Index(population.item_ids).get_indexer(frame["item_id"])
    return run, accuracy(ranked[users], outcomes)


def compare(name, folder, shares, rounds):
    names, options = LOGS[name]
    files = [folder / file for file in names]
    log = load(Sources(*files), DataOptions(**options))
    print(f"\n{name}: NDCG@10 / recall@10\n")
    print_header("Date", "Users", *GRIDS, "recommend", "Reported", "Findings")
    results, reported = [], []
    for date in dates_of(log, shares):
        run, ours = our_accuracy(files, options, log, date, rounds)
        results.append(np.stack([*rival_accuracies(log, date).values(), ours]))
        reported.append([run.finished.worth.recall.value, run.finished.worth.ndcg.value])
        figures = [*results[-1].mean(axis=2), reported[-1]]
        print_row(date.date(), ours.shape[1], *map(_pair, figures), len(run.findings))
    means = np.mean([result.mean(axis=2) for result in results], axis=0)
    print_row("Mean", "", *map(_pair, [*means, np.mean(reported, axis=0)]), "")
    best = int(means[:-1, 1].argmax())
    gains = np.concatenate([result[-1, 1] - result[best, 1] for result in results])
    margin = 1.96 * gains.std(ddof=1) / np.sqrt(len(gains)) / means[best, 1]
    print(
        f"\nNDCG over {list(GRIDS)[best]}: {means[-1, 1] / means[best, 1] - 1:+.1%} ± {margin:.1%}",
        flush=True,
    )


def _pair(figures):
    return f"{figures[1]:.3f} / {figures[0]:.3f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in LOGS:
        parser.add_argument("--" + name.replace("_", "-"), type=Path, metavar="DIR")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--shares", type=float, nargs="+", default=SHARES, help="where the log is cut")
    flags = parser.parse_args()
    for name in LOGS:
        if folder := getattr(flags, name):
            compare(name, folder, flags.shares, flags.rounds)
