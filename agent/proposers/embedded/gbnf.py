"""The rule grammar in llama.cpp's GBNF notation, so that a small model can only write real rules."""

from collections.abc import Iterable
from itertools import groupby, takewhile

from agent.hypotheses.grammar import UNSEEN, Grammar, Rule


def gbnf(grammar: Grammar, of_items: bool = True) -> str:
    """Admits `Rule.code` for up to two conditions and one or two terms of different families."""
    rules: dict[str, str] = {}
    families = [
        _one_of((term.code for term in grammar.terms if term.family == family), rules)
        for family in dict.fromkeys(term.family for term in grammar.terms)
    ]
    sets = []
    for family in families:
        others = " | ".join(other for other in families if other != family)
        sets.append(f'{family} (" & " ({others}))?' if others else family)
    scope = '"True"'
    if grammar.conditions:
        condition = _one_of((condition.code for condition in grammar.conditions), rules)
        scope += f' | {condition} (" and " {condition})?'
    opening, rest = Rule((), ()).code.split("True")
    rules["root"] = (
        f"{_literal(opening)} ({scope}) {_literal(rest.removesuffix(chr(10)))} "
        f'({" | ".join(sets)}) {f"{_literal(UNSEEN)}?" if of_items else ""} "\\n"'
    )
    return "".join(f"{name} ::= {body}\n" for name, body in rules.items())


def _one_of(texts: Iterable[str], rules: dict[str, str]) -> str:
    """Add rules for a prefix tree of the texts, and return its name.

    The sampler keeps a parse for every live alternative, so a flat list of thousands would be slow.
    """
    branches = []
    for _, group in groupby(sorted(set(texts)), key=lambda text: text[:1]):
        members = list(group)
        ends = zip(members[0], members[-1], strict=False)  # They are sorted, so these differ soonest.
        shared = "".join(first for first, _ in takewhile(lambda pair: pair[0] == pair[1], ends))
        rest = _one_of((text[len(shared) :] for text in members), rules) if len(members) > 1 else ""
        branches.append(f"{_literal(shared)} {rest}".rstrip())
    name = f"r{len(rules)}"
    rules[name] = " | ".join(branches)
    return name


def _literal(text: str) -> str:
    return '"' + "".join(c if " " <= c <= "~" and c not in '"\\' else f"\\U{ord(c):08X}" for c in text) + '"'
