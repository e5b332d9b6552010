"""Words for the smallest parts of a rule: literals, columns and cells."""

import ast
import calendar
from typing import NamedTuple

MAX_QUOTE = 160


class Words(NamedTuple):
    text: str
    tag: str
    """The same in a word or two, for the name."""


def quoted(node: ast.expr) -> str:
    source = ast.unparse(node)
    return f"`{source}`" if len(source) <= MAX_QUOTE else "a long expression (see the code)"


def joined(parts: list[Words], conjunction: str) -> Words:
    return Words(conjunction.join(part.text for part in parts), " ".join(part.tag for part in parts))


def number_in(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=operand) if (size := number_in(operand)) is not None:
            return -size
    return None


def literal_words(node: ast.expr) -> Words | None:
    match node:
        case ast.Constant(value=str(text)):
            return Words(f"“{text if text.isprintable() else repr(text)[1:-1]}”", text)
    number = number_in(node)
    return None if number is None else Words(str(number), str(number).replace("-", "minus "))


def choice_words(node: ast.expr) -> Words | None:
    """One literal, or a collection of them."""
    members = node.elts if isinstance(node, ast.List | ast.Tuple | ast.Set) else [node]
    literals = [words for member in members if (words := literal_words(member))]
    return joined(literals, " or ") if members and len(literals) == len(members) else None


def month_words(node: ast.expr | None) -> Words | None:
    number = node and number_in(node)
    name = calendar.month_name[number] if isinstance(number, int) and 1 <= number <= 12 else None
    return Words(name, name) if name else None


def column_words(column: str) -> str:
    return "id" if column == "item" else column.replace("_", " ")


def cell_words(node: ast.expr) -> Words | None:
    """Something known of the user, worded to follow "whose" or "their"."""
    match node:
        case ast.Attribute(value=owner, attr=column) if ast.unparse(owner) == "x.last":
            return Words(f"last item's {column_words(column)}", column)
        case ast.Attribute(value=owner, attr=column) if ast.unparse(owner) == "x.user":
            return Words(column_words(column), column)
        case ast.Call(func=top, args=[ast.Constant(value=str(column))], keywords=[]):
            if ast.unparse(top) == "x.top":
                return Words(f"most frequent {column_words(column)}", f"favourite {column}")
    return Words("number of past events", "events") if ast.unparse(node) == "len(x.history)" else None
