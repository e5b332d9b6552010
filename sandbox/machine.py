"""The only module that touches wasmtime: a compiled interpreter, and fresh instances of it."""

import hashlib
import json
import re
from functools import cache
from pathlib import Path

import wasmtime
from wasmtime import component

from sandbox.cache import cached_part
from sandbox.errors import InvalidHypothesis
from sandbox.reasons import FIXED

GUEST = Path(__file__).parent / "guest"
GUEST_MODULES = ("rules", "units", "itemsets", "session")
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


@cache
def engine() -> wasmtime.Engine:
    config = wasmtime.Config()
    config.consume_fuel = True
    return wasmtime.Engine(config)


class Instance:
    """An interpreter in a Store of its own. It is given no import, so it can reach nothing."""

    def __init__(self, compiled: component.Component, memory: int) -> None:
        self._store = wasmtime.Store(engine())
        self._store.set_limits(memory_size=memory, memories=1, tables=16, table_elements=1 << 20)
        self._store.set_fuel(SETUP_FUEL)
        instance = component.Linker(engine()).instantiate(self._store, compiled)
        function = instance.get_func(self._store, "call")
        if function is None:
            raise wasmtime.WasmtimeError("it is some other program")
        self._function = function
        self.fuel_used = 0

    def call(self, source: str, data: str, fuel: int) -> str:
        self._store.set_fuel(fuel)
        try:
            reply = self._function(self._store, source, data)
            self._function.post_return(self._store)
        except (wasmtime.WasmtimeError, wasmtime.Trap) as trap:
            raise InvalidHypothesis(FIXED[trap_cause(str(trap))]) from None
        self.fuel_used += fuel - self._store.get_fuel()
        return reply

    def close(self) -> None:
        self._store.close()


def trap_cause(message: str) -> str:
    if "all fuel consumed" in message:
        return "fuel"
    if "call stack exhausted" in message or "out of bounds memory access" in message:
        return "recursion"  # C's stack lies in linear memory, and overflows as a bad access.
    # The stubs that stand for system calls are the only functions with no name.
    return "outside" if re.search(r" 0: +0x\w+ - <unknown>", message) else "crash"


class Machine:
    """A compiled interpreter, with the guest API as its bytecode."""

    def __init__(self, compiled: component.Component, digest: str) -> None:
        self._compiled = compiled
        sources = json.dumps([(name, (GUEST / f"{name}.py").read_text("utf-8")) for name in GUEST_MODULES])

        def bytecode() -> bytes:
            # By an instance that never meets a hypothesis.
            return Instance(compiled, SETUP_MEMORY).call(COMPILE_GUEST, sources, SETUP_FUEL).encode()

        key = hashlib.sha256((digest + COMPILE_GUEST + sources).encode()).hexdigest()
        self._guest = cached_part(f"guest-{key[:32]}", bytecode).read_text("utf-8")

    def start(self, memory: int) -> Instance:
        instance = Instance(self._compiled, memory)
        instance.call(INSTALL_GUEST, self._guest, SETUP_FUEL)
        return instance


def compile_wasm(wasm: bytes) -> bytearray:
    return component.Component(engine(), wasm).serialize()


def open_compiled(path: Path) -> component.Component:
    """Map native code. The path must be in this user's own cache."""
    return component.Component.deserialize_file(engine(), str(path))
