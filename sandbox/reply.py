"""Reading the guest's reply. A hypothesis can rewrite the guest, so every part is checked and bounded."""

import json
from binascii import a2b_base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sandbox.errors import InvalidHypothesis
from sandbox.failure import Failure
from sandbox.guest import rules
from sandbox.output import Group, Output, Step
from sandbox.reasons import FIXED

MAX_HEADER = 32 << 20
MAX_REPLY = MAX_HEADER + 16 * rules.MAX_MEMBERS
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
"""What reading a reply of the wrong form can raise."""


def require(condition: object) -> None:
    if not condition:
        raise ValueError("malformed reply")


class Numbers:
    """An array that is read from front to back."""

    def __init__(self, line: str, dtype: str) -> None:
        self.rest: NDArray[Any] = np.frombuffer(a2b_base64(line), dtype)

    def take(self, count: int) -> NDArray[Any]:
        require(0 <= count <= len(self.rest))
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken


@dataclass
class Reader:
    kinds: Mapping[str, str]
    items: int
    item_index: Callable[[], Mapping[str, int]]
    """It is costly to make, and few hypotheses name an id."""
    integers: Numbers
    floats: Numbers
    members_left: int = rules.MAX_MEMBERS

    def group(self, count: int, described: list[Any]) -> Group:
        require(len(described) <= rules.MAX_STEPS)
        steps = tuple(self.step(count, *step) for step in described)
        depth = 0
        for step in steps:
            operands = rules.OPERATIONS[step.op][0]
            require(depth >= operands)
            depth += 1 - operands
        require(depth == 1)
        return Group(count, steps)

    def step(self, count: int, op: str, column: str | None, vocabulary: list[Any] | None) -> Step:
        _, member_kind, width = rules.OPERATIONS[op]
        require(
            self.kinds[column or ""] in rules.COLUMN_KINDS[op] if op in rules.COLUMN_KINDS else column is None
        )
        numbers = None
        if width:
            numbers = self.floats.take(count * width).reshape(width, count).T.copy()
            first, most = numbers[:, 0], 2**31 if op == "top" else rules.MAX_NEIGHBOURS
            is_count = (first >= 1) & (first <= most) & (first == np.floor(first))
            require(np.all(first <= numbers[:, 1] if op == "between" else is_count))
        if not member_kind:
            return Step(op, column, numbers=numbers)
        sizes = self.integers.take(count)
        self.members_left -= int(sizes.sum(dtype=np.int64))
        require(sizes.min() >= (member_kind == "words") and self.members_left >= 0)
        members = self.integers.take(int(sizes.sum(dtype=np.int64)))
        known = self.items if vocabulary is None else len(vocabulary)
        require(not len(members) or (members.min() >= 0 and members.max() < known))
        if vocabulary is None:
            require(member_kind == "items")
        else:
            require(type(vocabulary) is list and len(vocabulary) <= len(members))
            translation, vocabulary = self.translate(member_kind, vocabulary)
            members = np.array(translation, np.int64)[members]
        return Step(op, column, *distinct(sizes, members), vocabulary, numbers)

    def translate(self, kind: str, given: list[Any]) -> tuple[list[int], list[Any] | None]:
        """Each entry's place in the catalogue or in a clean vocabulary: -1 if it can match nothing."""
        types = set(map(type, given))
        if kind == "items":
            require(types <= {str, int} and all(0 <= v < self.items for v in given if type(v) is int))
            return [self.item_index().get(v, -1) if type(v) is str else v for v in given], None
        require(types <= ({str} if kind == "words" else {str, int, float}))
        # NaN fails this comparison too.
        usable = given if types <= {str} else [v for v in given if type(v) is str or abs(v) < 1.7e308]
        places = {value: place for place, value in enumerate(dict.fromkeys(usable))}
        return [places.get(value, -1) for value in given], list(places)


def distinct(sizes: NDArray[Any], members: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Offsets and members of ragged rows, each sorted, with no repeat and no -1."""
    keys = (np.repeat(np.arange(len(sizes), dtype=np.int64) << 32, sizes) + members)[members >= 0]
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return np.searchsorted(keys, np.arange(len(sizes) + 1, dtype=np.int64) << 32), keys.astype(np.int32)


def read_output(
    reply: str,
    code: str,
    units: int,
    kinds: Mapping[str, str],
    items: int,
    item_index: Callable[[], Mapping[str, int]],
) -> Output:
    if len(reply) > MAX_REPLY or reply.find("\n") > MAX_HEADER:
        raise InvalidHypothesis(FIXED["members"])
    first, integers, floats = reply.split("\n", 2)
    header = json.loads(first)
    require(sum(len(steps) for _, steps in header["groups"]) <= rules.MAX_TOTAL_STEPS)
    reader = Reader(kinds, items, item_index, Numbers(integers, "<i4"), Numbers(floats, "<f8"))
    choice = reader.integers.take(units).astype(np.int32)
    groups, order = [], [np.empty(0, np.int32)]
    for count, steps in header["groups"]:
        require(type(count) is int and count > 0)
        order.append(reader.integers.take(count))
        groups.append(reader.group(count, steps))
    # The guest numbers expressions as it meets them; callers want them group after group.
    met = np.concatenate(order)
    require(len(met) <= units and np.array_equal(np.sort(met), np.arange(len(met))))
    require(np.all((choice >= rules.RAISED) & (choice < len(met))))
    choice[choice >= 0] = np.argsort(met)[choice[choice >= 0]]
    failure = Failure.checked(header["failure"], code) if np.any(choice == rules.RAISED) else None
    return Output(choice, groups, failure)
