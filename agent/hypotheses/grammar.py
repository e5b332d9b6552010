"""A rule in parts, which `search`, the leads and the embedded model all draw on.

Values enter code through `literal` only, so text from the data stays text.
"""

import ast
import json
from dataclasses import dataclass
from typing import Any, Literal

from sandbox.syntax import parse

UNSEEN = " - items.of(x.history)"

Source = Literal[
    "user", "last", "top", "length", "month", "weekday", "hour", "ever", "longest_number", "capitals"
]


@dataclass(frozen=True)
class Condition:
    """A test on a user: `code` as Python, and the same test in parts, for mining."""

    code: str
    source: Source
    column: str | None
    test: Literal["==", "!=", ">=", "<", "blank", "has", "lacks"]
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
        return code_of(scope, items)


@dataclass(frozen=True)
class Grammar:
    """A rule has up to two conditions and one or two terms."""

    conditions: tuple[Condition, ...]
    terms: tuple[Term, ...]
    focus: frozenset[str] = frozenset()
    """The code of the conditions and terms that the user's goal names."""
    goal_names: tuple[str, ...] = ()
    """The columns and values that it names."""
    finer: tuple[Condition, ...] = ()
    """Cuts between those of `conditions`, to which a threshold may move once a rule is found."""

    def is_on_goal(self, rule: Rule) -> bool:
        return any(part.code in self.focus for part in rule.scope) or any(
            t.code in self.focus for t in rule.terms
        )


def literal(value: Any) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(value)
    return repr(value)


def code_of(scope: str, items: str) -> str:
    return f"def in_scope(x):\n    return {scope}\n\n\ndef apply(x):\n    return {items}\n"


def returned_by(code: str) -> tuple[ast.expr, ast.expr] | None:
    """The scope and the set, if the code is just `apply` and perhaps `in_scope`, each one `return`."""
    body = statements(parse(code).body)
    returned = dict(filter(None, map(_returned, body)))
    if len(body) != len(returned) or set(returned) - {"in_scope"} != {"apply"}:
        return None
    return returned.get("in_scope", ast.Constant(True)), returned["apply"]


def statements(body: list[ast.stmt]) -> list[ast.stmt]:
    return [s for s in body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))]


def _returned(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    match statement:
        case ast.FunctionDef(name=name, args=ast.arguments(args=[ast.arg(arg="x")]), decorator_list=[]):
            match statements(statement.body):
                case [ast.Return(value=ast.expr() as value)]:
                    return name, value
    return None
