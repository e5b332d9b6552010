"""Words for the items that a rule points to."""

import ast
import re
from itertools import pairwise

from agent.hypotheses.claims.words import (
    Words,
    cell_words,
    choice_words,
    column_words,
    joined,
    literal_words,
    month_words,
    number_in,
    quoted,
)

OPEN_END = 1e99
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


def set_words(node: ast.expr) -> Words:
    """A phrase to follow "items"."""
    parts = _factors(node)
    # A part that runs on ("the 5 most popular of those with ...") would swallow the parts after it.
    texts = [f"({p.text})" if " of those " in p.text and len(parts) > 1 else p.text for p in parts]
    is_new = len(texts) > 1 and texts[-1] == UNSEEN.text
    text = "that are new to them, " * is_new + texts[0]
    for before, part in pairwise(texts[:-1] if is_new else texts):
        shared = before.startswith("with ") and part.startswith("with ")
        text += f" and {part.removeprefix('with ') if shared else part}"
    return Words(text, joined(parts, "").tag)


def _factors(node: ast.expr) -> list[Words]:
    """The things that are all true of an item in the set. `A & (B - C)` is `(A & B) - C`."""
    if fixed := FIXED_SETS.get(ast.unparse(node)):
        return [fixed]
    match node:
        case ast.BinOp(left=left, op=ast.BitAnd(), right=right):
            return _factors(left) + _factors(right)
        case ast.BinOp(left=left, op=ast.Sub(), right=right) if ast.unparse(right) == "items.of(x.history)":
            return [*_factors(left), UNSEEN]
        case ast.BinOp(left=left, op=ast.Sub(), right=right):
            out = set_words(right)
            return [*_factors(left), Words(f"that are not (items {out.text})", f"not {out.tag}")]
        case ast.BinOp(op=ast.BitOr()):
            either = joined([set_words(side) for side in _alternatives(node)], "; or ")
            return [Words(f"(either {either.text})", either.tag)]
        case ast.Subscript(ast.Dict(keys, sets), subject) if ast.unparse(subject) == "x.now.month":
            months = [month_words(key) for key in keys]
            if all(months):
                told = (
                    f"in {m.text}, those {set_words(s).text}"
                    for m, s in zip(filter(None, months), sets, strict=True)
                )
                return [Words(f"that suit the month ({'; '.join(told)})", "items of the month")]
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
            if (k := number_in(size)) is not None:
                whole, among = ast.unparse(inner) == "items.all()", set_words(inner)
                suffix = "" if whole else f" of those {among.text}"
                return [Words(f"among the {k} most popular{suffix}", f"top {k} {'' if whole else among.tag}")]
    return [Words(f"in {quoted(node)}", "")]


def _alternatives(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, ast.BitOr(), right):
            return _alternatives(left) + _alternatives(right)
    return [node]


def _where(column: str, value: ast.expr) -> Words | None:
    label, source = column_words(column), ast.unparse(value)
    if choices := choice_words(value):
        plain = len(choices.tag) > 3 and not choices.tag.isdigit()
        return Words(f"with {label} {choices.text}", choices.tag if plain else f"{column} {choices.tag}")
    if source == f"x.last.{column}":
        return Words(f"with the same {label} as their last item", f"same {column}")
    if source == f"x.top({column!r})":
        return Words(f"with the {label} that they choose most often", f"favourite {column}")
    match value:
        case ast.ListComp(cell, [each]) | ast.SetComp(cell, [each]) if not each.ifs:
            if ast.unparse(cell) == f"{ast.unparse(each.target)}.{column}" and (seeds := _events(each.iter)):
                if seeds.tag == "history":
                    return Words(f"with any {label} that they have chosen before", f"familiar {column}")
                return Words(f"with the {label} of any of {seeds.text}", f"{seeds.tag} {column}")
    if top := re.fullmatch(rf"x\.top\('{column}', (\d+)\)", source):
        return Words(f"with {label} among the {top[1]} that they choose most often", f"top {top[1]} {column}")
    own = cell_words(value)
    return own and Words(f"whose {label} matches the user's {own.text}", f"own {own.tag}")


def _method(method: str, args: list[ast.expr]) -> Words | None:
    match method, args:
        case "between", [ast.Constant(value=str(column)), low, high]:
            span = _span(f"x.last.{column}", low, high)
            return span and Words(f"with {column_words(column)} {span.text}", f"{column} {span.tag}")
        case "matching", [ast.Constant(value=str(column)), words]:
            if value := literal_words(words):
                return Words(f"with {value.text} in the {column_words(column)}", value.tag)
            for end, cut in (("first", ":1"), ("last", "-1:")):
                if ast.unparse(words) == f"(x.last.{column} or '').split()[{cut}]":
                    label = column_words(column)
                    text = f"named like their last one (with the {end} word of its {label})"
                    return Words(text, f"same {end} word")
        case "chosen_with" | "chosen_after", [events, size] if (k := number_in(size)) is not None:
            how, seeds = method.removeprefix("chosen_"), _events(events)
            return seeds and Words(
                f"among the {k} most often chosen {how} {seeds.text}", f"{k} {how} {seeds.tag}"
            )
        case "like", [events, size] if (k := number_in(size)) is not None:
            seeds = _events(events)
            return seeds and Words(f"among the {k} most like {seeds.text}", f"{k} like {seeds.tag}")
        case "of", [events]:
            seeds = _events(events)
            return seeds and Words(f"that are among {seeds.text}", f"repeat {seeds.tag}")
    return None


def _events(node: ast.expr) -> Words | None:
    source = ast.unparse(node)
    latest = re.fullmatch(r"x\.history\[-([1-9]\d*):\]", source)
    return Words(f"their last {latest[1]} items", "recent") if latest else EVENTS.get(source)


def _span(last: str, low: ast.expr, high: ast.expr) -> Words | None:
    start, end = number_in(low), number_in(high)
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
    step = number_in(high.right) if isinstance(high, ast.BinOp) else None
    ends = ast.unparse(low), ast.unparse(high)
    if ends == (f"{last} - {step}", f"{last} + {step}"):
        return Words(f"within {step} of their last item's", f"within {step}")
    if ends == (f"{last} / {step}", f"{last} * {step}"):
        return Words(f"within a factor of {step} of their last item's", f"near {step}x")
    return None
