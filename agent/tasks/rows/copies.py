"""Rows that are copies of one another. Rows that merely agree, as in a narrow table, are not."""

from collections import Counter

import numpy as np

from agent.data.arrays import Column, places
from agent.data.hashing import Hashes
from agent.tasks.rows.columns import is_prose
from certifier.pools import Floats, Ints, Mask
from sandbox.guest.texts import words

CHANCE = 0.01
"""A repeat is suspect if fewer rows than this would equal its row by chance."""
MOSTLY = 0.8
MANY_ROWS = 20


def find_copies(columns: dict[str, Column], hashes: Hashes, outcomes: Hashes, keys: Hashes) -> Mask:
    """All but one row of each copied unit. `hashes` are of `columns`, and `keys` pick the row that stays."""
    copies = np.zeros(len(keys), bool)
    # A narrow table that was stacked on itself shows only in that every row comes k times over.
    order, group = _grouped(hashes + outcomes, keys)
    if group[-1] >= MANY_ROWS:
        copies[order] = places(group) % np.gcd.reduce(np.bincount(group)) > 0
    left = np.flatnonzero(~copies)
    order, group = _grouped(hashes[left], keys[left])
    order = left[order]
    repeated, firsts = np.bincount(group) > 1, order[places(group) == 0]
    if not repeated.any():
        return copies
    twins = len(left) * np.exp(sum(_log_shares(column, firsts) for column in columns.values()))
    rare, mixed = twins < CHANCE, np.bincount(group, outcomes[order] != outcomes[firsts][group]) > 0
    # Columns that go together make rows agree far more often, but then their outcomes differ.
    if (rare & repeated).any() and (~mixed[rare & repeated]).mean() >= MOSTLY:
        # The more often rare rows are copied, the likelier it is that a common row's repeat is a copy too.
        suspect = rare | (~mixed & (twins < repeated[rare].mean()))
        copies[order] = suspect[group] & (places(group) > 0)
    return copies


def _grouped(hashes: Hashes, keys: Hashes) -> tuple[Ints, Ints]:
    """An order in which equal hashes stand together, and the number of each one's run."""
    order = np.lexsort((keys, hashes))
    return order, np.cumsum(np.append(False, np.diff(hashes[order]) != 0))


def _log_shares(column: Column, rows: Ints) -> Floats:
    """Of these rows' cells. A text is as rare as all of its words together."""
    if not is_prose(column):
        shares: Floats = np.log(np.bincount(column.codes)[column.codes[rows]] / len(column.codes))
        return shares
    holders = Counter(word for text in column.values for word in set(words(text)))
    texts = (column.values[code] for code in column.codes[rows].tolist())
    return np.array(
        [sum(np.log(holders[w] / len(column.values)) for w in sorted(set(words(t)))) for t in texts]
    )
