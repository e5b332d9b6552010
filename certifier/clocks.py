"""Which clocks a hypothesis follows, and so who counts as a contemporary.

Times are in microseconds, counted from a moment at which the day turns.
"""

from collections.abc import Callable, Iterable

import numpy as np

from certifier.pools import Floats, Ints, Mask

DAY = 86_400_000_000
HOUR = DAY // 24
Clocks = tuple[str, ...]
"""Names from CLOCKS. Two units are contemporaries if all of these read the same for both."""

CLOCKS = {
    "3 hours": ("time of day", 3 * HOUR, DAY),
    "hour": ("time of day", HOUR, DAY),
    "half hour": ("time of day", HOUR // 2, DAY),
    "weekday": ("weekday", DAY, 7 * DAY),
    "16 days": ("date", 16 * DAY, None),
    "4 days": ("date", 4 * DAY, None),
    "day": ("date", DAY, None),
}
"""Each one's kind, tick and period. A finer tick leaves fewer contemporaries, so it must earn its place."""
TRIED = (*CLOCKS, "3 hours", "half hour")
"""The time of day comes again: a flash sale shows only once the date is held."""
CLEAR_RATIO = 1.05
CLEAR_ERRORS = 2.5
FEWEST_UNITS = 5
SEASONAL = 0.9


def cells(times: Ints, clocks: Clocks) -> Ints:
    """A label that contemporaries share."""
    labels = np.zeros(len(times), np.int64)
    for _, tick, period in map(CLOCKS.__getitem__, clocks):
        labels = (
            labels * (period // tick) + times % period // tick if period else labels + (times // tick << 12)
        )
    return labels


def kinds(clocks: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(CLOCKS[name][0] for name in clocks))


def followed(rates: Callable[[Clocks], Floats], clocks: Clocks = ()) -> Clocks:
    """Add each clock by which contemporaries fit the units' sets clearly better than without it.

    `rates` gives each unit's mean score on other units' outcomes in its own cell, or NaN if there are none.
    """
    current = rates(clocks)
    for name in TRIED:
        kind, tick, _ = CLOCKS[name]
        if any(CLOCKS[held][0] == kind and CLOCKS[held][1] <= tick for held in clocks):
            continue
        finer = tuple(n for n in CLOCKS if n == name or (n in clocks and CLOCKS[n][0] != kind))
        if _clearly_above(refined := rates(finer), current):
            clocks, current = finer, np.where(np.isnan(refined), current, refined)
    return clocks


def _clearly_above(refined: Floats, current: Floats) -> bool:
    both = ~np.isnan(refined + current)
    gain = (refined - current)[both]
    if len(gain) < FEWEST_UNITS:
        return False
    error = gain.std(ddof=1) / np.sqrt(len(gain))
    return bool(gain.mean() > max((CLEAR_RATIO - 1) * current[both].mean(), CLEAR_ERRORS * error))


def is_season(times: Ints, in_scope: Mask) -> bool:
    """Whether a clock alone decides the scope. Such a rule says that it is about the clock."""
    by_chance = 2 * in_scope.var() * len(in_scope)
    orders = (np.argsort(reading, kind="stable") for reading in (times, times % DAY, times % (7 * DAY)))
    return any(
        np.count_nonzero(np.diff(in_scope[order])) < (1 - SEASONAL) * by_chance + 2 for order in orders
    )
