"""Parsing a hypothesis on the host, where it is never run."""

import ast
import warnings
from functools import lru_cache

from sandbox.errors import InvalidHypothesis


@lru_cache(maxsize=1024)
def parse(code: str) -> ast.Module:
    """The syntax tree, which callers must not change, or `InvalidHypothesis`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code, "<hypothesis>")
    except SyntaxError as error:
        raise InvalidHypothesis(f"syntax error on line {error.lineno or 1}: {error.msg}") from None
    except ValueError, RecursionError, MemoryError:
        raise InvalidHypothesis(
            "the code cannot be parsed: it is too deeply nested, or holds a character that code may not"
        ) from None
