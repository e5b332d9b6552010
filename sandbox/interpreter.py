"""One build of CPython for WebAssembly. Builds hash strings differently, so a run keeps to its own."""

import hashlib
import lzma
import platform
import threading
from collections.abc import Callable
from pathlib import Path
lazy from importlib.metadata import version

lazy from wasmtime import WasmtimeError

from sandbox.build import BOOT, WORLD, build_wasm
from sandbox.cache import cached_part
from sandbox.errors import InvalidHypothesis, SandboxError
from sandbox.files import write_atomically
lazy from sandbox.machine import Machine, compile_wasm, is_compact

MAX_WASM = 64 << 20
DIGEST_LENGTH = 64

_machines: dict[str, Machine] = {}
_verified: set[tuple[str, str]] = set()
"""The hashes of files that have been unpacked, each with that of its content."""
_opening = threading.Lock()


class Interpreter:
    """Pickles as its compressed WebAssembly, which each machine compiles for itself."""

    def __init__(self, xz: bytes, digest: str) -> None:
        self._xz = xz
        self.digest = digest
        """The SHA-256 of the WebAssembly."""

    @classmethod
    def local(cls, notify: Callable[[str], None] = lambda message: None) -> Interpreter:
        """This machine's build, made on first use."""

        def build() -> bytes:
            notify("Building the sandbox. This happens once and takes about half a minute.")
            wasm = build_wasm()
            return sha256(wasm).encode() + lzma.compress(wasm, preset=2)

        recipe = sha256(BOOT.read_bytes() + f"{WORLD} {installed('componentize-py')}".encode())
        content = cached_part(f"build-{recipe[:16]}", build).read_bytes()
        interpreter = cls(content[DIGEST_LENGTH:], content[:DIGEST_LENGTH].decode())
        interpreter.machine(notify)
        return interpreter

    @classmethod
    def load(cls, path: Path | str, digest: str) -> Interpreter:
        """The build that `save` wrote. It is untrusted: WebAssembly only, compiled here."""
        try:
            with Path(path).open("rb") as file:
                interpreter = cls(file.read(MAX_WASM), digest)
            if (pair := (sha256(interpreter._xz), digest)) not in _verified:
                interpreter._wasm()
                _verified.add(pair)
        except (OSError, SandboxError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise SandboxError(f"Cannot use {path}: {cause}. Restore it from a copy of the run.") from None
        interpreter.machine()
        return interpreter

    def save(self, path: Path | str) -> None:
        write_atomically(Path(path), self._xz)

    def machine(self, notify: Callable[[str], None] = lambda message: None) -> Machine:
        """The compiled form, shared by all threads."""
        with _opening:
            if self.digest not in _machines:
                _machines[self.digest] = self._open(notify)
            return _machines[self.digest]

    def _open(self, notify: Callable[[str], None]) -> Machine:
        def compiled() -> bytearray:
            notify("Compiling the sandbox for this machine.")
            return compile_wasm(self._wasm())

        key = sha256(f"{self.digest} {installed('wasmtime')} {platform.machine()}".encode())
        name = f"native-{key[:32]}{'-compact' if is_compact() else ''}"
        try:
            try:
                return Machine(cached_part(name, compiled), self.digest)
            except WasmtimeError:  # The cache came from a machine with another CPU.
                return Machine(cached_part(name, compiled, again=True), self.digest)
        except (WasmtimeError, InvalidHypothesis, TypeError) as error:
            raise SandboxError(
                f"The sandbox's interpreter does not start: {str(error)[:200]}. If it came from a run, "
                "use the version of nxn-discover that made the run."
            ) from None

    def _wasm(self) -> bytes:
        try:
            wasm = lzma.LZMADecompressor(lzma.FORMAT_XZ, memlimit=128 << 20).decompress(self._xz, MAX_WASM)
        except lzma.LZMAError:
            raise SandboxError("the interpreter is damaged") from None
        if sha256(wasm) != self.digest:
            raise SandboxError("the interpreter does not match its recorded hash")
        return wasm


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def installed(distribution: str) -> str:
    return version(distribution)
