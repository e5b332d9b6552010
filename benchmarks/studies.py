"""Studies over time, through the Python API, on a shop whose users come back.

python -m benchmarks.studies watch [--runs 200]       # years of monthly looks
python -m benchmarks.studies continue [--runs 200]    # studies of a run and six more steps
python -m benchmarks.studies retail --data FOLDER     # Online Retail, month by month
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import agent
from agent.reporting.report.wording import times
from benchmarks.simulated_runs import print_header, print_row
from tests.support.months import BADGES, KINDS, RULES, Shop

QUIET = {"quiet": True, "report": False, "workers": 1}
LIFT, WEAK_LIFT, STEPS = 2, 1.25, 7
FALSE_RULES = 6


def watched_year(seed, folder):
    """One rule holds all year, and the other vanishes in a random month. Gives each one's month of fading."""
    shop, lifts = Shop(2000, seed), dict.fromkeys(RULES, LIFT)
    vanishing, month = list(RULES)[seed % 2], int(np.random.default_rng(seed).integers(1, 12))
    log = shop.months(3, **lifts)
    run = agent.run(log, shop.items, shop.users, hypotheses=RULES, holdout="basket", out=folder, **QUIET)
    faded = {finding.name: np.inf for finding in run.findings if finding.name in RULES}
    for now in range(1, 13):
        log = pd.concat([log, shop.month(**lifts | ({vanishing: 1} if now >= month else {}))])
        for seen in agent.watch_run(run, log, shop.items, shop.users, **QUIET):
            if seen.status == "faded" and seen.name in faded:
                faded[seen.name] = min(faded[seen.name], now)
    return [(name, name == vanishing, when - month + 1) for name, when in faded.items()]


def watch(runs, folder):
    rows = pd.DataFrame(
        [row for seed in range(runs) for row in watched_year(seed, folder / str(seed) / "run")],
        columns=["rule", "vanishes", "months"],
    )
    print_header(
        "Rule",
        "Years that it held",
        "Called faded",
        "Years that it vanished",
        "Caught in one month",
        "In two",
    )
    for name, part in [*rows.groupby("rule"), ("all", rows)]:
        held, gone = (part.months[part.vanishes == kind] for kind in (False, True))
        shares = [np.isfinite(held).mean(), gone.between(1, 1).mean(), gone.between(1, 2).mean()]
        print_row(name, len(held), f"{shares[0]:.1%}", len(gone), f"{shares[1]:.1%}", f"{shares[2]:.1%}")
    print(f"Called faded before it vanished: {(rows.months[rows.vanishes] < 1).sum()}")


def luckiest(log, shop, tried):
    """Overfits: of the rules on `badge`, which nothing depends on, those that did best on this log."""
    rows = log.merge(shop.users).merge(shop.items)
    counts = pd.crosstab(rows.badge, rows.kind)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(rows)
    luck = ((counts - expected) / np.sqrt(expected)).stack()
    pairs = sorted(product(range(BADGES), range(KINDS)), key=lambda p: -luck[f"b{p[0]}", f"k{p[1]}"])
    rules = {
        f"false_{badge}_{kind}": f'def in_scope(x):\n    return x.user.badge == "b{badge}"\n\n\n'
        f'def apply(x):\n    return items.where(kind="k{kind}")\n'
        for badge, kind in pairs
    }
    return dict([rule for rule in rules.items() if rule[0] not in tried][:FALSE_RULES])


def study(seed, folder):
    """Every other study has one weak true rule, and the rest have none. Gives the run of each step."""
    shop, lifts = Shop(600, seed), {"same_kind": WEAK_LIFT if seed % 2 else 1}
    log, tables = shop.months(3, **lifts), (shop.items, shop.users)
    # The first rules must not see the users who test them, so they overfit another shop.
    other = Shop(600, seed + 10**6)
    rules = luckiest(other.months(1), other, ()) | {"same_kind": RULES["same_kind"]}
    runs = [agent.run(log, *tables, hypotheses=rules, holdout="basket", out=folder / "1", **QUIET)]
    for step in range(2, STEPS + 1):
        rules |= (new := luckiest(log, shop, rules))
        log = pd.concat([log, shop.month(**lifts)])
        runs.append(
            agent.continue_run(runs[-1], log, *tables, hypotheses=new, out=folder / str(step), **QUIET)
        )
    return runs


def continued(runs, folder):
    false, weak = {"certified": [], "findings": []}, {"certified": [], "findings": []}
    for seed in range(runs):
        with patch(
            "agent.engine.findings.items.plan_dates", lambda _: (1, [])
        ):  # The backtest plays no part.
            steps = study(seed, folder / str(seed))
        for kind in false:
            found = getattr(steps[-1], kind)
            wrong = sum(not (seed % 2 and "x.last.kind" in pattern.code) for pattern in found)
            false[kind].append(wrong / max(len(found), 1))
            weak[kind] += [[any(p.name == "same_kind" for p in getattr(s, kind)) for s in steps]] * (seed % 2)
    print_header(
        "", "False discovery rate", "With no true rule", *(f"Weak rule by step {n + 1}" for n in range(STEPS))
    )
    for kind, shares in false.items():
        print_row(
            kind, *(f"{x:.1%}" for x in (np.mean(shares), np.mean(shares[::2]), *np.mean(weak[kind], axis=0)))
        )


def retail(data, folder):
    files, lifts = sorted(data.glob("*.csv.gz")), {}
    run = agent.run(files[:4], proposer="search", out=folder / "first", quiet=True)
    for file in [None, *files[4:]]:
        if file:
            for seen in agent.watch_run(run, file, quiet=True):
                lifts[seen.claim][file.name[:7]] = f"{seen.status}, {times(seen.lift_now)}"
            run = agent.continue_run(run, file, rounds=3, out=folder / file.name[:7], quiet=True)
        for finding in run.findings:
            lifts.setdefault(
                finding.claim, {(file or files[3]).name[:7]: f"found, {times(finding.added_lift)}"}
            )
    print_header("Month", *lifts)
    for month in (file.name[:7] for file in files[3:]):
        print_row(month, *(column.get(month, "") for column in lifts.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["watch", "continue", "retail"])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        benchmark = {"watch": watch, "continue": continued, "retail": retail}[flags.what]
        benchmark(flags.data if flags.what == "retail" else flags.runs, Path(folder))


if __name__ == "__main__":
    main()
