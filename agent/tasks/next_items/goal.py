"""Finds the columns and values that `--goal` names, so that it steers the leads with no model."""

import calendar
from collections.abc import Iterator
from typing import Any

from agent.data.arrays import Column
from agent.data.dataset import Population
from agent.data.labels import name_column
from agent.data.profile import ColumnSummary, Profile
from agent.hypotheses.grammar import Condition, Grammar, Term
from agent.hypotheses.likeness import words_of
from agent.tasks.goal import Goal
from agent.tasks.next_items.grammar import MAX_LITERAL, value_conditions, value_term, word_term

MAX_VALUES = 40
"""Of one column."""
CLOCKS = {
    "month": "month season seasonal",
    "weekday": "weekend weekday",
    "hour": "hour morning evening night",
}


def steered(grammar: Grammar, goal: str | None, profile: Profile, population: Population) -> Grammar:
    """With the parts that the goal names in focus. A value that was too rare for the grammar joins it."""
    if not goal:
        return grammar
    said, histories = Goal(goal), population.histories
    tables = {
        "item": population.item_columns,
        "event": histories.event_columns,
        "user": histories.user_columns,
    }
    named: dict[str, list[Condition | Term]] = {}
    for summary in profile.columns:
        name, whole = summary.name, said.names_column(summary.name)
        shown = (
            _shown_values(tables[summary.table][name], summary, population)
            if whole or summary.kind != "number"
            else []
        )
        values = [value for value in shown if said.holds(str(value), whole)][:MAX_VALUES]
        for value in values:
            terms = [value_term(name, value)] * (summary.table == "item")
            named[f"{name} {value}"] = [*value_conditions(summary, value), *terms]
        if whole and not values:
            named[name] = [c for c in grammar.conditions if c.column == name]
            named[name] += [t for t in grammar.terms if t.family == name or f"x.user.{name})" in t.code]
        if summary.table == "item" and name == name_column(population):
            taken = Goal(" ".join(named))
            words = sorted({word for value in shown for word in words_of(value)})
            for word in [w for w in words if said.holds(w) and not taken.holds(w)][:MAX_VALUES]:
                named[f"“{word}” in {name}"] = [word_term(name, word)]
    named |= dict(_clock_parts(said, grammar))
    parts = [part for found in named.values() for part in found]
    return Grammar(
        tuple(dict.fromkeys([*grammar.conditions, *(part for part in parts if isinstance(part, Condition))])),
        tuple(dict.fromkeys([*grammar.terms, *(part for part in parts if isinstance(part, Term))])),
        frozenset(part.code for part in parts),
        tuple(name for name, found in named.items() if found),
    )


def _shown_values(column: Column, summary: ColumnSummary, population: Population) -> list[Any]:
    cells = column.values[1:]
    values = sorted({tag for cell in cells for tag in cell}) if column.kind == "tags" else cells
    shows = population.gate.shows
    return [v for v in values if shows(summary.table, summary.name, v) and len(str(v)) <= MAX_LITERAL]


def _clock_parts(said: Goal, grammar: Grammar) -> Iterator[tuple[str, list[Condition | Term]]]:
    for source, words in CLOCKS.items():
        if any(map(said.holds, words.split())):
            yield f"the {source}", [c for c in grammar.conditions if c.source == source]
    for condition in grammar.conditions:
        if condition.source == "month" and said.holds(month := calendar.month_name[condition.value]):
            yield month, [condition]
