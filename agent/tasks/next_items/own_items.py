"""Each user's own items: how often and how lately they chose them."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from agent.data.arrays import Histories, distinct, find_in_rows, look_up, owners
from certifier.pools import Floats, Ints, Mask


class OwnItems:
    """Each distinct (user, item) of some histories is a *pair*. Pairs are ordered by user, then item."""

    def __init__(self, histories: Histories, items: int) -> None:
        self._histories, self._items, self._event_user = histories, items, owners(histories.offsets)
        self._event_keys = self._event_user * items + histories.item

    def find(self, user: Ints, items: Ints) -> tuple[Ints, Mask]:
        """For a row of items for each user: the pair, and whether there is one."""
        return look_up(self._keys, user[:, None] * self._items + items)

    def find_all(self, items: Ints) -> tuple[Ints, Mask]:
        """As `find`, for every user in turn."""
        pair = find_in_rows(
            np.searchsorted(self.user, np.arange(len(items) + 1)), self.item, items, self._items
        )
        return pair, pair >= 0

    def sums(self, weights: NDArray[np.floating]) -> Floats:
        """Of a weight for each event, by pair."""
        return np.bincount(self._pair, weights).astype(np.float64)

    @cached_property
    def user(self) -> Ints:
        return self._keys // self._items

    @cached_property
    def item(self) -> Ints:
        return self._keys % self._items

    @cached_property
    def steps_back(self) -> Ints:
        """Each event's age in timestamps, since the order within one is arbitrary."""
        moment = np.cumsum(np.diff(self._histories.time, prepend=0) != 0)
        return moment[self._histories.last][self._event_user] - moment

    @cached_property
    def event_shares(self) -> Floats:
        """Later events count more, and each user's sum to 1."""
        weight = 1 / np.sqrt(10 + self.steps_back)
        shares: Floats = weight / np.bincount(self._event_user, weight)[self._event_user]
        return shares

    @cached_property
    def shares(self) -> Floats:
        return self.sums(self.event_shares)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self._pair)

    @cached_property
    def latest(self) -> Ints:
        """The position of each pair's latest event."""
        latest = np.zeros(len(self._keys), np.int64)
        np.maximum.at(latest, self._pair, np.arange(len(self._pair)))
        return latest

    @property
    def repeat_shares(self) -> Floats:
        """By user: the share of the history that is repeats."""
        return 1 - np.bincount(self.user) / np.diff(self._histories.offsets)

    @cached_property
    def _keys(self) -> Ints:
        return distinct(self._event_keys)

    @cached_property
    def _pair(self) -> Ints:
        order = np.argsort(self._event_keys)
        pair = np.empty(len(order), np.int64)
        pair[order] = np.cumsum(np.diff(self._event_keys[order], prepend=-1) != 0) - 1
        return pair
