"""What a rule's code reads, from its syntax tree."""

import ast
from collections.abc import Collection, Iterable
from typing import Literal

from agent.data.names import identifier
from agent.hypotheses.grammar import UNSEEN, returned_by
from agent.hypotheses.parts import plain_parts
from sandbox.syntax import parse

COOCCURRENCE = {"chosen_with", "chosen_after"}
CALENDAR = {"year", "month", "day", "date", "datetime", "isocalendar", "timetuple"}
BY_COLUMN = {"where", "between", "matching", "like"}


def reads_time(code: str) -> bool:
    return bool(_attributes(parse(code)) & {"now", "time"})


def reads_calendar(code: str) -> bool:
    """Whether it asks what the date is now, and not only the weekday or the hour."""
    tree = parse(code)
    calls = {ast.unparse(node.func).split(".")[-1] for node in ast.walk(tree) if isinstance(node, ast.Call)}
    # An item's column may well be called `year`.
    owners = (n for n in ast.walk(tree) if isinstance(n, ast.Attribute) and "now" in ast.unparse(n.value))
    return "now" in _attributes(tree) and bool((calls | {node.attr for node in owners}) & CALENDAR)


def reads_only_time(code: str) -> bool:
    """Whether all users of one moment get the same set."""
    tree = parse(code)
    dated = {node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute) and node.attr == "now"}
    uses = _uses_of_user(tree)
    return bool(uses) and uses <= dated


def reads_user(code: str) -> bool:
    return bool(_uses_of_user(parse(code)))


def has_one_set(code: str) -> bool:
    """Whether `apply` never looks at the user, whatever `in_scope` does."""
    applied = [
        node for node in parse(code).body if isinstance(node, ast.FunctionDef) and node.name == "apply"
    ]
    return bool(applied) and not _uses_of_user(ast.Module([*applied], []))


def reads_cooccurrence(code: str) -> bool:
    return bool(_attributes(parse(code)) & COOCCURRENCE)


def is_plain_cooccurrence(code: str) -> bool:
    """Item-kNN in some form: it says nothing of who the users are, or of what the items are."""
    tree = parse(code)
    return reads_cooccurrence(code) and not _attributes(tree) & {*BY_COLUMN, "user"}


def echoed_columns(code: str) -> set[str]:
    """The item columns that the rule reads from the history and then picks items by."""
    picked, read = set(), set()
    for node in ast.walk(parse(code)):
        match node:
            case ast.Call(ast.Attribute(attr="where"), _, keywords):
                picked |= {keyword.arg for keyword in keywords if keyword.arg}
            case ast.Call(ast.Attribute(attr="between" | "matching"), [ast.Constant(str(column)), *_]):
                picked.add(column)
            case (
                ast.Call(ast.Attribute(attr="top"), [ast.Constant(str(column)), *_])
                | ast.Attribute(attr=column)
            ):
                read.add(column)
    return picked & read


def columns_read(code: str, columns: Iterable[str]) -> tuple[str, ...]:
    """Those of these columns that the code names: as an attribute, as a keyword or in quotes."""
    nodes = list(ast.walk(parse(code)))
    named = {getattr(node, field, None) for node in nodes for field in ("attr", "arg")}
    named |= {node.value for node in nodes if isinstance(node, ast.Constant)}
    return tuple(column for column in columns if column in named)


def reads_only(code: str, columns: Collection[str]) -> bool:
    """Whether a rule about an outcome reads some of these columns, and nothing else."""
    nodes = (node for node in ast.walk(parse(code)) if isinstance(node, ast.Attribute))
    read = {node.attr for node in nodes if ast.unparse(node.value) != "outcomes"} - {"user"}
    return bool(read) and read <= set(columns)


def user_columns(code: str) -> set[str]:
    nodes = (node for node in ast.walk(parse(code)) if isinstance(node, ast.Attribute))
    return {
        node.attr for node in nodes if isinstance(node.value, ast.Attribute) and node.value.attr == "user"
    }


def _attributes(tree: ast.AST) -> set[str]:
    return {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}


def _uses_of_user(tree: ast.Module) -> set[ast.Name]:
    """Of the argument of `apply` and `in_scope`. Syntax too new for this Python may hide one."""
    entries = [n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name in ("apply", "in_scope")]
    names = {node.arg for entry in entries for node in ast.walk(entry.args) if isinstance(node, ast.arg)}
    return {
        n for n in ast.walk(tree) if isinstance(n, ast.Name) and (n.id in names or not n.id.isidentifier())
    }


def is_scoped_by_length(code: str) -> bool:
    """Whether all that its scope asks is how long the history is."""
    scope = (returned_by(code) or [ast.Constant(True)])[0]
    return "len(x.history)" in ast.unparse(scope) and _attributes(scope) == {"history"}


def may_read(code: str, column: str) -> bool:
    """False only if the code is plain, and cannot depend on a column of this name in the files."""
    reads_all = not plain_parts(code, "items") or "like" in _attributes(parse(code))
    return reads_all or identifier(column).strip("_") in code


def events_read(code: str) -> Literal["none", "last", "many"]:
    """Of a history's events, by their items."""
    read = _attributes(parse(code.replace("len(x.history)", "0").replace(UNSEEN, "")))
    return (
        "many" if read & {"history", "basket"} or "x.top(" in code else "last" if "last" in read else "none"
    )
