"""Sorts a file's rows into buckets by user, on disk. Any worker may do it, and only a summary comes back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agent.data.columns import SPACES, blank_ids, has_plain_values
from agent.data.database import connect, select
from agent.data.hashing import Hashes, hash_values, mix
from agent.data.header import Expected
from agent.data.joins import usual_key
from agent.data.limits import MAX_EVENTS_PER_USER
from agent.data.options import DataOptions
from agent.data.placeholders import is_placeholder
from agent.data.read import Folders, RawTable, read_pieces, stacked
from agent.data.reading import Reading
from agent.data.tables import expected_beside, expected_events, one_row_each
from certifier.pools import Ints

BUCKET_BITS = 12
BUCKETS = 1 << BUCKET_BITS
PIECE_ROWS, SIZED_ROWS = 1_000_000, 10_000


@dataclass(frozen=True)
class Piece:
    """A file in which bucket `b` has the rows `offsets[b]:offsets[b + 1]`."""

    path: Path
    offsets: Ints
    keys: dict[str, str]
    delimiter: str
    reading: Reading
    checksum: int

    def rows(self, buckets: range) -> RawTable:
        start, stop = self.offsets[buckets.start], self.offsets[buckets.stop]
        # Copied, so that the file's pages do not stay in memory.
        with pa.memory_map(str(self.path)) as file:
            table = pa.ipc.open_file(file).read_all().take(np.arange(start, stop))
        return RawTable(dict(zip(table.column_names, table.columns, strict=True)), "", self.delimiter)


def write_pieces(
    job: tuple[list[tuple[Any, Folders]], dict[str, str] | None, DataOptions, Path, Callable[[int], None]],
) -> list[Piece]:
    """The job is files of events, or with the events' keys of users; options; a folder; and who to tell."""
    parts, event_keys, options, folder, count_rows = job
    pieces = []
    for raw in _in_pieces(parts, event_keys, options):
        count_rows(len(raw))
        reading = Reading()
        if event_keys:
            keys = {"user": usual_key(event_keys["user"], list(raw.columns), "user")}
        else:
            keys = one_row_each(raw, options, reading)
        hashes = sum(
            mix(_hashed(column) + hash_values([name.casefold()])) for name, column in raw.columns.items()
        )
        hashes = mix(np.asarray(hashes))
        bucket = _buckets(raw.columns[keys["user"]], hashes)
        table, path = pa.table(raw.columns).take(np.argsort(bucket, kind="stable")), folder / uuid4().hex
        with pa.ipc.new_file(str(path), table.schema) as writer:
            writer.write_table(table.combine_chunks())
        path.chmod(0o644)  # For a worker under another account. The folder cannot be listed.
        offsets = np.append(0, np.bincount(bucket, minlength=BUCKETS).cumsum()).astype(np.int32)
        pieces.append(Piece(path, offsets, keys, raw.delimiter, reading, int(hashes.sum())))
    return pieces


def bytes_per_row(
    parts: list[tuple[Any, Folders]], keys: dict[str, str] | None, options: DataOptions
) -> float:
    """In a piece, going by the first rows."""
    pieces = (read_pieces(*part, _expected(keys, options), options, SIZED_ROWS) for part in parts)
    raw = next(chain.from_iterable(pieces), None)
    return sum(column.nbytes for column in raw.columns.values()) / len(raw) if raw else 0


def _expected(keys: dict[str, str] | None, options: DataOptions) -> Expected:
    return expected_beside("user", keys, options) if keys else expected_events(options)


def _in_pieces(
    parts: list[tuple[Any, Folders]], keys: dict[str, str] | None, options: DataOptions
) -> Iterator[RawTable]:
    """Small files are read together, and a large one bit by bit."""
    expected = _expected(keys, options)
    waiting: list[tuple[Any, RawTable]] = []
    for part, folders in parts:
        for raw in read_pieces(part, folders, expected, options, PIECE_ROWS):
            waiting.append((part, raw))
            if 2 * sum(len(table) for _, table in waiting) > PIECE_ROWS:
                yield stacked(waiting, f"the {expected.role}s")
                waiting = []
    if waiting:
        yield stacked(waiting, f"the {expected.role}s")


def _buckets(ids: pa.ChunkedArray, rows: Hashes) -> Ints:
    """Every spelling of an id gets one bucket. Rows that are nobody's, or a guest account's, are spread."""
    if pa.types.is_integer(ids.type):
        numbers = ids.fill_null(0).to_numpy().astype(np.uint64)
    else:
        text = "nfc_normalize(trim(id::VARCHAR, spaces))"
        with connect(threads=1) as db:
            whole = f"(try_cast(replace({text}, ',', '.') AS HUGEINT) & 18446744073709551615)::UBIGINT"
            spaces = pa.repeat(SPACES.replace("\0", ""), len(ids))
            found = select(db, f"coalesce({whole}, md5_number_lower({text}), 0)", id=ids, spaces=spaces)
        numbers = np.array(found.to_numpy(), np.uint64)
    hashes = mix(numbers + np.uint64(1))
    bucket = (hashes >> np.uint64(64 - BUCKET_BITS)).astype(np.int16)
    spread = blank_ids(ids)
    for crowded in np.flatnonzero(np.bincount(bucket[~spread]) > MAX_EVENTS_PER_USER // 10).tolist():
        values, counts = np.unique(numbers[bucket == crowded], return_counts=True)
        for number in values[counts > MAX_EVENTS_PER_USER // 10]:
            first = str(ids[int(np.argmax(numbers == number))]).strip()
            spread = spread | ((numbers == number) & is_placeholder(first))
    return np.where(spread, (rows >> np.uint64(64 - BUCKET_BITS)).astype(np.int16), bucket)


def _hashed(column: pa.ChunkedArray) -> Hashes:
    """Of each cell, the same on every machine."""
    if pa.types.is_integer(column.type) or pa.types.is_timestamp(column.type):
        return column.cast(pa.int64(), safe=False).fill_null(-1).to_numpy().view(np.uint64)
    if pa.types.is_floating(column.type):
        return column.cast(pa.float64()).fill_null(np.inf).to_numpy().view(np.uint64)
    codes = None
    if (
        has_plain_values(column.type)
        and not pa.types.is_nested(column.type)
        and column.null_count < len(column)
    ):
        encoded = pc.dictionary_encode(column.combine_chunks(), null_encoding="encode")
        column, codes = encoded.dictionary, encoded.indices.to_numpy()
    with connect(threads=1) as db:
        hashes = np.array(
            select(db, "md5_number_lower(coalesce(c::VARCHAR, ''))", c=column).to_numpy(), np.uint64
        )
    return hashes if codes is None else hashes[codes]
