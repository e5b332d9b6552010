"""Runs the product's own loop, sandbox and log on a data set that is already in memory."""

import json
import re
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from agent.cli.progress import Progress
from agent.data.arrays import owners
from agent.engine import runner
from agent.engine.ledger import schedule_for
from agent.engine.options import RunOptions
from agent.log.dialogue import Reply, Request, ToolCall
from agent.log.events import Finished, Shortlisted, Weights
from agent.proposers.listed import FilesProposer, ListingProposer
from benchmarks.validity_worlds import TAGS, rule


class NoFindings:
    """For simulations of certificates alone, which can save the cost of findings."""

    def __init__(self, *_):
        pass

    def leads(self, *_):
        return []

    def splits(self, _):
        return []

    def review(self, *_):
        return {}

    def derive(self, *_):
        return []

    def shortlist(self, _):
        return Shortlisted(shares={}, references={})

    def conclude(self, *_):
        return Finished(novelty={}, weights=Weights(findings={}), worth=None)


def run_loop(dataset, proposer, /, *, findings=False, **options):
    options = RunOptions.of(workers=1, **options)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        if not findings:
            stack.enter_context(patch("agent.engine.loop.analyst_for", NoFindings))
        return runner.start(Path(folder) / "run", options, proposer, Progress(quiet=True), dataset)


def judge(dataset, hypotheses, **options):
    """The patterns that `nxn certify` gives."""
    proposer = FilesProposer(list(hypotheses.items()))
    return run_loop(dataset, proposer, hypotheses=hypotheses, **options).patterns


class Overfitter(ListingProposer):
    """Reads every opened outcome, far more than a briefing shows, and writes the noise into its rules.

    Its rules turn on `badge`, which nothing depends on, so all are false. `extra` adds others by round.
    """

    def __init__(self, dataset, rounds, extra=None):
        self._dataset, self._extra = dataset, extra or {}
        self._schedule = schedule_for(dataset.population, rounds)

    def hypotheses(self, briefing):
        population, schedule = self._dataset.population, self._schedule
        count = schedule.open + sum(n for after, n in schedule.round_banks.items() if after < briefing.round)
        opened = np.argsort(population.user_keys, kind="stable")[:count]
        outcomes = self._dataset.outcomes.take(opened)
        badge = population.histories.user_columns["badge"].codes[opened][owners(outcomes.offsets)] - 1
        hits = np.zeros((TAGS, 20))
        np.add.at(hits, (badge, outcomes.item % 20), 1)
        expected = np.outer(hits.sum(axis=1), hits.sum(axis=0)) / hits.sum()
        luck = (hits - expected) / np.sqrt(expected + 1e-9)
        # A segment rule needs only one test to pass, so most of the budget goes to those.
        codes = [rule(f"items.where(group={luck.argmax(axis=1).tolist()}[x.user.badge])")]
        luckiest = zip(*np.divmod(np.argsort(-luck, axis=None, kind="stable")[:200], 20), strict=True)
        codes += [rule(f"items.where(group={group})", f"x.user.badge == {b}") for b, group in luckiest]
        tried = {pattern.code for pattern in briefing.earlier}
        false = [{"name": "false", "code": code} for code in codes if code not in tried]
        return (self._extra.get(briefing.round, []) + false)[: briefing.wanted]


class TrialOverfitter(Overfitter):
    """Spends every tool call on trials of its luckiest rules, and registers those that did best."""

    def requests(self, briefing):
        return [Request(wanted=briefing.wanted, calls_left=briefing.tool_calls)]

    def send(self, request, briefing):
        candidates = self.hypotheses(replace(briefing, wanted=briefing.tool_calls))
        if not request.messages:
            arguments = (json.dumps({"code": candidate["code"]}) for candidate in candidates)
            calls = (ToolCall(id=str(n), name="try_hypothesis", arguments=a) for n, a in enumerate(arguments))
            return Reply(text="", calls=tuple(calls))
        found = (re.search(r", z (-?[\d.]+\d)", result.content) for result in request.messages[1:])
        ranked = sorted(
            zip(candidates, found, strict=True), key=lambda pair: -float(pair[1][1]) if pair[1] else 0
        )
        return Reply(text=json.dumps({"hypotheses": [candidate for candidate, _ in ranked]}))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))
