"""Hashes that are the same on every machine and in every version of every library."""

from collections.abc import Iterable
from hashlib import blake2b, sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent.data.arrays import Column

type Hashes = NDArray[np.uint64]


def hash_values(values: Iterable[Any], key: str = "") -> Hashes:
    secret = sha256(key.encode()).digest()[:16]
    texts = (value if isinstance(value, str) else ascii(value) for value in values)
    digests = b"".join(blake2b(secret + text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<u8").astype(np.uint64)


def mix(hashes: Hashes) -> Hashes:
    """Scramble in place, with SplitMix64's finaliser."""
    for start in range(0, len(hashes), 1 << 16):  # in pieces that stay in the cache
        piece = hashes[start : start + (1 << 16)]
        piece ^= piece >> 30
        piece *= 0xBF58476D1CE4E5B9
        piece ^= piece >> 27
        piece *= 0x94D049BB133111EB
        piece ^= piece >> 31
    return hashes


def hash_rows(columns: dict[str, Column], start: Hashes) -> Hashes:
    """A hash of each row's cells, whatever the order of the columns."""
    hashes = start.copy()
    for name, column in columns.items():
        hashes += hash_values(column.values, name)[column.codes]
    return mix(hashes)


def digest_rows(hashes: Hashes) -> bytes:
    return sha256(np.sort(hashes).astype("<u8", copy=False).data).digest()
