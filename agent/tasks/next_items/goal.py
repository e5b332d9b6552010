"""Finds the columns and values that `--goal` names, so that it steers the leads with no model."""

import calendar
import re
from collections.abc import Iterator
from typing import Any

from agent.data.arrays import Column
from agent.data.dataset import Population
from agent.data.labels import name_column
from agent.data.names import words_of as name_parts
from agent.data.profile import ColumnSummary, Profile
from agent.hypotheses.grammar import Condition, Grammar, Term
from agent.hypotheses.likeness import words_of
from agent.tasks.next_items.grammar import MAX_LITERAL, value_conditions, value_term, word_term

MAX_VALUES = 40
"""Of one column."""
COMMON_WORDS = """a about after again all also an and any are as at be because been before best better
    between both bought but buy buyer buyers buying buys by can choice choices choose chose client clients
    come could customer customers did do does drive each explain find first for from get go good had has
    have help how i id if in increase into is it item items know last learn less like look love m make may
    me more most my need new next no not of off on one only or other our out over pattern patterns people
    pick predict product products purchase purchases s see sell set shopper shoppers should show so some t
    take tell than that the their them then there these they thing things this those to understand up us
    user users very want was watch way we were what when where whether which who why will with would yes you
    your"""
"""Words that a goal has whatever it is about. Alone, none names a value or a part of a column's name."""
UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
"""Scripts that put no space between words."""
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


class Goal:
    def __init__(self, text: str) -> None:
        self._text, self._words = text.lower(), _words(text)
        self._common = set(COMMON_WORDS.split())

    def holds(self, text: str, however_common: bool = False) -> bool:
        """Whether the goal has these words in a row, whatever their case or number."""
        if UNSPACED.search(text):
            return text.lower() in self._text
        words = _words(text)
        if not words or not (however_common or any(w not in self._common and not w.isdigit() for w in words)):
            return False
        runs = (self._words[start : start + len(words)] for start in range(len(self._words) - len(words) + 1))
        return any(all(map(_is_same_word, words, run)) for run in runs)

    def names_column(self, name: str) -> bool:
        """As "prices" names `UnitPrice`."""
        return self.holds(name) or any(len(part) > 2 and self.holds(part) for part in name_parts(name))


def _words(text: str) -> list[str]:
    return words_of(text.replace("_", " "))


def _is_same_word(first: str, second: str) -> bool:
    """Or one is the other's English plural."""
    short, long = sorted((first, second), key=len)
    if long[:1] != short[:1] or len(short) < 3:
        return short == long
    ending = "es" if short.endswith(("s", "x", "z", "ch", "sh", "o")) else "s"
    return long in (short, f"{short}s", short + ending, short.removesuffix("y") + "ies")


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
