"""Fits a conditional logit: each chosen item competes with the other candidates in its row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from certifier.pools import Floats

MAX_STEPS = 30
CHUNK_CELLS = 100_000
"""So many signals at a time stay in the cache."""
CONVERGED = 1e-7
DIGITS = 4
"""Weights are rounded, so that the last digits of a machine's arithmetic reach no result."""


def fit_logit(
    signals: NDArray[Any], offset: Floats, chosen: Floats, mean: Floats, precision: Floats
) -> Floats:
    """The likeliest weights under a normal prior, by Newton's method.

    `signals` is rows × candidates × signals. `offset` is each candidate's log-weight without them, or −∞
    for padding, and `chosen` is how much each counts as a choice.
    """
    return climb_logit(signals, offset, chosen, mean, precision, mean)[0]


def climb_logit(
    signals: NDArray[Any], offset: Floats, chosen: Floats, mean: Floats, precision: Floats, start: Floats
) -> tuple[Floats, float]:
    """As `fit_logit`, from these weights. Also gives the log-posterior that was gained."""
    rows = np.flatnonzero(chosen.any(axis=1))
    chunk = max(CHUNK_CELLS // signals[0].size, 1) if len(rows) else 1

    def evaluated(weights: Floats) -> tuple[float, Floats, Floats]:
        gradient, hessian = precision * (mean - weights), np.diag(precision)
        likelihood = float(gradient @ (weights - mean)) / 2
        for first in range(0, len(rows), chunk):
            part = rows[first : first + chunk]
            x, y = signals[part].astype(np.float64), chosen[part]
            logs = x @ weights + offset[part]
            logs -= logs.max(axis=1, keepdims=True)
            chances = np.exp(logs)
            totals, choices = chances.sum(axis=1, keepdims=True), y.sum(axis=1, keepdims=True)
            likelihood += float(y[y > 0] @ (logs - np.log(totals))[y > 0])
            chances /= totals
            x -= chances[:, None, :] @ x
            flat = x.reshape(-1, len(weights))
            gradient += y.ravel() @ flat
            flat *= np.sqrt(chances * choices).reshape(-1, 1)
            hessian += flat.T @ flat
        return likelihood, gradient, hessian

    weights, (best, gradient, hessian) = start, evaluated(start)
    at_start = best
    step = np.linalg.solve(hessian, gradient)
    for _ in range(MAX_STEPS):
        if step @ gradient < CONVERGED:
            break
        if (tried := evaluated(weights + step))[0] < best:
            step = step / 2
            continue
        weights, (best, gradient, hessian) = weights + step, tried
        step = np.linalg.solve(hessian, gradient)
    return np.round(weights, DIGITS), best - at_start
