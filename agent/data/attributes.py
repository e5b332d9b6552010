"""Event columns that really describe the item or the user, and columns that identify users."""

from dataclasses import dataclass

import numpy as np

from agent.data.arrays import Column
from certifier.pools import Ints

# A list price is an item's attribute though it is sometimes discounted, but a user's usual shop
# is not the user's: the visits elsewhere are what a hypothesis would want to see.
LEAST_CONSTANCY = {"item": 0.7, "user": 0.95}


@dataclass(frozen=True)
class UsualValues:
    column: Column
    """Each owner's most frequent value; the least wins a tie."""
    overruled: int
    """The rows that hold another value than their owner's."""
    constancy: float
    """1 if no owner has two values; 0 if knowing the owner is no help in guessing the value."""


def usual_values(column: Column, owner: Ints, owners: int) -> UsualValues:
    pairs = owner.astype(np.int64)
    pairs <<= 32
    pairs |= column.codes
    if not column.codes.all():
        pairs = pairs[column.codes > 0]
    pairs.sort()
    codes = np.zeros(owners, np.int32)
    if not len(pairs):
        return UsualValues(Column(column.kind, column.values, codes), 0, 0.0)
    starts = np.flatnonzero(np.append(True, pairs[1:] != pairs[:-1]))
    rows, counts, pairs = len(pairs), np.diff(starts, append=len(pairs)), pairs[starts]
    firsts = np.flatnonzero(np.diff(pairs >> 32, prepend=-1))
    best = np.maximum.reduceat((counts << 32) | (~pairs & 0xFFFFFFFF), firsts)
    codes[pairs[firsts] >> 32] = ~best & 0xFFFFFFFF
    overruled = rows - int((best >> 32).sum())
    # An owner's first row agrees with itself and so shows nothing.
    commonest = np.bincount(column.codes)[1:].max()
    by_chance = (rows - len(firsts)) * (1 - commonest / rows)
    constancy = 1 - overruled / by_chance if by_chance >= 1 else 0.0
    return UsualValues(Column(column.kind, column.values, codes), overruled, constancy)


def find_owner(column: Column, owners: dict[str, tuple[Ints, int]]) -> tuple[str, UsualValues] | None:
    """Whether the column is the `item`'s or the `user`'s, given each row's owners and their number."""
    found = {role: usual_values(column, *owner) for role, owner in owners.items()}
    fitting = [role for role, usual in found.items() if usual.constancy >= LEAST_CONSTANCY[role]]
    if not fitting:
        return None
    role = max(fitting, key=lambda role: found[role].constancy)
    return role, found[role]


def copies_ids(column: Column, user: Ints, user_ids: list[str]) -> bool:
    """Whether most cells that have a value spell their own user's id."""
    step = max(1, len(user) // 2000)
    cells = [
        (column.values[c], user_ids[u]) for c, u in zip(column.codes[::step], user[::step], strict=True) if c
    ]
    same = sum(str(value).lstrip("0") == user_id.lstrip("0") for value, user_id in cells)
    return 2 * same > len(cells)


def names_users(column: Column) -> bool:
    """Whether a user column is text that nearly no two users share, such as an email address."""
    counts = np.bincount(column.codes)[1:]
    return column.kind != "number" and counts.sum() >= 20 and (counts == 1).sum() > 0.9 * counts.sum()
