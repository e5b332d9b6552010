"""A rule in parts, which `search`, the leads and the embedded model all draw on.

Values enter code through `literal` only, so text from the data stays text.
"""

import json
from dataclasses import dataclass
from typing import Any, Literal

UNSEEN = " - items.of(x.history)"

Source = Literal["user", "last", "top", "length", "month", "weekday", "hour"]


@dataclass(frozen=True)
class Condition:
    """A test on a user: `code` as Python, and the same test in parts, for mining."""

    code: str
    source: Source
    column: str | None
    test: Literal["==", ">=", "<"]
    value: Any


@dataclass(frozen=True)
class Term:
    """An item set, as a Python expression that binds tighter than `&`."""

    code: str
    family: str
    """The column, or else words with a space, which no column has. One family is never combined."""
    constant: tuple[Any, ...] | None = None
    """If every user gets the same set: the operation on the column, and its arguments."""

    @property
    def personal(self) -> bool:
        return self.constant is None


@dataclass(frozen=True)
class Rule:
    """Users who meet every condition choose items that are in every term."""

    scope: tuple[Condition, ...]
    terms: tuple[Term, ...]
    unseen: bool = False
    """Whether the user's own history items are taken out."""

    @property
    def code(self) -> str:
        scope = " and ".join(condition.code for condition in self.scope) or "True"
        items = " & ".join(term.code for term in self.terms) + (UNSEEN if self.unseen else "")
        return f"def in_scope(x):\n    return {scope}\n\n\ndef apply(x):\n    return {items}\n"


@dataclass(frozen=True)
class Grammar:
    """A rule has up to two conditions and one or two terms."""

    conditions: tuple[Condition, ...]
    terms: tuple[Term, ...]


def literal(value: Any) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(value)
    return repr(value)
