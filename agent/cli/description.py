"""`describe`: how the data was read, what it can show, and what a model would be told."""

import math
from typing import Any

from agent.data.profile import ColumnSummary
from agent.engine.executor import Threads
from agent.engine.findings.analyst import Analyst
from agent.engine.opened import Ground, Survey
from agent.engine.options import RunOptions
from agent.engine.vault import MIN_USERS
from agent.log.settings import Settings
from agent.proposers.briefing import Briefing
from agent.proposers.endpoint.messages import render_messages
from agent.terminal import printable, progress
from certifier.fdr import log_threshold
from certifier.lift import smallest_lift
from sandbox import Interpreter

SCOPES = (1, 0.2, 0.03)
BASE_RATES = (0.2, 0.05, 0.01)


def describe(**flags: Any) -> str:
    order = RunOptions.of(**flags)
    dataset, options, settings = order.load(), order.data, order.settings
    population = dataset.population
    users = len(population.user_ids)
    lines = [
        f"{users:,} users, {len(population.item_ids):,} items, "
        f"{len(population.histories.item):,} history events, {len(dataset.outcomes.item):,} held-out items",
        "",
        "How the data was read",
        *(f"  {topic}: {choice}" for topic, choice in population.choices.items()),
        "",
        "Dropped",
        *([f"  {count:,} {reason}" for reason, count in population.dropped.items()] or ["  nothing"]),
        "",
    ]
    if users < MIN_USERS:
        return printable("\n".join([*lines, f"A run needs at least {MIN_USERS} users."]))
    survey = Survey.of(dataset, settings.rounds, options.holdout)
    columns = [*map(_column, survey.profile.columns)] or ["  none; --items and --users add them"]
    lines += ["Columns", *columns, "", *_plan(survey, settings), ""]
    lines.append("What an endpoint would be sent in round 1 (the embedded model gets a shorter form)")
    for message in render_messages(_first_briefing(survey, settings)):
        lines += [f"--- {message.role}", message.content]
    return printable("\n".join(lines))


def _column(column: ColumnSummary) -> str:
    common = ", ".join(f"{value!r:.30}" for value, _ in column.common[:4])
    values = f"10% to 90%: {column.quantiles[0]} to {column.quantiles[-1]}" if column.quantiles else common
    missing = f"{column.missing_share:.0%} missing"
    return f"  {column.table} {column.name}: {column.kind}, {column.distinct:,} values, {missing}; {values}"


def _plan(survey: Survey, settings: Settings) -> list[str]:
    vault, schedule = survey.vault, survey.vault.schedule
    choices = (vault.users - schedule.open) * vault.opened_units(0, schedule.open).outcomes.sizes.mean()
    needed = log_threshold(settings.budget, 1, settings.alpha)

    def cell(scope: float, rate: float) -> str:
        lift = max(smallest_lift(choices * scope * rate, needed), settings.min_lift)
        return f"{lift:>8.2f}" if math.isfinite(lift) and lift * rate <= 1 else f"{'none':>8}"

    banks = schedule.round_banks
    between = f"{len(banks)} round banks of {sum(banks.values()):,} in all" if banks else "no round banks"
    return [
        f"Plan: {schedule.open:,} open users, {between}, a reserve of {schedule.reserve:,}.",
        "Users rarely choose an item again, so their own items are left out of the tests."
        if survey.profile.few_repeats
        else "Users often choose an item again; --target new looks at first-time choices only.",
        "",
        f"The smallest lift that this data can certify (roughly; 80% power, {settings.budget} hypotheses)",
        "  set's share of all choices" + "".join(f"{rate:>8.0%}" for rate in BASE_RATES),
        *(
            f"  {f'scope: {scope:.0%} of users':<26}" + "".join(cell(scope, r) for r in BASE_RATES)
            for scope in SCOPES
        ),
    ]


def _first_briefing(survey: Survey, settings: Settings) -> Briefing:
    ground, threads = Ground.on(survey, Interpreter.local(progress), settings.seed), Threads()
    analyst = Analyst(survey.vault, ground.world, threads.share(ground.world), threads)
    return survey.briefing(1, settings, analyst.leads(survey.grammar, [], settings.per_round), [])
