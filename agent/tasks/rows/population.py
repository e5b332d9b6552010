"""From units with their outcomes to a data set. The outcome's values play the part of the items."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from agent.data.arrays import Column, Histories, Outcomes
from agent.data.columns import coded, compact
from agent.data.dataset import Dataset, Population
from agent.data.limits import MIN_USERS
from agent.data.numbers import parse_number
from agent.data.outcome import Outcome
from agent.data.places import open_from_the_start
from agent.data.privacy import MIN_SHARERS, Gate, shared_values
from agent.data.profile import rounded
from agent.data.reading import Reading
from agent.data.rows import one_spelling
from agent.errors import UserError
from agent.tasks.rows.columns import gives_away
from certifier.pools import Ints
from certifier.reasons import Reason
from sandbox.guest.rules import VALUE

MAX_CLASSES = 30
"""Rarer ones are no rule's outcome, and count as one."""
CUTS = (0.1, 0.25, 0.5, 0.75, 0.9, 0.97)
YES = {"yes", "y", "true", "t", "1"}


def as_outcome(name: str, column: Column) -> Column:
    """A number with two values is a class. Classes that differ only in case are one, under the commoner."""
    if column.kind in ("tags", "date"):
        what = "lists" if column.kind == "tags" else "dates"
        raise UserError(f"The outcome {name!r} holds {what}. Make a class or a number of it with --derive.")
    column = compact(column)
    if column.kind == "number" and len(column.values) > 3:
        return column
    return one_spelling(column, shortest=0)


def with_outcome(
    units: Population, values: Column, about: dict[str, Any], suspects: Collection[str]
) -> Dataset:
    """`units` has no items, and `values` no blank. `about` holds what the caller knows of the `Outcome`.

    `suspects` are the columns that are left out if they give the outcome away.
    """
    count, values, noun = len(units.user_ids), compact(values), about["noun"]
    _check(values, about["name"], noun, units.reading)
    opened = units.ranked[: open_from_the_start(units.user_keys, units.earlier, single_outcomes=True)]
    _leave_out_leaks(units, values, opened, suspects)
    if not units.histories.user_columns:
        raise UserError(
            f"No column is left to explain {about['name']!r} with. Ids, constants and columns that give the "
            "outcome away are left out: --as-is leaks keeps the last."
        )
    counts = np.bincount(values.codes[opened], minlength=len(values.values))[1:]
    shared = shared_values(values, units.people)
    if values.kind == "number":
        cuts = _cuts(values, opened, Gate({("item", VALUE): shared}))
        outcome, shared = Outcome(kind="number", cuts=cuts, **about), set()
    else:
        ranked = [
            values.values[1 + n] for n in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        ]
        classes = tuple(name for name in ranked if name in shared)[:MAX_CLASSES]
        outcome, shared = Outcome(kind="class", classes=classes, focus=_focus(classes), **about), set(classes)
    population = over_values(units, outcome, values.values[1:], counts, shared)
    return Dataset(population, Outcomes(np.arange(count + 1), values.codes - 1, units.histories.now))


def over_values(
    units: Population, outcome: Outcome, values: list[Any], counts: Ints, shown: set[str]
) -> Population:
    """The units, with these values as their catalogue."""
    is_number = outcome.kind == "number"
    cells = values if is_number else [value and value.lower() for value in values]
    column = coded("number" if is_number else "text", cells, np.arange(len(values)))
    shared = units.gate.shared | {("item", "item"): shown, ("item", VALUE): {name.lower() for name in shown}}
    catalogue: dict[str, Any] = {
        "item_ids": list(map(str, values)),
        "listed": counts > 0,
        "item_columns": {VALUE: column},
    }
    return replace(units, gate=Gate(shared), outcome=outcome, opened_counts=counts, **catalogue)


def without_events(count: int, columns: dict[str, Column]) -> Histories:
    """Rows of a table. Each has one blank event, since a unit must have one."""
    return Histories(np.arange(count + 1), np.zeros(count, np.int32), np.zeros(count, np.int64), {}, columns)


def _check(values: Column, name: str, noun: str, reading: Reading) -> None:
    count, sizes = len(values.codes), np.bincount(values.codes, minlength=2)[1:]
    dropped = f" Dropped: {reading.summary()}." if reading.losses else ""
    if count < MIN_USERS:
        raise UserError(
            f"Too few {noun}s: {count} have an outcome, and at least {MIN_USERS} are needed.{dropped}"
        )
    if len(sizes) == 1:
        raise UserError(f"The outcome {name!r} is constant: every {noun} has the same value. Choose another.")
    if count - sizes.max() < MIN_SHARERS:
        raise UserError(
            f"The outcome {name!r} is nearly constant: fewer than {MIN_SHARERS} {noun}s differ. "
            "It needs more of them."
        )
    if values.kind == "text" and (
        np.count_nonzero(sizes >= MIN_SHARERS) < 2 or sizes[sizes < MIN_SHARERS].sum() > count / 2
    ):
        numbers = sum(parse_number(value, "point") is not None for value in values.values[1:])
        mixed = f" {len(sizes) - numbers} of them are not numbers: mend or blank those." * (
            2 * numbers > len(sizes)
        )
        raise UserError(
            f"The outcome {name!r} has {len(sizes):,} classes, and too few have {MIN_SHARERS} {noun}s."
            + (mixed or " Choose another, or merge them with --derive.")
        )


def _leave_out_leaks(units: Population, values: Column, opened: Ints, suspects: Collection[str]) -> None:
    """A lone column stays: there is nothing else that the user can have meant to ask about."""
    columns, reading = units.histories.user_columns, units.reading
    for choice in [c for c in reading.columns if c.table == "user" and len(columns) > 1]:
        name = choice.identifier
        if (
            name in columns
            and name in suspects
            and gives_away(columns[name], values, values.kind == "number", opened)
        ):
            del columns[name], units.gate.shared["user", name]
            reading.columns.remove(choice)
            reading.leave_out("user", choice.name, Reason("gives_away"))
            reading.safeguards.append(Reason("gives_away", {"name": choice.name}))


def _cuts(values: Column, opened: Ints, gate: Gate) -> tuple[float, ...]:
    """Each leaves some opened units on either side, and between it and the last."""
    numbers, cuts = np.sort(np.array(values.values[1:], np.float64)[values.codes[opened] - 1]), [-np.inf]
    found = np.quantile(numbers, CUTS, method="lower").tolist()
    for cut in [
        numbers[numbers < numbers[-1]].max(initial=numbers[0]) if cut == numbers[-1] else cut for cut in found
    ]:
        spread = min(abs(cut), found[-2] - found[0]) or abs(cut)
        cut = gate.cut("item", VALUE, cut if gate.shows("item", VALUE, cut) else rounded(cut, spread))
        below, beyond = (
            np.count_nonzero((numbers > cuts[-1]) & (numbers <= cut)),
            np.count_nonzero(numbers > cut),
        )
        if min(below, beyond) >= (MIN_SHARERS if cuts[1:] else 1):
            cuts.append(cut)
    return tuple(cuts[1:])


def _focus(classes: tuple[str, ...]) -> str | None:
    """The one that says yes, or else the rarer."""
    return next((name for name in classes if name.lower() in YES), classes[-1]) if len(classes) == 2 else None
