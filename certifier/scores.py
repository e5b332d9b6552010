"""What callers hand in: scores, as a matrix or a callable, and a scope. Both are checked here."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from certifier.pools import Ints

Score = Callable[[Ints, Ints], NDArray[Any]]
"""`score(rows, cols)[a, b]` is unit `rows[a]`'s restriction scored on unit `cols[b]`'s outcome."""


def checked(
    score: Score | ArrayLike, units: int | None = None, bound: float | None = None
) -> tuple[Score, int]:
    """A score that raises ValueError rather than return a bad block, and the number of units.

    Blocks keep their dtype. A matrix is checked whole, once; a callable on each call.
    """
    if bound is not None and not (isinstance(bound, Real) and 0 < bound < math.inf):
        raise ValueError(f"bound must be a positive, finite number, not {bound!r}.")
    if units is not None:
        require_count("units", units, least=0)
    if callable(score):
        if units is None:
            raise ValueError("A callable score needs units=, the number of units that it can score.")
        return lambda rows, cols: _block(score(rows, cols), rows, cols, bound), int(units)

    matrix = _numbers(score)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"A score matrix must be square, with a row and a column for each unit; got shape {matrix.shape}."
        )
    if units is not None and units != len(matrix):
        raise ValueError(f"units={units}, but the score matrix has {len(matrix)} rows. Leave units out.")
    everyone = np.arange(len(matrix))
    _block(matrix, everyone, everyone, bound)
    return lambda rows, cols: matrix[np.ix_(rows, cols)], len(matrix)


def scope_indexes(in_scope: ArrayLike | None, units: int) -> Ints:
    """The in-scope units, ascending, from None (all units), a boolean mask or a list of indexes."""
    if in_scope is None:
        return np.arange(units)
    scope = np.asarray(in_scope)
    if scope.ndim != 1 or (scope.size and scope.dtype.kind not in "biu"):
        raise ValueError(
            "in_scope must be a flat boolean mask or a flat list of unit indexes; "
            f"got {scope.dtype} values of shape {scope.shape}."
        )
    if scope.dtype.kind == "b":
        if len(scope) != units:
            raise ValueError(f"The in_scope mask has {len(scope)} entries; it needs {units}, one a unit.")
        return np.flatnonzero(scope)
    outside = scope[(scope < 0) | (scope >= units)]
    if len(outside):
        raise ValueError(f"in_scope holds index {outside[0]}, but units are numbered 0 to {units - 1}.")
    indexes = np.unique(scope).astype(np.intp)
    if len(indexes) < len(scope):
        raise ValueError("in_scope repeats an index. List each unit once, or give a mask of dtype bool.")
    return indexes


def require_count(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def _numbers(scores: ArrayLike) -> NDArray[Any]:
    if type(scores) is np.ndarray and scores.dtype.kind in "biuf":
        return scores
    if np.ma.is_masked(scores):
        raise ValueError("Scores must not be masked. Fill each missing score, for instance with 0.")
    try:
        array = np.asarray(scores)
    except ValueError:
        raise ValueError("Scores must form a matrix, but their rows differ in length.") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(
            f"Scores must be a dense array of real numbers or booleans; got {type(scores).__name__} "
            f"with dtype {array.dtype}."
        )
    return array


def _block(scores: ArrayLike, rows: Ints, cols: Ints, bound: float | None) -> NDArray[Any]:
    block = _numbers(scores)
    if block.shape != (len(rows), len(cols)):
        raise ValueError(
            f"score(rows, cols) must return shape (len(rows), len(cols)) = {(len(rows), len(cols))}, "
            f"not {block.shape}."
        )
    limit = math.inf if bound is None else bound
    if block.size == 0 or (block.dtype.kind == "b" and limit >= 1):
        return block
    highest = block.max()
    if block.min() >= 0 and highest <= limit and highest < math.inf:  # NaN fails every comparison.
        return block

    row, col = np.argwhere(~np.isfinite(block) | (block < 0) | (block > limit))[0]
    value = float(block[row, col])
    if math.isnan(value):
        fault = "NaN. Give every pair a number, for instance 0 where there is none"
    elif math.isinf(value):
        fault = "infinite. Clip the scores to a finite range"
    elif value < 0:
        fault = f"negative ({value}). Shift or clip the scores so that 0 is the worst"
    else:
        fault = f"{value}, above the bound of {bound}. State the largest possible score with bound="
    raise ValueError(f"The score of unit {rows[row]} on outcome {cols[col]} is {fault}.")


def require_level(name: str, value: float, below: float = 1) -> None:
    if not (isinstance(value, Real) and 0 < value < below):
        raise ValueError(f"{name} must be above 0 and below {below}, not {value!r}.")


def require_non_negative(name: str, value: float) -> None:
    if not (isinstance(value, Real) and value >= 0):
        raise ValueError(f"{name} must be a number of at least 0, not {value!r}.")
