"""A hypothesis in plain English, and a name for it, both read off its syntax tree.

Whatever is not recognised exactly is quoted, so the words never say what the code does not.
"""

import ast
import calendar
import re
import warnings
from itertools import pairwise
from typing import NamedTuple

OPAQUE = "A rule of several steps: see the code."
OPEN_END = 1e99
MAX_QUOTE = 160
MAX_NAME = 48
RELATIONS = {
    ast.Eq: ("is", ""),
    ast.NotEq: ("is not", "not"),
    ast.GtE: ("is at least", "from"),
    ast.Gt: ("is over", "over"),
    ast.LtE: ("is at most", "up to"),
    ast.Lt: ("is under", "under"),
}


class Words(NamedTuple):
    text: str
    tag: str
    """The same in a word or two, for the name."""


FIXED_SCOPES = {
    "x.now.weekday() >= 5": Words("who were last active at a weekend", "weekend"),
    "x.now.hour < 12": Words("who were last active before noon", "morning"),
    "x.now.hour >= 18": Words("who were last active at 18:00 or later", "evening"),
    **{
        f"x.now.month == {number}": Words(f"who were last active in {month}", month)
        for number, month in enumerate(calendar.month_name)
        if month
    },
}
FIXED_SETS = {
    "items.all()": Words("of any kind", "any"),
    "items.of(x.history)": Words("that they have chosen before", "repeat"),
    "items.of(x.basket)": Words("that were in their last basket", "last basket"),
}
UNSEEN = Words("that they have not chosen before", "new")
EVENTS = {
    "x.last": Words("their last item", "last"),
    "x.basket": Words("their last basket", "basket"),
    "x.history": Words("their past items", "history"),
}


def claim_of(code: str) -> str:
    if (parts := _describe(code)) is None:
        return OPAQUE
    scope, chosen = parts
    return " ".join(filter(None, ["Users", scope.text, "next choose items", f"{chosen.text}."]))


def name_of(code: str) -> str:
    tags = [_snake(part.tag) for part in _describe(code) or ()]
    return "_to_".join(filter(None, tags)) or "rule"


def _snake(tag: str) -> str:
    name = "_".join(re.findall(r"[^\W_]+", tag.lower()))
    return name if len(name) <= MAX_NAME else name[: MAX_NAME + 1].rsplit("_", 1)[0][:MAX_NAME]


def _describe(code: str) -> tuple[Words, Words] | None:
    """The scope and the set, if the code is just `apply` and perhaps `in_scope`, each one `return`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            body = _statements(ast.parse(code).body)
        returned = dict(filter(None, map(_returned, body)))
        if len(body) != len(returned) or set(returned) - {"in_scope"} != {"apply"}:
            return None
        return _scope(returned.get("in_scope", ast.Constant(True))), _set(returned["apply"])
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _statements(body: list[ast.stmt]) -> list[ast.stmt]:
    return [s for s in body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))]


def _returned(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    match statement:
        case ast.FunctionDef(name=name, args=ast.arguments(args=[ast.arg(arg="x")]), decorator_list=[]):
            match _statements(statement.body):
                case [ast.Return(value=ast.expr() as value)]:
                    return name, value
    return None


def _quote(node: ast.expr) -> str:
    source = ast.unparse(node)
    return f"`{source}`" if len(source) <= MAX_QUOTE else "a long expression (see the code)"


def _joined(parts: list[Words], conjunction: str) -> Words:
    return Words(conjunction.join(part.text for part in parts), " ".join(part.tag for part in parts))


def _number(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=operand) if (size := _number(operand)) is not None:
            return -size
    return None


def _literal(node: ast.expr) -> Words | None:
    match node:
        case ast.Constant(value=str(text)):
            return Words(f"“{text if text.isprintable() else repr(text)[1:-1]}”", text)
    number = _number(node)
    return None if number is None else Words(str(number), str(number).replace("-", "minus "))


def _choices(node: ast.expr) -> Words | None:
    """One literal, or a collection of them."""
    members = node.elts if isinstance(node, ast.List | ast.Tuple | ast.Set) else [node]
    literals = [words for member in members if (words := _literal(member))]
    return _joined(literals, " or ") if members and len(literals) == len(members) else None


def _label(column: str) -> str:
    return "id" if column == "item" else column.replace("_", " ")


def _cell(node: ast.expr) -> Words | None:
    """Something known of the user, worded to follow "whose" or "their"."""
    match node:
        case ast.Attribute(value=owner, attr=column) if ast.unparse(owner) == "x.last":
            return Words(f"last item's {_label(column)}", column)
        case ast.Attribute(value=owner, attr=column) if ast.unparse(owner) == "x.user":
            return Words(_label(column), column)
        case ast.Call(func=top, args=[ast.Constant(value=str(column))], keywords=[]):
            if ast.unparse(top) == "x.top":
                return Words(f"most frequent {_label(column)}", f"favourite {column}")
    return Words("number of past events", "events") if ast.unparse(node) == "len(x.history)" else None


def _scope(node: ast.expr) -> Words:
    match node:
        case ast.Constant(value=True):
            return Words("", "")
        case ast.BoolOp(op=ast.And(), values=tests):
            # A comparison by size says already that its cell is not missing.
            guards = {
                f"{ast.unparse(test.left)} is not None"
                for test in tests
                if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.GtE | ast.Lt)
            }
            return _joined([_condition(test) for test in tests if ast.unparse(test) not in guards], " and ")
        case ast.BoolOp(op=ast.Or(), values=tests):
            return _joined([_condition(test) for test in tests], " or ")
    return _condition(node)


def _condition(node: ast.expr) -> Words:
    if fixed := FIXED_SCOPES.get(ast.unparse(node)):
        return fixed
    match node:
        case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in RELATIONS:
            if (cell := _cell(left)) and (value := _literal(right)):
                relation, tag = RELATIONS[type(op)]
                speaks_for_itself = not tag and not value.tag.isdigit() and len(value.tag) > 3
                subject = cell.tag.partition(" ")[0] if " " in cell.tag else ""
                subject = subject if speaks_for_itself else cell.tag
                return Words(f"whose {cell.text} {relation} {value.text}", f"{subject} {tag} {value.tag}")
        case ast.Compare(
            left=left,
            ops=[ast.In()],
            comparators=[ast.BoolOp(op=ast.Or(), values=[tags, ast.Tuple(elts=[])])],
        ):
            if (cell := _cell(tags)) and (value := _literal(left)):
                return Words(f"with {value.text} among their {cell.text}", value.tag)
        case ast.Compare(
            left=left, ops=[ast.In()], comparators=[ast.List() | ast.Tuple() | ast.Set() as among]
        ):
            if (cell := _cell(left)) and (value := _choices(among)):
                return Words(f"whose {cell.text} is {value.text}", value.tag)
    return Words(f"for whom {_quote(node)} holds", "")


def _set(node: ast.expr) -> Words:
    """A phrase to follow "items"."""
    parts = _factors(node)
    # A part that runs on ("the 5 most popular of those with ...") would swallow the parts after it.
    texts = [f"({p.text})" if " of those " in p.text and len(parts) > 1 else p.text for p in parts]
    text = texts[0]
    for before, part in pairwise(texts):
        shared = before.startswith("with ") and part.startswith("with ")
        text += f" and {part.removeprefix('with ') if shared else part}"
    return Words(text.replace(f" and {UNSEEN.text}", f", and {UNSEEN.text}"), _joined(parts, "").tag)


def _factors(node: ast.expr) -> list[Words]:
    """The things that are all true of an item in the set. `A & (B - C)` is `(A & B) - C`."""
    if fixed := FIXED_SETS.get(ast.unparse(node)):
        return [fixed]
    match node:
        case ast.BinOp(left=left, op=ast.BitAnd(), right=right):
            return _factors(left) + _factors(right)
        case ast.BinOp(left=left, op=ast.Sub(), right=right) if ast.unparse(right) == "items.of(x.history)":
            return [*_factors(left), UNSEEN]
        case ast.IfExp(test=test, body=ast.Call(args=[_, _, _]) as body, orelse=otherwise):
            # Without the last item's value there is no range, so the guard needs no words.
            cell, guarded, _ = ast.unparse(test).partition(" is not None")
            ends = {ast.unparse(end.left if isinstance(end, ast.BinOp) else end) for end in body.args[1:]}
            if guarded and not _ and cell in ends and ast.unparse(otherwise) == "items.none()":
                return _factors(body)
        case ast.Call(
            func=ast.Attribute(value=ast.Name(id="items"), attr="where"), args=[], keywords=[_, *_]
        ):
            parts = [words for k in node.keywords if k.arg and (words := _where(k.arg, k.value))]
            if len(parts) == len(node.keywords):
                return parts
        case ast.Call(func=ast.Attribute(value=ast.Name(id="items"), attr=method), args=args, keywords=[]):
            if words := _method(method, args):
                return [words]
        case ast.Call(func=ast.Attribute(value=inner, attr="top"), args=[size], keywords=[]):
            if (k := _number(size)) is not None:
                whole, among = ast.unparse(inner) == "items.all()", _set(inner)
                suffix = "" if whole else f" of those {among.text}"
                return [Words(f"among the {k} most popular{suffix}", f"top {k} {'' if whole else among.tag}")]
    return [Words(f"in {_quote(node)}", "")]


def _where(column: str, value: ast.expr) -> Words | None:
    label, source = _label(column), ast.unparse(value)
    if choices := _choices(value):
        plain = len(choices.tag) > 3 and not choices.tag.isdigit()
        return Words(f"with {label} {choices.text}", choices.tag if plain else f"{column} {choices.tag}")
    if source == f"x.last.{column}":
        return Words(f"with the same {label} as their last item", f"same {column}")
    if source == f"x.top({column!r})":
        return Words(f"with their most frequent {label}", f"favourite {column}")
    if source == f"[e.{column} for e in x.history]":
        return Words(f"with any {label} that they have chosen before", f"familiar {column}")
    if top := re.fullmatch(rf"x\.top\('{column}', (\d+)\)", source):
        return Words(f"with one of their {top[1]} most frequent {label} values", f"top {top[1]} {column}")
    cell = _cell(value)
    return cell and Words(f"whose {label} matches the user's {cell.text}", f"own {cell.tag}")


def _method(method: str, args: list[ast.expr]) -> Words | None:
    match method, args:
        case "between", [ast.Constant(value=str(column)), low, high]:
            span = _span(f"x.last.{column}", low, high)
            return span and Words(f"with {_label(column)} {span.text}", f"{column} {span.tag}")
        case "matching", [ast.Constant(value=str(column)), words]:
            if value := _literal(words):
                return Words(f"with {value.text} in the {_label(column)}", value.tag)
            for end, cut in (("first", ":1"), ("last", "-1:")):
                if ast.unparse(words) == f"(x.last.{column} or '').split()[{cut}]":
                    text = f"whose {_label(column)} has the {end} word of their last item's {_label(column)}"
                    return Words(text, f"same {end} word")
        case "chosen_with" | "chosen_after", [events, size] if (k := _number(size)) is not None:
            source, how = ast.unparse(events), method.removeprefix("chosen_")
            latest = re.fullmatch(r"x\.history\[-([1-9]\d*):\]", source)
            if seeds := Words(f"their last {latest[1]} items", "recent") if latest else EVENTS.get(source):
                return Words(f"among the {k} most often chosen {how} {seeds.text}", f"{k} {how} {seeds.tag}")
    return None


def _span(last: str, low: ast.expr, high: ast.expr) -> Words | None:
    start, end = _number(low), _number(high)
    if start == -OPEN_END and ast.unparse(high) == last:
        return Words("no higher than their last item's", "no higher")
    if end == OPEN_END and ast.unparse(low) == last:
        return Words("no lower than their last item's", "no lower")
    if start is not None and end is not None:
        if end == OPEN_END:
            return Words(f"at least {start}", f"from {start}")
        if start == -OPEN_END:
            return Words(f"at most {end}", f"up to {end}")
        return Words(f"from {start} to {end}", f"{start} {end}")
    step = _number(high.right) if isinstance(high, ast.BinOp) else None
    ends = ast.unparse(low), ast.unparse(high)
    if ends == (f"{last} - {step}", f"{last} + {step}"):
        return Words(f"within {step} of their last item's", f"within {step}")
    if ends == (f"{last} / {step}", f"{last} * {step}"):
        return Words(f"within a factor of {step} of their last item's", f"near {step}x")
    return None
