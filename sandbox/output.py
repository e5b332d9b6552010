"""What a hypothesis returned for a batch of units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sandbox.failure import Failure


@dataclass(frozen=True, eq=False)
class Step:
    """One operation, with its arguments for each expression of a group.

    Expression `e` has `members[offsets[e]:offsets[e + 1]]`, distinct and ascending, and `numbers[e]`.
    Members index `vocabulary` for `where` and `matching`, and the catalogue for the others.
    The numbers are low and high for `between` (infinite at an open end), otherwise k (at least 1).
    """

    op: str
    column: str | None = None
    offsets: NDArray[np.int64] | None = None
    members: NDArray[np.int32] | None = None
    vocabulary: list[Any] | None = None
    numbers: NDArray[np.float64] | None = None


@dataclass(frozen=True, eq=False)
class Group:
    """`count` expressions of one shape, whose steps are in postfix order."""

    count: int
    steps: tuple[Step, ...]


@dataclass(frozen=True, eq=False)
class Output:
    choice: NDArray[np.int32]
    """For each unit: `OUT_OF_SCOPE`, `RAISED`, or an expression's number, counted group after group."""
    groups: list[Group]
    failure: Failure | None = None
    """The first exception that a unit raised."""
    fuel: int = 0
    """About how many WebAssembly instructions the call took. It repeats exactly on one interpreter."""
