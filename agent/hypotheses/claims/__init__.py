"""A hypothesis in plain English, and a name for it, both read off its syntax tree.

Whatever is not recognised exactly is quoted, so the words never say what the code does not.
"""

import ast
import re

from agent.hypotheses.claims.scopes import scope_words
from agent.hypotheses.claims.sets import set_words
from agent.hypotheses.claims.words import Words
from sandbox import InvalidHypothesis
from sandbox.syntax import parse

OPAQUE = "A rule of several steps: see the code."
MAX_NAME = 48


def claim_of(code: str) -> str:
    if (parts := _describe(code)) is None:
        return OPAQUE
    scope, chosen = parts
    return " ".join(filter(None, ["Users", scope.text, "next choose items", f"{chosen.text}."]))


def name_of(code: str) -> str:
    tags = [_snake(part.tag) for part in _describe(code) or ()]
    return "_to_".join(filter(None, tags)) or "rule"


def _snake(tag: str) -> str:
    name = "_".join(re.findall(r"[^\W_]+", tag.lower()))
    return name if len(name) <= MAX_NAME else name[: MAX_NAME + 1].rsplit("_", 1)[0][:MAX_NAME]


def _describe(code: str) -> tuple[Words, Words] | None:
    """The scope and the set, if the code is just `apply` and perhaps `in_scope`, each one `return`."""
    try:
        body = _statements(parse(code).body)
        returned = dict(filter(None, map(_returned, body)))
        if len(body) != len(returned) or set(returned) - {"in_scope"} != {"apply"}:
            return None
        return scope_words(returned.get("in_scope", ast.Constant(True))), set_words(returned["apply"])
    except (InvalidHypothesis, ValueError, RecursionError, MemoryError):
        return None


def _statements(body: list[ast.stmt]) -> list[ast.stmt]:
    return [s for s in body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))]


def _returned(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    match statement:
        case ast.FunctionDef(name=name, args=ast.arguments(args=[ast.arg(arg="x")]), decorator_list=[]):
            match _statements(statement.body):
                case [ast.Return(value=ast.expr() as value)]:
                    return name, value
    return None
