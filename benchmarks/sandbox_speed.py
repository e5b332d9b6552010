"""The sandbox, transfer included, against the same code in plain CPython. Times are CPU time."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np

from agent.data.arrays import Column, Histories
from agent.terminal import progress
from sandbox import Interpreter, Sandbox

ITEMS, BRANDS, REPEATS = 100_000, 500, 7
SHAPES = [(8_000, 20), (500, 600)]

HISTORY_LOOP = """
def apply(x):
    spent = {}
    for event in x.history:
        spent[event.brand] = spent.get(event.brand, 0) + event.price
    return items.where(brand=max(spent, key=spent.get))
"""
SHORT_RULES = {
    "a constant": "items.all()",
    "the last item's brand": "items.where(brand=x.last.brand)",
    "the most frequent brand": "items.where(brand=x.top('brand'))",
    "the history's items": "items.of(x.history)",
}


@dataclass(slots=True)
class Event:
    brand: str
    price: float


def random_histories(rng: np.random.Generator, units: int, length: int) -> Histories:
    item = rng.integers(ITEMS, size=units * length, dtype=np.int32)
    return Histories(np.arange(units + 1) * length, item, np.arange(units * length), {}, {})


def plain_units(columns: dict[str, Column], histories: Histories) -> Any:
    """The same arrays as Python objects, one unit at a time."""
    brands, prices = (np.array(c.values, object)[c.codes[histories.item]].tolist() for c in columns.values())
    for start, end in pairwise(histories.offsets.tolist()):
        yield SimpleNamespace(history=list(map(Event, brands[start:end], prices[start:end], strict=False)))


def plain_run(units: Any) -> list[str]:
    scope: dict[str, Any] = {"items": SimpleNamespace(where=lambda brand: brand)}
    exec(HISTORY_LOOP, scope)
    return list(map(scope["apply"], units))


def least_times(*jobs: Callable[[], object]) -> list[float]:
    """The jobs take turns, so that a busy moment costs them all alike."""
    times = np.empty((REPEATS, len(jobs)))
    for repeat, job in np.ndindex(times.shape):
        start = time.thread_time()
        jobs[job]()
        times[repeat, job] = time.thread_time() - start
    return times.min(axis=0).tolist()


def history_loop(sandbox: Sandbox, columns: dict[str, Column], histories: Histories) -> str:
    loaded = list(plain_units(columns, histories))
    output = sandbox.run(HISTORY_LOOP, histories)
    step = output.groups[0].steps[0]
    assert step.vocabulary is not None and step.members is not None
    assert [step.vocabulary[member] for member in step.members[output.choice]] == plain_run(loaded)
    inside, from_arrays, from_objects = least_times(
        lambda: sandbox.run(HISTORY_LOOP, histories),
        lambda: plain_run(plain_units(columns, histories)),
        lambda: plain_run(loaded),
    )
    return (
        f"{inside * 1e3:.0f} ms: {inside / from_arrays:.1f}× CPython from the same arrays, "
        f"{inside / from_objects:.1f}× CPython on ready-made objects"
    )


def measure() -> list[tuple[str, str]]:
    rng = np.random.default_rng(0)
    brands, prices = rng.integers(1, BRANDS + 1, size=(2, ITEMS), dtype=np.int32)
    columns = {
        "brand": Column("text", [None, *(f"brand {n:03}" for n in range(BRANDS))], brands),
        "price": Column("number", [None, *(n + 0.5 for n in range(BRANDS))], prices),
    }
    sandbox = Sandbox(Interpreter.local(progress), [f"{n:06}" for n in range(ITEMS)], columns)
    rows = []
    for units, length in SHAPES:
        result = history_loop(sandbox, columns, random_histories(rng, units, length))
        rows.append((f"Sandbox, history loop, {units:,} users × {length} events", result))
    batches = [random_histories(rng, units, 20) for units in (200, 8_000)]
    for name, expression in SHORT_RULES.items():
        code = f"def apply(x): return {expression}"
        small, large = least_times(*(partial(sandbox.run, code, batch) for batch in batches))
        rows.append((f"Sandbox, {name}, 200 / 8,000 users", f"{small * 1e3:.1f} / {large * 1e3:.0f} ms"))
    return rows


if __name__ == "__main__":
    for label, value in measure():
        print(f"{label:<58}{value}")
