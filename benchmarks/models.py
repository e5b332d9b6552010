"""What a model finds beside `search`, in worlds where half of the rules lie outside the grammar.

    python -m benchmarks.models --out runs/search --proposer search
    python -m benchmarks.models --out runs/large --model NAME --base-url URL --rounds 4
    python -m benchmarks.models --out runs/example-model --seeds 100 --replay

Other flags are those of `nxn discover`. Each world's run is kept under --out, and one that is there already
is only scored. A finding is false if its true added lift, worked out from the world's own chances with the
run's other findings fitted, is under --min-lift. Seeds under 100 are for development.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np

import agent
from agent.cli.flags import add_study_flags
from benchmarks.beyond_grammar import KINDS
from benchmarks.discovery import MATCH, covers_of, list_misses, overlaps_of
from benchmarks.hidden_worlds import hidden_world
from benchmarks.simulated_runs import print_header, print_row

PASSES = 12


def true_added_lifts(world, covers):
    """Each set's true share of the choices, over its share without the rules but with the other sets."""
    truth = _shares(
        world.plain_chances * np.prod([np.where(r.cover, np.float32(r.lift), 1) for r in world.rules], axis=0)
    )
    lifts = []
    for place, cover in enumerate(covers):
        reference = _shares(world.plain_chances)
        for other in (covers[:place] + covers[place + 1 :]) * PASSES:
            reference[other] *= truth[other].sum() / reference[other].sum()
            reference = _shares(reference)
        lifts.append(truth[cover].sum() / reference[cover].sum())
    return np.array(lifts)


def _shares(chances):
    return chances / chances.sum(axis=1, keepdims=True)


def score(world, run, misses):
    covers, counts = covers_of(world, run.findings, run.enrichment), Counter()
    overlaps = overlaps_of(world, covers)
    for rule, found in zip(world.rules, (overlaps >= MATCH).any(axis=0), strict=True):
        for group in (rule.needs, "outside") if rule.needs else ("inside",):
            counts.update({group: 1, f"{group} found": int(found)})
    if misses:
        list_misses(world, run.findings, overlaps)
    false = true_added_lifts(world, covers) < run.started.settings.min_lift
    unmatched = int((overlaps < MATCH).all(axis=1).sum())
    counts.update(findings=len(covers), unmatched=unmatched, false=int(false.sum()), tokens=run.tokens)
    return counts


def row(name, counts):
    found = (f"{counts[f'{group} found']} of {counts[group]}" for group in ("outside", *KINDS, "inside"))
    print_row(
        name, *found, *(f"{counts[key]:,}" for key in ("findings", "unmatched", "false", "tokens", "seconds"))
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 106))
    parser.add_argument("--misses", action="store_true", help="list missed rules and unmatched findings")
    parser.add_argument("--replay", action="store_true", help="recompute the runs that are there")
    add_study_flags(parser)
    flags = vars(parser.parse_args())
    out, seeds, misses, replay = (flags.pop(name) for name in ("out", "seeds", "misses", "replay"))
    groups = "Outside the grammar", *map(str.capitalize, KINDS), "Inside"
    print_header("Seed", *groups, "Findings", "Match no rule", "False", "Tokens", "Seconds")
    total = Counter()
    for seed in seeds:
        world, folder = hidden_world(seed, beyond=True), out / str(seed)
        data, began = {"events": world.events, "items": world.items, "users": world.users}, time.monotonic()
        if replay:
            run = agent.replay_run(folder, **data)
        elif folder.exists():
            run = agent.load_run(folder)
            run = run if run.finished else agent.resume_run(folder, **flags | data, quiet=True)
        else:
            run = agent.run(**flags | data, out=folder, quiet=True)
        counts = Counter(seconds=round(time.monotonic() - began)) + score(world, run, misses)
        row(seed, counts)
        total += counts
    row("All", total)


if __name__ == "__main__":
    main()
