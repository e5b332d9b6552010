"""A unit's place: a hash of its id alone, read as a fraction. It decides when the unit is opened."""

import numpy as np

from agent.data.hashing import Hashes, hash_values
from agent.data.limits import MIN_USERS
from certifier.pools import Ints

SMALL_LOG = 2500
OPEN, RESERVE = 0.3, 0.6
"""The places at which the round banks begin, and end."""


def keys_of(ids: list[str], split: int = 0) -> Hashes:
    """`split` is 0 but for a run of an earlier release, whose seed moved its users."""
    return hash_values(ids, f"user {split}")


def key_at(place: float) -> int:
    return int(place * 2**64)


def placed_before(keys: Hashes, place: float) -> int:
    return int(np.count_nonzero(keys < key_at(place)))


def open_share(units: int, single_outcomes: bool = False) -> float:
    """One value says less than several choices do, so a small table opens half of its rows."""
    return OPEN if units > SMALL_LOG else 0.5 if single_outcomes else 0.2


def ranked(keys: Hashes, earlier: int = 0) -> Ints:
    """The units in the order of opening. The first `earlier` are from a study's earlier data."""
    return np.append(
        np.argsort(keys[:earlier], kind="stable"), earlier + np.argsort(keys[earlier:], kind="stable")
    )


def open_from_the_start(keys: Hashes, earlier: int = 0, single_outcomes: bool = False) -> int:
    """How many units are opened before anything is proposed."""
    by_place = placed_before(keys, open_share(len(keys), single_outcomes))
    return earlier or max(by_place, min(len(keys), MIN_USERS) // 10)
