"""What other users chose at about the same time: a reference that follows any trend, however fast."""

import numpy as np

from agent.data.arrays import owners
from agent.data.hashing import mix
from agent.hypotheses.evaluator import OpenUnits
from agent.tasks.next_items.own_items import OwnItems
from certifier.pools import Ints

DRAWS = 32


def contemporaries(opened: OpenUnits, units: OpenUnits, items: int) -> Ints:
    """For each unit, the places in the opened outcomes of the new choices nearest in time, padded with -1."""
    assert opened.ranks is not None and units.ranks is not None
    pool, user = opened.outcomes, owners(opened.outcomes.offsets)
    # Within a timestamp the order is random, and a basket counts as one choice.
    order = np.lexsort((mix(np.arange(len(user), dtype=np.uint64)), mix(user.astype(np.uint64)), pool.time))
    order = order[~OwnItems(opened.histories, items).find(user, pool.item[:, None])[1][order, 0]]
    if not len(order):
        return np.full((len(units), DRAWS), -1)
    order = order[(np.diff(pool.time[order], prepend=0) != 0) | (np.diff(user[order], prepend=-1) != 0)]
    outcomes, slots = units.outcomes, np.arange(DRAWS)
    times = outcomes.time[outcomes.offsets[:-1, None] + slots % outcomes.sizes[:, None]]
    first, stop = (np.searchsorted(pool.time[order], times, side) for side in ("left", "right"))
    # Where many share a timestamp, each unit starts somewhere else among them.
    centre = first + (np.array(units.ranks)[:, None] * DRAWS) % np.maximum(stop - first, 1)
    centre = centre.clip(DRAWS // 2, max(len(order) - DRAWS // 2, DRAWS // 2))
    drawn = order[(centre + slots - DRAWS // 2) % len(order)]
    return np.where(user[drawn] + opened.ranks.start == np.array(units.ranks)[:, None], -1, drawn)
