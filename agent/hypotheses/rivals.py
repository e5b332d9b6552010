"""A rule's own simplifications. If one of them explains as much, the rule's extra part is a false story."""

import ast
import copy
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from agent.hypotheses.families import case_of
from agent.hypotheses.grammar import UNSEEN, code_of
from agent.hypotheses.reads import COOCCURRENCE
from sandbox import InvalidHypothesis
from sandbox.syntax import parse

MAX_RIVALS = 12
MAX_FORMS_MET = 200
FEW = 3
"""Each value of a list this short must earn its place. A longer list is one idea."""
GUARD = re.compile(r"[\w.]+ is (not )?None")
Replacement = ast.AST | list[ast.stmt]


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


@lru_cache(maxsize=4096)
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
        twin = _Swap(old, simpler).visit(twin)
        if not any(_names_nothing(node.body) for node in twin.body if isinstance(node, ast.FunctionDef)):
            with suppress(InvalidHypothesis):  # An `except` or a `case` may be left with no body.
                rivals.append(Rival(part, ast.unparse(parse(ast.unparse(twin))) + "\n"))
    if (case := case_of(code)) and (items := case.general_items) != ast.unparse(case.items):
        rivals.append(Rival(f"the value {case.values[0]:.60}", code_of("True", items)))
    if near := next(filter(_is_cooccurrence, ast.walk(tree)), None):
        bare = code_of("True", ast.unparse(near))
        if syntax_of(bare) not in map(syntax_of, (code, *(rival.code for rival in rivals))):
            rivals.append(Rival("all but its co-occurrence", bare))
    return rivals


def parts_left_out(code: str, simpler: str) -> list[str]:
    """How one rule was made from the other. Empty if it took more than a few steps."""
    paths: dict[str, list[str]] = {syntax_of(code): []}
    waiting, target = list(paths), syntax_of(simpler)
    for form in islice(waiting, MAX_FORMS_MET):
        for rival in rivals_of(form):
            if (syntax := syntax_of(rival.code)) not in paths:
                paths[syntax] = [*paths[form], rival.left_out]
                waiting.append(syntax)
        if target in paths:
            return paths[target]
    return []


def _simplifications(tree: ast.Module) -> Iterator[tuple[int, str, Replacement]]:
    for place, node in enumerate(ast.walk(tree)):
        if isinstance(node, ast.FunctionDef) and node.name == "in_scope":
            yield place, "its scope", []
        is_and = isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And)
        for part, simpler in _parts(node):
            words = ast.unparse(part)
            if (is_and and words.endswith("is None")) or not GUARD.fullmatch(words):
                yield place, f"`{words:.60}`", _unguarded(simpler, part, tree) if is_and else simpler


def _unguarded(rest: Replacement, part: ast.AST, tree: ast.Module) -> Replacement:
    """A guard goes with the only part that it guarded, or it would stay as a condition of its own."""
    if not isinstance(rest, ast.BoolOp) or not isinstance(rest.op, ast.And):
        return rest
    inside, everywhere = (
        Counter(ast.unparse(node) for node in ast.walk(whole) if isinstance(node, ast.Attribute))
        for whole in (part, tree)
    )
    idle = {f"{cell} is not None" for cell, count in inside.items() if everywhere[cell] == count + 1}
    kept = [test for test in rest.values if ast.unparse(test) not in idle] or rest.values
    return ast.BoolOp(rest.op, kept) if kept[1:] else kept[0]


def _parts(node: ast.AST) -> Iterator[tuple[ast.AST, Replacement]]:
    """Each part of this node that says something, and the node without it."""
    match node:
        case ast.BoolOp(op, parts) if not any(isinstance(part, ast.Tuple | ast.Constant) for part in parts):
            for part, rest in _each_left_out(parts):
                yield part, ast.BoolOp(op, rest) if rest[1:] else rest[0]
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), right):
            yield left, right
            yield right, left
        case ast.BinOp(left, ast.Sub(), right) if "items." in ast.unparse(right):
            yield right, left
        case ast.AugAssign(_, ast.BitAnd() | ast.BitOr() | ast.Sub(), value) if "items." in ast.unparse(
            value
        ):
            yield node, []
        case ast.If(test, body, otherwise) | ast.IfExp(test, body, otherwise):
            yield from ((test, branch) for branch in (body, otherwise) if not _names_nothing(branch))
        case ast.Call(ast.Attribute(attr="where") as method, [], keywords):
            for keyword, others in _each_left_out(keywords):
                yield keyword, ast.Call(method, [], others)
        case ast.Call(ast.Attribute(whole, "top")) if "items." in ast.unparse(whole):
            yield ast.Name(ast.unparse(node).removeprefix(ast.unparse(whole))), whole
        case ast.keyword(name, ast.List(values) | ast.Tuple(values) | ast.Set(values)) if len(values) <= FEW:
            for value, rest in _each_left_out(values):
                yield value, ast.keyword(name, ast.List(rest) if rest[1:] else rest[0])
        case ast.Compare(left, [ast.In()], [ast.List(values) | ast.Tuple(values) | ast.Set(values)]) if (
            len(values) <= FEW
        ):
            for value, rest in _each_left_out(values):
                yield (
                    value,
                    ast.Compare(left, *(([ast.In()], [ast.List(rest)]) if rest[1:] else ([ast.Eq()], rest))),
                )
        case ast.comprehension(target, source, [test, *tests]):
            yield test, ast.comprehension(target, source, tests, 0)


def _each_left_out[Node: ast.AST](parts: list[Node]) -> list[tuple[Node, list[Node]]]:
    return [(part, [other for other in parts if other is not part]) for part in parts if len(parts) > 1]


def _names_nothing(branch: Replacement) -> bool:
    source = ast.unparse(ast.Module(branch, []) if isinstance(branch, list) else branch)
    return source.removeprefix("return ") in ("items.none()", "outcomes.none()", "False")


def _is_cooccurrence(node: ast.AST) -> bool:
    """A call that can stand alone."""
    called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
    return called.removeprefix("items.") in COOCCURRENCE and {
        n.id for n in ast.walk(node) if isinstance(n, ast.Name)
    } == {"items", "x"}


class _Swap(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: Replacement) -> None:
        self._old, self._new = old, new

    def visit(self, node: ast.AST) -> Any:
        if node is self._old:
            return self._new
        self.generic_visit(node)
        if isinstance(node, ast.stmt) and isinstance(body := getattr(node, "body", None), list):
            ends = [place + 1 for place, statement in enumerate(body) if isinstance(statement, ast.Return)]
            body[:] = body[: min(ends, default=len(body))] or [ast.Pass()]
        return node
