"""`recommend` against tuned classic recommenders, on events that the run never saw.

    python -m benchmarks.recommendations --movietweetings DIR --online-retail DIR --complete-journey DIR

Each user's last events are cut off first. The rivals are tuned on a second such cut, then fitted again.
"""

import argparse
import tempfile
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import linalg, sparse

import agent
from agent.data.arrays import owners
from agent.data.options import DataOptions, Sources
from agent.tasks.next_items.population import load_dataset
from agent.tasks.next_items.ranking import accuracy

TOP, BATCH, TUNING_USERS = 10, 256, 1000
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
DECAYS = (0, 0.5, 1, 2)
"""An event counts (5 + the number of later events) ** -decay."""
GRIDS = {
    "popularity": product((1, 0.25, 0.05), [0], (False, True)),
    "buy-again": product([None], DECAYS, [False]),
    "item-kNN": product(product((5, 20, 200), (10, 100, 1000)), DECAYS, (False, True)),
    "EASE": product((3, 30, 200, 1000, 5000, 30_000), DECAYS, (False, True)),
}
"""Each rival's own setting, the decay, and whether a user's own items are left out."""
GRIDS = {name: list(grid) for name, grid in GRIDS.items()}


def as_tables(population):
    """The histories alone, as events, items and users."""

    def cells(columns):
        return {name: pa.array(column.values).take(column.codes) for name, column in columns.items()}

    histories, users, items = (
        population.histories,
        pa.array(population.user_ids),
        pa.array(population.item_ids),
    )
    events = {
        "user": users.take(owners(histories.offsets)),
        "item": items.take(histories.item),
        "time": histories.time.astype("datetime64[us]"),
    }
    return (
        pa.table(events | cells(histories.event_columns)),
        pa.table({"item": items} | cells(population.item_columns)),
        pa.table({"user": users} | cells(histories.user_columns)) if histories.user_columns else None,
    )


class Rivals:
    def __init__(self, population, head):
        self.histories = histories = population.histories
        self.user, self.shape = owners(histories.offsets), (len(histories), len(population.item_ids))
        self.profile, self.weights = cache(self._profile), cache(self._weights)
        self.seen = (self.profile(0) > 0).astype(np.float32)
        self.choosers = self.seen.sum(axis=0)
        self.head = np.argsort(-self.choosers, kind="stable")[:head]
        self.gram = (self.seen[:, self.head].T @ self.seen[:, self.head]).toarray()

    def _profile(self, decay):
        weight = (5.0 + self.histories.last[self.user] - np.arange(len(self.user))) ** -decay
        return sparse.csr_array((weight.astype(np.float32), (self.user, self.histories.item)), self.shape)

    def _weights(self, name, setting):
        if name == "popularity":
            recent = self.histories.time >= np.quantile(self.histories.time, 1 - setting)
            return np.bincount(self.histories.item[recent], minlength=self.shape[1]).astype(np.float32)
        if name == "EASE":
            inverse = linalg.inv(self.gram + setting * np.eye(len(self.head), dtype=np.float32))
            weights = -inverse / np.diag(inverse)
            np.fill_diagonal(weights, 0)
            return np.ascontiguousarray(weights)
        neighbours, shrinkage = setting
        norms = np.sqrt(np.diag(self.gram))
        cosine = self.gram / (np.outer(norms, norms) + shrinkage)
        np.fill_diagonal(cosine, 0)
        return cosine * (cosine >= np.partition(cosine, -neighbours, axis=1)[:, [-neighbours]])

    def top(self, users, name, setting, decay, only_new):
        ranked = []
        for batch in np.array_split(users, -(-len(users) // BATCH)):
            profile, items = self.profile(decay)[batch], self.head
            if name == "buy-again":
                items = np.union1d(profile.indices, self.head)
                scores = profile[:, items].toarray() + 1e-12 * self.choosers[items].astype(float)
            elif name == "popularity":
                items = np.argsort(-self.weights(name, setting), kind="stable")[: len(self.head)]
                scores = np.tile(self.weights(name, setting)[items], (len(batch), 1))
            else:
                scores = profile[:, items] @ self.weights(name, setting) + 1e-12 * self.choosers[items]
            if only_new:
                scores[self.seen[batch][:, items].nonzero()] = -np.inf
            best = np.argpartition(-scores, TOP, axis=1)[:, :TOP]
            order = np.argsort(-np.take_along_axis(scores, best, 1), axis=1, kind="stable")
            ranked.append(items[np.take_along_axis(best, order, 1)])
        return np.vstack(ranked)


def tuned(validation, head):
    rivals = Rivals(validation.population, head)
    users = np.argsort(validation.population.user_keys)[:TUNING_USERS]
    outcomes = validation.outcomes.take(users)
    return {
        name: max(grid, key=lambda choice: accuracy(rivals.top(users, name, *choice), outcomes)[1].mean())
        for name, grid in GRIDS.items()
    }


def recommended(tables, population, rounds):
    with tempfile.TemporaryDirectory() as folder:
        run = agent.run(*tables, out=folder, rounds=rounds, proposer="search", quiet=True, report=False)
        frame = agent.apply_run(run, *tables, quiet=True).recommendations(TOP)
    ranked = np.full((len(population.user_ids), TOP), -1)
    rows = pd.Index(population.user_ids).get_indexer(frame["user_id"])
    ranked[rows, frame["rank"] - 1] = pd.Index(population.item_ids).get_indexer(frame["item_id"])
    return ranked, f"{len(run.findings)} findings"


def mean(values):
    return f"{values.mean():.4f} ± {1.96 * values.std(ddof=1) / np.sqrt(len(values)):.4f}"


def compare(log, folder, rounds, head):
    files, options = LOGS[log]
    every_user = {"min_gap": "0", "as_is": ["clones", "leaks"]}
    test = load_dataset(Sources(*(folder / name for name in files)), DataOptions(**options | every_user), 0)
    tables, everyone = as_tables(test.population), np.arange(len(test.population.user_ids))
    choices = tuned(load_dataset(Sources(*tables), DataOptions(**every_user), 0), head)
    rivals = Rivals(test.population, head)
    lists = {name: (rivals.top(everyone, name, *choice), choice) for name, choice in choices.items()}
    lists["recommend"] = recommended(tables, test.population, rounds)
    results = {name: accuracy(ranked, test.outcomes) for name, (ranked, _) in lists.items()}
    print(f"\n{log}, {len(everyone):,} users\n\n| Method | NDCG@10 | Recall@10 | Setting |\n{'| --- ' * 4}|")
    for name, (recall, ndcg) in results.items():
        print(f"| {name} | {mean(ndcg)} | {mean(recall)} | {lists[name][1]} |")
    best = max(GRIDS, key=lambda name: results[name][1].mean())
    recall, ndcg = np.subtract(results["recommend"], results[best])
    print(f"| recommend − {best} | {mean(ndcg)} | {mean(recall)} | paired |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for log in LOGS:
        parser.add_argument("--" + log.replace("_", "-"), type=Path, metavar="DIR")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--head", type=int, default=3000, help="how many items item-kNN and EASE know")
    flags = parser.parse_args()
    for log in LOGS:
        if folder := getattr(flags, log):
            compare(log, folder, flags.rounds, flags.head)
