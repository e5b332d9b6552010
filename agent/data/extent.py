"""What a run has seen of its data, in a form that holds no id and no row."""

import base64
from datetime import datetime

import numpy as np
from pydantic import Field

from agent.data.arrays import distinct
from agent.data.hashing import Hashes, mix
from agent.data.reading import Kind
from agent.data.records import Record
from agent.data.times import Clock
from certifier.pools import Ints

STRETCHES = 255
SKETCH_BITS = 11
CHANCE_MATCHES = 3
"""Two unrelated sketches agree in 1/32 of a place on average, and in more than this once in 25 million."""
STRAY = 0.001


class Extent(Record):
    sketch: str
    """A MinHash of the rows that were used, which shows if another run shares some."""
    columns: dict[str, Kind | None] = Field(default_factory=dict)
    """The kind of each column of a log, or None if that cannot be told."""
    start: int = 0
    end: int = 0
    """A log's first and last times, but for stray ones."""
    dates: tuple[datetime, datetime] | None = None
    """The same on the wall clock."""
    scale: int = 0
    sums: dict[int, int] = Field(default_factory=dict)
    """A checksum of the events in each stretch of `2**scale` microseconds."""
    overlaps: bool = False
    """Whether its files repeat one another, as exports that overlap in time do."""
    buckets: int | None = None
    """For a log too large to hold: how many of its buckets all this is of."""
    parts: tuple[int, ...] = ()
    """For a table: the row at which each export ends."""
    digest: str = ""
    """For a table: a hash of its rows as they are written."""

    def first_rewritten(self, newer: Extent) -> tuple[int, int] | None:
        """The first stretch that both logs cover, and in which they differ."""
        if self.buckets != newer.buckets:  # They are of different users.
            return None
        scale = max(self.scale, newer.scale)
        then, now = self._coarser(scale), newer._coarser(scale)
        # A stretch in which either log begins or ends may be partial.
        first = (max(self.start, newer.start) >> scale) + (self.start != newer.start)
        changed = (n for n in range(first, min(self.end, newer.end) >> scale) if then.get(n) != now.get(n))
        return next(((n << scale, n + 1 << scale) for n in changed), None)

    def shares_rows(self, other: Extent) -> bool:
        ours, theirs = (np.frombuffer(base64.b64decode(extent.sketch), "<u2") for extent in (self, other))
        return int(np.count_nonzero((ours == theirs) & (ours > 0))) > CHANCE_MATCHES

    def _coarser(self, scale: int) -> dict[int, int]:
        sums: dict[int, int] = {}
        for stretch, total in self.sums.items():
            wider = stretch >> (scale - self.scale)
            sums[wider] = (sums.get(wider, 0) + total) % 2**32
        return sums


def sketch_of(rows: Hashes) -> str:
    """It keeps 16 bits of the least hash in each of 2,048 bins: too little to tell any row from."""
    least = np.full(1 << SKETCH_BITS, np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(least, (rows >> np.uint64(64 - SKETCH_BITS)).astype(np.int32), rows)
    return base64.b64encode((~least).astype("<u2").tobytes()).decode()


def event_hashes(user_keys: Hashes, item_keys: Hashes, time: Ints) -> Hashes:
    return mix(user_keys + item_keys + time.view(np.uint64))


def usual_span(time: Ints) -> tuple[int, int]:
    """One mistyped year must not make all later exports look old."""
    low, high = np.quantile(
        time[:: 1 + len(time) // 1_000_000], (STRAY, 1 - STRAY), method="nearest"
    ).tolist()
    usual = (time >= low - (high - low)) & (time <= high + (high - low) // 4)
    return int(time.min(where=usual, initial=high)), int(time.max(where=usual, initial=low))


def log_extent(
    hashes: Hashes, time: Ints, kept: Ints, clock: Clock, columns: dict[str, Kind | None], after: int | None
) -> Extent:
    """The checksums are of all rows, so that no filter moves them. The rest is of those `kept`."""
    start, end = usual_span(time[kept])
    used = kept if after is None else kept[time[kept] > after]
    scale = ((end - start) // (STRETCHES - 1)).bit_length()
    inside = (time >= start) & (time <= end)
    stretch = (time[inside] >> scale) - (start >> scale)
    # A row counts once, so that exports may overlap.
    packed = distinct(stretch << 55 | (hashes[inside] >> np.uint64(9)).view(np.int64))
    firsts = np.flatnonzero(np.diff(packed >> 55, prepend=-1))
    sums = np.add.reduceat(packed, firsts) % 2**32
    return Extent(
        sketch=sketch_of(hashes[used]),
        columns=columns,
        start=start,
        end=end,
        dates=tuple(clock.wall(np.array([start, end])).astype("M8[us]").tolist()),
        scale=scale,
        sums=dict(zip(((packed[firsts] >> 55) + (start >> scale)).tolist(), sums.tolist(), strict=True)),
    )
