"""A hypothesis in plain English, and a name for it, both read off its syntax tree.

Whatever is not recognised exactly is quoted, so the words never say what the code does not.
"""

import re

from agent.hypotheses.claims.inlining import inlined
from agent.hypotheses.claims.outcomes import is_about_outcomes, outcome_words
from agent.hypotheses.claims.scopes import scope_words
from agent.hypotheses.claims.sets import set_words
from agent.hypotheses.claims.words import TOO_LONG, Words
from sandbox import InvalidHypothesis

OPAQUE = "A rule of several steps: see the code."
MAX_NAME = 48


def claim_of(code: str) -> str:
    if (parts := _describe(code)) is None:
        return OPAQUE
    scope, chosen, of_outcomes = parts
    if of_outcomes:
        return " ".join(filter(None, ["Those", scope.text, f"more often have an outcome {chosen.text}."]))
    return " ".join(filter(None, ["Users", scope.text, "next choose items", f"{chosen.text}."]))


def phrases_of(code: str) -> tuple[str, str] | None:
    """Who, and what, if both are all words."""
    parts = _describe(code)
    return (parts[0].text, parts[1].text) if parts and is_plain(parts[0].text + parts[1].text) else None


def is_plain(claim: str) -> bool:
    """Whether a claim from `claim_of` is all words, and quotes no code."""
    return claim != OPAQUE and TOO_LONG not in claim and "`" not in claim


def name_of(code: str) -> str:
    tags = [_snake(part.tag) for part in (_describe(code) or ())[:2]]
    return "_to_".join(filter(None, tags)) or "rule"


def _snake(tag: str) -> str:
    name = "_".join(re.findall(r"[^\W_]+", tag.lower()))
    return name if len(name) <= MAX_NAME else name[: MAX_NAME + 1].rsplit("_", 1)[0][:MAX_NAME]


def _describe(code: str) -> tuple[Words, Words, bool] | None:
    try:
        if not (parts := inlined(code)):
            return None
        of_outcomes = is_about_outcomes(parts[1])
        return scope_words(parts[0]), (outcome_words if of_outcomes else set_words)(parts[1]), of_outcomes
    except InvalidHypothesis, ValueError, RecursionError, MemoryError:
        return None
