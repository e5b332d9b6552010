"""Fits a conditional logit: each chosen item competes with the other candidates in its row."""

import numpy as np
from numpy.typing import NDArray

from certifier.pools import Floats

MAX_STEPS = 30
CHUNK = 256
CONVERGED = 1e-7
DIGITS = 4
"""Weights are rounded, so that the last digits of a machine's arithmetic reach no result."""


def fit_logit(
    signals: NDArray[np.floating], offset: Floats, chosen: Floats, mean: Floats, precision: Floats
) -> Floats:
    """The likeliest weights under a normal prior, by Newton's method.

    `signals` is rows × candidates × signals. `offset` is each candidate's log-weight without them, or −∞
    for padding, and `chosen` is how much each counts as a choice.
    """
    rows = np.flatnonzero(chosen.any(axis=1))

    def evaluated(weights: Floats) -> tuple[float, Floats, Floats]:
        gradient, hessian = precision * (mean - weights), np.diag(precision)
        likelihood = float(gradient @ (weights - mean)) / 2
        for start in range(0, len(rows), CHUNK):
            part = rows[start : start + CHUNK]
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

    weights, (best, gradient, hessian) = mean, evaluated(mean)
    step = np.linalg.solve(hessian, gradient)
    for _ in range(MAX_STEPS):
        if step @ gradient < CONVERGED:
            break
        if (tried := evaluated(weights + step))[0] < best:
            step = step / 2
            continue
        weights, (best, gradient, hessian) = weights + step, tried
        step = np.linalg.solve(hessian, gradient)
    return np.round(weights, DIGITS)
