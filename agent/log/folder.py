"""A run's folder: one writer at a time, and never one run over another."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from agent.errors import UserError
from agent.log.journal import LOG, PATTERNS, holds_events
from agent.terminal import progress
from sandbox import Interpreter
from sandbox.files import remove_partials

INTERPRETER = "interpreter.wasm.xz"
REPORT = "report.html"


def new_folder(out: str | Path | None) -> Path:
    """Where a new run would go. Nothing is created yet."""
    if out is None:
        return Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}")
    folder = Path(out).expanduser()
    if folder.exists() and not folder.is_dir():
        raise UserError(f"--out {folder} is a file. Name a folder.")
    if holds_events(folder / LOG) or (folder / PATTERNS).exists() or (folder / REPORT).exists():
        raise UserError(
            f"{folder} already holds a run. Name another --out, or finish it with --resume {folder}."
        )
    return folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system frees the lock however the process ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"Another process is writing {folder}. Wait for it to end, or stop it.") from None
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror or error}. Use another folder.") from None
    with lock:
        for name in (INTERPRETER, PATTERNS):
            remove_partials(folder, name)
        yield


def interpreter_of(folder: Path, digest: str) -> Interpreter:
    """Builds order sets of strings differently, so a run keeps to its own build while it has it."""
    if (folder / INTERPRETER).exists():
        return Interpreter.load(folder / INTERPRETER, digest)
    local = Interpreter.local(progress)
    if local.digest != digest:
        progress(f"{folder} has no {INTERPRETER}; using this machine's. Code that iterates a set may differ.")
    return local
