"""Parsing code as the sandbox's Python does, which may be newer than the host's."""

import ast
import json
import warnings
from contextlib import closing, suppress
from functools import lru_cache

from sandbox.errors import InvalidHypothesis
from sandbox.interpreter import Interpreter
from sandbox.runner import FUEL, MEMORY

# What an older `ast` cannot hold becomes a name that spells its source, so `ast.unparse` gives it back.
PARSE = """
import ast, json
code = json.loads(data)
def plain(node):
    if isinstance(node, list):
        return list(map(plain, node))
    if not isinstance(node, ast.AST):
        return node
    odd = isinstance(node, ast.Constant) and not isinstance(node.value, str | int | float | None)
    if odd or isinstance(node, ast.JoinedStr | ast.TemplateStr | ast.TypeAlias):
        form = "{}" if isinstance(node, ast.stmt) else "({})"
        name = {"": "Name", "id": form.format(ast.get_source_segment(code, node)), "ctx": {"": "Load"}}
        return {"": "Expr", "value": name} if isinstance(node, ast.stmt) else name
    fields = {name: [] if name == "type_params" else plain(value) for name, value in ast.iter_fields(node)}
    return {"": type(node).__name__} | fields
try:
    reply = json.dumps(plain(ast.parse(code, "<hypothesis\\ud800>")))
except SyntaxError as error:
    reply = json.dumps(f"syntax error on line {error.lineno or 1}: {error.msg}")
except (ValueError, RecursionError, MemoryError):
    reply = json.dumps("the code cannot be parsed: it is too deeply nested, or a number is too long")
"""


@lru_cache(maxsize=1024)
def parse(code: str) -> ast.Module:
    """The syntax tree, which callers must not change, or `InvalidHypothesis`. Nothing is executed."""
    with (
        suppress(SyntaxError, ValueError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.parse(code)
    with closing(Interpreter.local().machine().start(MEMORY)) as instance, suppress(RecursionError):
        tree = json.loads(
            instance.call(PARSE, json.dumps(code), 10 * FUEL),
            object_hook=lambda n: getattr(ast, n.pop(""))(**n),
        )
        if isinstance(tree, str):
            raise InvalidHypothesis(tree)
        return ast.fix_missing_locations(tree)
    raise InvalidHypothesis("the code is nested too deeply")
