"""The `x` of a hypothesis. One unit is current at a time, and is decoded only as far as it is read."""

import json
from array import array
from binascii import a2b_base64
from collections.abc import Callable, Sequence
from datetime import datetime
from operator import itemgetter
from typing import Any

from .rules import MISUSE, RANKED, Stop


class Event(int):
    """A position counted back from the end of the current history: -1 is the latest event.

    Units share these objects, and a column is a property that indexes a list. So a loop over a history
    allocates no event and runs no Python but the hypothesis's own.
    """

    __slots__ = ()

    def __repr__(self) -> str:
        return "<event>"


class User:
    __slots__ = ()


class Row:
    """The `x` of a table. It has the table's columns, and no history."""

    __slots__ = ()


LAST, USER = Event(-1), User()
events: tuple[Event, ...] = ()
offsets: Sequence[int] = ()
arrays: dict[str, Sequence[int]] = {}
kinds: dict[str, str] = {}
favourites: dict[str, tuple[list[Any], Sequence[int], Sequence[int]]] = {}
"""By column, as `sandbox.favourites` ranks them."""
cells: list[tuple[list[Any], list[Any], Sequence[int]]] = []
"""For each event column that was sent: the current unit's values, the dictionary and all the codes."""
whole_histories = is_table = False
unit = start = end = 0
history: tuple[Event, ...] | None = None
now: datetime | None = None


def unpack(packed: str) -> Sequence[int]:
    content = a2b_base64(packed[1:])
    return content if packed[0] == "B" else array(packed[0], content)


def unsent(name: str) -> property:
    def ask(_: object) -> None:
        raise Stop("need", name)

    return property(ask)


def user_cell(values: list[Any], codes: Sequence[int]) -> property:
    return property(lambda _: values[codes[unit]])


def load(header: dict[str, Any], next_line: Callable[[], str]) -> None:
    global events, offsets, whole_histories, is_table
    whole_histories, is_table = header["whole"], header["task"] == "table"
    events = (*map(Event, range(-header["longest"], -1)), LAST)
    offsets = unpack(next_line())
    arrays.update({name: unpack(next_line()) for name in header["arrays"]})
    kinds.update(header["event"])
    for name in header["ranked"]:
        favourites[name] = json.loads(next_line()), unpack(next_line()), unpack(next_line())
    for table, owner in (("event", Event), ("user", User)):
        for name, kind in header[table].items():
            if name not in header["sent"]:
                setattr(owner, name, unsent(name))
                continue
            values, codes = json.loads(next_line()), unpack(next_line())
            if kind == "tags":
                values[1:] = map(tuple, values[1:])
            if owner is User:
                setattr(User, name, user_cell(values, codes))
            else:
                current = [None]
                cells.append((current, values, codes))
                setattr(Event, name, property(current.__getitem__))
    if header["task"] != "items":  # `x.plan` is short for `x.user.plan`.
        for name in header["user"]:
            if is_table or name not in UNIT_NAMES:
                setattr(Row if is_table else Unit, name, vars(User)[name])
    Event.time = property(time_of) if "time" in arrays else unsent("time")  # type: ignore[attr-defined]


def time_of(event: int) -> datetime:
    position = 10 * (end + event)
    return datetime(arrays["time"][position : position + 10])  # type: ignore[call-arg, arg-type]


def enter(number: int) -> Unit | Row:
    global unit, start, end, history, now
    unit, start, end = number, offsets[number], offsets[number + 1]
    history = now = None
    for current, values, codes in cells:
        current[-1] = values[codes[end - 1]]
    return Row() if is_table else Unit()


def decoded(first: int) -> tuple[Event, ...]:
    """The current unit's events from this position on, made readable."""
    if end - first > 1:
        for current, values, codes in cells:
            current[:] = itemgetter(*codes[first:end])(values)
    return events[first - end :]


def item_indexes() -> Sequence[int]:
    """The catalogue position of each of the current unit's events."""
    if "index" not in arrays:
        raise Stop("need", "of")
    return arrays["index"][start:end]


def count(k: Any) -> int:
    if not isinstance(k, int | float) or k < 0 or k % 1:
        raise ValueError(MISUSE["count"])
    return int(min(k, 2**31 - 1))


class Unit:
    __slots__ = ()
    last = LAST
    user = USER

    @property
    def now(self) -> datetime:
        global now
        if now is None:
            now = LAST.time  # type: ignore[attr-defined]
        return now

    @property
    def history(self) -> tuple[Event, ...]:
        global history
        if history is None:
            if not whole_histories:
                raise Stop("need", "history")
            history = decoded(start)
        return history

    @property
    def basket(self) -> tuple[Event, ...]:
        if not whole_histories:
            raise Stop("need", "history")
        first, latest = end - 1, self.now
        while first > start and time_of(first - 1 - end) == latest:
            first -= 1
        return history[first - end :] if history else decoded(first)

    def top(self, column: str, k: int | None = None) -> Any:
        if column not in kinds:
            raise Stop("column to count", column)
        if column not in favourites:
            raise Stop("need", RANKED + column)
        values, codes, bounds = favourites[column]
        first, stop = bounds[unit], bounds[unit + 1]
        if k is None:
            return values[codes[first]] if first < stop else None
        return [values[code] for code in codes[first : min(first + count(k), stop)]]


UNIT_NAMES = frozenset(dir(Unit))
