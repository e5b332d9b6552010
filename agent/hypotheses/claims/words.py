"""Words for the smallest parts of a rule: literals, columns and cells."""

import ast
import calendar
import re
from typing import NamedTuple

MAX_QUOTE = 160
TOO_LONG = "a long expression (see the code)"
MAX_LISTED = 8
MEASURES = {
    "length": "length in characters",
    "longest_number": "longest run of digits",
    "capitals": "count of capital letters",
}
PLACES = {"x.last": "last", "x.history[-1]": "last", "x.history[-2]": "second-last", "x.history[0]": "first"}


class Words(NamedTuple):
    text: str
    tag: str
    """The same in a word or two, for the name."""


def quoted(node: ast.expr) -> str:
    source = ast.unparse(node)
    return f"`{source}`" if len(source) <= MAX_QUOTE else TOO_LONG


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
    if not members or len(literals) < len(members):
        return None
    if len(literals) > MAX_LISTED + 1:
        literals[MAX_LISTED:] = [Words(f"one of {len(literals) - MAX_LISTED} more", "")]
    return joined(literals, " or ")


def month_words(node: ast.expr | None) -> Words | None:
    number = node and number_in(node)
    name = calendar.month_name[number] if isinstance(number, int) and 1 <= number <= 12 else None
    return Words(name, name) if name else None


def column_words(column: str) -> str:
    """`UnitPrice` and `unit_price` are both "unit price". Capitals that stand together stay."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).replace("_", " ").split(" ")
    return "id" if column == "item" else " ".join(w.lower() if w[1:].islower() else w for w in words)


def cell_words(node: ast.expr) -> Words | None:
    """Something known of the user, worded to follow "whose" or "their"."""
    match node:
        case ast.Attribute(value=owner, attr=column) if place := PLACES.get(ast.unparse(owner)):
            return Words(
                f"{place} item's {column_words(column)}", column if place == "last" else f"{place} {column}"
            )
        case ast.Attribute(value=owner, attr=column) if ast.unparse(owner) == "x.user":
            return Words(column_words(column), column)
        case ast.Attribute(value=ast.Name(id="x"), attr=column) if column not in ("now", "last", "user"):
            return Words(column_words(column), column)
        case ast.Call(func=ast.Name(id=measure), args=[text], keywords=[]) if measure in MEASURES:
            if cell := cell_words(text):
                return Words(f"{cell.text}'s {MEASURES[measure]}", measure)
        case ast.Call(func=top, args=[ast.Constant(value=str(column))], keywords=[]):
            if ast.unparse(top) == "x.top":
                return Words(f"most frequent {column_words(column)}", f"favourite {column}")
    return Words("number of past events", "events") if ast.unparse(node) == "len(x.history)" else None
