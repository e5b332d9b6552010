"""A hypothesis as a syntax tree."""

import ast


def size_of(code: str) -> int:
    return sum(isinstance(node, ast.expr) for node in ast.walk(ast.parse(code)))


def syntax_of(code: str) -> str:
    """Equal for two texts that differ only in layout, comments or a scope that takes everyone."""
    tree = ast.parse(code)
    tree.body = [node for node in tree.body if ast.unparse(node) != "def in_scope(x):\n    return True"]
    return ast.unparse(tree)
