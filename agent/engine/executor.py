"""Where tasks run. Results come back in the order of the tasks, so the place never changes a verdict."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Shared(Protocol[T_co]):
    """A cheap reference to a large input."""

    def get(self) -> T_co: ...


class Executor(Protocol):
    workers: int

    def share(self, value: T) -> Shared[T]: ...

    def map(self, task: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> list[T]: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class InMemory(Generic[T]):
    value: T

    def get(self) -> T:
        return self.value


class Threads:
    """Threads are enough: the sandbox and NumPy release the interpreter lock."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or os.cpu_count() or 1
        self._pool = ThreadPoolExecutor(self.workers)

    def share(self, value: T) -> Shared[T]:
        return InMemory(value)

    def map(self, task: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> list[T]:
        return list(self._pool.map(lambda arguments: task(*arguments), calls))

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
