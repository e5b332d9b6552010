"""Where work runs. Results come back in the order of the calls, so the place never changes a verdict."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class Executor(Protocol):
    workers: int

    def map(self, work: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> list[T]: ...

    def close(self) -> None: ...


class Threads:
    """Threads are enough: the sandbox and NumPy release the interpreter lock."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or os.cpu_count() or 1
        self._pool = ThreadPoolExecutor(self.workers)

    def map(self, work: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> list[T]:
        return list(self._pool.map(lambda arguments: work(*arguments), calls))

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
