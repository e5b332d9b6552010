"""The paper's experiment: four real and four fake rules in its planted world, judged four ways.

    python -m benchmarks.paper_table --seeds 10

The paper's method runs as in its appendix A: a background of 2,000, a cap of 400, and a threshold for
diversity calibrated on a known glocal rule and a known confound.
"""

import argparse
from collections import Counter

import numpy as np
from scipy.stats import norm

from agent.data.arrays import owners
from agent.engine.options import RunOptions
from agent.engine.paper import recall_score
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.neighbours import folds_of
from agent.hypotheses.restrictions import Restrictions
from agent.terminal import progress
from benchmarks.simulated_runs import judge, print_header, print_row
from certifier import paper
from certifier.verdict import CERTIFICATES
from sandbox import Interpreter, Sandbox
from tests.support.planted import EXPECTED, FAKE, REAL

ALPHA = 0.05
RULES = REAL | FAKE
METHODS = "Held-out", "Significance only", "Paper's method", "Default"


def beats_chance(restrictions, outcomes):
    """The paper's baseline: a one-sided z-test of recall against that of a random set of the same size."""
    scope, size = np.flatnonzero(restrictions.in_scope), restrictions.catalogue.size
    inside, taken = restrictions.contains(scope, np.arange(size)), outcomes.take(scope)
    user = owners(taken.offsets)
    gain = np.bincount(user, inside[user, taken.item]) / taken.sizes - inside.mean(axis=1)
    return gain.mean() > norm.isf(ALPHA) * gain.std(ddof=1) / np.sqrt(len(gain))


def verdicts(seed):
    """For each rule: whether the two baselines certify it, and the verdicts of the two methods."""
    dataset = RunOptions.of(proposer="search", seed=seed).load()
    population = dataset.population
    catalogue, folds = Catalogue(population), folds_of(population)
    sandbox = Sandbox(Interpreter.local(progress), population.item_ids, population.item_columns)
    held_out, signals = {}, {}
    for name, code in RULES.items():
        sets = Restrictions.from_output(catalogue, sandbox.run(code, population.histories), folds)
        held_out[name] = beats_chance(sets, dataset.outcomes)
        signals[name] = paper.evaluate(
            recall_score(sets, dataset.outcomes),
            units=len(folds),
            in_scope=sets.in_scope,
            background=2000,
            cap=400,
            seed=seed,
        )
    tau = paper.calibrate_tau(signals["holiday"].diversity, signals["structural_confound"].diversity)
    default = {pattern.name: pattern.verdict for pattern in judge(dataset, RULES, seed=seed)}
    return {
        name: (
            held_out[name],
            s.e_sig >= 1 / ALPHA,
            paper.verdict(s.e_sig, s.e_mech, s.diversity, tau=tau),
            default[name],
        )
        for name, s in signals.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = parser.parse_args().seeds
    worlds = [verdicts(seed) for seed in range(seeds)]
    certified = {
        name: np.sum([[v in (True, *CERTIFICATES) for v in w[name]] for w in worlds], axis=0)
        for name in RULES
    }
    print_header(f"Certified, of {seeds}", "Truth", *METHODS)
    for name, counts in certified.items():
        print_row(f"`{name}`", EXPECTED[name], *counts)
    for label, rules in (("Real rules certified", REAL), ("Fakes certified", FAKE)):
        print_row(
            f"**{label}**",
            "",
            *(f"{rate:.0%}" for rate in np.mean([certified[n] for n in rules], axis=0) / seeds),
        )
    for column in (2, 3):
        other = Counter(f"{n}: {w[n][column]}" for w in worlds for n in RULES if w[n][column] != EXPECTED[n])
        print(f"\n{METHODS[column]}, verdicts other than the truth: {dict(other) or 'none'}")


if __name__ == "__main__":
    main()
