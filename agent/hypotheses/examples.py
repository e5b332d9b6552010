"""What a hypothesis's code does, shown on real items. It reads histories, and no outcome."""

import numpy as np
from scipy import sparse

from agent.data.arrays import Histories, distinct, owners
from agent.data.privacy import MIN_SHARERS
from certifier.pools import Ints

RECENT_EVENTS = 10
OFFERED = 3
"""The most popular members of each set are looked at."""
TELLING = 3
"""An earlier item goes with an offered one if its choosers get that so many times as often as others do."""
CANDIDATES = 12


def examples_of(
    lists: Ints, histories: Histories, size: int, latest: int = RECENT_EVENTS
) -> list[tuple[int | None, int, int]]:
    """An item chosen lately, or None; an item in the set; and how many users share that. The best first.

    `lists` has a row of its set's members for each user, padded with -1. Lately is in the `latest` events.
    """
    user = owners(histories.offsets)
    recent = histories.last[user] - np.arange(len(user)) < latest
    chose = _indicator(user[recent], histories.item[recent], len(histories), size)
    offered = _indicator(np.nonzero(lists >= 0)[0], lists[lists >= 0], len(histories), size)
    pairs, takers = (chose.T @ offered).tocoo(), offered.sum(axis=0)
    choosers = chose.sum(axis=0)[pairs.row]
    elsewhere = (takers[pairs.col] - pairs.data + 1) / (len(histories) - choosers + 1)
    ratio = pairs.data / choosers / elsewhere
    telling = np.flatnonzero((pairs.data >= MIN_SHARERS) & (ratio >= TELLING))
    # A rule about similar items names the very item too, which says least.
    weight = pairs.data * np.log(ratio) * np.where(pairs.row == pairs.col, 0.01, 1)
    order = telling[np.lexsort((pairs.col[telling], pairs.row[telling], -weight[telling].round(6)))]
    found: list[tuple[int | None, int, int]] = []
    for earlier, item, users in zip(
        *(part[order].tolist() for part in (pairs.row, pairs.col, pairs.data)), strict=True
    ):
        if len(found) == CANDIDATES:
            break
        if not any({earlier, item} & {first, second} for first, second, _ in found):
            found.append((earlier, item, users))
    for item in np.argsort(-takers, kind="stable")[:CANDIDATES].tolist():
        if takers[item] >= MIN_SHARERS and all(item != second for _, second, _ in found):
            found.append((None, item, int(takers[item])))
    return found


def _indicator(user: Ints, item: Ints, users: int, items: int) -> sparse.csr_array:
    rows, columns = np.divmod(distinct(user.astype(np.int64) * items + item), items)
    return sparse.csr_array((np.ones(len(rows), np.int64), (rows, columns)), (users, items))
