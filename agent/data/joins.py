"""Which columns join the events to the items, or to the users."""

import numpy as np
import pyarrow as pa

from agent.data.columns import distinct_texts, has_plain_values, id_column, is_list_type
from agent.data.names import is_id_name, listed, named, usual
from agent.data.numbers import parse_number
from agent.data.options import DataOptions
from agent.data.read import RawTable
from agent.errors import UserError

SAMPLE = 2000
CLEARLY_MORE = 0.2
"""Another pair of columns is used only if it matches this much more of the events."""


def join_keys(
    events: RawTable, key: str, described: RawTable, role: str, options: DataOptions
) -> tuple[str, str]:
    """The events' column, which is `key` unless the described table is about another, and that table's."""
    names = list(described.columns)
    own = usual_key(key, names, role)
    if "joins" in options.as_is:
        return key, own
    share = _matched(events.columns[key], described.columns[own])
    if share > 1 - CLEARLY_MORE:
        return key, own
    # A file may describe only some of the ids. Under the same name, and all in use, they are no accident.
    if named(key, [own]) and _matched(described.columns[own], events.columns[key]) > 1 - CLEARLY_MORE / 4:
        return key, own
    # Only a column of ids can be the key: `age` holds many a small number too.
    ids = [name for name in names if name == own or _is_key(name, described.columns[name])]
    pairs = [(key, name) for name in ids] + [(found, own) for found in named(own, events.columns)]
    shares = [_matched(events.columns[ours], described.columns[theirs]) for ours, theirs in pairs]
    if max(shares) < max(share + CLEARLY_MORE, 0.5):
        return key, own
    ours, theirs = pairs[shares.index(max(shares))]
    if ours != key and getattr(options, f"{role}_col") is not None:
        raise UserError(
            f"The {role}s file describes {ours!r}, and matches only {share:.0%} of the events by {key!r}. "
            f"Use --{role}-col {ours}, or add --as-is joins to keep {key!r}."
        )
    return ours, theirs


def usual_key(key: str, names: list[str], role: str) -> str:
    """Going by their names alone, the described table's column that matches the events' `key`."""
    return (named(key, names) or usual(role, names) or named("id", names) or names)[0]


def _is_key(name: str, column: pa.ChunkedArray) -> bool:
    if not has_plain_values(column.type) or is_list_type(column.type):
        return False
    texts = [text for text in distinct_texts(name, column)[0] if text]
    numbers = all(parse_number(text, "point") is not None for text in texts[:SAMPLE])
    return 2 * len(texts) > len(column) and (is_id_name(name) or not numbers)


def _matched(ours: pa.ChunkedArray, theirs: pa.ChunkedArray) -> float:
    """The share of our rows whose id is among theirs."""
    if is_list_type(theirs.type) or is_list_type(ours.type):
        return 0.0
    try:
        ids, known = id_column("", ours), set(id_column("", theirs).values[1:])
    except UserError:  # If it is used as the key all the same, it is refused there, by name.
        return 0.0
    counts = np.bincount(ids.codes, minlength=len(ids.values))[1:]
    found = np.array([value in known for value in ids.values[1:]], bool)
    return float(counts[found].sum() / max(counts.sum(), 1))


def check_join(role: str, key: str, described: list[str], logged: list[str]) -> None:
    unmatched = set(logged).difference(described)
    if key in unmatched:
        raise UserError(f"The {role}s file has no header. Name its columns in order with --{role}-header.")
    spare = {name.lstrip("0"): name for name in set(described).difference(logged)}
    near = sorted(name for name in unmatched if name.lstrip("0") in spare)
    if 2 * len(near) > len(unmatched):
        raise UserError(
            f"The events have the {role} {near[0]!r} where the {role}s have {spare[near[0].lstrip('0')]!r}: "
            "one of them has lost its leading zeros. Export it again with the ids as text."
        )
    if logged and len(unmatched) == len(logged):
        raise UserError(
            f"No {role} in the events ({listed(logged[:3])}) is in column {key!r} of the {role}s "
            f"({listed(described[:3])}). Give the id column the same name in both."
        )
