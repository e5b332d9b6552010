"""`describe`: how the data was read, what it can show, and what a model would be told."""

import math
from typing import Any

from agent.data.dataset import Dataset
from agent.data.limits import MIN_USERS
from agent.data.names import listed
from agent.data.profile import ColumnSummary
from agent.data.reading import SAFEGUARDS
from agent.engine.enrich import plan_enrichment
from agent.engine.executor import Threads
from agent.engine.findings.kinds import analyst_for
from agent.engine.ledger import schedule_for
from agent.engine.options import RunOptions
from agent.engine.screen import Screen
from agent.engine.toolbox import Toolbox
from agent.engine.vault import Vault
from agent.log.events import USUAL_PER_ROUND, Settings
from agent.log.state import pattern_of
from agent.proposers.briefing import Briefing
from agent.proposers.endpoint.context import DEFAULT_CONTEXT, prompt_room
from agent.proposers.endpoint.messages import render_messages
from agent.proposers.search import mined_proposal, searched
from agent.reporting.overview import enrichment_plan, goal_line
from agent.tasks.base import Task
from agent.terminal import printable, progress
from certifier.lift import smallest_lift
from certifier.study import Study
from sandbox import Interpreter

SCOPES = (1, 0.2, 0.03)
BASE_RATES = (0.2, 0.05, 0.01)


def describe(**flags: Any) -> str:
    options = RunOptions.of(**flags)
    dataset, data, settings = options.load(), options.data, options.settings
    population = dataset.population
    users = len(population.user_ids)
    shown = {"outcome", "where"} if population.outcome else {"holdout", "target", "min_gap", "where"}
    asked = data.model_dump(include=shown, exclude_none=True)
    asked |= {f"derived {name}": sql for name, sql in data.derivations()}
    lines = [
        _size(dataset),
        "",
        "How the data was read",
        *(f"  {topic}: {choice}" for topic, choice in (population.reading.choices | asked).items()),
        "",
        "Dropped",
        *(f"  {line}" for line in population.reading.account()),
        "",
    ]
    if acted := population.reading.safeguards:
        lines += ["Safeguards", *(f"  {reason.words(SAFEGUARDS)}" for reason in acted), ""]
    if users < MIN_USERS:
        return printable("\n".join([*lines, f"A run needs at least {MIN_USERS} users."]))
    vault = Vault(dataset, schedule_for(population, settings.rounds))
    task = vault.task(Interpreter.local(progress), data, settings)
    columns = [*map(_column, task.profile.columns)] or ["  none; --items and --users add them"]
    lines += ["Columns", *columns, "", *_plan(vault, task, settings), ""]
    if settings.goal:
        lines += [goal_line(task.grammar.goal_names, settings), ""]
    if settings.enrich:
        lines += [enrichment_plan(plan_enrichment(population, settings)[0]), ""]
    if settings.proposer != "search":
        endpoint = {"proposer": "endpoint", "per_round": flags.get("per_round") or USUAL_PER_ROUND}
        briefing = _first_briefing(vault, task, settings.model_copy(update=endpoint))
        lines.append("What an endpoint would be sent in round 1 (the embedded model gets a shorter form)")
        for message in render_messages(briefing, prompt_room(options.resources.context or DEFAULT_CONTEXT)):
            lines += [f"--- {message.role}", message.content]
    return printable("\n".join(lines))


def _size(dataset: Dataset) -> str:
    population, users = dataset.population, len(dataset.population.user_ids)
    if outcome := population.outcome:
        kind = (
            f"classes {listed(outcome.classes)}"
            if outcome.classes
            else f"a number, cut at {list(outcome.cuts)}"
        )
        since = f"; histories end on {outcome.window_start}" if outcome.window_start else ""
        return f"{users:,} {outcome.noun}s. The outcome is {outcome.name}: {kind}{since}"
    return (
        f"{users:,} users, {population.listed.sum():,} items, "
        f"{len(population.histories.item):,} history events, {len(dataset.outcomes.item):,} held-out items"
    )


def _first_briefing(vault: Vault, task: Task, settings: Settings) -> Briefing:
    """With the round's leads screened and reviewed, as in a run."""
    threads, study = Threads(), Study(settings.budget, settings.alpha, settings.min_lift)
    analyst, screen = analyst_for(vault, task, threads), Screen(vault, task, threads, study, has_model=True)
    tools = Toolbox(vault, task, analyst, screen)
    leads = list(map(mined_proposal, searched(Briefing.for_search(1, settings, tools, []))))
    earlier = [pattern_of(screened, "search") for screened, _ in screen.consider(leads, 1)]
    added = analyst.review(earlier, settings.min_lift)
    return Briefing.of(1, settings, tools, [p.model_copy(update=vars(added.get(p.name, p))) for p in earlier])


def _column(column: ColumnSummary) -> str:
    common = ", ".join(f"{value!r:.30}" for value, _ in column.common[:4])
    values = f"10% to 90%: {column.quantiles[0]} to {column.quantiles[-1]}" if column.quantiles else common
    missing = f"{column.missing_share:.0%} missing"
    return f"  {column.table} {column.name}: {column.kind}, {column.distinct:,} values, {missing}; {values}"


def _plan(vault: Vault, task: Task, settings: Settings) -> list[str]:
    schedule = vault.ledger.schedule
    choices = (vault.ledger.users - schedule.open) * vault.first_opened(schedule.open).outcomes.sizes.mean()

    def cell(scope: float, rate: float) -> str:
        lift = max(smallest_lift(choices * scope * rate, settings.budget, settings.alpha), settings.min_lift)
        return f"{lift:>8.2f}" if math.isfinite(lift) and lift * rate <= 1 else f"{'none':>8}"

    repeats = "Users often choose an item again; --target new looks at first-time choices only."
    if task.profile.few_repeats:
        repeats = "Users rarely choose an item again, so their own items are left out of the tests."
    banks, share = (
        schedule.round_banks,
        "the outcome's base rate" if task.profile.outcome else "set's share of all choices",
    )
    between = f"{len(banks)} round banks of {sum(banks.values()):,} in all" if banks else "no round banks"
    return [
        f"Plan: {schedule.open:,} open users, {between}, a reserve of {schedule.reserve:,}.",
        *([] if task.profile.outcome else [repeats]),
        "",
        f"The smallest lift that this data can certify (roughly; 80% power, {settings.budget} hypotheses)",
        f"  {share:<26}" + "".join(f"{rate:>8.0%}" for rate in BASE_RATES),
        *(
            f"  {f'scope: {scope:.0%} of users':<26}" + "".join(cell(scope, r) for r in BASE_RATES)
            for scope in SCOPES
        ),
    ]
