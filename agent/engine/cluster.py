"""The executor for a Dask cluster.

Large inputs go to a folder that the workers can read, and tasks carry only their paths. A worker
that dies therefore takes no data with it, and Dask simply runs its tasks again.
"""

import pickle
import stat
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from uuid import uuid4

from agent.data.scratch import Scratch
from agent.errors import UserError

CONNECT_SECONDS = 10
WORKER_SECONDS = 60


def _call[T](work: Callable[..., T], *arguments: Any) -> T:
    return work(*(_read(value) if isinstance(value, Path) else value for value in arguments))


@lru_cache(maxsize=16)
def _read(path: Path) -> Any:
    try:
        return pickle.loads(path.read_bytes())
    except OSError as error:
        raise UserError(
            f"A worker cannot read {path.parent}: {error.strerror}. Put --out on a file system that every "
            "worker mounts at the same path, under folders that the workers' account may enter."
        ) from None


def _open_spool(folder: Path, undo: ExitStack) -> Path:
    """Workers may have another account. They can read a file whose name they are told, and do no more."""
    # A new folder each time: nothing that an earlier process left behind is ever unpickled.
    scratch = Scratch(folder, "spool-")
    spool = scratch.path
    undo.callback(lambda: scratch.close())
    # A strict umask shuts the run's folder too. A way through it is opened if that lays no file bare.
    files = [path.stat() for path in folder.iterdir() if path.is_file()]
    mode = wider = stat.S_IMODE(folder.stat().st_mode)
    for use, enter in ((0o060, stat.S_IXGRP), (0o006, stat.S_IXOTH)):
        if not any(file.st_size and file.st_mode & use for file in files):
            wider |= enter
    with suppress(PermissionError):  # Some shared file systems have no modes.
        spool.chmod(0o711)
        if wider != mode:
            folder.chmod(wider)
            undo.callback(folder.chmod, mode)
    return spool


class Cluster:
    def __init__(self, address: str, folder: Path) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise UserError(
                '--cluster needs Dask: install the extra with pip install ".[cluster]".'
            ) from None
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UserError(f"No Dask scheduler answers at --cluster {address}: {error}") from None
        try:
            self._client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            self._client.close()
            raise UserError(f"The scheduler has no worker. Start one: dask worker {address}") from None
        self.workers: int = sum(self._client.nthreads().values())
        self._folder = folder.resolve()
        self._paths: dict[int, Path] = {}
        self._spool: Path | None = None
        self._partitions, self._undo = uuid4().hex, ExitStack()

    @property
    def workplace(self) -> Cluster:
        return self

    def scratch(self) -> Path:
        """Workers may add files to it, and read one whose name they are told."""
        self._spool = self._spool or _open_spool(self._folder, self._undo)
        if not (folder := self._spool / self._partitions).exists():
            folder.mkdir()
            with suppress(PermissionError):
                folder.chmod(0o733)
        return folder

    def _spooled(self, value: Any) -> Any:
        """A large argument is written once, however many calls have it."""
        if isinstance(value, str | tuple | int):
            return value
        if id(value) not in self._paths:
            self._spool = self._spool or _open_spool(self._folder, self._undo)
            path = self._paths[id(value)] = self._spool / uuid4().hex
            path.touch(0o600, exist_ok=False)
            path.write_bytes(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
            with suppress(PermissionError):
                path.chmod(0o644)
            weakref.finalize(value, self._paths.pop, id(value))
        return self._paths[id(value)]

    def map[T](self, work: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> list[T]:
        from distributed import KilledWorker
        from distributed.client import ClosedClientError

        try:
            # One future for each call, never merged, and each result is gathered exactly once.
            futures = [
                self._client.submit(_call, work, *map(self._spooled, call), key=f"{work.__name__}-{uuid4()}")
                for call in calls
            ]
            results: list[T] = self._client.gather(futures)
        except KilledWorker as error:
            raise UserError(f"Workers keep dying on one task; give them more memory. {error}") from None
        except (CancelledError, ClosedClientError, OSError) as error:
            raise UserError(f"The Dask cluster was lost ({error!r:.200}). Start it again.") from None
        return results

    def close(self) -> None:
        with self._undo:
            self._client.close()
