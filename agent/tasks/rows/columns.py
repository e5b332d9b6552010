"""Which of a unit's columns a rule may read: no id, and none that gives the outcome away."""

import re

import numpy as np

from agent.data.arrays import Column
from agent.data.columns import NO_NUMBER
from agent.data.names import is_id_name, usual
from certifier.pools import Ints
from sandbox.guest.texts import words

PROSE_WORDS, PROSE_VALUES = 3, 50
"""Free text has so many words in most of its values, and more values than a category has."""
ONE_TOKEN = re.compile(r"[!-~]+")
FEW_IDS = 50
"""With no more values, a column such as `store_id` is a category."""
CLASS_LEAK, NUMBER_LEAK = 0.08, 0.04
"""A column gives the outcome away if neighbours in its order differ so little, against any two units."""
FEWEST_CASES = 10
GRADES, LARGEST_GRADE = 4, 0.6


def is_prose(column: Column) -> bool:
    sample = column.values[1 :: 1 + len(column.values) // 500]
    if column.kind != "text" or len(column.values) <= PROSE_VALUES:
        return False
    return 2 * sum(
        len(words(text)) >= PROSE_WORDS and not ONE_TOKEN.fullmatch(text) for text in sample
    ) > len(sample)


def is_id(name: str, column: Column) -> bool:
    """By its name, or because it is a code that hardly repeats, or counts the rows."""
    values, cells = len(column.values) - 1, np.count_nonzero(column.codes)
    if (values <= FEW_IDS and values < cells) or column.kind in ("date", "tags"):
        return False
    if is_id_name(name) or usual("user", [name]):
        return True
    if values < 0.9 * cells or is_prose(column):
        return False
    if column.kind == "text":
        return True
    return values == cells and column.values[-1] - column.values[1] == values - 1


def gives_away(column: Column, outcome: Column, is_number: bool, opened: Ints) -> bool:
    """`opened` holds the units that are open from the start, in random order."""
    codes = column.codes[opened] > 0 if is_prose(column) else column.codes[opened]
    values = outcome.codes[opened][np.argsort(codes, kind="stable")]
    counts = np.bincount(values)
    if len(values) - counts.max() < FEWEST_CASES:
        return False
    if is_number:
        ranks = (np.cumsum(counts) - counts / 2)[values]
        return bool(np.square(np.diff(ranks)).mean() < NUMBER_LEAK * 2 * ranks.var())
    by_chance = 1 - np.square(counts / len(values)).sum()
    return bool((np.diff(values) != 0).mean() < CLASS_LEAK * by_chance) and not _is_graded(column, outcome)


def _is_graded(column: Column, outcome: Column) -> bool:
    """Grades from A to F that decide the outcome are a rule. A reason for leaving, or a status, is a copy."""
    counts, values = np.bincount(column.codes), column.values[1:]
    several = column.kind == "text" and len(values) >= max(GRADES, len(outcome.values))
    has_blank = bool(counts[0]) or any(str(value).lower() in NO_NUMBER for value in values)
    return several and not has_blank and counts.max() < LARGEST_GRADE * counts.sum()
