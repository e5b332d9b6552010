"""Algorithms 1 and 2 of "N×N E-valuation" (arXiv 2608.06621), as published, for any non-negative score."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from certifier.diversity import ColumnSpread, Diversity, calibrate_tau, measure_diversity, row_blocks
from certifier.pools import Floats, Ints
from certifier.scores import Score, checked, require_count, require_level, require_non_negative, scope_indexes
from certifier.verdict import Verdict

__all__ = ["Bank", "PaperResult", "calibrate_tau", "evaluate", "extend", "measure_diversity", "verdict"]


# Products over many banks leave the range of a float, and sums of logs blur a tie with 1 / alpha.
_WIDE = Context(prec=60, Emin=MIN_EMIN, Emax=MAX_EMAX)


@dataclass(frozen=True)
class PaperResult:
    verdict: Verdict
    e_sig: float
    """Like `e_mech`, it stops at the largest float; the logs do not."""
    e_mech: float
    log_e_sig: float
    log_e_mech: float
    diversity: float
    support: int
    """The number of units in scope, before any cap."""
    above_base_rate: float
    """The share of in-scope units that score their own outcome above their base rate."""
    factors: Diversity | None
    """The factors of `diversity`. None for an empty scope, and from `extend`."""

    @property
    def heterogeneous(self) -> bool:
        """Whether the rule fails for most of its units, however well it does on average."""
        return self.support > 0 and self.above_base_rate < 0.5


class Bank(NamedTuple):
    """One independent batch of units, described as for `evaluate`."""

    score: Score | ArrayLike
    units: int | None = None
    in_scope: ArrayLike | None = None


def verdict(
    e_sig: float, e_mech: float, diversity: float, *, alpha: float = 0.05, tau: float = 0.1
) -> Verdict:
    """Equation 7."""
    require_level("alpha", alpha)
    for name, value in (("e_sig", e_sig), ("e_mech", e_mech), ("diversity", diversity), ("tau", tau)):
        require_non_negative(name, value)
    significant = e_sig >= 1 / alpha
    if e_mech >= 1 / alpha:
        return "unit-specific" if significant else "reject"
    if diversity <= tau:
        return "glocal" if significant else "global-prevalence"
    return "reject"


def evaluate(
    score: Score | ArrayLike,
    *,
    units: int | None = None,
    in_scope: ArrayLike | None = None,
    alpha: float = 0.05,
    tau: float = 0.1,
    background: int | None = None,
    cap: int | None = None,
    seed: int = 0,
    probes: int | None = None,
    noisy: bool = False,
    eta: float | None = None,
) -> PaperResult:
    """Algorithm 1: judge one hypothesis on one set of units. An empty scope is `undecided`.

    `background` takes base rates from that many random units, plus the unit itself. `cap` uses at most
    that many random in-scope units. `probes` and `noisy` are as for `measure_diversity`. `eta` routes on
    bounds at that error level (B.7), and answers `undecided` where they straddle `tau`.
    """
    _check_settings(alpha, tau, background, cap, seed)
    if eta is not None:
        require_level("eta", eta, below=0.5)
    scorer, units = checked(score, units)
    scope = scope_indexes(in_scope, units)
    if not len(scope):
        return PaperResult("undecided", 1.0, 1.0, 0.0, 0.0, 0.0, 0, 0.0, None)

    bits = np.random.PCG64(seed)
    rows = _sample(scope, cap, bits)
    sig, mech, factors = _signals(scorer, rows, _sample(np.arange(units), background, bits))
    if probes is not None or noisy:
        factors = measure_diversity(score, units=units, in_scope=rows, probes=probes, noisy=noisy)

    e_sig, e_mech = float(sig.mean()), float(mech.mean())
    decision = verdict(e_sig, e_mech, factors.value, alpha=alpha, tau=tau)
    if eta is not None and e_mech < 1 / alpha and factors.route(tau, eta) == "undecided":
        decision = "undecided"
    # A row that is the same everywhere can round to just above its own mean.
    above = float(np.mean(sig > 1 + 1e-12))
    logs = _log(Decimal.from_float(e_sig)), _log(Decimal.from_float(e_mech))
    return PaperResult(decision, e_sig, e_mech, *logs, factors.value, len(scope), above, factors)


def extend(
    banks: Iterable[Bank | ArrayLike],
    *,
    support_target: int,
    alpha: float = 0.05,
    tau: float = 0.1,
    background: int | None = None,
    cap: int | None = None,
    seed: int = 0,
) -> PaperResult:
    """Algorithm 2: multiply the e-values of independent banks until `support_target` units were in scope.

    A bank is a `Bank`, or a matrix with every unit in scope. None is drawn beyond the target, and the
    verdict is `undecided` if they run out before it.
    """
    _check_settings(alpha, tau, background, cap, seed)
    require_count("support_target", support_target)
    sig = mech = Decimal(1)
    support, diversity, above = 0, 0.0, 0.0
    for number, bank in enumerate(banks):
        score, units, in_scope = bank if isinstance(bank, Bank) else Bank(bank)
        try:
            found = evaluate(
                score, units=units, in_scope=in_scope, background=background, cap=cap, seed=seed + number
            )
        except ValueError as error:
            raise ValueError(f"Bank {number}: {error}") from error
        sig = _WIDE.multiply(sig, Decimal.from_float(found.e_sig))
        mech = _WIDE.multiply(mech, Decimal.from_float(found.e_mech))
        support += found.support
        diversity += found.support * found.diversity
        above += found.support * found.above_base_rate
        if support >= support_target:
            break

    e_sig, e_mech = (min(float(product), sys.float_info.max) for product in (sig, mech))
    diversity, above = diversity / max(support, 1), above / max(support, 1)
    enough = support >= support_target
    decision = verdict(e_sig, e_mech, diversity, alpha=alpha, tau=tau) if enough else "undecided"
    return PaperResult(decision, e_sig, e_mech, _log(sig), _log(mech), diversity, support, above, None)


def _signals(score: Score, scope: Ints, background: Ints) -> tuple[Floats, Floats, Diversity]:
    """Each unit's two e-values (equations 1 and 3) and the diversity, scoring each pair only once."""
    # Columns run: scope only, both, background only. Either pool is then a slice, not a copy.
    scope_only = np.setdiff1d(scope, background, assume_unique=True)
    rows = np.concatenate([scope_only, np.intersect1d(scope, background, assume_unique=True)])
    cols = np.concatenate([rows, np.setdiff1d(background, scope, assume_unique=True)])
    both, rest = len(scope_only), len(rows)

    own, sums = np.empty(len(rows)), np.empty((3, len(rows)))
    spread = ColumnSpread(len(rows))
    with np.errstate(over="ignore"):
        for part in row_blocks(len(rows), len(cols)):
            block = score(rows[part], cols)
            own[part] = block.diagonal(part.start)
            sums[:, part] = [_row_sums(piece) for piece in np.split(block, [both, rest], axis=1)]
            spread.add(block[:, :rest])
        if not np.isfinite(sums.sum(axis=0) * len(cols)).all():
            raise ValueError("The scores are too large to add up. Divide them all by one constant.")

    # The e-value is exact only if a unit's own outcome is in its pool.
    joins = np.arange(len(rows)) < both
    sig = _over_mean(own, sums[1] + sums[2] + own * joins, len(background) + joins)
    return sig, _over_mean(own, sums[0] + sums[1], len(rows)), spread.diversity()


def _row_sums(block: NDArray[Any]) -> NDArray[Any]:
    return block.sum(axis=1, dtype=np.int32 if block.dtype.kind == "b" else np.float64)


def _over_mean(own: Floats, total: Floats, count: Ints | int) -> Floats:
    """A restriction that no outcome in the pool satisfies is no evidence either way: 0/0 is 1."""
    scored = total > 0
    return np.where(scored, own * count / np.where(scored, total, 1), 1.0)


def _sample(indexes: Ints, size: int | None, bits: np.random.PCG64) -> Ints:
    if size is None or size >= len(indexes):
        return indexes
    return np.sort(indexes[np.argsort(bits.random_raw(len(indexes)), kind="stable")[:size]])


def _log(value: Decimal) -> float:
    return float(_WIDE.ln(value))


def _check_settings(alpha: float, tau: float, background: int | None, cap: int | None, seed: int) -> None:
    require_level("alpha", alpha)
    require_non_negative("tau", tau)
    require_count("seed", seed, least=0)
    for name, size in (("background", background), ("cap", cap)):
        if size is not None:
            require_count(name, size, least=2)
