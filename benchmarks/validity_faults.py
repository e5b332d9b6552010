"""Each known way to a wrong verdict: a trial that shows it, and the one defence that prevents it.

A trial takes a random generator and `defended`, and says whether the verdict was wrong.
"""

import math
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import numpy as np

from agent.engine.ledger import Ledger
from agent.engine.paper import paper_patterns
from benchmarks import validity_worlds as worlds
from benchmarks.simulated_runs import Overfitter, judge, run_loop
from benchmarks.validity_worlds import rule
from certifier import pools

NO_CLOCKS = {"agent.tasks.next_items.witnesses.followed": lambda _: ()}
NO_IMPUTING = {"agent.tasks.next_items.task.NextItems._used_up": lambda *_: None}
NO_FLOOR = {"agent.tasks.next_items.overlap._floor": lambda *_: 1.0}
NO_BUDGET = {
    "certifier.fdr.log_threshold": lambda hypotheses, discoveries, alpha: -math.log(alpha),
    "certifier.study.Study._log_weight": lambda *_: 0.0,
}
NO_DAMPING = {
    "certifier.betting.DAMPING": 1e-9,
    "certifier.batch.significance_pools": lambda order, scope, *_: pools.significance_pools(order, scope),
}


def switched_off(patches, defended):
    stack = ExitStack()
    for target, value in ({} if defended else patches).items():
        stack.enter_context(patch(target, value))
    return stack


def any_certified(log, codes, patches, defended):
    with switched_off(patches, defended):
        patterns = judge(log, {f"rule_{n}": code for n, code in enumerate(codes)})
    assert not any(pattern.verdict == "invalid" for pattern in patterns), patterns
    return any(pattern.certified for pattern in patterns)


def verdict(log, code, defended):
    """Under the default, or else under the paper's Algorithm 1."""
    return (judge(log, {"rule": code}) if defended else paper_patterns(log, [("rule", code)], 0.05, 0.1))[
        0
    ].verdict


def modest_lift(rng, defended):
    code = rule("items.where(group=x.last.group)", "x.user.tag < 20")
    return verdict(worlds.noise(rng, 2000, follow=0.15), code, defended) != "unit-specific"


def feedback(rng, defended):
    def reopen(ledger, *arguments, original=Ledger.open):
        return range(original(ledger, *arguments).start)

    log = worlds.noise(rng)
    with switched_off({"agent.engine.ledger.Ledger.open": reopen}, defended):
        return bool(run_loop(log, Overfitter(log, 2), proposer="search", rounds=2, per_round=3).certified)


def many_nulls(rng, defended, count=100):
    codes = [rule(f"items.where(group={n % 17})", f"x.user.tag == {n % 40}") for n in range(count)]
    return any_certified(worlds.noise(rng, 1000), codes, NO_BUDGET, defended)


def calendar(rng, defended, *, days, users, scope="True"):
    codes = [rule("items.where(group=x.user.period)", scope)]
    return any_certified(worlds.clock(rng, users, days), codes, NO_CLOCKS, defended)


def diluted_calendar(rng, defended):
    codes = [rule("items.where(group=x.user.period if x.user.tag < 4 else x.user.decoy)")]
    return any_certified(worlds.clock(rng, 20_000, 1), codes, NO_CLOCKS, defended)


def not_seen_yet(rng, defended, *, repeats):
    codes = [rule("items.all().top(100) - items.of(x.history)")]
    return any_certified(worlds.used_up(rng, repeats=repeats), codes, NO_IMPUTING, defended)


def depletion(rng, defended):
    codes = [
        rule("items.all().top(10)", "len(x.history) < 8"),
        rule("items.all() - items.all().top(100)", "len(x.history) > 40"),
        rule("items.all().top(10) if len(x.history) < 15 else items.all() - items.all().top(100)"),
    ]
    return any_certified(worlds.used_up(rng), codes, NO_FLOOR, defended)


def nearly_constant(rng, defended):
    odd = "x.user.badge == 0 and x.now.day < 13"
    code = rule(
        f"items.between('group', 10, 20) if {odd} else items.between('group', 0, 9)", "x.user.tag == 0"
    )
    return verdict(worlds.campaign(rng, 8000), code, defended) != "glocal"


def sparse_confound(rng, defended):
    code = rule("items.between('group', x.user.badge % 6, x.user.badge % 6 + 4)", "x.user.tag == 0")
    return verdict(worlds.campaign(rng, 20_000, follow=0.07), code, defended) in ("glocal", "unit-specific")


def outcome_size(rng, defended):
    sets = "items.between('group', 0, 0)", "items.between('group', 1, 2)", "items.between('group', 3, 6)"
    return any_certified(
        worlds.activity(rng), [rule(s, "x.user.heavy == 1") for s in sets], NO_DAMPING, defended
    )


def repeat_buying(rng, defended):
    # Looking up another fold's table lets a user's own history into the counts.
    own_fold_counted = {
        "agent.engine.vault.folds_of": lambda population: (population.user_keys % 5 + 1).astype(np.int8) % 5
    }
    return any_certified(
        worlds.habits(rng), [rule("items.chosen_with(x.last, 20)")], own_fold_counted, defended
    )


def false_story(rng, defended):
    code = rule("items.of([event for event in x.history if event.time.weekday() == 1])")
    return judge(worlds.habits(rng), {"tuesday": code}, findings=defended)[0].is_finding


FAULTS = {
    "A real lift of 2.4 is missed": ("betting", modest_lift),
    "A proposer overfits the feedback": ("sealed banks", feedback),
    "100 false rules at once": ("e-BH", many_nulls),
    "A monthly calendar passes as a mechanism": ("contemporaries", partial(calendar, days=28, users=2000)),
    "So does a daily one": (
        "contemporaries",
        partial(calendar, days=1, users=2500),
    ),
    "So does one that a tenth of the sets follow": ("contemporaries", diluted_calendar),
    **{
        f"Popular minus seen, {share:.0%} repeats": (
            "seen items imputed",
            partial(not_seen_yet, repeats=share),
        )
        for share in (0, 0.03, 0.1)
    },
    "Depletion passes as a segment's taste": ("the floor", depletion),
    "A real constant rule with 1% odd sets is rejected": ("the claim", nearly_constant),
    "A confound with sparse hits is certified": ("the claim", sparse_confound),
    "Outcome size gives activity away": ("damping and strata", outcome_size),
    "Repeat buying passes as co-occurrence": ("own fold left out", repeat_buying),
    "Rebuying on a Tuesday is a finding": ("the baseline", false_story),
}
