"""A rule's own simplifications. If one of them explains as much, the rule's extra part is a false story."""

import ast
import copy
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from agent.hypotheses.families import case_of
from agent.hypotheses.grammar import UNSEEN, code_of
from sandbox.syntax import parse

MAX_RIVALS = 8


class Rival(NamedTuple):
    left_out: str
    code: str

    @property
    def with_own_items(self) -> bool:
        """Whether all that it changes is to put the user's own items back."""
        return self.left_out.strip("`") == UNSEEN.strip(" -")


def size_of(code: str) -> int:
    return sum(isinstance(node, ast.expr) for node in ast.walk(parse(code)))


def parts_of(code: str) -> int:
    """In how many ways the rule can be simplified."""
    return sum(1 for _ in _simplifications(parse(syntax_of(code))))


def syntax_of(code: str) -> str:
    """Equal for two texts that differ only in layout, comments or a scope that takes everyone."""
    body = [node for node in parse(code).body if ast.unparse(node) != "def in_scope(x):\n    return True"]
    return ast.unparse(ast.Module(body, []))


def rivals_of(code: str) -> list[Rival]:
    """The rule with each of its parts left out. "Tea, then tea" also has "the same kind again"."""
    tree = parse(syntax_of(code))
    rivals = []
    for place, part, simpler in islice(_simplifications(tree), MAX_RIVALS):
        twin = copy.deepcopy(tree)
        old = list(ast.walk(twin))[place]
        rivals.append(Rival(part, ast.unparse(_Swap(old, simpler).generic_visit(twin)) + "\n"))
    if (case := case_of(code)) and (items := case.general_items):
        rivals.append(Rival(f"the value {case.value:.60}", code_of("True", items)))
    return rivals


def _simplifications(tree: ast.Module) -> Iterator[tuple[int, str, ast.AST | None]]:
    def quoted(node: ast.AST) -> str:
        return f"`{ast.unparse(node):.60}`"

    for place, node in enumerate(ast.walk(tree)):
        match node:
            case ast.FunctionDef(name="in_scope"):
                yield place, "its scope", None
            case ast.BoolOp(ast.And(), parts):
                for part in parts:
                    rest = [other for other in parts if other is not part]
                    if not ast.unparse(part).endswith("is not None"):
                        yield place, quoted(part), ast.BoolOp(ast.And(), rest) if rest[1:] else rest[0]
            case ast.BinOp(left, ast.BitAnd(), right):
                yield place, quoted(left), right
                yield place, quoted(right), left
            case ast.BinOp(left, ast.Sub(), right) if "items." in ast.unparse(right):
                yield place, quoted(right), left
            case ast.Call(ast.Attribute(attr="where") as method, [], keywords) if len(keywords) > 1:
                for keyword in keywords:
                    others = [other for other in keywords if other is not keyword]
                    yield place, quoted(keyword), ast.Call(method, [], others)
            case ast.comprehension(target, source, [test, *tests]):
                yield place, quoted(test), ast.comprehension(target, source, tests, 0)


class _Swap(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST | None) -> None:
        self._old, self._new = old, new

    def visit(self, node: ast.AST) -> ast.AST | None:
        return self._new if node is self._old else self.generic_visit(node)
