"""Which items are alike: the cosine of TF-IDF vectors of their words and column values."""

import re
import threading
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from agent.data.arrays import Column, distinct
from agent.hypotheses.neighbours import TABLE_DEPTHS, batches, largest
from certifier.pools import Ints

MAX_CANDIDATES = 20_000
"""In a larger catalogue, only the most chosen items are offered."""
BATCH_CELLS = 1 << 22
NUMBER_BINS = 10
SHARPNESS = 3
"""With several seeds, cosines are cubed and summed, so that one close likeness beats many faint ones."""

_building = threading.Lock()


class Likeness:
    def __init__(self, columns: dict[str, Column], listed: Ints, size: int) -> None:
        """`listed` holds the items that may be offered, most chosen first."""
        self._columns, self._listed, self._size = columns, listed, size
        self._rows: dict[tuple[int, int], tuple[Ints, Any]] = {}
        """By seed and depth: the nearest candidates, with their scores."""

    def nearest(self, seeds: sparse.csr_array, k: Ints) -> tuple[Ints, Ints]:
        """The row of `seeds` and the item of each row's `k` most alike other items."""
        used, depth = distinct(seeds.indices), TABLE_DEPTHS[int(k.max(initial=0) > TABLE_DEPTHS[0])]
        found: list[tuple[Ints, Ints]] = [(np.empty(0, np.int64), np.empty(0, np.int64))]
        if len(used):
            with _building:
                table = self._table(used.tolist(), depth)
            for start, stop in batches(np.diff(seeds.indptr) * depth):
                row, place, _ = largest(seeds[start:stop][:, used] @ table, k[start:stop])
                found.append((start + row, self._listed[place]))
        row, item = map(np.concatenate, zip(*found, strict=True))
        return row, item

    def _table(self, seeds: list[int], depth: int) -> sparse.csr_array:
        """A row for each seed and a column for each candidate, so that a tie goes to the more chosen."""
        vectors, offered = self._vectors, self._listed[:MAX_CANDIDATES]
        missing = [seed for seed in seeds if (seed, depth) not in self._rows]
        candidates, step = vectors[offered], max(BATCH_CELLS // max(len(offered), vectors.shape[1]), 1)
        for start in range(0, len(missing), step):
            batch = missing[start : start + step]
            for seed, cosines in zip(batch, (candidates @ vectors[batch].T.toarray()).T.copy(), strict=True):
                cosines = cosines.round(4)
                least = np.partition(cosines, -depth - 1)[-depth - 1] if len(cosines) > depth else 0
                near = np.flatnonzero((cosines >= least) & (cosines > 0) & (offered != seed))
                near = near[np.argsort(-cosines[near], kind="stable")[:depth]]
                itself = np.flatnonzero(offered == seed)  # It turns negative in any sum, and is left out.
                scores = np.append(cosines[near] ** SHARPNESS, np.full(len(itself), -1e9, np.float32))
                self._rows[seed, depth] = np.append(near, itself).astype(np.int32), scores
        places, values = zip(*(self._rows[seed, depth] for seed in seeds), strict=True)
        offsets = np.cumsum([0, *map(len, places)])
        return sparse.csr_array(
            (np.concatenate(values), np.concatenate(places), offsets), (len(seeds), len(offered))
        )

    @cached_property
    def _vectors(self) -> sparse.csr_array:
        parts = [_tokens(column, self._listed) for column in self._columns.values()]
        counts = sparse.hstack([sparse.csr_array((self._size, 1)), *parts], format="csr")
        holders = counts[self._listed].sum(axis=0)
        weights = counts * np.log((1 + len(self._listed)) / (1 + holders))
        # What only one item has makes it like no other, and would only shorten its vector.
        shared = sparse.csr_array(weights)[:, holders > 1]
        lengths = np.sqrt((shared * shared).sum(axis=1)).clip(1e-9)
        return sparse.csr_array(shared / lengths[:, None], dtype=np.float32)


def words_of(text: str) -> list[str]:
    """As `items.matching` reads them."""
    return re.findall(r"\w+", text.lower())


def _tokens(column: Column, listed: Ints) -> sparse.csr_array:
    """A row for each item, and a column for each word, tag or tenth of a number's range."""
    cells: list[Any]
    if column.kind == "number":
        holders = np.bincount(column.codes[listed], minlength=len(column.values))[1:]
        tenths = (np.cumsum(holders) - holders) * NUMBER_BINS // max(holders.sum(), 1)
        cells = [(tenth,) for tenth in tenths.tolist()]
    else:
        cells = [v if column.kind == "tags" else dict.fromkeys(words_of(v)) for v in column.values[1:]]
    number: dict[Any, int] = {}
    tokens = [number.setdefault(token, len(number)) for cell in cells for token in cell]
    offsets = np.cumsum([0, 0, *map(len, cells)])
    return sparse.csr_array((np.ones(len(tokens)), tokens, offsets), (len(offsets) - 1, len(number)))[
        column.codes
    ]
