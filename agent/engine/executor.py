"""Where work runs. Results come back in the order of the calls, so the place never changes a verdict."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

from agent.data.partitions import Local, Workplace
from sandbox.limits import memory_limit

ADDRESS_SPACE_PER_THREAD = 2 << 30
"""A sandbox reserves a third of this, and the rest is left for the data."""


class Executor(Protocol):
    workers: int

    @property
    def workplace(self) -> Workplace:
        """Where a large log is partitioned."""

    def map[T](self, work: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> list[T]: ...

    def close(self) -> None: ...


class Threads:
    """Threads are enough: the sandbox and NumPy release the interpreter lock."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or os.cpu_count() or 1
        if limit := memory_limit():
            self.workers = min(self.workers, max(1, limit // ADDRESS_SPACE_PER_THREAD))
        self.workplace = Local()
        self._pool = ThreadPoolExecutor(self.workers)

    def map[T](self, work: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> list[T]:
        return list(self._pool.map(lambda arguments: work(*arguments), calls))

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
