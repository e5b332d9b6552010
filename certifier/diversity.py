"""The paper's diversity statistic (equation 5) and its appendix B: do units get different restrictions?"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.special import betaincinv

from certifier.scores import Score, checked, require_count, require_level, require_non_negative, scope_indexes

BLOCK_ENTRIES = 1 << 20
"""The most scores asked for at once, unless a single row is longer."""

Route = Literal["constant", "divergent", "undecided"]


@dataclass(frozen=True)
class Diversity:
    """The mean coefficient of variation of the columns, with its factors: `value = share * severity`."""

    value: float
    distinguishing: int
    """How many of the probed outcomes tell some restrictions apart."""
    probes: int

    @property
    def share(self) -> float:
        """The paper's delta-hat: how often the restrictions differ."""
        return self.distinguishing / self.probes

    @property
    def severity(self) -> float | None:
        """The paper's c: how much they differ when they do. None if they never did."""
        return self.value / self.share if self.distinguishing else None

    def share_bounds(self, eta: float = 0.05) -> tuple[float, float]:
        """Exact binomial bounds on the share, each wrong with probability at most `eta`.

        At a share of 0 the upper one is equation 12, `1 - eta ** (1 / probes)`.
        """
        require_level("eta", eta, below=0.5)
        hits, misses = self.distinguishing, self.probes - self.distinguishing
        low = betaincinv(hits, misses + 1, eta) if hits else 0
        high = 1 - betaincinv(misses, hits + 1, eta) if misses else 1
        return float(low), float(high)

    def route(self, tau: float = 0.1, eta: float = 0.05) -> Route:
        """The bounded variant (B.7). With no severity to observe, the share's bound itself meets `tau`."""
        require_non_negative("tau", tau)
        low, high = (bound * (self.severity or 1) for bound in self.share_bounds(eta))
        if high <= tau:
            return "constant"
        return "divergent" if low > tau else "undecided"


def measure_diversity(
    score: Score | ArrayLike,
    *,
    units: int | None = None,
    in_scope: ArrayLike | None = None,
    probes: int | None = None,
    noisy: bool = False,
) -> Diversity:
    """The diversity of the in-scope restrictions, by default on the in-scope outcomes.

    `probes` widens the probe set to columns 0 to `probes - 1` (B.3): every unit's outcome, then any
    others that a callable can score. `noisy` scores each pair twice, and counts a column only if the
    spread of its averaged scores exceeds the variance between the two tries (B.6).
    """
    scorer, units = checked(score, units)
    rows = scope_indexes(in_scope, units)
    if not len(rows):
        raise ValueError("Diversity needs at least one unit in scope.")
    if probes is not None:
        require_count("probes", probes, least=units)
        if probes > units and not callable(score):
            raise ValueError(f"The matrix has only {units} columns. To probe more, give a callable score.")
    cols = rows if probes is None else np.arange(probes)
    spread = ColumnSpread(len(cols))
    for part in row_blocks(len(rows), len(cols)):
        block = scorer(rows[part], cols)
        if noisy:
            # A copy, in case the callable writes each answer into the same buffer.
            spread.add_tries(block.astype(np.float64), scorer(rows[part], cols))
        else:
            spread.add(block)
    return spread.diversity()


def calibrate_tau(glocal: float, confound: float) -> float:
    """The threshold midway between the diversities of a known glocal rule and a known confound."""
    require_non_negative("The glocal rule's diversity", glocal)
    require_non_negative("The confound's diversity", confound)
    if confound <= glocal:
        raise ValueError(
            f"The confound's diversity ({confound}) must exceed the glocal rule's ({glocal}). "
            "Check their order, or widen the probe set."
        )
    return (glocal + confound) / 2


class ColumnSpread:
    """Each column's mean and variance, gathered a block of rows at a time.

    Sums are of differences from the first row, so identical rows give exactly 0. They are in units of the
    column's largest score, so that squaring a score such as a tiny likelihood loses nothing.
    """

    def __init__(self, columns: int) -> None:
        self._rows = 0
        self._first = np.zeros(columns)
        self._unit = np.full(columns, np.finfo(np.float64).tiny)
        self._sum, self._squares, self._noise = np.zeros((3, columns))

    def add(self, block: NDArray[Any]) -> None:
        if not self._rows:
            self._first = block[0].astype(np.float64)
        self._rows += len(block)
        self._grow_unit(block.max(axis=0))
        if block.dtype.kind == "b":  # Counting is several times faster than arithmetic.
            ones = block.sum(axis=0, dtype=np.int32)
            for value, count in ((1, ones), (0, len(block) - ones)):
                gap = np.where(count, value - self._first, 0) / self._unit
                self._sum += count * gap
                self._squares += count * gap**2
        else:
            gaps = np.subtract(block, self._first, dtype=np.float64)
            gaps /= self._unit
            self._sum += gaps.sum(axis=0)
            self._squares += np.einsum("ij,ij->j", gaps, gaps)

    def add_tries(self, block: NDArray[np.float64], again: NDArray[Any]) -> None:
        """Two independent scorings of the same rows."""
        change = again - block
        self.add(block + change / 2)
        self._noise += np.square(change / self._unit).sum(axis=0) / 2

    def diversity(self) -> Diversity:
        shift = self._sum / self._rows
        variance = self._squares / self._rows - shift**2
        varies = variance > self._noise / self._rows
        ratios = np.sqrt(variance[varies]) / (self._first / self._unit + shift)[varies]
        return Diversity(float(ratios.sum() / len(varies)), len(ratios), len(varies))

    def _grow_unit(self, largest: NDArray[Any]) -> None:
        grown = np.flatnonzero(largest > self._unit)
        shrink = self._unit[grown] / largest[grown]
        self._unit[grown] = largest[grown]
        self._sum[grown] *= shrink
        self._squares[grown] *= shrink**2
        self._noise[grown] *= shrink**2


def row_blocks(rows: int, columns: int) -> Iterator[slice]:
    step = max(1, BLOCK_ENTRIES // columns)
    return (slice(start, start + step) for start in range(0, rows, step))
