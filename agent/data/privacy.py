"""The one gate for values that leave the data, in a prompt, a lead, an error, the log or the report.

A value from the events or the users is shown only if 10 users share it, whichever table it ends in.
The items file is not personal. Sharers are counted on histories, so the gate tells nothing of outcomes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from agent.data.arrays import Column, distinct, owners, spans
from certifier.pools import Ints

MIN_SHARERS = 10
COUNTED_EVENTS = 2_000_000
"""In a larger log a sample of the users is counted, which can only hide more."""
PRIVATE_DIGITS = 3


@dataclass(frozen=True)
class Gate:
    shared: dict[tuple[str, str], set[Any] | None]
    """By table and column, the values that may be shown. None for all of them. `item` is the item's id."""

    def shows(self, table: str, column: str, value: Any) -> bool:
        shared = self.shared[table, column]
        return shared is None or value in shared

    def cut(self, table: str, column: str, number: float) -> float:
        """A threshold on a number. One that few users share is too coarse to be anyone's."""
        coarse = number if self.shows(table, column, number) else float(f"{number:.{PRIVATE_DIGITS}g}")
        return int(coarse) if coarse == int(coarse) and abs(coarse) < 2**53 else coarse


def shared_values(column: Column, user: Ints) -> set[Any]:
    """The values, or single tags, that enough users have. Row `i` is `user[i]`'s."""
    counted = slice(None) if len(user) <= COUNTED_EVENTS else user % (1 + len(user) // COUNTED_EVENTS) == 0
    user, codes, values = user[counted].astype(np.int64), column.codes[counted], column.values
    if column.kind == "tags":
        number: dict[Any, int] = {None: 0}
        tags = np.array(
            [number.setdefault(tag, len(number)) for cell in values[1:] for tag in cell], np.int32
        )
        offsets, positions = spans(np.cumsum([0, 0, *map(len, values[1:])]), codes)
        user, codes, values = user[owners(offsets)], tags[positions], list(number)
    sharers = np.bincount(distinct(user * len(values) + codes) % len(values), minlength=len(values))
    return {values[code] for code in np.flatnonzero(sharers >= MIN_SHARERS).tolist() if code}
