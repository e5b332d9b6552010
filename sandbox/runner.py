"""Running a hypothesis on a batch of histories."""

import json
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from sandbox.errors import InvalidHypothesis
from sandbox.inputs import Column, Histories, Ints, Schema, TaskKind, likely_needs, pack
from sandbox.interpreter import Interpreter
from sandbox.limits import memory_limit
from sandbox.output import Output
from sandbox.reasons import FIXED, explain
from sandbox.reply import MALFORMED, read_output, require
from sandbox.state import reordered_sample, same_results
lazy from sandbox.machine import Instance

MAX_CODE = 100_000
MAX_STOP = 10_000

# Fuel counts WebAssembly instructions. It is given for a slice at a time, so that a runaway stops soon.
FUEL = 2_000_000_000
FUEL_PER_EVENT = 200_000
FUEL_PER_BYTE = 2_000
FUEL_TO_FINISH = 40_000_000_000
SLICE_UNITS = 512
SLICE_EVENTS = 10_000

MEMORY = 512 << 20
MEMORY_PER_EVENT = 256
MAX_MEMORY = 2 << 30


class Need(Exception):
    """The code read something that was not sent."""


class Sandbox:
    """Runs hypotheses about one catalogue. Threads may share it, and it can be pickled."""

    def __init__(
        self,
        interpreter: Interpreter,
        item_ids: Sequence[str],
        item_columns: Mapping[str, Column],
        task: TaskKind = "items",
    ) -> None:
        self.interpreter, self.task = interpreter, task
        self._item_ids = [None, *item_ids]
        self._item_columns = item_columns
        self._idle: dict[str, list[Instance]] = {}
        """By schema, instances that have met stateless code alone."""
        weakref.finalize(self, _close, self._idle)

    def __reduce__(self) -> tuple[Any, ...]:
        return Sandbox, (self.interpreter, self._item_ids[1:], self._item_columns, self.task)

    @cached_property
    def _item_index(self) -> dict[Any, int]:
        return {item: index for index, item in enumerate(self._item_ids[1:])}

    def run(self, code: str, histories: Histories, verify: bool = False) -> Output:
        """Each unit's item set, or `InvalidHypothesis`. `verify` also looks for state kept between units."""
        if len(code) > MAX_CODE:
            raise InvalidHypothesis(f"the code is longer than {MAX_CODE:,} characters")
        needs = likely_needs(code)
        output = self._run_with_needs(code, histories, needs)
        if verify:
            sample = reordered_sample(output)
            if not same_results(output, sample, self._run_with_needs(code, histories.take(sample), needs)):
                raise InvalidHypothesis(FIXED["state"])
        return output

    def run_stateless(self, code: str, histories: Histories) -> Output:
        """As `run`, in an instance that is used again. The caller vouches that the code changes nothing.

        It has less fuel, so that whatever passes here would pass in a fresh instance too.
        """
        return self._run_with_needs(code, histories, likely_needs(code), shared=True)

    def _run_with_needs(
        self, code: str, histories: Histories, needs: set[str], shared: bool = False
    ) -> Output:
        schema = Schema.of(self._item_columns, histories, self.task)
        while True:
            try:
                return self._attempt(code, histories, needs, schema, shared)
            except Need as need:
                (name,) = need.args
                if name in needs or not schema.can_send(name):
                    raise InvalidHypothesis(FIXED["malformed"]) from None
                needs.add(name)

    def _attempt(
        self, code: str, histories: Histories, needs: set[str], schema: Schema, shared: bool
    ) -> Output:
        data = pack(code, needs, schema, self._item_ids, self._item_columns, histories)
        offsets = histories.offsets
        memory = min(MEMORY + MEMORY_PER_EVENT * int(offsets[-1]) + 4 * len(data), MAX_MEMORY)
        calls = [("load", data, FUEL + FUEL_PER_BYTE * len(data)), ("begin", "", FUEL)]
        calls += [("advance", str(end), FUEL + FUEL_PER_EVENT * events) for end, events in slices(offsets)]
        with self._instance(memory, repr(schema) if shared else None) as instance:
            spent = instance.fuel_used
            try:
                for action, argument, fuel in calls:
                    if stopped := instance.call(
                        f"reply = guest.session.{action}(data)", argument, fuel >> shared
                    ):
                        require(len(stopped) <= MAX_STOP)
                        stop = json.loads(stopped)
                        if stop["cause"] == "need":
                            raise Need(str(stop["name"]))
                        raise InvalidHypothesis(explain(stop, code, schema, started=action != "load"))
                reply = instance.call("reply = guest.session.finish()", "", FUEL_TO_FINISH)
                units, items = len(offsets) - 1, len(self._item_ids) - 1
                output = read_output(reply, code, units, schema.item, items, lambda: self._item_index)
                return replace(output, fuel=instance.fuel_used - spent)
            except MALFORMED:
                raise InvalidHypothesis(FIXED["malformed"]) from None

    @contextmanager
    def _instance(self, memory: int, schema: str | None) -> Iterator[Instance]:
        """With a `schema`, one that is kept if all goes well. Under a memory limit, none can be spared."""
        idle = (
            self._idle.setdefault(schema, [])
            if schema and not (memory_limit() or memory_limit("DATA"))
            else None
        )
        with ExitStack() as stack:
            try:
                instance = (idle or []).pop()
            except IndexError:
                instance = self.interpreter.machine().start(memory if idle is None else MEMORY)
            stack.callback(instance.close)
            yield instance
            if idle is not None:
                stack.pop_all()
                idle.append(instance)


def _close(idle: dict[str, list[Instance]]) -> None:
    for instance in chain.from_iterable(idle.values()):
        instance.close()


def slices(offsets: Ints) -> Iterator[tuple[int, int]]:
    """Where each slice of units ends, and how many events it holds."""
    start = 0
    while start < len(offsets) - 1:
        full = int(np.searchsorted(offsets, offsets[start] + SLICE_EVENTS))
        end = min(start + SLICE_UNITS, full, len(offsets) - 1)
        yield end, int(offsets[end] - offsets[start])
        start = end
