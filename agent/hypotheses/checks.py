"""Checks on code before it runs. A misspelt value would otherwise be a silently empty set or scope."""

import ast
import difflib
from collections.abc import Iterator
from typing import Any

from agent.data.arrays import Column
from agent.data.dataset import Population
from agent.data.names import listed
from agent.data.privacy import MIN_SHARERS
from agent.hypotheses.rivals import syntax_of
from sandbox import InvalidHypothesis
from sandbox.guest.rules import VALUE
from sandbox.syntax import parse

MAX_NESTING = 100


class StaticChecks:
    def __init__(self, population: Population, gated: bool = False) -> None:
        """If `gated`, a value that the gate hides counts as absent, so that no guess at one is confirmed."""
        histories = population.histories
        self._columns: dict[tuple[str, str], Column] = {
            **{("item", name): column for name, column in population.item_columns.items()},
            **{("event", name): column for name, column in histories.event_columns.items()},
            **{("user", name): column for name, column in histories.user_columns.items()},
        }
        self._outcome = population.outcome
        self._gate, self._gated = population.gate, gated
        self._held: dict[tuple[str, str], set[Any]] = {}

    def problem(self, code: str) -> str | None:
        """What can be told without running the code. Parsing executes nothing."""
        try:
            tree = parse(code)
        except InvalidHypothesis as invalid:
            return str(invalid)
        level: list[ast.AST] = [tree]
        for _ in range(MAX_NESTING):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            return f"the code is nested more than {MAX_NESTING} deep; use a loop, or several statements"
        try:
            syntax_of(code)
        except ValueError, RecursionError:
            return "the code holds an expression that is too large"
        checks = _misspelt_scope, _id_as_number, self._tags_as_one, self._unknown_literal, self._wrong_sets
        return next(filter(None, (check(tree) for check in checks)), None)

    def _wrong_sets(self, tree: ast.AST) -> str | None:
        right, wrong = ("outcomes", "items") if self._outcome else ("items", "outcomes")
        names = {(node.id, type(node.ctx)) for node in ast.walk(tree) if isinstance(node, ast.Name)}
        bound = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
        if (wrong, ast.Load) in names and (wrong, ast.Store) not in names and wrong not in bound:
            return (
                f"this run has {'an' if self._outcome else 'no'} --outcome, so write `{right}` for `{wrong}`"
            )
        classes = self._outcome.classes if self._outcome else ()
        for node in ast.walk(tree) if classes else ():
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "outcomes.of":
                for value in (value for argument in node.args for value in _constants(argument)):
                    if value is not None and str(value).lower() not in self._values(("item", VALUE)):
                        return f"the outcome is never {value!r:.80}; its classes are {listed(classes)}"
        return None

    def _tags_as_one(self, tree: ast.AST) -> str | None:
        """A multi-valued cell is a tuple, and so never equals a single value."""
        assigned = [node for node in ast.walk(tree) if isinstance(node, ast.Assign)]
        meanings = {ast.unparse(node.targets[0]): node.value for node in assigned}

        def kind(node: ast.expr) -> str | None:
            node = meanings.get(ast.unparse(node), node)
            if key := self._column(node):
                return "text" if isinstance(node, ast.Call) else self._columns[key].kind
            return "text" if isinstance(node, ast.Constant) and isinstance(node.value, str) else None

        for node in ast.walk(tree):
            match node:
                case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
                    pairs = [(left, right), (right, left)]
                case ast.Compare(left, [ast.In() | ast.NotIn()], [right]):
                    pairs = [(left, v) for v in getattr(meanings.get(ast.unparse(right), right), "elts", ())]
                case _:
                    continue
            for cell, value in (
                map(ast.unparse, p) for p in pairs if tuple(map(kind, p)) == ("tags", "text")
            ):
                return f"{cell:.80} is a tuple, never one value; write {value:.80} in ({cell:.80} or ())"
        return None

    def _unknown_literal(self, tree: ast.AST) -> str | None:
        for key, value in self._uses(tree):
            if key not in self._columns or value is None or value in self._values(key):
                continue
            known = [
                value for value in self._values(key) if self._gate.shows(*key, value)
            ]  # It goes into prompts.
            folded = {str(v).lower(): v for v in sorted(known, key=str)}
            nearest = difflib.get_close_matches(str(value)[:200].lower(), folded, 1, 0.5)
            hint = f"; did you mean {folded[nearest[0]]!r}?" if nearest else ""
            if self._gated and self._gate.shared[key] is not None:
                return f"fewer than {MIN_SHARERS} users, or none, have {value!r:.80} in column {key[1]}{hint}"
            return f"column {key[1]} never holds {value!r:.80}{hint}"
        return None

    def _values(self, key: tuple[str, str]) -> set[Any]:
        if key not in self._held:
            column = self._columns[key]
            cells = column.values[1:]
            held = {tag for cell in cells for tag in cell} if column.kind == "tags" else set(cells)
            self._held[key] = {v for v in held if self._gate.shows(*key, v)} if self._gated else held
        return self._held[key]

    def _uses(self, tree: ast.AST) -> Iterator[tuple[tuple[str, str], Any]]:
        for node in ast.walk(tree):
            match node:
                case ast.Call(ast.Attribute(attr="where"), keywords=keywords):
                    for keyword in keywords:
                        yield from ((("item", keyword.arg or ""), v) for v in _constants(keyword.value))
                case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
                    for cell, other in ((left, right), (right, left)):
                        if isinstance(other, ast.Constant) and (key := self._column(cell)):
                            yield key, other.value
                case ast.Compare(left, [ast.In() | ast.NotIn()], [right]):
                    if (key := self._column(left)) and not isinstance(right, ast.Constant):
                        yield from ((key, value) for value in _constants(right))
                    elif (key := self._column(right)) and self._columns[key].kind == "tags":
                        yield from ((key, value) for value in _constants(left))

    def _column(self, node: ast.expr) -> tuple[str, str] | None:
        match node:
            case ast.BoolOp(ast.Or(), [cell, ast.Tuple([]) | ast.List([])]):
                return self._column(cell)
            case ast.Attribute(ast.Attribute(attr="user"), name):
                tables = ["user"]
            case ast.Attribute(
                ast.Attribute(attr="last") | ast.Subscript(ast.Attribute(attr="history")), name
            ):
                tables = ["item", "event"]
            case ast.Attribute(ast.Name("x"), name) if self._outcome:
                tables = ["user"]
            case ast.Attribute(ast.Name(), name) if name not in _TIME_PARTS:
                tables = ["item", "event"]
            case ast.Call(ast.Attribute(attr="top"), [ast.Constant(str(name))]):
                tables = ["item", "event"]
            case _:
                return None
        tables = [table for table in tables if table != "item" or not self._outcome]
        return next(((table, name) for table in tables if (table, name) in self._columns), None)


_TIME_PARTS = {"year", "month", "day", "hour", "minute", "second", "days"}
"""On a plain variable, these are more likely a date's than a column's."""


def _misspelt_scope(tree: ast.Module) -> str | None:
    """`in_scope` is optional, so a slip in its name would quietly put everyone in scope."""
    defined = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    if "in_scope" not in defined | used:
        for name in sorted(defined - used):
            if "scope" in name.lower() or difflib.get_close_matches(name, ["in_scope"], 1, 0.8):
                return f"function {name:.80} is never called; did you mean in_scope?"
    return None


def _id_as_number(tree: ast.AST) -> str | None:
    for node in ast.walk(tree):
        match node:
            case ast.Compare(
                ast.Attribute(attr="item") | ast.Call(ast.Attribute(attr="top"), [ast.Constant("item")]),
                [ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn()],
                [other],
            ):
                for value in _constants(other):
                    if isinstance(value, int | float):
                        return f"an item's id is text, and never equals {value}; write it in quotes"
    return None


def _constants(node: ast.expr) -> list[Any]:
    entries = node.elts if isinstance(node, ast.List | ast.Tuple | ast.Set) else [node]
    return [entry.value for entry in entries if isinstance(entry, ast.Constant)]
