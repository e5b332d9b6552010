"""The CPU time of all tests of one hypothesis, against Algorithm 1 done densely and in pure Python.

    python -m benchmarks.certifier_speed

Every unit is in scope, and its set holds a random eighth of 64 items; an outcome is one item. All methods
read the same table of 0s and 1s through the same look-up, so the score costs each the same for each pair.
"""

import time

import numpy as np

import certifier
from tests.support.plain_paper import plain_evaluate

UNITS, PYTHON_UNITS, BLOCK = 50_000, 600, 32


def problem(units, hits=0.0):
    rng = np.random.default_rng(0)
    table, outcome = rng.integers(8, size=(units, 64), dtype=np.int8) == 0, rng.integers(64, size=units)
    table[np.arange(units), outcome] |= rng.random(units) < hits
    return (lambda rows, cols: table[rows].take(outcome[cols], axis=1)), rng.random(units)


def dense_algorithm_1(score, units):
    """One pass in blocks that fit the cache. With all in scope and 0/1 scores, two sums give everything."""
    everyone, ratios, columns = np.arange(units), np.empty(units), np.zeros(units)
    for start in range(0, units, BLOCK):
        rows = everyone[start : start + BLOCK]
        block = score(rows, everyone).view(np.uint8)
        sums = block.sum(axis=1, dtype=np.uint32)
        ratios[rows] = np.where(sums > 0, block.diagonal(start) * (units / np.maximum(sums, 1)), 1)
        columns += block.sum(axis=0, dtype=np.uint8)
    return ratios.mean(), np.sqrt(units / columns[columns > 0] - 1).sum() / units


def seconds(work, repeats=1):
    spent = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        spent.append(time.process_time() - start)
    return min(spent)


def default_seconds(units, repeats, hits=0.0):
    score, times = problem(units, hits)
    return seconds(lambda: certifier.certify(score, units=units, times=times), repeats)


def measure() -> list[tuple[str, str]]:
    score, _ = problem(UNITS)
    fast, dense = default_seconds(UNITS, 5), seconds(lambda: dense_algorithm_1(score, UNITS), 2)
    general = seconds(lambda: certifier.paper.evaluate(score, units=UNITS))
    true = default_seconds(UNITS, 5, hits=0.1)
    few = np.arange(PYTHON_UNITS)
    lists = score(few, few).astype(float).tolist()
    plain = (
        seconds(lambda: plain_evaluate(lambda i, j: lists[i][j], PYTHON_UNITS)) * (UNITS / PYTHON_UNITS) ** 2
    )
    rows = [
        (f"certifier.certify, {UNITS:,} units", f"{fast:.3f} s"),
        (
            "The same for a true rule, whose clocks are sought",
            f"{true:.3f} s, {general / true:,.0f}× as fast",
        ),
        (
            "Algorithm 1, dense NumPy for any score (certifier.paper)",
            f"{general:.1f} s, {general / fast:,.0f}× as long",
        ),
        ("Algorithm 1, dense NumPy for 0/1 scores only", f"{dense:.1f} s, {dense / fast:,.0f}× as long"),
        (
            f"Algorithm 1, pure Python (extrapolated from {PYTHON_UNITS} units)",
            f"{plain:,.0f} s, {plain / fast:,.0f}× as long",
        ),
    ]
    for units in (1_000_000,):
        spent = default_seconds(units, 2)
        rows.append(
            (
                f"certifier.certify, {units:,} units",
                f"{spent:.2f} s, {spent / fast * UNITS / units:.2f}× the cost a unit",
            )
        )
    return rows


if __name__ == "__main__":
    for label, figure in measure():
        print(f"{label}: {figure}")
