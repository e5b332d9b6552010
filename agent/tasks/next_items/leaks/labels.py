"""A label that names a value of a column, such as a favourite category: is it read off the later events?

A real taste fits the holdout too. So each account of the label is fitted, and the likeliest wins.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from agent.data.arrays import Column, distinct, owners
from agent.tasks.next_items.leaks.sample import Sample, membership, spelling
from certifier.pools import Floats, Ints, Mask

MAX_CODED_VALUES = 100
TRUE_SHARES = (0.05, 0.15, 0.3, 0.5, 0.7, 0.9, 0.999)
"""For how many users an account holds. For the rest, the label is noise."""
TASTES = (0.03, 0.07, 0.15, 0.3, 0.5, 0.7, 0.9)
OVER_CHANCE, OVER_HONEST = 4, 2
"""In standard errors. Many pairs of columns meet the first test, and few the second."""
WEIGHING_COLUMNS = 3
COPIED_SHARE = 0.9


class Source:
    """A column of the sample's events, from which a label may have been made."""

    def __init__(self, sample: Sample, column: Column) -> None:
        self.sample, self.codes = sample, column.codes
        self.values, self.holds = membership(column)

    def tally(self, events: Any, wanted: Any, amounts: Floats | None = None) -> Floats:
        """For each user and each `wanted` value: its count in these events, or its total amount."""
        places = owners(self.sample.offsets)[events], self.codes[events]
        weights = np.ones(len(places[0])) if amounts is None else amounts[events]
        chosen = csr_array((weights, places), (len(self.sample.units), self.holds.shape[0]))
        tally: Floats = (chosen @ self.holds[:, wanted]).toarray()
        return tally

    @cached_property
    def whole_tally(self) -> Floats:
        return self.tally(slice(None), slice(None))


def label_leak(label: Column, source: Source) -> str | None:
    """Which summary of the source over the whole log the label is, if any."""
    sample, values = source.sample, source.values
    named = _named(label, values)
    literal = 2 * np.count_nonzero(named >= 0) > np.count_nonzero(label.codes)
    if not literal:
        if max(len(label.values), len(values)) > MAX_CODED_VALUES or len(values) < 2:
            return None
        named = _decoded(label, source.whole_tally)
    if len(distinct(named[named >= 0])) < 2:
        return None
    fits, later = _Accounts(source, named), sample.later
    whole = np.ones_like(later)
    leaks = {"last": fits.largest(sample.offsets[1:] - 1), "most frequent": fits.largest(whole)}
    if not _clearly_better(_best([*leaks.values(), fits.largest(later)]), fits.noise, OVER_CHANCE):
        return None
    honest = [*map(fits.largest, (~later, sample.offsets[:-1], sample.cut - 1)), fits.taste(whole)]
    # A taste that shows only after the history is a leak if the label spells it. Otherwise it may be a rule.
    if literal:
        leaks["recent"] = fits.taste(later)
    else:
        honest += [fits.taste(later), fits.largest(sample.before_last)]
    for name, amounts in list(sample.numbers.items())[:WEIGHING_COLUMNS]:
        leaks[f"by {name}, the top"] = _best(fits.by_amount(whole, amounts))
        honest += fits.by_amount(~later, amounts)
    summary, fit = max(leaks.items(), key=lambda entry: entry[1].sum())
    return summary if all(_clearly_better(fit, other, OVER_HONEST) for other in honest) else None


class _Accounts:
    """Each account gives every labelled user's log-chance of their label, from some of their events."""

    def __init__(self, source: Source, named: Ints) -> None:
        self._source, self._offsets, self._known = source, source.sample.offsets, named >= 0
        self._wanted, self._given = np.unique(named[self._known], return_inverse=True)
        self._base = np.bincount(self._given) / len(self._given)
        self.noise: Floats = np.log(self._base[self._given])

    def largest(self, events: Any, amounts: Floats | None = None) -> Floats:
        """The label is the value with the largest count, or total amount."""
        tally = self._source.tally(events, self._wanted, amounts)[self._known]
        top = (tally == tally.max(axis=1, keepdims=True)) * self._base
        chance, usual = self._own(top) / top.sum(axis=1), self._base[self._given]
        return _best(np.log(share * chance + (1 - share) * usual) for share in TRUE_SHARES)

    def by_amount(self, events: Mask, amounts: Floats) -> list[Floats]:
        """The value with the largest total, and that of the largest single event."""
        offsets = self._offsets
        most = np.maximum.reduceat(np.where(events, amounts, -np.inf), offsets[:-1])
        return [self.largest(events, amounts), self.largest(events & (amounts == most[owners(offsets)]))]

    def taste(self, events: Mask) -> Floats:
        """Some users give their label a part of their choices."""
        tally = self._source.tally(events, self._wanted)[self._known]
        sizes = np.add.reduceat(events, self._offsets[:-1], dtype=np.int64)[self._known]
        popularity, fits = (tally.sum(axis=0) + 1) / (sizes.sum() + 1), []
        for taste in TASTES:
            log_odds = tally * np.log1p(taste / (1 - taste) / popularity) + sizes[:, None] * np.log1p(-taste)
            most = np.maximum(log_odds.max(axis=1), 0)
            odds, even = np.exp(np.maximum(log_odds - most[:, None], -50)), np.exp(-np.minimum(most, 50))
            own, usual = self._own(odds), odds @ self._base
            fits += [np.log((s * own + (1 - s) * even) / (s * usual + (1 - s) * even)) for s in TRUE_SHARES]
        return self.noise + _best(fits)

    def _own(self, table: Floats) -> Floats:
        return table[np.arange(len(table)), self._given]


def _decoded(label: Column, tally: Floats) -> Ints:
    """Take each label as a code for the value that its users choose unusually often, if any do."""
    table = (np.arange(len(label.values))[:, None] == label.codes) @ tally
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / max(table.sum(), 1)
    excess, cells = (table - expected) / np.sqrt(expected + 1), np.count_nonzero(expected)
    related = (excess**2).sum() > cells + np.sqrt(2 * cells)  # Most pairs of columns stop here.
    return np.where(related & (label.codes > 0), excess.argmax(axis=1)[label.codes], -1)


def copies_next(label: Column, source: Source) -> bool:
    """Whether a column of the last history event holds the value that the source changes to."""
    named, cut = _named(label, source.values), source.sample.cut
    known = np.flatnonzero(named >= 0)
    if 2 * len(known) <= len(named):
        return False
    cuts = cut[known]
    now, following = (source.holds[source.codes[cuts - back], named[known]] > 0 for back in (1, 0))
    # A label that most users share would fit the next event by chance.
    news = ~now & (np.roll(named[known], 1) != named[known])
    return bool(news.sum() >= 10 and following[news].mean() >= COPIED_SHARE)


def _named(label: Column, values: dict[str, int]) -> Ints:
    """The value that each user's label spells, or −1. Of several tags, the first."""
    codes, place = np.unique(label.codes, return_inverse=True)
    cells = (label.values[code] for code in codes.tolist())
    found = [values.get(spelling(cell[0] if isinstance(cell, tuple) else cell), -1) for cell in cells]
    return np.where(label.codes > 0, np.array(found)[place], -1)


def _best(fits: Iterable[Floats]) -> Floats:
    return max(fits, key=np.sum)


def _clearly_better(fit: Floats, other: Floats, errors: float) -> bool:
    """Vuong's test, on each user's log-likelihoods."""
    gain = fit - other
    return bool(gain.sum() > errors * max(gain.std() * np.sqrt(len(gain)), 1))
