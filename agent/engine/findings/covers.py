"""A set's cells on a panel, as lists. Most sets hold few cells, so a fit need touch no others."""

import weakref
from functools import cached_property

import numpy as np

from certifier.pools import Ints, Mask

_known: dict[int, "Held"] = {}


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
    def runs(self) -> tuple[Ints, Ints]:
        """Where each user's draws begin among `draws`, and those users' places among `rows`."""
        user = self.draws // max(self._width, 1)
        starts = np.flatnonzero(np.diff(user, prepend=-1))
        return starts, np.searchsorted(self.rows, user[starts])

    @cached_property
    def inside(self) -> Mask:
        """Of the chosen items."""
        return self._inside[self.rows]

    @cached_property
    def bits(self) -> Ints:
        """Of all users' chosen items, packed."""
        return np.packbits(self._inside)


def held_by(cover: Mask, chosen: int) -> Held:
    """Worked out once for each array, which must not change afterwards."""
    if (held := _known.get(id(cover))) is None:
        held = _known[id(cover)] = Held(cover, chosen)
        weakref.finalize(cover, _known.pop, id(cover), None)
    return held
