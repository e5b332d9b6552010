"""The conditions and item sets that can be written from a log's own columns and values."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from agent.data.arrays import Histories
from agent.data.profile import ColumnSummary, Profile, rounded
from agent.hypotheses.grammar import Condition, Grammar, Source, Term, literal

MAX_SCOPE_VALUES = 40
MAX_LITERAL = 60
MAX_COLUMNS = 24
"""Of each table; the fullest columns are kept."""
MIN_SCOPE_SHARE = 0.005
USUAL_NUMBER = 0.2
"""If one number has this share of the choices, as the present year has, equality is worth trying."""
FEW_NUMBERS = 12
"""A number column with at most this many values is treated as categories too."""


def build_grammar(profile: Profile, histories: Histories) -> Grammar:
    def fullest(table: str) -> list[ColumnSummary]:
        columns = [c for c in profile.columns if c.table == table and c.distinct + bool(c.missing_share) > 1]
        return sorted(columns, key=lambda c: round(c.missing_share, 1))[:MAX_COLUMNS]

    items, users = fullest("item"), fullest("user")
    conditions = [c for column in users + items + fullest("event") for c in _column_conditions(column)]
    conditions += _history_conditions(histories)
    terms: list[Term] = []
    for column in items:
        terms += (
            _word_terms(column, items) if _is_prose(column, profile.items) else _personal_terms(column, users)
        )
        terms += _constant_terms(column)
    if any(_is_prose(column, profile.items) for column in items):  # Plain columns have plainer terms.
        terms += (Term(f"items.like({seeds}, 20)", "most alike") for seeds in ("x.last", "x.history[-5:]"))
    terms += _behaviour_terms(profile.few_repeats)
    return Grammar(tuple(dict.fromkeys(conditions)), tuple(dict.fromkeys(terms)))


def _values(column: ColumnSummary) -> list[tuple[Any, float]]:
    if column.kind == "number" and column.distinct > FEW_NUMBERS:
        return []
    return [(value, share) for value, share in column.common if len(str(value)) <= MAX_LITERAL]


def _is_prose(column: ColumnSummary, items: int) -> bool:
    """Titles and descriptions: nearly one value for each item, in several words."""
    spaced = sum(" " in str(value) for value, _ in column.common)
    return column.kind == "text" and column.distinct > items / 2 and spaced > len(column.common) / 2


def _column_conditions(column: ColumnSummary) -> Iterator[Condition]:
    source: Source = "user" if column.table == "user" else "last"
    cell = f"x.{source}.{column.name}"
    for value, share in _values(column)[:MAX_SCOPE_VALUES]:
        if not MIN_SCOPE_SHARE <= share < 0.95:
            continue
        yield from value_conditions(column, value)
    known = f"{cell} is not None and " if column.missing_share else ""
    for cut in column.quantiles:
        yield Condition(f"{known}{cell} >= {cut}", source, column.name, ">=", cut)
        yield Condition(f"{known}{cell} < {cut}", source, column.name, "<", cut)


def value_conditions(column: ColumnSummary, value: Any) -> Iterator[Condition]:
    source: Source = "user" if column.table == "user" else "last"
    cell, text = f"x.{source}.{column.name}", literal(value)
    code = f"{text} in ({cell} or ())" if column.kind == "tags" else f"{cell} == {text}"
    yield Condition(code, source, column.name, "==", value)
    if column.table == "item" and column.distinct <= 2000:
        yield Condition(f'x.top("{column.name}") == {text}', "top", column.name, "==", value)


def value_term(column: str, value: Any) -> Term:
    return Term(f"items.where({column}={literal(value)})", column, ("where", value))


def word_term(column: str, word: str) -> Term:
    return Term(f'items.matching("{column}", {literal(word)})', column, ("matching", word))


def _history_conditions(histories: Histories) -> Iterator[Condition]:
    for cut in np.quantile(np.diff(histories.offsets), (0.25, 0.5, 0.75), method="lower").tolist():
        yield Condition(f"len(x.history) >= {cut}", "length", None, ">=", cut)
        yield Condition(f"len(x.history) < {cut}", "length", None, "<", cut)
    for month in np.unique(histories.now.astype("M8[us]").astype("M8[M]").astype(int) % 12 + 1).tolist():
        yield Condition(f"x.now.month == {month}", "month", None, "==", month)
    yield Condition("x.now.weekday() >= 5", "weekday", None, ">=", 5)
    yield Condition("x.now.hour < 12", "hour", None, "<", 12)
    yield Condition("x.now.hour >= 18", "hour", None, ">=", 18)


def _constant_terms(column: ColumnSummary) -> Iterator[Term]:
    name = column.name
    for value, _ in _values(column):
        yield value_term(name, value)
    for cut in column.quantiles:
        yield Term(f'items.between("{name}", {cut}, 1e99)', name, ("between", cut, 1e99))
        yield Term(f'items.between("{name}", -1e99, {cut})', name, ("between", -1e99, cut))


def _word_terms(column: ColumnSummary, item_columns: list[ColumnSummary]) -> Iterator[Term]:
    name = column.name
    numbers = {str(value) for other in item_columns if other.kind == "number" for value, _ in other.common}
    for end, place in (("[:1]", 0), ("[-1:]", -1)):
        # A title that ends in "(2013)" would pass off the year, which has its own column, as a word.
        ends = [(re.findall(r"\w+", value) or [""])[place] for value, _ in column.common]
        if 2 * sum(word in numbers for word in ends) <= len(ends):
            yield Term(f'items.matching("{name}", (x.last.{name} or "").split(){end})', name)
    words = Counter(w for value, _ in column.common for w in re.findall(r"[^\W\d]{4,30}", value.lower()))
    for word, count in words.most_common(MAX_SCOPE_VALUES):
        if count > 1:
            yield word_term(name, word)


def _personal_terms(column: ColumnSummary, user_columns: list[ColumnSummary]) -> Iterator[Term]:
    name, last = column.name, f"x.last.{column.name}"
    values = {value for value, _ in _values(column)}
    if values:
        for choice in (last, f'x.top("{name}")', f'x.top("{name}", 3)', f"[e.{name} for e in x.history]"):
            yield Term(f"items.where({name}={choice})", name)
    elif column.common and column.common[0][1] > USUAL_NUMBER:
        yield Term(f"items.where({name}={last})", name)
    for other in user_columns:
        if column.kind != "number" and 2 * len(values & {v for v, _ in other.common}) > len(other.common):
            yield Term(f"items.where({name}=x.user.{other.name})", name)
    if column.quantiles:
        low, _, median, _, high = column.quantiles
        ranges = [(last, "1e99"), ("-1e99", last)]
        if low > 0 and high > 3 * low:  # Prices and the like are close by ratio, not by difference.
            ranges += [(f"{last} / {ratio}", f"{last} * {ratio}") for ratio in (1.1, 1.25, 1.5, 2)]
        else:
            spread = high - low or abs(median) or 1
            widths = [rounded(spread * share, spread) for share in (0.04, 0.08, 0.15, 0.3)]
            ranges += [(f"{last} - {width}", f"{last} + {width}") for width in widths]
        for start, end in ranges:
            code = f'items.between("{name}", {start}, {end})'
            guarded = f"({code} if {last} is not None else items.none())"
            yield Term(guarded if column.missing_share else code, name)


def _behaviour_terms(few_repeats: bool) -> Iterator[Term]:
    for seeds, sizes in (("x.last", (10, 50)), ("x.history[-5:]", (10, 50)), ("x.history", (10, 50, 200))):
        for k in sizes:
            yield Term(f"items.chosen_with({seeds}, {k})", "chosen together")
    for seeds in ("x.last", "x.history[-5:]"):
        yield Term(f"items.chosen_after({seeds}, 20)", "chosen together")
    if not few_repeats:
        yield Term("items.of(x.history)", "own items")
        yield Term("items.of(x.basket)", "own items")
