"""A set's cells on a panel, as lists. Most sets hold few cells, so a fit need touch no others."""

import weakref
from functools import cache, cached_property

import numpy as np
from scipy import sparse

from certifier.pools import Floats, Ints, Mask

_known: dict[int, Held] = {}


class Held:
    """`rows` are the users who have any cell. The rest is by those users, in that order."""

    def __init__(self, cover: Mask, chosen: int) -> None:
        self._inside, self._width = cover[:, :chosen].copy(), cover.shape[1] - chosen
        self.draws = np.flatnonzero(cover[:, chosen:])
        """Places in the flat matrix of the draws."""

    @cached_property
    def choices(self) -> Ints:
        """Places in the flat matrix of the chosen items."""
        return np.flatnonzero(self._inside)

    @cached_property
    def rows(self) -> Ints:
        touched = np.zeros(len(self._inside), bool)
        touched[self.draws // max(self._width, 1)] = touched[self.choices // self._inside.shape[1]] = True
        return np.flatnonzero(touched)

    @cached_property
    def by_user(self) -> sparse.csr_array:
        """Times the flat matrix of the draws, it sums each user's."""
        starts = np.searchsorted(self.draws, np.append(self.rows, len(self._inside)) * self._width)
        ones = _ones(len(self.draws).bit_length())[: len(self.draws)]
        shape = len(self.rows), len(self._inside) * self._width
        return sparse.csr_array((ones, self.draws, starts), shape)

    @cached_property
    def inside(self) -> Mask:
        """Of the chosen items."""
        return self._inside[self.rows]

    @cached_property
    def bits(self) -> Ints:
        """Of all users' chosen items, packed."""
        return np.packbits(self._inside)


@cache
def _ones(bits: int) -> Floats:
    return np.ones(1 << bits)


def held_by(cover: Mask, chosen: int) -> Held:
    """Worked out once for each array, which must not change afterwards."""
    if (held := _known.get(id(cover))) is None:
        held = _known[id(cover)] = Held(cover, chosen)
        weakref.finalize(cover, _known.pop, id(cover), None)
    return held
