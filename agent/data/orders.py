"""Exports that name the customer on an order's first line only, and leave the lines that follow blank."""

import numpy as np
import pyarrow as pa

from agent.data.columns import MISSING, blank_ids, distinct_texts, has_plain_values, id_column
from agent.data.names import candidates
from agent.data.read import RawTable
from certifier.pools import Ints, Mask

LEAST_AGREEMENT = 0.99
LEAST_UNLABELLED = 0.05
"""With no order number to go by, this share of the rows must be blank in both user and time."""


def fill_follow_on_lines(raw: RawTable, keys: dict[str, str]) -> int:
    """Give each such line its order's user, time and other blank cells. Returns how many there were."""
    if not blank_ids(raw.columns[keys["user"]]).any():
        return 0
    user = id_column(keys["user"], raw.columns[keys["user"]]).codes
    if not user.any():
        return 0
    first = _first_lines(raw, keys, user)
    follows = (user == 0) & (user[first] > 0) & _filled(raw.columns[keys["item"]])
    if not follows.any():
        return 0
    for name, column in raw.columns.items():
        # A cell that some follow-on line has is the line's own, and its blanks are real.
        own = _filled(column) if has_plain_values(column.type) else np.ones(len(user), bool)
        if name != keys["item"] and (name in keys.values() or not own[follows].any()):
            taken = follows if name == keys["user"] else follows & ~own
            raw.columns[name] = column.take(np.where(taken, first, np.arange(len(user))))
    return int(follows.sum())


def _first_lines(raw: RawTable, keys: dict[str, str], user: Ints) -> Ints:
    """For each row, a row of the same order that names its user; failing that, the row itself."""
    rows, named_rows = np.arange(len(user)), np.flatnonzero(user)
    others = [
        name
        for name, column in raw.columns.items()
        if name not in keys.values() and has_plain_values(column.type)
    ]
    for name in candidates("order", others):  # Shopify's `Receipt Number` is empty, and its `Name` is not.
        texts, order = distinct_texts(name, raw.columns[name])
        known = np.array([text not in MISSING for text in texts])
        first = np.full(len(texts), -1)
        first[order[named_rows]] = named_rows
        mixed = np.zeros(len(texts), bool)
        mixed[order[named_rows][user[first[order[named_rows]]] != user[named_rows]]] = True
        if known[order[user == 0]].any() and (known & ~mixed)[order[named_rows]].mean() >= LEAST_AGREEMENT:
            return np.where((known & ~mixed & (first >= 0))[order], first[order], rows)
    unlabelled = (user == 0) & ~_filled(raw.columns[keys["time"]]) & _filled(raw.columns[keys["item"]])
    return np.maximum.accumulate(rows * ~unlabelled) if unlabelled.mean() >= LEAST_UNLABELLED else rows


def _filled(column: pa.ChunkedArray) -> Mask:
    texts, codes = distinct_texts("", column)
    filled: Mask = np.array([text not in MISSING for text in texts])[codes]
    return filled
