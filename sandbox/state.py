"""Finding state that is carried between units, by running some of them again in another order."""

from typing import Any

import numpy as np

from sandbox.inputs import Ints
from sandbox.output import Output, Step

SAMPLE = 64


def reordered_sample(output: Output) -> Ints:
    """Units spread over the batch, and as many over those in scope, last first."""
    pools = np.arange(len(output.choice)), np.flatnonzero(output.choice >= 0)
    spread = [pool[np.linspace(0, len(pool) - 1, min(SAMPLE, len(pool))).astype(int)] for pool in pools]
    return np.union1d(*spread)[::-1]


def same_results(output: Output, sample: Ints, again: Output) -> bool:
    pairs = set(zip(output.choice[sample].tolist(), again.choice.tolist(), strict=True))
    return all(expression(output, first) == expression(again, second) for first, second in pairs)


def expression(output: Output, number: int) -> Any:
    """A form of one result that does not depend on the rest of its batch."""
    if number >= 0:
        for group in output.groups:
            if number < group.count:
                return [(step.op, step.column, *arguments(step, number)) for step in group.steps]
            number -= group.count
    return number


def arguments(step: Step, row: int) -> tuple[set[Any], list[float]]:
    members = []
    if step.members is not None and step.offsets is not None:
        members = step.members[step.offsets[row] : step.offsets[row + 1]].tolist()
    if step.vocabulary is not None:
        members = [step.vocabulary[member] for member in members]
    return set(members), [] if step.numbers is None else step.numbers[row].tolist()
