"""Each history's values of one column, ranked as `x.top` gives them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.integer[Any]]
LOW = 0xFFFFFFFF


class Favourites(NamedTuple):
    """Unit `u` has `values[c]` for `c` in `codes[offsets[u]:offsets[u + 1]]`. `values[0]` is None."""

    values: Sequence[Any]
    codes: Ints
    offsets: Ints

    @property
    def first(self) -> Ints:
        """Each unit's first code, or 0."""
        return np.where(np.diff(self.offsets) > 0, np.append(self.codes, np.int64(0))[self.offsets[:-1]], 0)


def favourites(kind: str, values: Sequence[Any], codes: Ints, offsets: Ints) -> Favourites:
    """From a code for each event. The most frequent comes first, and a tie goes to the latest."""
    if kind == "tags":
        values, codes, offsets = _single_tags(values, codes, offsets)
    unit = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
    keys = np.sort((codes.astype(np.int64) << 32 | np.arange(len(codes)))[codes > 0])
    ends = np.flatnonzero(np.diff(keys & ~LOW | unit[keys & LOW], append=-1))
    latest, counts = keys[ends] & LOW, np.diff(ends, prepend=-1)
    # A count is at most its history's length, so this key stays within the unit's own span.
    ranked = np.sort((offsets[1:][unit[latest]] - counts) << 32 | LOW - latest)
    return Favourites(values, codes[LOW - (ranked & LOW)], np.searchsorted(ranked >> 32, offsets))


def _single_tags(values: Sequence[Any], codes: Ints, offsets: Ints) -> tuple[list[Any], Ints, Ints]:
    """An entry for each tag of each event. An event's first tag counts as its latest."""
    number: dict[Any, int] = {None: 0}
    tags = np.array([number.setdefault(t, len(number)) for cell in values[1:] for t in cell[::-1]], np.int32)
    starts = np.cumsum([0, 0, *map(len, values[1:])])
    sizes = np.diff(starts)[codes]
    before = np.append(0, np.cumsum(sizes))
    places = np.repeat(starts[codes] - before[:-1], sizes) + np.arange(before[-1])
    return list(number), tags[places], before[offsets]
