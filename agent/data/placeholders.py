"""Ids and times that stand for "not known": a guest, `(not set)`, the first day of 1970."""

import re

import numpy as np

from agent.data.arrays import Column
from certifier.clocks import DAY
from certifier.pools import Ints, Mask

WORDS = re.compile(
    r"(?i)\(?(not[ _-]?set|none|null|nil|n/?a|undefined|unknown|unassigned|missing|deleted)\)?"
    r"|\[deleted\]|\(other\)|\?+"
)
GUESTS = re.compile(
    r"(?i)(guest|anon|anonymous|walk[ _-]?in|cash|default)([ _-]?(user|customer|checkout))?(@.*)?"
)
NIL = re.compile(r"0[0-]{7,}+")
NUMBERS = re.compile(r"0+|-1|-?9{3,}")
"""These may be real ids too, so they need more evidence."""
_DAYS = """0001-01-01 1753-01-01 1899-12-30 1899-12-31 1900-01-01 1969-12-31 1970-01-01 2099-12-31 2999-12-31
    9999-01-01 9999-12-31"""
DAYS = np.array(_DAYS.split(), "M8[D]").astype(np.int64)


def is_placeholder(id: str) -> bool:
    """For an id that has very many rows."""
    return any(pattern.fullmatch(id.removesuffix(".0")) for pattern in (WORDS, GUESTS, NUMBERS, NIL))


def placeholder_users(ids: Column) -> Mask:
    """For each value. A guest account is also known by its size: no one person has so many events."""
    counts = np.bincount(ids.codes, minlength=len(ids.values))
    counts[0] = 0
    found = _matching(ids, WORDS) | _matching(ids, GUESTS)
    odd = _matching(ids, NUMBERS) | _matching(ids, NIL)
    if len(rest := np.sort(counts[~found & ~odd])) > 20:
        found |= odd & (counts > 2 * rest[-1])
        found |= (counts > 10 * rest[-2]) & (10 * counts > counts.sum())
    return found | _negative_one(ids)


def placeholder_items(ids: Column, described: list[str]) -> Mask:
    """For each value. An id that the items file describes is a real one, as the film "Unknown" is."""
    odd = _matching(ids, NUMBERS) | _matching(ids, NIL)
    numbers = {int(value) for value in ids.values[1:] if value.isdecimal() and len(value) < 20}
    for code in np.flatnonzero(odd):  # 0 is the first item where they count from 0, and 999 comes after 998.
        number = int(ids.values[code].replace("-", "")[:19])
        in_sequence = any(0 < other != number for other in numbers & {*range(number - 99, number + 100)})
        signs = (bool(described), not in_sequence)
        odd[code] = all(signs) if number else any(signs)
    known = set(described)
    return (odd | _matching(ids, WORDS) | _negative_one(ids)) & np.array([v not in known for v in ids.values])


def placeholder_times(times: Ints, present: Mask) -> Mask:
    """Rows on a day that databases use for no date, if no other row is within a year of it."""
    days = times // DAY
    found: Mask = np.isin(days, DAYS) & present
    if not found.any() or not len(rest := days[present & ~found]):
        return np.zeros(len(times), bool)
    return found & ((days < rest.min() - 366) | (days > rest.max() + 366))


def _matching(ids: Column, pattern: re.Pattern[str]) -> Mask:
    return np.array([False, *map(bool, map(pattern.fullmatch, ids.values[1:]))])


def _negative_one(ids: Column) -> Mask:
    negative = np.array([False, *(value.startswith("-") for value in ids.values[1:])])
    return negative & (negative.sum() == 1) & _matching(ids, NUMBERS)
