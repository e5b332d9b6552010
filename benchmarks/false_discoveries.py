"""The false discovery rate of the whole loop, against a proposer that overfits every opened outcome.

    python -m benchmarks.false_discoveries --runs 250
    python -m benchmarks.false_discoveries --runs 50 --rounds 20 --per-round 4 --users 4000
    python -m benchmarks.false_discoveries --runs 200 --trials

Each run is scored at its worst moment: the bank after which its share of false certificates was highest.
No rule for stopping can do more harm than that. With --trials the proposer is a model's stand-in, with free
trials and leads beside it, in the world where every rule is false.
"""

import argparse
import re

import numpy as np
from scipy.stats import beta

from agent.proposers.calls import free_trials
from benchmarks.simulated_runs import Overfitter, TrialOverfitter, print_header, print_row, run_loop
from benchmarks.validity_worlds import noise, rule
from certifier.verdict import CERTIFICATES

LOYALTY = "items.where(group=x.last.group)"
PLANTED = {
    1: [{"name": "true", "code": rule(LOYALTY, "x.user.tag < 10")}],
    2: [
        {"name": "true", "code": rule(LOYALTY, "10 <= x.user.tag < 20")},
        {"name": "false", "code": rule(LOYALTY, "x.user.tag >= 20")},
    ],
}


def one_run(seed, mixed, findings=False, rounds=2, per_round=3, users=2600):
    """The worst share of false certificates, and the number of true ones at the end."""
    log = noise(np.random.default_rng([seed, mixed]), users, follow=0.15 * mixed)
    proposer = Overfitter(log, rounds, PLANTED if mixed else None)
    # `search` stands for any proposer that needs no model.
    settings = {"proposer": "search", "rounds": rounds, "per_round": per_round, "seed": seed}
    run = run_loop(log, proposer, findings=findings, **settings)
    assert len(run.patterns) == rounds * per_round
    verdicts, worst = {}, 0.0
    for event in run.events:
        if event.event == "judged":
            verdicts |= {name: judgement.standing.verdict for name, judgement in event.judgements.items()}
            certified = [name for name, verdict in verdicts.items() if verdict in CERTIFICATES]
            worst = max(worst, sum(name.startswith("false") for name in certified) / max(len(certified), 1))
    return worst, sum(name.startswith("true") for name in certified)


def run_with_trials(seed, rounds=2, per_round=3, users=2600):
    """Whether anything was ever certified, whether there is a finding, and the best z of a free trial."""
    log = noise(np.random.default_rng([seed, 2]), users)
    settings = {"model": "m", "rounds": rounds, "per_round": per_round, "seed": seed}
    run = run_loop(log, TrialOverfitter(log, rounds), findings=True, **settings)
    judgements = [j for event in run.events if event.event == "judged" for j in event.judgements.values()]
    scores = [float(z) for _, gist in free_trials(run.events) for z in re.findall(r", z (-?[\d.]+\d)", gist)]
    return any(j.standing.verdict in CERTIFICATES for j in judgements), bool(run.findings), max(scores)


def report_trials(runs, **options):
    certified, found, best = np.array([run_with_trials(seed, **options) for seed in range(runs)]).T
    print_header("What is false", "Runs", "Runs with one", "Rate (95% interval)")
    print_row("A certificate", *figures(certified))
    print_row("A finding", *figures(found))
    print(f"\nThe best free trial of a run had a median z of {np.median(best):.1f}.")


def figures(shares):
    # Clopper-Pearson on the summed shares: values in [0, 1] vary no more than coin flips do.
    runs, total = len(shares), shares.sum()
    low = beta.ppf(0.025, total, runs - total + 1) if total else 0
    high = beta.ppf(0.975, total + 1, runs - total)
    return runs, np.count_nonzero(shares), f"{shares.mean():.1%} ({low:.1%} to {high:.1%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=250, help="for each of the two worlds")
    parser.add_argument("--findings", action="store_true", help="also work out findings and leads")
    parser.add_argument("--trials", action="store_true", help="overfit through the free trials")
    for name, default in (("rounds", 2), ("per-round", 3), ("users", 2600)):
        parser.add_argument(f"--{name}", type=int, default=default)
    flags = parser.parse_args()
    options = {name: value for name, value in vars(flags).items() if name not in ("runs", "trials")}
    if flags.trials:
        report_trials(flags.runs, rounds=flags.rounds, per_round=flags.per_round, users=flags.users)
        return
    print_header("World", "Runs", "Runs with a false certificate", "FDR (95% interval)", "True rules found")
    null, mixed = (
        np.array([one_run(seed, on, **options) for seed in range(flags.runs)]) for on in (False, True)
    )
    print_row("all null", *figures(null[:, 0]), "none exist")
    print_row("mixed", *figures(mixed[:, 0]), f"{mixed[:, 1].mean() / len(PLANTED):.0%}")
    print_row("both", *figures(np.append(null[:, 0], mixed[:, 0])), "")


if __name__ == "__main__":
    main()
