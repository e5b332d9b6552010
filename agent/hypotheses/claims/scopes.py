"""Words for who a rule is about."""

import ast
import unicodedata

from agent.hypotheses.claims.words import (
    Words,
    cell_words,
    choice_words,
    column_words,
    joined,
    literal_words,
    month_words,
    quoted,
)

RELATIONS = {
    ast.Eq: ("is", ""),
    ast.NotEq: ("is not", "not"),
    ast.GtE: ("is at least", "from"),
    ast.Gt: ("is over", "over"),
    ast.LtE: ("is at most", "up to"),
    ast.Lt: ("is under", "under"),
}
FIXED_SCOPES = {
    "x.now.weekday() >= 5": Words("who were last active at a weekend", "weekend"),
    "x.now.hour < 12": Words("who were last active before noon", "morning"),
    "x.now.hour >= 18": Words("who were last active at 18:00 or later", "evening"),
}


def scope_words(node: ast.expr) -> Words:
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
            said = dict.fromkeys(_condition(test) for test in tests if ast.unparse(test) not in guards)
            return joined(list(said), " and ")
        case ast.BoolOp(op=ast.Or(), values=tests):
            return joined([_condition(test) for test in tests], " or ")
    return _condition(node)


def _condition(node: ast.expr) -> Words:
    if fixed := FIXED_SCOPES.get(ast.unparse(node)):
        return fixed
    match node:
        case ast.Compare(left, [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]) if cell := cell_words(
            left
        ):
            state = "blank" if isinstance(op, ast.Is) else "not blank"
            return Words(f"whose {cell.text} is {state}", f"{cell.tag} {state}")
        case ast.Call(ast.Name("has"), [text, phrase], []) | ast.UnaryOp(
            ast.Not(), ast.Call(ast.Name("has"), [text, phrase], [])
        ):
            if (cell := cell_words(text)) and (value := literal_words(phrase)):
                verb = "has" if isinstance(node, ast.Call) else "lacks"
                is_sign = len(value.tag) == 1 and not value.tag.isalnum()
                tag = unicodedata.name(value.tag, "") if is_sign else value.tag
                return Words(f"whose {cell.text} {verb} {value.text}", f"{verb} {tag}")
        case ast.Call(ast.Name("any"), [ast.GeneratorExp(test, [each])], []):
            if ast.unparse(each) == " for e in x.history" and (found := _ever(test)):
                return found
        case ast.Compare(left, [ast.Eq() | ast.In()], [right]) if ast.unparse(left) == "x.now.month":
            named = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
            if named and len(months := [m for n in named if (m := month_words(n))]) == len(named):
                return Words(f"who were last active in {joined(months, ' or ').text}", joined(months, "").tag)
        case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in RELATIONS:
            if (cell := cell_words(left)) and (value := literal_words(right)):
                relation, tag = RELATIONS[type(op)]
                speaks_for_itself = not tag and not value.tag.isdigit() and len(value.tag) > 3
                speaks_for_itself &= value.tag not in ("true", "false")
                subject = cell.tag.partition(" ")[0] if " " in cell.tag else ""
                subject = subject if speaks_for_itself else cell.tag
                return Words(f"whose {cell.text} {relation} {value.text}", f"{subject} {tag} {value.tag}")
        case ast.Compare(
            left=left,
            ops=[ast.In()],
            comparators=[ast.BoolOp(op=ast.Or(), values=[tags, ast.Tuple(elts=[])])],
        ):
            if (cell := cell_words(tags)) and (value := literal_words(left)):
                return Words(f"with {value.text} among their {cell.text}", value.tag)
        case ast.Compare(
            left=left, ops=[ast.In()], comparators=[ast.List() | ast.Tuple() | ast.Set() as among]
        ):
            if (cell := cell_words(left)) and (value := choice_words(among)):
                return Words(f"whose {cell.text} is {value.text}", value.tag)
    return Words(f"for whom {quoted(node)} holds", "")


def _ever(test: ast.expr) -> Words | None:
    match test:
        case ast.Call(ast.Name("has"), [ast.Attribute(ast.Name("e"), column), phrase], []):
            value = literal_words(phrase)
            return value and Words(
                f"who have chosen an item with {value.text} in its {column_words(column)}",
                f"chose {value.tag}",
            )
        case ast.Compare(ast.Attribute(ast.Name("e"), column), [ast.Eq()], [named]) | ast.Compare(
            named, [ast.In()], [ast.BoolOp(ast.Or(), [ast.Attribute(ast.Name("e"), column), ast.Tuple([])])]
        ):
            value = literal_words(named)
            return value and Words(
                f"who have an event with {column_words(column)} {value.text}", f"ever {value.tag}"
            )
    return None
