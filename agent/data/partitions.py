"""A log that is too large to hold, partitioned on disk by user. Any partition can be read by itself."""

import os
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from agent.data import limits
from agent.data.buckets import BUCKETS, Piece, bytes_per_row, write_pieces
from agent.data.names import plain
from agent.data.options import DataOptions, Sources
from agent.data.read import Folders, RawTable, estimated_rows, parts_of, stacked
from agent.data.reading import Reading
from agent.data.scratch import Scratch, remove_stale
from agent.data.tables import expected_beside, expected_events
from agent.errors import UserError
from certifier.reasons import Reason
from sandbox.cache import cache_folder

PREFIX = "partitions-"
JOB_ROWS = 4_000_000
LATER_SHARE = 0.4
"""The size of each later partition, beside the one that is held."""
ROOM_TO_SPARE = 1.25
MAX_THREADS = 4
"""Each holds a piece."""


class Workplace(Protocol):
    """Where a log is partitioned."""

    workers: int

    def map(self, work: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> list[Any]: ...

    def scratch(self) -> Path:
        """A folder that every worker can write to, and that lasts as long as this does."""


class Local:
    def __init__(self) -> None:
        self.workers = min(os.cpu_count() or 1, MAX_THREADS)
        self._scratch: Scratch | None = None

    def map(self, work: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> list[Any]:
        pool = ThreadPoolExecutor(self.workers)
        try:
            return list(pool.map(lambda arguments: work(*arguments), calls))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # One job may be the whole log.

    def scratch(self) -> Path:
        """In the cache, since the system's temporary folder may be kept in memory."""
        self._scratch = self._scratch or Scratch(cache_folder(), PREFIX)
        return self._scratch.path


@dataclass(frozen=True)
class Reader:
    """How a large log is read. Nothing here changes a result."""

    workplace: Workplace = field(default_factory=Local)
    notify: Callable[[str], None] = lambda message: None


@dataclass(frozen=True)
class Partitions:
    events: list[Piece]
    users: list[Piece]
    ranges: list[range]
    """Each partition's buckets. The first is the sample that is held."""
    rows: list[int]
    workplace: Workplace | None
    """It keeps the files."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Partitions, (self.events, self.users, self.ranges, self.rows, None)

    @property
    def keys(self) -> dict[str, str]:
        return dict(self.events[0].keys)

    @property
    def checksum(self) -> bytes:
        return sha256(
            str(sum(piece.checksum for piece in self.events + self.users) % 2**64).encode()
        ).digest()

    def read(self, number: int) -> tuple[RawTable, dict[str, RawTable]]:
        """One partition's events, and by role its users if there are any."""
        events, users = (
            [(piece.path, piece.rows(self.ranges[number])) for piece in pieces]
            for pieces in (self.events, self.users)
        )
        return stacked(events, "the events"), {"user": stacked(users, "the users")} if users else {}

    def account(self, reading: Reading) -> None:
        """For all that happened to the rows before they were partitioned."""
        readings = [piece.reading for piece in self.events]
        for name in readings[0].rows:
            reading.rows[name] = sum(each.rows[name] for each in readings)
        reading.drop_rows(
            "repeated_header", sum(int(r.figures["count"]) for each in readings for r in each.dropped)
        )
        form = readings[0].formats["events"].partition(": ")[2]
        reading.formats["events"] = f"{reading.rows['in_files']:,} rows: {form}"
        reading.drop_rows("on_disk", sum(self.rows[1:]))
        if self.rows[1:]:
            reading.safeguards.append(Reason("sampled", {"share": self.rows[0] / sum(self.rows)}))


def partitioned(sources: Sources, options: DataOptions, reader: Reader) -> Partitions | None:
    """None if the log is small enough to hold."""
    remove_stale(cache_folder(), PREFIX)
    if "sampling" in options.as_is:
        return None
    files = parts_of(sources.events, expected_events(options))[0]
    # An estimate may be low, and what is held must not depend on it.
    if sum(estimated_rows(part) for part, _ in files) <= limits.MAX_HELD_EVENTS * 0.8:
        return None
    events = _written(files, None, options, reader)
    if not events:
        return None
    if other := next(
        (piece.keys for piece in events if _folded(piece.keys) != _folded(events[0].keys)), None
    ):
        raise UserError(
            f"The files' key columns differ: {events[0].keys} and {other}. "
            "Name them with --user-col, --item-col and --time-col."
        )
    users, keys = [], events[0].keys
    if sources.users is not None:
        files = parts_of(sources.users, expected_beside("user", keys, options))[0]
        users = _written(files, keys, options, reader)
    ends = sum(piece.offsets.astype(np.int64) for piece in events) + np.zeros(BUCKETS + 1, np.int64)
    edges, most = [0], float(limits.MAX_HELD_EVENTS)
    while edges[-1] < BUCKETS:
        edges.append(max(int(np.searchsorted(ends, ends[edges[-1]] + most, "right")) - 1, edges[-1] + 1))
        most = limits.MAX_HELD_EVENTS * LATER_SHARE
    ranges = [range(*edge) for edge in pairwise(edges) if ends[edge[1]] > ends[edge[0]]]
    return Partitions(
        events, users, ranges, [int(ends[r.stop] - ends[r.start]) for r in ranges], reader.workplace
    )


def _written(
    files: list[tuple[Any, Folders]], keys: dict[str, str] | None, options: DataOptions, reader: Reader
) -> list[Piece]:
    workplace, starts = reader.workplace, [0, *accumulate(estimated_rows(part) for part, _ in files)]
    folder, needed = workplace.scratch(), ROOM_TO_SPARE * starts[-1] * bytes_per_row(files, keys, options)
    if (free := shutil.disk_usage(folder).free) < needed:
        raise UserError(
            f"This log is too large to hold, and partitioning it needs about {needed / 1e9:.1f} GB in "
            f"{folder.parent}, which has {free / 1e9:.1f} GB free. "
            "Make room, or set NXN_CACHE_DIR to a larger disk."
        )
    jobs: dict[int, list[tuple[Any, Folders]]] = {}
    for file, before in zip(files, starts, strict=False):
        jobs.setdefault(before // JOB_ROWS, []).append(file)
    pieces, waiting = list[Piece](), list(jobs.values())
    with closing(_Progress(reader, "users" if keys else "events", starts[-1])) as progress:
        for first in range(0, len(waiting), step := 2 * workplace.workers):
            progress.reach(sum(int(piece.offsets[-1]) for piece in pieces))
            calls = [((job, keys, options, folder, progress),) for job in waiting[first : first + step]]
            pieces += [piece for written in workplace.map(write_pieces, calls) for piece in written]
    return pieces


class _Progress:
    """Jobs call it with each piece's rows, and it ends those that outlive it. Elsewhere it does nothing."""

    def __init__(self, reader: Reader, what: str, total: int) -> None:
        self._reader, self._what, self._total = reader, what, total
        self._rows, self._told, self._closed = 0, -1, False

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (int,)

    def __call__(self, rows: int) -> None:
        if self._closed:
            raise CancelledError
        self.reach(self._rows + rows)

    def reach(self, rows: int) -> None:
        self._rows = rows
        if self._told < (tenths := 10 * rows // max(self._total, 1)) < 10:
            self._told = tenths
            self._reader.notify(f"Partitioning about {self._total:,} {self._what} by user: {tenths / 10:.0%}")

    def close(self) -> None:
        self._closed = True


def _folded(keys: dict[str, str]) -> list[str]:
    return list(map(plain, keys.values()))
