"""The only module that touches wasmtime: a compiled interpreter, and fresh instances of it."""

import hashlib
import json
import mmap
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import wasmtime
from wasmtime import component

from sandbox.cache import cached_part
from sandbox.errors import InvalidHypothesis
from sandbox.limits import memory_limit
from sandbox.reasons import FIXED

GUEST = Path(__file__).parent / "guest"
GUEST_MODULES = ("rules", "units", "itemsets", "outcomes", "texts", "session")
COMPILE_GUEST = """
import __future__, binascii, json, marshal
lazy = __future__.annotations.compiler_flag
modules = [(name, compile(source, name, "exec", lazy, optimize=2)) for name, source in json.loads(data)]
reply = binascii.b2a_base64(marshal.dumps(modules)).decode()
"""
INSTALL_GUEST = """
import binascii, marshal, sys
guest = sys.modules["guest"] = type(sys)("guest")
for name, code in marshal.loads(binascii.a2b_base64(data)):
    module = sys.modules["guest." + name] = type(sys)("guest." + name)
    module.__package__ = "guest"
    setattr(guest, name, module)
    exec(code, vars(module))
"""
SETUP_FUEL = 2_000_000_000
SETUP_MEMORY = 128 << 20
RESERVATION_STEP = 128 << 20
HOST_FAILURE = re.compile(r"mmap failed|Cannot allocate memory|out of memory|os error (12|1455)\b")

_engines: dict[int, wasmtime.Engine] = {}


@cache
def is_compact() -> bool:
    """Compact code checks its bounds. Faster code does not, and takes 4 GB of addresses an instance."""
    return memory_limit() is not None


def reservation(memory: int) -> int:
    """A compact instance reserves all that it may use at once.

    If it grew later and the host refused, the hypothesis would be blamed for running out of memory.
    """
    return -(-memory // RESERVATION_STEP) * RESERVATION_STEP if is_compact() else 0


def engine(reserved: int) -> wasmtime.Engine:
    if reserved in _engines:
        return _engines[reserved]
    config = wasmtime.Config()
    config.consume_fuel = True
    if reserved:
        config.memory_reservation, config.memory_guard_size = 0, 1 << 16
        config.memory_reservation_for_growth = reserved
        config.parallel_compilation = False  # Each thread would take address space for good.
    return _engines.setdefault(reserved, wasmtime.Engine(config))  # Racing threads must get the same one.


@contextmanager
def host_memory() -> Iterator[None]:
    """The host's want of memory is no fault of a hypothesis or of an interpreter."""
    try:
        yield
    except wasmtime.WasmtimeError as error:
        if HOST_FAILURE.search(str(error)):
            raise MemoryError("the sandbox could not get its memory") from None
        raise


class Instance:
    """An interpreter in a Store of its own. It is given no import, so it can reach nothing."""

    def __init__(self, compiled: component.Component, memory: int) -> None:
        self._memory, own_engine = memory, engine(reservation(memory))
        self._store = wasmtime.Store(own_engine)
        self._store.set_limits(memory_size=memory, memories=1, tables=16, table_elements=1 << 20)
        self._store.set_fuel(SETUP_FUEL)
        with host_memory():
            instance = component.Linker(own_engine).instantiate(self._store, compiled)
        function = instance.get_func(self._store, "call")
        if function is None:
            raise wasmtime.WasmtimeError("it is some other program")
        self._function = function
        self.fuel_used = 0

    def call(self, source: str, data: str, fuel: int) -> str:
        self._store.set_fuel(fuel)
        try:
            with host_memory():
                reply = self._function(self._store, source, data)
        except (wasmtime.WasmtimeError, wasmtime.Trap) as trap:
            raise InvalidHypothesis(FIXED[trap_cause(str(trap))]) from None
        self.fuel_used += fuel - self._store.get_fuel()
        return reply

    def close(self) -> None:
        self._store.close()
        # `ulimit -d` counts no reservation, so a failure stands only if the allowance was there to be had.
        if isinstance(sys.exception(), InvalidHypothesis) and memory_limit("DATA"):
            try:
                mmap.mmap(-1, self._memory, access=mmap.ACCESS_COPY).close()
            except OSError:
                raise MemoryError("the sandbox could not get its memory") from None


def trap_cause(message: str) -> str:
    if "all fuel consumed" in message:
        return "fuel"
    if "call stack exhausted" in message or "out of bounds memory access" in message:
        return "recursion"  # C's stack lies in linear memory, and overflows as a bad access.
    # The stubs that stand for system calls are the only functions with no name.
    return "outside" if re.search(r" 0: +0x\w+ - <unknown>", message) else "crash"


class Machine:
    """A compiled interpreter, with the guest API as its bytecode."""

    def __init__(self, native: Path, digest: str) -> None:
        self._compiled = cache(partial(open_compiled, native))
        compiled = self._compiled(reservation(SETUP_MEMORY))
        sources = json.dumps([(name, (GUEST / f"{name}.py").read_text("utf-8")) for name in GUEST_MODULES])

        def bytecode() -> bytes:
            # By an instance that never meets a hypothesis.
            return Instance(compiled, SETUP_MEMORY).call(COMPILE_GUEST, sources, SETUP_FUEL).encode()

        key = hashlib.sha256((digest + COMPILE_GUEST + sources).encode()).hexdigest()
        self._guest = cached_part(f"guest-{key[:32]}", bytecode).read_text("utf-8")

    def start(self, memory: int) -> Instance:
        instance = Instance(self._compiled(reservation(memory)), memory)
        instance.call(INSTALL_GUEST, self._guest, SETUP_FUEL)
        return instance


def compile_wasm(wasm: bytes) -> bytearray:
    with host_memory():
        return component.Component(engine(reservation(SETUP_MEMORY)), wasm).serialize()


def open_compiled(path: Path, reserved: int) -> component.Component:
    """Map native code. The path must be in this user's own cache."""
    with host_memory():
        return component.Component.deserialize_file(engine(reserved), str(path))
