"""Words for the values of an outcome that a rule points to."""

import ast

from agent.hypotheses.claims.words import Words, cell_words, choice_words, literal_words, quoted

BOUNDS = {"above": "above", "below": "under", "at_least": "of at least", "at_most": "of at most"}


def is_about_outcomes(node: ast.expr) -> bool:
    return any(isinstance(part, ast.Name) and part.id == "outcomes" for part in ast.walk(node))


def outcome_words(node: ast.expr) -> Words:
    """A phrase to follow the outcome's name."""
    match node:
        case ast.Call(ast.Attribute(ast.Name("outcomes"), "of"), [_, *_] as values, []):
            if found := choice_words(values[0] if len(values) == 1 else ast.List(values)):
                return found
            if len(values) == 1 and (found := _own_value(values[0])):
                return found
        case ast.Call(ast.Attribute(ast.Name("outcomes"), method), [bound], []) if method in BOUNDS:
            if found := literal_words(bound):
                return Words(f"{BOUNDS[method]} {found.text}", f"{method} {found.tag}")
        case ast.Call(ast.Attribute(ast.Name("outcomes"), "between"), [low, high], []):
            if (start := literal_words(low)) and (end := literal_words(high)):
                return Words(f"from {start.text} to {end.text}", f"{start.tag} {end.tag}")
    return Words(f"in {quoted(node)}", "")


def _own_value(node: ast.expr) -> Words | None:
    match node:
        case ast.Call(ast.Name("word_before" | "word_after" as side), [text, word], []):
            if (cell := cell_words(text)) and (named := literal_words(word)):
                place = side.replace("_", " ")
                return Words(
                    f"equal to the {place} {named.text} in their {cell.text}", f"{place} {named.tag}"
                )
    own = cell_words(node)
    return own and Words(f"equal to their {own.text}", f"own {own.tag}")
