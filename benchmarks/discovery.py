"""How many hidden rules each method finds, and how much else it reports.

    python -m benchmarks.discovery --seeds 100 101 --methods search blind mlxtend pysubgroup

A report matches a rule if their (user, item) pairs have a popularity-weighted Jaccard index of at least
one half. Seeds under 100 are for development; report on the others.
"""

import argparse
import os
import tempfile
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from agent.cli.progress import Progress
from agent.data.enrichment import enriched
from agent.engine import runner
from agent.engine.options import RunOptions
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.neighbours import folds_of
from agent.hypotheses.restrictions import Restrictions
from agent.proposers.listed import ListingProposer
from agent.proposers.search import SearchProposer, untried
from benchmarks import rule_miners
from benchmarks.hidden_worlds import JUDGED_USERS, hidden_world, overlap
from sandbox import Interpreter, Sandbox
from tests.support.rules import random_rules

MATCH = 0.5


class Blind(ListingProposer):
    def hypotheses(self, briefing):
        codes = (rule.code for rule in random_rules(briefing.grammar, briefing.round))
        return [{"code": code} for code in islice(untried(codes, briefing), briefing.wanted)]


PROPOSERS = {"search": SearchProposer, "blind": Blind}
MINERS = {"mlxtend": rule_miners.association_rules, "pysubgroup": rule_miners.subgroups}


def discover(world, proposer, **settings):
    """The CPU seconds that the loop took, its findings, and each one's overlap with each hidden rule."""
    options = RunOptions.of(
        world.events, world.items, world.users, proposer="search", quiet=True, report=False, **settings
    )
    began = sum(os.times()[:4])
    with tempfile.TemporaryDirectory() as folder, closing(proposer):
        findings = runner.start(Path(folder), options, proposer, Progress(quiet=True)).findings
    seconds = sum(os.times()[:4]) - began
    return seconds, findings, overlaps_of(world, covers_of(world, findings))


def covers_of(world, findings, enrichment=None):
    """For each finding, which items it names for each of the judged users."""
    population = enriched(RunOptions.of(world.events, world.items, world.users).load().population, enrichment)
    judged, catalogue = np.arange(min(JUDGED_USERS, len(world.users))), Catalogue(population)
    sandbox = Sandbox(Interpreter.local(), population.item_ids, population.item_columns)
    outputs = (sandbox.run(finding.code, population.histories.take(judged)) for finding in findings)
    sets = (Restrictions.from_output(catalogue, output, folds_of(population)[judged]) for output in outputs)
    return [each.contains(judged, np.arange(catalogue.size)) for each in sets]


def overlaps_of(world, covers):
    overlaps = [overlap(cover, rule.cover, world.popularity) for cover in covers for rule in world.rules]
    return np.reshape(overlaps, (len(covers), len(world.rules)))


def tally(overlaps):
    """Hidden rules, those found, reports, those that match nothing, and those that repeat a match."""
    matches = overlaps >= MATCH
    found, unmatched = int(matches.any(axis=0).sum()), int((~matches.any(axis=1)).sum())
    return matches.shape[1], found, len(matches), unmatched, max(len(matches) - unmatched - found, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 108))
    parser.add_argument(
        "--methods", nargs="+", choices=[*PROPOSERS, *MINERS], default=["search", "blind", *MINERS]
    )
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--per-round", type=int, default=4)
    parser.add_argument("--misses", action="store_true", help="list missed rules and unmatched findings")
    flags = parser.parse_args()
    totals = {method: np.zeros(6) for method in flags.methods}
    for seed in flags.seeds:
        world = hidden_world(seed)
        for method in flags.methods:
            if method in MINERS:
                seconds, overlaps = MINERS[method](world)
            else:
                sizes = {"rounds": flags.rounds, "per_round": flags.per_round}
                seconds, findings, overlaps = discover(world, PROPOSERS[method](), **sizes)
                if flags.misses:
                    list_misses(world, findings, overlaps)
            totals[method] += (*tally(overlaps), seconds)
            print(f"seed {seed}, {method}: {tally(overlaps)} in {seconds:.0f} s", flush=True)
    print("\n| Method | Rules found | Reports | Match no rule | Redundant | CPU seconds a world |")
    print("| --- " * 6 + "|")
    for method, (rules, found, reports, unmatched, redundant, seconds) in totals.items():
        print(
            f"| {method} | {found:.0f} of {rules:.0f} ({found / rules:.0%}) | {reports:.0f} | "
            f"{unmatched:.0f} ({unmatched / max(reports, 1):.0%}) | {redundant:.0f} | "
            f"{seconds / len(flags.seeds):.0f} |"
        )


def list_misses(world, findings, overlaps):
    for rule, best in zip(world.rules, overlaps.max(axis=0, initial=0), strict=True):
        if best < MATCH:
            print(f"  missed ({best:.2f}): {rule.text}, lift {rule.lift:.1f}, scope {rule.scope_share:.0%}")
    for finding, best in zip(findings, overlaps.max(axis=1), strict=True):
        if best < MATCH:
            print(f"  unmatched: {finding.name}, added lift {finding.added_lift:.2f}, overlap {best:.2f}")


if __name__ == "__main__":
    main()
