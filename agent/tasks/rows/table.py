"""From a table to units: one for each row, or for each group of rows."""

from dataclasses import replace
from hashlib import sha256

import numpy as np

from agent.data.arrays import Column, places
from agent.data.columns import compact, why_text
from agent.data.dataset import Dataset, Population
from agent.data.extent import Extent, sketch_of
from agent.data.hashing import Hashes, digest_rows, hash_values, mix
from agent.data.names import identifiers, named, plain, usual, words_of
from agent.data.options import DataOptions
from agent.data.places import keys_of
from agent.data.privacy import Gate, shared_values
from agent.data.reading import ColumnChoice, Reading
from agent.data.row_sample import told_apart
from agent.data.rows import read_rows, row_hashes
from agent.errors import UserError
from agent.tasks.rows.columns import is_id, is_prose
from agent.tasks.rows.copies import find_copies
from agent.tasks.rows.population import as_outcome, with_outcome, without_events
from certifier.pools import Mask
from certifier.reasons import Reason

NOUNS = {"customer", "user", "client", "member", "patient", "student", "employee", "account", "household"}


def load_table(source: object, options: DataOptions, parts: tuple[int, ...] = ()) -> Dataset:
    """`parts` is as for `read_rows`."""
    reading = Reading()
    rows = read_rows(source, options, reading, parts)
    name = reading.keys["outcome"]
    if name not in rows.columns:
        raise UserError(f"The outcome {name!r} holds records. Choose a column of classes or numbers.")
    unsampled = rows.digest.encode() * (rows.share < 1)
    digest = sha256(digest_rows(row_hashes(rows.columns, rows.count)) + unsampled).hexdigest()
    derived = [derived for derived, _ in options.derivations()]
    written = {other: column for other, column in rows.columns.items() if other not in derived}
    marks = row_hashes(written, rows.count)
    filled = rows.columns[name].codes > 0
    reading.drop_rows("blank_outcome", rows.keep(filled))
    if not rows.count:
        raise UserError(f"No row has an outcome in {name!r}. Dropped: {reading.summary()}.")
    columns = {other: compact(column) for other, column in rows.columns.items() if other != name}
    values = as_outcome(name, rows.columns[name])
    hashes = row_hashes({other: c for other, c in columns.items() if other in written}, rows.count)
    outcomes = row_hashes({"": values}, rows.count)
    # Where an earlier row and a new one are the same unit, the earlier stands for it.
    keys = told_apart(hashes, outcomes) >> np.uint64(1) | (~rows.earlier).astype(np.uint64) << np.uint64(63)
    ids = [
        other
        for other, column in columns.items()
        if is_id(other, column) and not named(other, options.numbers + options.categories)
    ]
    kept = _one_for_each_unit(columns, ids, (hashes, outcomes, keys), options, reading)
    # A row's key picked it from its group, so it is mixed again before it gives the unit its place.
    placed, marks = mix((keys << np.uint64(1)) + np.uint64(1)), told_apart(marks[filled], marks[filled])
    if id := columns.get(reading.keys.get("id", "")):
        own = keys_of(list(map(str, id.values)))[id.codes]
        alone = (id.codes > 0) & (np.bincount(id.codes, kept)[id.codes] == 1)
        placed = np.where(alone, own, placed)
        marks = np.where(alone, mix(own + hash_values([plain(reading.keys["id"])])), marks)
    units = np.flatnonzero(kept)[np.lexsort((placed[kept], ~rows.earlier[kept]))]
    reading.rows["used"], earlier = len(units), int(rows.earlier[units].sum())

    usable = _usable({other: compact(column.take(units)) for other, column in columns.items()}, ids, reading)
    gate = Gate(
        {("user", word): shared_values(column, np.arange(len(units))) for word, column in usable.items()}
    )
    population = replace(
        rows_as_units(usable, len(units), placed[units], reading, gate, digest), earlier=earlier
    )
    noun = next((word for word in words_of(reading.keys.get("id", "")) if word in NOUNS), "row")
    about = {"name": name, "source": "table", "noun": noun, "scale": 1 / rows.share}
    suspects = () if "leaks" in options.as_is else tuple(population.histories.user_columns)
    dataset = with_outcome(population, values.take(units), about, suspects)
    kinds = {
        f"column {other}": c.kind if len(c.values) > 1 and "." not in other else None
        for other, c in written.items()
    }
    extent = Extent(
        sketch=sketch_of(marks[units[earlier:]]), columns=kinds, parts=rows.parts, digest=rows.digest
    )
    return replace(dataset, extent=extent)


def rows_as_units(
    columns: dict[str, Column], count: int, keys: Hashes, reading: Reading, gate: Gate, digest: str
) -> Population:
    ids, histories = list(map(str, range(count))), without_events(count, columns)
    return Population(ids, keys, histories, [], np.zeros(0, bool), {}, reading, gate, digest)


def _one_for_each_unit(
    columns: dict[str, Column],
    ids: list[str],
    hashed: tuple[Hashes, Hashes, Hashes],
    options: DataOptions,
    reading: Reading,
) -> Mask:
    """A column that is named as a user's id groups the rows, unless another is given."""
    hashes, outcomes, keys = hashed
    kept = np.ones(len(keys), bool)
    group = reading.keys.pop("group", None) or next(iter(usual("user", ids)), None)
    if group == reading.keys["outcome"]:
        raise UserError("--group-col names the outcome. Name the column that says whose each row is.")
    if id := group or next(iter(ids), None):
        reading.keys["id"] = id
    if group:
        ids += [group] * (group not in ids)
        codes = columns[group].codes
        order = np.lexsort((keys, codes))
        kept[order] = (places(codes[order]) == 0) | (codes[order] == 0)
        reading.drop_rows("same_unit", np.count_nonzero(~kept), column=group)
        reading.safeguards.extend([Reason("grouped", {"column": group})] * (not kept.all()))
    elif "duplicates" not in options.as_is:
        kept = ~find_copies(columns, hashes, outcomes, keys)
        reading.drop_rows("duplicate", copies := int(np.count_nonzero(~kept)))
        reading.safeguards.extend([Reason("copies", {"count": copies})] * bool(copies))
    return kept


def _usable(columns: dict[str, Column], ids: list[str], reading: Reading) -> dict[str, Column]:
    """Under the names that hypotheses use."""
    if ids:
        reading.safeguards.append(Reason("ids", {"names": ", ".join(ids)}))
    usable = {}
    for name, word in identifiers(columns).items():
        column = columns[name]
        reading.safeguards.extend(
            Reason("stray_words", {"name": name, **r.figures}) for r in why_text(column)
        )
        if name in ids or column.codes.min() == column.codes.max():
            reading.leave_out("user", name, Reason("is_id" if name in ids else "constant"))
            continue
        usable[word], reasons = column, (Reason("free_text"),) * is_prose(column)
        reading.columns.append(
            ColumnChoice(table="user", name=name, identifier=word, kind=column.kind, reasons=reasons)
        )
    return usable
