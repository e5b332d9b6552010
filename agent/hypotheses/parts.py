"""Takes a plain rule apart, so that a condition or a set that many rules share is run once.

A rule is plain if `in_scope` and `apply` each return one expression that can keep no state.
"""

import ast
import re
from dataclasses import dataclass
from functools import lru_cache

from agent.hypotheses.grammar import code_of, returned_by
from sandbox import InvalidHypothesis
from sandbox.guest.texts import HELPERS
from sandbox.guest.units import UNIT_NAMES
from sandbox.syntax import parse

MAX_PARTS = 12
SYNTAX = (
    *(ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.Call, ast.keyword, ast.Attribute),
    *(ast.Subscript, ast.Slice, ast.Constant, ast.Name, ast.List, ast.Tuple, ast.ListComp, ast.comprehension),
    *(ast.boolop, ast.cmpop, ast.unaryop, ast.expr_context),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.BitAnd, ast.BitOr),
)
GIVEN = {"x", "items", "outcomes", "len", "min", "max", "sum", "abs", "any", "all", "round", *HELPERS}
SEEDED = {"of", "like", "chosen_with", "chosen_after"}
METHODS = {*SEEDED, "all", "none", "where", "between", "matching", "top", "above", "below", "at_most"}
METHODS |= {"split", "lower", "startswith", "endswith", "weekday"}
OWN_ITEMS = code_of("True", "items.of(x.history)")
OWN_VALUES = re.compile(
    r"items\.where\((\w+)=(?:\[e\.\1 for e in x\.history\]|x\.top\('\1', ([1-9]\d{0,5})\))\)"
)
LATEST = re.compile(r"items\.\w+\(x\.history\[-([1-9]\d{0,3}):\](?:, \d+)?\)")
OF_A_DAY = {"year", "month", "day", "weekday"}
OPERATORS: dict[type, str] = {ast.BitAnd: "and", ast.Sub: "minus"}
Read = tuple[str, str]
"""A source, such as `user` or `last`, and a column or a unit of time."""


@dataclass(frozen=True)
class Part:
    code: str
    """A whole hypothesis that runs this part alone."""
    reads: tuple[Read, ...] | None
    """Units that agree in these get the same result. None if there is no telling."""
    is_costly: bool
    """Whether its sets take work for each unit, once the sandbox has named them."""
    own_values: tuple[str, float] | None = None
    """A column and k, if its set is just the items with a history's k most frequent values."""
    latest: int | None = None
    """How many of the latest events it reads, if it reads no others."""


@dataclass(frozen=True)
class Plain:
    conditions: tuple[Part, ...]
    steps: tuple[Part | str, ...]
    """Its sets and their operators, in postfix order."""

    @property
    def is_costly(self) -> bool:
        return any(isinstance(step, Part) and step.is_costly for step in self.steps)


@lru_cache(maxsize=4096)
def plain_parts(code: str, task: str) -> Plain | None:
    """`task` is as the sandbox takes it."""
    try:
        returned = returned_by(code)
        if not returned or not all(map(_is_stateless, returned)) or not _is_bare(code):
            return None
        scope, sets = returned
        tests = scope.values if isinstance(scope, ast.BoolOp) and isinstance(scope.op, ast.And) else [scope]
        nothing = "items.none()" if task == "items" else "outcomes.none()"
        conditions = tuple(
            Part(code_of(ast.unparse(test), nothing), _reads(test, task), False)
            for test in tests
            if ast.unparse(test) != "True"
        )
        steps = _steps(sets, task)
    except InvalidHypothesis, RecursionError:
        return None
    return Plain(conditions, steps) if len(conditions) + len(steps) <= 2 * MAX_PARTS else None


def _is_bare(code: str) -> bool:
    """No default, annotation or further argument, which would be run or missed."""
    functions = [node for node in parse(code).body if isinstance(node, ast.FunctionDef)]
    return all(ast.unparse(function.args) == "x" and not function.returns for function in functions)


def _steps(node: ast.expr, task: str) -> tuple[Part | str, ...]:
    if isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
        return *_steps(node.left, task), *_steps(node.right, task), OPERATORS[type(node.op)]
    methods = [n for n in ast.walk(node) if isinstance(n, ast.Attribute) and ast.unparse(n.value) != "x"]
    is_costly = any(method.attr in {*SEEDED, "top"} - {"of"} for method in methods)
    source = ast.unparse(node)
    own, latest = OWN_VALUES.fullmatch(source), LATEST.fullmatch(source)
    events = ((own[1], float(own[2] or "inf")) if own else None), (int(latest[1]) if latest else None)
    return (Part(code_of("True", source), _reads(node, task), is_costly, *events),)


def _is_stateless(tree: ast.expr) -> bool:
    nodes = list(ast.walk(tree))
    targets = [node.target for node in nodes if isinstance(node, ast.comprehension)]
    own = {target.id for target in targets if isinstance(target, ast.Name)}
    if own & GIVEN or not all(isinstance(target, ast.Name) for target in targets):
        return False
    for node in nodes:
        match node:
            case ast.Name(name) if name not in GIVEN | own:
                return False
            case ast.Attribute(attr=name) if name.startswith("_"):
                return False
            case ast.Call(function) if (
                getattr(function, "attr", getattr(function, "id", "")) not in METHODS | GIVEN
            ):
                return False
            case ast.keyword("key" | None):
                return False
            case ast.BinOp(op=ast.Mod(), right=right) if not isinstance(right, ast.Constant):
                return False  # Formatting could show an object's address, which earlier calls move.
    return all(isinstance(node, SYNTAX) for node in nodes)


def _reads(tree: ast.expr, task: str) -> tuple[Read, ...] | None:
    reads: list[Read] = []
    waiting: list[ast.AST] = [tree]
    for node in waiting:
        match node:
            case ast.Attribute(ast.Name("x"), name) if task == "table" or name not in UNIT_NAMES:
                reads.append(("user", name))
            case _ if task == "table" and not isinstance(node, ast.Name):
                waiting += ast.iter_child_nodes(node)
            case ast.Attribute(ast.Attribute(ast.Name("x"), "user" | "last" as source), name):
                reads.append((source, name))
            case ast.Attribute(ast.Attribute(ast.Name("x"), "now"), name) if name in {*OF_A_DAY, "hour"}:
                reads.append(("now", "hour" if name == "hour" else "day"))
            case ast.Call(ast.Name("len"), [ast.Attribute(ast.Name("x"), "history")], []):
                reads.append(("length", ""))
            case ast.Call(ast.Attribute(ast.Name("x"), "top"), [ast.Constant(str(name))], []):
                reads.append(("top", name))
            case ast.Call(
                ast.Attribute(ast.Name("items"), method), [ast.Attribute(ast.Name("x"), "last"), *rest], []
            ) if method in SEEDED:
                reads.append(("last", "item"))
                waiting += rest
            case ast.Name("x"):
                return None
            case _:
                waiting += ast.iter_child_nodes(node)
    return tuple(dict.fromkeys(reads))
