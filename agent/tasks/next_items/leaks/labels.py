"""A label that names a value of a column, such as a favourite category: is it read off the later events?

A real taste fits the holdout too. So each account of the label is fitted, and the likeliest wins.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from agent.data.arrays import Column, owners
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


def label_leak(label: Column, column: Column, sample: Sample) -> str | None:
    """Which summary of `column` over the whole log the label is, if any."""
    values, holds = membership(column)
    named = _named(label, values)
    literal = 2 * np.count_nonzero(named >= 0) > np.count_nonzero(label.codes)
    if not literal and (max(len(label.values), len(values)) > MAX_CODED_VALUES or len(values) < 2):
        return None
    user, later = owners(sample.offsets), sample.later

    def counts(events: Any, wanted: Any, weights: Floats | None = None) -> Floats:
        from scipy.sparse import csr_array

        codes = column.codes[events]
        amounts = np.ones(len(codes)) if weights is None else weights[events]
        chosen = csr_array((amounts, (user[events], codes)), (len(named), len(column.values)))
        dense: Floats = (chosen @ holds[:, wanted]).toarray()
        return dense

    if not literal:  # The label may be a code for the value that its users choose unusually often.
        table = np.zeros((len(label.values), len(values)))
        np.add.at(table, label.codes, counts(slice(None), slice(None)))
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / max(table.sum(), 1) + 1
        named = np.where(
            label.codes > 0, ((table - expected) / np.sqrt(expected)).argmax(axis=1)[label.codes], -1
        )
    known = named >= 0
    wanted, given = np.unique(named[known], return_inverse=True)
    if len(wanted) < 2:
        return None
    before, after, first, at_cut, final = (
        counts(events, wanted)[known]
        for events in (~later, later, sample.offsets[:-1], sample.cut - 1, sample.offsets[1:] - 1)
    )
    base, rows = np.bincount(given) / len(given), np.arange(len(given))
    sizes = np.diff(sample.offsets)[known], (sample.offsets[1:] - sample.cut)[known]

    def as_largest(tally: Floats) -> Floats:
        top = (tally == tally.max(axis=1, keepdims=True)) * base
        chance = top[rows, given] / top.sum(axis=1)
        return _best(np.log(share * chance + (1 - share) * base[given]) for share in TRUE_SHARES)

    leaks = {"last": as_largest(final), "most frequent": as_largest(before + after)}
    if not _clearly_better(
        max(*leaks.values(), as_largest(after), key=np.sum), np.log(base[given]), OVER_CHANCE
    ):
        return None
    honest = [
        *map(as_largest, (before, first, at_cut)),
        _best(_as_taste(before + after, sizes[0], base, given)),
    ]
    # A taste that shows only after the history is a leak if the label spells it. Otherwise it may be a rule.
    if literal:
        leaks["recent"] = _best(_as_taste(after, sizes[1], base, given))
    else:
        honest.append(_best(_as_taste(after, sizes[1], base, given)))

    def by_amount(events: Mask, amounts: Floats) -> Iterator[Floats]:
        """The value with the largest total, and that of the largest single event."""
        most = np.maximum.reduceat(np.where(events, amounts, -np.inf), sample.offsets[:-1])
        yield as_largest(counts(events, wanted, amounts)[known])
        yield as_largest(counts(events & (amounts == most[user]), wanted)[known])

    for name, amounts in list(sample.numbers.items())[:WEIGHING_COLUMNS]:
        leaks[f"by {name}, the top"] = _best(by_amount(np.ones_like(later), amounts))
        honest += by_amount(~later, amounts)
    summary, fit = max(leaks.items(), key=lambda entry: entry[1].sum())
    return summary if all(_clearly_better(fit, other, OVER_HONEST) for other in honest) else None


def copies_next(label: Column, column: Column, sample: Sample) -> bool:
    """Whether a column of the last history event holds the value that `column` changes to."""
    values, holds = membership(column)
    named = _named(label, values)
    known = np.flatnonzero(named >= 0)
    if 2 * len(known) <= len(named):
        return False
    now, following = (holds[column.codes[sample.cut[known] - back], named[known]] > 0 for back in (1, 0))
    # A label that most users share would fit the next event by chance.
    news = ~now & (np.roll(named[known], 1) != named[known])
    return bool(news.sum() >= 10 and following[news].mean() >= COPIED_SHARE)


def _named(label: Column, values: dict[str, int]) -> Ints:
    """The value that each user's label spells, or −1. Of several tags, the first."""
    cells = (label.values[code] for code in label.codes.tolist())
    return np.array(
        [
            values.get(spelling(c[0] if isinstance(c, tuple) else c), -1) if c is not None else -1
            for c in cells
        ]
    )


def _as_taste(tally: Floats, events: Ints, base: Floats, given: Ints) -> Iterator[Floats]:
    """Each user's log-chance of the label, if some users give it a part of their choices."""
    popularity = (tally.sum(axis=0) + 1) / (events.sum() + 1)
    for taste in TASTES:
        log_odds = tally * np.log1p(taste / (1 - taste) / popularity) + events[:, None] * np.log1p(-taste)
        most = np.maximum(log_odds.max(axis=1), 0)
        odds = np.exp(np.maximum(log_odds - most[:, None], -50))
        own, usual, noise = odds[np.arange(len(given)), given], odds @ base, np.exp(-np.minimum(most, 50))
        for share in TRUE_SHARES:
            yield np.log(
                base[given] * (share * own + (1 - share) * noise) / (share * usual + (1 - share) * noise)
            )


def _best(fits: Iterator[Floats]) -> Floats:
    return max(fits, key=np.sum)


def _clearly_better(fit: Floats, other: Floats, errors: float) -> bool:
    """Vuong's test, on each user's log-likelihoods."""
    gain = fit - other
    return bool(gain.sum() > errors * max(gain.std() * np.sqrt(len(gain)), 1))
