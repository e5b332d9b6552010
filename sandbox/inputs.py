"""What goes into the sandbox, and how it is packed: only what the code reads, with compact dictionaries."""

import json
import re
from binascii import b2a_base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Protocol

import numpy as np

from sandbox.favourites import Ints, favourites
from sandbox.guest.rules import RANKED

TaskKind = Literal["items", "table", "events"]
"""What the catalogue holds: items, or the values of an outcome of a table's rows or of users with events."""

DATETIME_RANGE = np.array([datetime.min, datetime.max], "M8[us]").astype(np.int64)

# Parts of the API that need something sent under another name. "of" stands for the events' item indexes.
IMPLIED = {"basket": {"history", "time"}, "now": {"time"}}
IMPLIED |= {name: {"of"} for name in ("like", "chosen_with", "chosen_after")}


class Column(Protocol):
    """Row `i` holds `values[codes[i]]`, and `values[0]` is None. The kind is text, number or tags."""

    @property
    def kind(self) -> str: ...
    @property
    def values(self) -> Sequence[Any]: ...
    @property
    def codes(self) -> Ints: ...


class Histories(Protocol):
    """Unit `u` owns events `offsets[u]:offsets[u + 1]`: at least one, oldest first, timed in microseconds."""

    @property
    def offsets(self) -> Ints: ...
    @property
    def item(self) -> Ints: ...
    @property
    def time(self) -> Ints: ...
    @property
    def event_columns(self) -> Mapping[str, Column]: ...
    @property
    def user_columns(self) -> Mapping[str, Column]: ...
    def take(self, units: Ints) -> Histories: ...


@dataclass(frozen=True)
class Schema:
    """The kind of each column that a catalogue item, an event and a user have."""

    item: dict[str, str]
    event: dict[str, str]
    user: dict[str, str]
    task: TaskKind

    @classmethod
    def of(cls, item_columns: Mapping[str, Column], histories: Histories, task: TaskKind) -> Schema:
        item, event, user = (
            {name: column.kind for name, column in table.items()}
            for table in (item_columns, histories.event_columns, histories.user_columns)
        )
        return cls(item, item | event | {"item": "text"} if task == "items" else event, user, task)

    def can_send(self, name: str) -> bool:
        return name.removeprefix(RANKED) in self.event or name in (*self.user, "history", "time", "of")


def likely_needs(code: str) -> set[str]:
    """A guess at what the code reads. The guest asks for anything else, at the price of starting again."""
    needs = set(re.findall(r"\.(\w+)", code))
    needs |= {RANKED + column for column in re.findall(r"""\.top\(\s*["'](\w+)""", code)}
    return needs.union(*(IMPLIED.get(name, ()) for name in needs))


def pack(
    code: str,
    needs: set[str],
    schema: Schema,
    item_ids: Sequence[str | None],
    item_columns: Mapping[str, Column],
    histories: Histories,
) -> str:
    """Lines, in the order that `guest.units.load` reads them. `item_ids` starts with None."""
    whole = "history" in needs
    offsets = histories.offsets if whole else np.arange(len(histories.offsets))
    events = slice(None) if whole else histories.offsets[1:] - 1

    def cells(name: str, events: Ints | slice) -> tuple[Sequence[Any], Ints]:
        if column := histories.event_columns.get(name):
            return column.values, column.codes[events]
        if name == "item":
            return item_ids, histories.item[events] + 1
        return item_columns[name].values, item_columns[name].codes[histories.item[events]]

    arrays = {}
    if "of" in needs:
        arrays["index"] = narrowed(histories.item[events])
    if "time" in needs:
        arrays["time"] = packed("B", datetime_states(histories.time[events]))
    sent = [name for name in (*schema.event, *schema.user) if name in needs]
    longest = int(np.diff(offsets).max(initial=1))
    header = {"code": code, "whole": whole, "longest": longest, "arrays": list(arrays), "sent": sent}
    header["ranked"] = ranked = [name for name in schema.event if RANKED + name in needs]
    lines = [json.dumps(header | vars(schema)), narrowed(offsets), *arrays.values()]
    for name in ranked:
        found = favourites(schema.event[name], *cells(name, slice(None)), histories.offsets)
        lines += [*compacted(found.values, found.codes), narrowed(found.offsets)]
    for name in filter(needs.__contains__, schema.event):
        lines += compacted(*cells(name, events))
    for name in filter(needs.__contains__, schema.user):
        lines += compacted(histories.user_columns[name].values, histories.user_columns[name].codes)
    return "\n".join(lines)


def compacted(values: Sequence[Any], codes: Ints) -> list[str]:
    """A column with only the values that it uses, and None still first."""
    used = np.zeros(len(values), bool)
    used[codes] = used[0] = True
    kept = np.flatnonzero(used)
    renumbered = np.empty(len(values), np.int32)
    renumbered[kept] = np.arange(len(kept))
    return [json.dumps([values[code] for code in kept.tolist()]), narrowed(renumbered[codes])]


def datetime_states(microseconds: Ints) -> Ints:
    """Each time as the ten bytes of a pickled `datetime`: by far the quickest form to build one from."""
    days, within_day = np.divmod(np.clip(microseconds, *DATETIME_RANGE), 86_400_000_000)
    months = days.astype("M8[D]").astype("M8[M]")
    year, month = np.divmod(months.astype(np.int32) + 1970 * 12, 12)
    day = days - months.astype("M8[D]").astype(np.int64)
    seconds, micro = (part.astype(np.int32) for part in np.divmod(within_day, 1_000_000))
    date = year >> 8, year, month + 1, day + 1
    clock = seconds // 3600, seconds // 60 % 60, seconds % 60, micro >> 16, micro >> 8, micro
    return np.stack([part.astype(np.uint8) for part in date + clock], axis=1)


def narrowed(numbers: Ints) -> str:
    largest = numbers.max(initial=0)
    typecode = "B" if largest < 2**8 else "H" if largest < 2**16 else "i"
    return packed(typecode, numbers.astype("<" + typecode))


def packed(typecode: str, numbers: Ints) -> str:
    # A string, since the binding would convert a list element by element.
    return typecode + b2a_base64(numbers.tobytes(), newline=False).decode()
