"""Folders for temporary files. Each goes when its process ends, or after a kill when the next is made."""

import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock


class Scratch:
    def __init__(self, parent: Path, prefix: str) -> None:
        remove_stale(parent, prefix)
        parent.mkdir(parents=True, exist_ok=True)
        # The lock comes first, so that nobody takes a new folder for a stale one.
        handle, name = tempfile.mkstemp(".lock", f".{prefix}", parent)
        os.close(handle)
        lock = FileLock(name, thread_local=False, mode=0o600)
        lock.acquire()
        self.path = _folder_of(Path(name))
        self.path.mkdir(0o700)
        self.close = weakref.finalize(self, _remove, lock)


def remove_stale(parent: Path, prefix: str) -> None:
    """The system frees a lock however its process ends."""
    for name in parent.glob(f".{prefix}*.lock"):
        with suppress(OSError):  # It is in use, or someone else's.
            if _folder_of(name).exists():
                (lock := FileLock(name)).acquire(timeout=0)
                _remove(lock)


def _folder_of(lock: Path) -> Path:
    return lock.with_name(lock.stem.removeprefix("."))


def _remove(lock: BaseFileLock) -> None:
    shutil.rmtree(_folder_of(Path(lock.lock_file)), ignore_errors=True)
    lock.release()
    Path(lock.lock_file).unlink(missing_ok=True)
