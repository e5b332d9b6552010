"""Findings on tables, beside other methods.

    python -m benchmarks.tables rules [--data DIR]    rules found, false and redundant reports, accuracy, time
    python -m benchmarks.tables public --data DIR     the shoe sets, gametes, telco-churn and sms
    python -m benchmarks.tables shuffled [--data DIR] how often shuffled outcomes give a finding
    python -m benchmarks.tables large                 time and memory on a million rows

DIR holds the public tables that docs/tables.md names. A report matches a rule if it names the same class and
their rows have a Jaccard index of at least 0.7; or if it says the same of everyone else.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import agent
from agent.tasks.rows.predictor import auc
from benchmarks import table_miners
from benchmarks.false_discoveries import figures
from benchmarks.hidden_tables import hidden_table, jaccard
from benchmarks.simulated_runs import print_header, print_row

MATCH, KEPT_OUT = 0.7, 100
ADMISSION = {
    "admission-depth-3": [
        "math == 'A' and num_publications > 0 and applied_major == 'Engineering'",
        "history == 'A' and art == 'A' and community_service_hours > 10",
        "math == 'A' and leadership_roles > 2 and attendance_rate > 90",
        "science == 'A' and volunteer_projects > 1 and applied_major == 'Medicine'",
        "family_wealth_index > 8 and donated_to_school and attendance_rate > 85",
    ],
    "admission-size-5": [
        "math == 'A'",
        "num_publications > 3",
        "num_letters > 2",
        "num_activities > 2",
        "english in ['B', 'C']",
    ],
    "admission-noise-20": ["math == 'A'"],
}


def discover(train, test=None, **options):
    """The run, the rows that each finding covers, and the predictions for `test`."""
    with tempfile.TemporaryDirectory() as folder:
        run = agent.run(
            table=train, outcome="label", proposer="search", out=folder, quiet=True, report=False, **options
        )
        if test is None:
            return run, [], None
        behind = agent.apply_run(run, table=train, quiet=True).predictions().patterns.str.split("|")
        covers = [np.array([finding.name in names for names in behind]) for finding in run.findings]
        return run, covers, agent.apply_run(run, table=test.drop(columns="label"), quiet=True).predictions()


def ours(train, test):
    run, covers, predicted = discover(train, test)
    labels = [
        next(c for c in run.started.outcome.classes if f'of("{c}")' in f.code.replace("'", '"'))
        for f in run.findings
    ]
    return list(zip(covers, labels, strict=True)), predicted.prediction.to_numpy()


METHODS = {
    "nxn-discover": ours,
    "pysubgroup": table_miners.subgroups,
    "imodels": table_miners.rule_list,
}


def judged(method, train, test, truth):
    """Rules, those found, reports, those that match no rule, redundant ones, accuracy and seconds."""
    began = time.perf_counter()
    reports, predicted = method(train, test)
    seconds, rules = (
        time.perf_counter() - began,
        [(train.eval(query).to_numpy(), label) for query, label in truth],
    )
    overlaps = [
        jaccard(cover, scope) if label == raised else jaccard(~cover, scope)
        for cover, label in reports
        for scope, raised in rules
    ]
    matches = np.reshape(overlaps, (len(reports), len(rules))) >= MATCH
    found, unmatched = matches.any(axis=0).sum(), (~matches.any(axis=1)).sum()
    return (
        len(rules),
        found,
        len(reports),
        unmatched,
        max(len(reports) - unmatched - found, 0),
        (predicted == test.label).mean(),
        seconds,
    )


def rules(flags):
    cases = {
        f"{len(flags.seeds)} generated tables": [
            (t[:4000], t[4000:], truth) for t, truth in (hidden_table(s, 6000) for s in flags.seeds)
        ]
    }
    for name, queries in ADMISSION.items() if flags.data else ():
        table, truth = pd.read_csv(flags.data / f"{name}.csv"), [(query, "admitted") for query in queries]
        cases |= {f"{name}, {rows} rows": [(table[:rows], table[-KEPT_OUT:], truth)] for rows in (500, 200)}
    print_header(
        "Table", "Method", "Rules found", "Reports", "Match no rule", "Redundant", "Accuracy", "Seconds"
    )
    for name, tables in cases.items():
        for method in flags.methods:
            results = np.array([judged(METHODS[method], *case) for case in tables])
            count, found, *reports = results[:, :5].sum(axis=0).astype(int)
            print_row(
                name,
                method,
                f"{found} of {count}",
                *reports,
                f"{results[:, 5].mean():.0%}",
                f"{results[:, 6].mean():.1f}",
            )


def public_tables(folder):
    sms = pd.read_csv(folder / "sms.tsv", sep="\t", names=["label", "text"], quoting=csv.QUOTE_NONE)
    telco = pd.read_csv(folder / "telco-churn.csv", na_values=[" "]).rename(columns={"Churn": "label"})
    gametes = pd.read_csv(folder / "gametes.tsv.gz", sep="\t").rename(columns={"class": "label"})
    return {"telco-churn": telco, "sms": sms, "gametes": gametes}


def rival_chances(train, test):
    """Logistic regression on TF-IDF for text, and otherwise gradient boosting."""
    from sklearn.ensemble import GradientBoostingClassifier
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    if "text" in train:
        return (
            make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
            .fit(train.text, train.label)
            .predict_proba(test.text)[:, 1]
        )
    columns = pd.get_dummies(
        pd.concat([train, test]).drop(columns=["label", "customerID"], errors="ignore")
    ).fillna(0)
    model = GradientBoostingClassifier(random_state=0).fit(columns[: len(train)], train.label)
    return model.predict_proba(columns[len(train) :])[:, 1]


def public(flags):
    print_header("Table", "Rows", "Findings", "Accuracy")
    for name in ("shoe", "shoe-two-level"):
        table = pd.read_csv(flags.data / f"{name}.csv")
        for rows in (1000, 200):
            run, _, predicted = discover(table[:rows], test := table[-KEPT_OUT:])
            print_row(
                name,
                rows,
                ", ".join(f.name for f in run.findings),
                f"{(predicted.prediction.to_numpy() == test.label).mean():.0%}",
            )
    print_header("Table", "Findings", "AUC", "The rival's", "Calibration error")
    for name, table in public_tables(flags.data).items():
        test = table.sample(frac=0.2, random_state=0)
        run, _, predicted = discover(train := table.drop(test.index), test)
        positive = (test.label == max(table.label)).to_numpy()
        chances = np.where(
            predicted.prediction == str(max(table.label)), predicted.probability, 1 - predicted.probability
        )
        tenths = np.array_split(np.argsort(chances, kind="stable"), 10)
        error = np.mean([abs(chances[rows].mean() - positive[rows].mean()) for rows in tenths])
        print_row(
            name,
            len(run.findings),
            f"{auc(chances, positive):.3f}",
            f"{auc(rival_chances(train, test), positive):.3f}",
            f"{error:.3f}",
        )


def shuffled(flags):
    tables = [hidden_table(100, 1500)[0]]
    if flags.data:
        tables += [pd.read_csv(flags.data / f"{name}.csv") for name in ("admission-depth-3", "shoe")]
        tables += [table[:3000] for table in public_tables(flags.data).values()]
    outcomes = []
    for seed in range(flags.runs):
        table = tables[seed % len(tables)]
        run = discover(
            table.assign(label=np.random.default_rng(seed).permutation(table.label)), seed=seed, workers=1
        )[0]
        outcomes.append((bool(run.findings), bool(run.certified)))
    print_header("What is false", "Runs", "Runs with one", "Rate (95% interval)")
    for name, column in zip(("A finding", "A certificate"), np.array(outcomes, float).T, strict=True):
        print_row(name, *figures(column))


def large(flags):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        # In a process of its own, or the command would inherit its peak of memory.
        table = "hidden_table(101, 10**6, 49)[0]"
        write = f"from benchmarks.hidden_tables import *; {table}.to_csv({str(path)!r}, index=False)"
        subprocess.run([sys.executable, "-c", write], check=True)
        words = [
            "--table",
            path,
            "--outcome",
            "label",
            "--proposer",
            "search",
            "--quiet",
            "--out",
            Path(folder, "run"),
        ]
        began = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "agent.discover", *words])
        peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1e6
        print(
            f"{path.stat().st_size / 1e6:.0f} MB of CSV: {time.perf_counter() - began:.0f} s, {peak:.1f} GB"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = {part.__name__: part for part in (rules, public, shuffled, large)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path)
    parser.add_argument(
        "--seeds", type=int, nargs="+", default=range(101, 111), help="up to 100: for development"
    )
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--runs", type=int, default=200)
    flags = parser.parse_args()
    if flags.part == "public" and not flags.data:
        parser.error("public needs --data")
    parts[flags.part](flags)


if __name__ == "__main__":
    main()
