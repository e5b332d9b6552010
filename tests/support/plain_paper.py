"""The paper's Algorithm 1 in plain Python, line for line: the reference for the fast version."""

import math
from typing import NamedTuple


class Signals(NamedTuple):
    verdict: str
    e_sig: float
    e_mech: float
    diversity: float


def mean(values):
    return math.fsum(values) / len(values)


def over_mean(own, pool):
    return own / mean(pool) if any(pool) else 1.0


def variation(column):
    if min(column) == max(column):
        return 0.0
    centre = mean(column)
    return math.sqrt(mean([(value - centre) ** 2 for value in column])) / centre


def plain_verdict(e_sig, e_mech, diversity, alpha=0.05, tau=0.1):
    if e_mech >= 1 / alpha and e_sig >= 1 / alpha:
        return "unit-specific"
    if e_mech < 1 / alpha and diversity <= tau and e_sig >= 1 / alpha:
        return "glocal"
    if e_mech < 1 / alpha and diversity <= tau and e_sig < 1 / alpha:
        return "global-prevalence"
    return "reject"


def plain_evaluate(score, units, scope=None, alpha=0.05, tau=0.1, background=None):
    """`score(i, j)` is one number; `scope` and `background` list units, and default to all of them."""
    scope = range(units) if scope is None else scope
    background = set(range(units) if background is None else background)
    matrix = [[score(i, j) for j in scope] for i in scope]
    e_sig = mean([over_mean(score(i, i), [score(i, k) for k in background | {i}]) for i in scope])
    e_mech = mean([over_mean(row[i], row) for i, row in enumerate(matrix)])
    diversity = mean([variation(column) for column in zip(*matrix, strict=True)])
    return Signals(plain_verdict(e_sig, e_mech, diversity, alpha, tau), e_sig, e_mech, diversity)
