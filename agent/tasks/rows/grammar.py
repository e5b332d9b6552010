"""The conditions and outcome sets that can be written from the units' own columns, values and words."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, product
from math import inf, nextafter
from typing import Any

import numpy as np

from agent.data.arrays import Column, Histories
from agent.data.outcome import Outcome
from agent.data.privacy import MIN_SHARERS, Gate
from agent.data.profile import ColumnSummary, rounded
from agent.hypotheses.grammar import Condition, Grammar, Source, Term, literal
from agent.tasks.rows.columns import is_prose
from sandbox.guest import texts
from sandbox.guest.rules import VALUE

MAX_VALUES, MAX_LITERAL = 40, 60
ALL_CUTS, CUTS = 400, (3, 24)
"""Numbers share so many cuts, with a least and a most for each column."""
FINE_CUTS = 100
FEW_NUMBERS = 12
"""A number column with at most this many values is treated as categories too."""
ALL_WORDS, ALL_PHRASES = 600, 200
USUAL_WORD = 0.2
"""A word in so many texts is worth a condition that it is absent, and may point to the outcome's own."""
MEASURES: tuple[Source, ...] = ("length", "longest_number", "capitals")
EVENT_WORDS = 100


def build_grammar(
    outcome: Outcome, summaries: tuple[ColumnSummary, ...], sample: Histories, everyone: Histories, gate: Gate
) -> Grammar:
    """`sample` stands for `everyone`, but for which columns have a blank."""
    columns = sample.user_columns
    prose = [name for name, column in everyone.user_columns.items() if is_prose(column)]
    ordered = [name for name, column in columns.items() if column.kind in ("number", "date")]
    most_cuts = int(np.clip(ALL_CUTS // max(len(ordered), 1), *CUTS))
    conditions, finer = list[Condition](), list[Condition]()
    terms = list(_constant_terms(outcome))
    for summary in summaries:
        name = summary.name
        if summary.table == "event":
            conditions += _ever(summary, sample, gate)
            continue
        has_blank = not everyone.user_columns[name].codes.all()
        if summary.missing_share * len(sample) >= MIN_SHARERS:
            conditions.append(Condition(f"x.{name} is None", "user", name, "blank", None))
        if name in ordered and summary.distinct > 2:
            conditions += _cut_conditions(name, columns[name], most_cuts, has_blank, gate)
            finer += _cut_conditions(name, columns[name], min(FINE_CUTS, 8 * most_cuts), has_blank, gate)
        if name in prose:
            cells = [columns[name].values[code] for code in columns[name].codes.tolist()]
            conditions += _text_conditions(name, cells, len(prose))
            terms += _word_terms(name, cells, outcome)
        elif name not in ordered or summary.distinct <= FEW_NUMBERS:
            conditions += _value_conditions(summary)
            terms += _own_terms(summary, outcome)
    distinct = dict.fromkeys(conditions)
    return Grammar(tuple(distinct), tuple(terms), finer=tuple(c for c in finer if c not in distinct))


def value_condition(column: ColumnSummary, value: Any) -> Condition:
    cell, text = f"x.{column.name}", literal(value)
    code = f"{text} in ({cell} or ())" if column.kind == "tags" else f"{cell} == {text}"
    return Condition(code, "user", column.name, "==", value)


def _constant_terms(outcome: Outcome) -> Iterator[Term]:
    for name in outcome.classes:
        yield Term(f"outcomes.of({literal(name)})", VALUE, ("where", name.lower()))
    for cut in outcome.cuts:
        yield Term(f"outcomes.above({cut})", VALUE, ("between", nextafter(cut, inf), inf))
        yield Term(f"outcomes.at_most({cut})", VALUE, ("between", -inf, cut))


def _value_conditions(column: ColumnSummary) -> Iterator[Condition]:
    for value, share in column.common[:MAX_VALUES]:
        if len(str(value)) <= MAX_LITERAL:
            yield value_condition(column, value)
            if column.kind != "tags" and column.distinct > 2 and share >= 0.05:
                yield Condition(f"x.{column.name} != {literal(value)}", "user", column.name, "!=", value)


def _cut_conditions(name: str, column: Column, most: int, has_blank: bool, gate: Gate) -> Iterator[Condition]:
    codes = np.sort(column.codes[column.codes > 0])
    if len(codes) < 2 * MIN_SHARERS:
        return
    few = np.unique(codes)[1:]
    # The ends are cut more finely, since a rule is often about the few with most or least.
    shares = (1 - np.cos(np.pi * np.arange(1, most + 1) / (most + 1))) / 2
    picked = few if len(few) <= most else codes[(shares * len(codes)).astype(int)]
    values = [column.values[code] for code in picked.tolist() if code > codes[0]]
    if column.kind == "date":
        cuts = [value[:10] if gate.shows("user", name, value) else f"{value[:7]}-01" for value in values]
    else:
        spread = values[-1] - values[0] if values else 0
        cuts = [
            v
            if len(few) <= most and gate.shows("user", name, v)
            else gate.cut("user", name, rounded(v, min(abs(v), spread) or spread))
            for v in values
        ]
    known = f"x.{name} is not None and " if has_blank else ""
    for cut in dict.fromkeys(cuts):
        yield Condition(f"{known}x.{name} >= {literal(cut)}", "user", name, ">=", cut)
        if len(few) >= FEW_NUMBERS or cut != cuts[0]:  # Otherwise it names one value, and `==` is plainer.
            yield Condition(f"{known}x.{name} < {literal(cut)}", "user", name, "<", cut)


def shared_phrases(cells: list[str | None], size: int) -> list[tuple[str, int]]:
    """The runs of `size` words that 10 of these texts have, with their counts, the commonest first."""
    counts: Counter[str] = Counter()
    for found in map(texts.words, cells):
        counts.update(
            set(found) if size == 1 else {f"{a} {b}" for a, b in pairwise(found) if (a + b).isalnum()}
        )
    shared = ((phrase, n) for phrase, n in counts.items() if n >= MIN_SHARERS and len(phrase) <= MAX_LITERAL)
    return sorted(shared, key=lambda pair: (-pair[1], pair[0]))


def phrase_condition(name: str, phrase: str) -> Condition:
    return Condition(f"has(x.{name}, {literal(phrase)})", "user", name, "has", phrase)


def _text_conditions(name: str, cells: list[str | None], columns: int) -> Iterator[Condition]:
    phrases = (
        shared_phrases(cells, 1)[: ALL_WORDS // columns] + shared_phrases(cells, 2)[: ALL_PHRASES // columns]
    )
    for phrase, count in (pair for pair in phrases if pair[1] < len(cells)):
        yield (condition := phrase_condition(name, phrase))
        if count >= USUAL_WORD * len(cells):
            yield Condition(f"not {condition.code}", "user", name, "lacks", phrase)
    for measure in MEASURES:
        sizes = list(map(texts.HELPERS[measure], cells))
        for size in np.unique(
            np.quantile(sizes, (0.1, 0.25, 0.5, 0.65, 0.75, 0.8, 0.85, 0.9, 0.95), method="lower")
        ).tolist():
            if (cut := rounded(size, size)) > min(sizes):
                yield Condition(f"{measure}(x.{name}) >= {cut}", measure, name, ">=", cut)
                yield Condition(f"{measure}(x.{name}) < {cut}", measure, name, "<", cut)


def _own_terms(column: ColumnSummary, outcome: Outcome) -> Iterator[Term]:
    """The outcome may be a value that the row itself holds. With two classes, plain rules say as much."""
    alike = {str(value).lower() for value, _ in column.common} & {name.lower() for name in outcome.classes}
    if len(alike) > 2:
        yield Term(f"outcomes.of(x.{column.name})", VALUE)


def _word_terms(name: str, cells: list[str | None], outcome: Outcome) -> Iterator[Term]:
    """Of those that pick the same word out, only the plainest."""
    classes, seen = {name.lower() for name in outcome.classes}, set()
    usual = [word for word, count in shared_phrases(cells, 1) if count >= USUAL_WORD * len(cells)]
    for side, word in product(
        ("word_before", "word_after"), sorted(usual, key=lambda word: not word.isalnum())
    ):
        picked = tuple(texts.HELPERS[side](cell, word) for cell in cells[:500])
        beside = Counter(filter(None, picked))
        if (
            picked not in seen
            and len(classes & set(beside)) > 1
            and 2 * sum(beside[c] for c in classes) > beside.total()
        ):
            seen.add(picked)
            yield Term(f"outcomes.of({side}(x.{name}, {literal(word)}))", VALUE)


def _ever(column: ColumnSummary, sample: Histories, gate: Gate) -> Iterator[Condition]:
    """That a history holds a value, or a word of an item's name."""
    name, cells = column.name, sample.event_columns[column.name]
    if is_prose(cells):
        shown = [text if gate.shows("event", name, text) else None for text in cells.values]
        weights = np.bincount(cells.codes, minlength=len(shown)).tolist()
        counts: Counter[str] = Counter()
        for text, weight in zip(shown, weights, strict=True):
            counts.update(
                dict.fromkeys(
                    (word for word in texts.words(text) if word.isalpha() and len(word) > 2), weight
                )
            )
        for word, _ in counts.most_common(EVENT_WORDS):
            yield Condition(
                f"any(has(e.{name}, {literal(word)}) for e in x.history)", "ever", name, "has", word
            )
    elif column.kind != "number":
        for value, _ in column.common[:MAX_VALUES]:
            test = (
                f"{literal(value)} in (e.{name} or ())"
                if column.kind == "tags"
                else f"e.{name} == {literal(value)}"
            )
            yield Condition(f"any({test} for e in x.history)", "ever", name, "==", value)
