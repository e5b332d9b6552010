"""What a rule's code reads, from its syntax tree."""

import ast

from agent.hypotheses.rivals import syntax_of
from sandbox.syntax import parse

COOCCURRENCE = {"chosen_with", "chosen_after"}
BY_COLUMN = {"where", "between", "matching"}


def reads_time(code: str) -> bool:
    return bool(_attributes(parse(code)) & {"now", "time"})


def reads_only_date(code: str) -> bool:
    """Whether all users of one moment get the same set."""
    tree = parse(code)
    dated = {node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute) and node.attr == "now"}
    uses = _uses_of_user(tree)
    return bool(uses) and uses <= dated


def reads_user(code: str) -> bool:
    return bool(_uses_of_user(parse(code)))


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


def user_columns(code: str) -> set[str]:
    nodes = (node for node in ast.walk(parse(code)) if isinstance(node, ast.Attribute))
    return {
        node.attr for node in nodes if isinstance(node.value, ast.Attribute) and node.value.attr == "user"
    }


def _attributes(tree: ast.Module) -> set[str]:
    return {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}


def _uses_of_user(tree: ast.Module) -> set[ast.Name]:
    """Of the argument of `apply` and `in_scope`. Syntax too new for this Python may hide one."""
    entries = [n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name in ("apply", "in_scope")]
    names = {node.arg for entry in entries for node in ast.walk(entry.args) if isinstance(node, ast.arg)}
    return {
        n for n in ast.walk(tree) if isinstance(n, ast.Name) and (n.id in names or not n.id.isidentifier())
    }


def scope_of(code: str) -> str | None:
    """The source of `in_scope`, or None if everyone is in scope."""
    functions = (node for node in parse(syntax_of(code)).body if isinstance(node, ast.FunctionDef))
    return next((ast.unparse(function) for function in functions if function.name == "in_scope"), None)
