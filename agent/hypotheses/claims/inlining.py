"""Rewrites a rule that names its steps as two plain `return`s, which can then be worded."""

import ast
import copy

from agent.hypotheses.grammar import statements
from sandbox.syntax import parse

MAX_NODES = 5000
"""A name that is used twice doubles what it stands for."""
Meanings = dict[str, ast.expr]


def inlined(code: str) -> tuple[ast.expr, ast.expr] | None:
    """The scope and the set, if the code only assigns to names and then returns."""
    body, constants, returned = statements(parse(code).body), Meanings(), Meanings()
    functions = [node for node in body if isinstance(node, ast.FunctionDef)]
    if not all(_assign(node, constants) for node in body if node not in functions):
        return None
    for function in functions:
        *steps, last = statements(function.body) or [ast.Pass()]
        meanings, plain = dict(constants), ast.unparse(function.args) == "x" and not function.decorator_list
        if not (plain and all(_assign(step, meanings) for step in steps) and isinstance(last, ast.Return)):
            return None
        returned[function.name] = _filled(last.value or ast.Constant(None), meanings)
    if (
        len(returned) != len(functions)
        or set(returned) - {"in_scope"} != {"apply"}
        or set(constants) & set(returned)
    ):
        return None
    return returned.get("in_scope", ast.Constant(True)), returned["apply"]


def _assign(statement: ast.stmt, meanings: Meanings) -> bool:
    match statement:
        case ast.Assign([ast.Name(name)], value) if name not in ("x", "items", "outcomes"):
            meanings[name] = _filled(value, meanings)
            return True
    return False


def _filled(node: ast.expr, meanings: Meanings) -> ast.expr:
    names = [part for part in ast.walk(node) if isinstance(part, ast.Name) and part.id in meanings]
    rebound = any(isinstance(name.ctx, ast.Store) for name in names)
    if rebound or sum(1 for name in names for _ in ast.walk(meanings[name.id])) > MAX_NODES:
        raise ValueError("it cannot be written out")
    filled: ast.expr = _Substitution(meanings).visit(copy.deepcopy(node))
    return filled


class _Substitution(ast.NodeTransformer):
    def __init__(self, meanings: Meanings) -> None:
        self._meanings = meanings

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._meanings.get(node.id, node)
