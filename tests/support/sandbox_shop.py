"""A shop small enough to check by eye, and a readable form of what the sandbox returns."""

from functools import cache
from textwrap import indent

import numpy as np
import pytest

from agent.data.arrays import Column, Histories
from sandbox import Interpreter, InvalidHypothesis, Sandbox

DAY = 86_400_000_000
ITEM_IDS = ["7", "case", "lamp", "phone"]


def column(kind, cells):
    values = [None, *sorted({cell for cell in cells if cell is not None})]
    return Column(kind, values, np.array([values.index(cell) for cell in cells], np.int32))


ITEM_COLUMNS = {
    "brand": column("text", [None, "acme", 'zé\n"n"', "acme"]),
    "price": column("number", [7, 9.5, 30, 500]),
    "genres": column("tags", [None, ("gift", "tech"), ("gift", "home"), ("tech",)]),
}
# Three users: phone, then case and lamp together; item 7 alone; lamp, then phone.
HISTORIES = Histories(
    np.array([0, 3, 4, 6]),
    np.array([3, 1, 2, 0, 2, 3], np.int32),
    np.array([0, 1, 1, 2, -3, 4]) * DAY,
    {"rating": column("number", [5, None, 3, 1, 2, 4])},
    {"email": column("text", ["ann@secret", "bob_secret", None])},
)


@cache
def shop():
    return Sandbox(Interpreter.local(), ITEM_IDS, ITEM_COLUMNS)


def hypothesis(body):
    return "def apply(x):\n" + indent(body, "    ")


def results(code, histories=HISTORIES):
    """For each unit, its expression as postfix tuples, or its negative choice."""
    output = shop().run(code, histories, verify=True)
    expressions = [
        [readable(step, row) for step in group.steps] for group in output.groups for row in range(group.count)
    ]
    return [expressions[choice] if choice >= 0 else choice for choice in output.choice.tolist()]


def readable(step, row):
    parts = [step.op, step.column] if step.column else [step.op]
    if step.members is not None:
        names = ITEM_IDS if step.vocabulary is None else step.vocabulary
        members = step.members[step.offsets[row] : step.offsets[row + 1]].tolist()
        assert members == sorted(set(members))
        parts.append({names[member] for member in members})
    if step.numbers is not None:
        parts += step.numbers[row].tolist()
    return tuple(parts) if len(parts) > 1 else step.op


def refusal(code, histories=HISTORIES):
    with pytest.raises(InvalidHypothesis) as caught:
        shop().run(code, histories, verify=True)
    return str(caught.value)
