"""Reads `--goal` for the columns and values that it names."""

import re
from dataclasses import replace

from agent.data.names import words_of as name_parts
from agent.hypotheses.grammar import Grammar
from agent.hypotheses.likeness import words_of

COMMON_WORDS = """a about after again all also an and any are as at be because been before best better
    between both bought but buy buyer buyers buying buys by can choice choices choose chose client clients
    come could customer customers did do does drive each explain find first for from get go good had has
    have help how i id if in increase into is it item items know last learn less like look love m make may
    me more most my need new next no not of off on one only or other our out over pattern patterns people
    pick predict product products purchase purchases s see sell set shopper shoppers should show so some t
    take tell than that the their them then there these they thing things this those to understand up us
    user users very want was watch way we were what when where whether which who why will with would yes you
    your"""
"""Words that a goal has whatever it is about. Alone, none names a value or a part of a column's name."""
UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
"""Scripts that put no space between words."""


class Goal:
    def __init__(self, text: str) -> None:
        self._text, self._words = text.lower(), _words(text)
        self._common = set(COMMON_WORDS.split())

    def holds(self, text: str, however_common: bool = False) -> bool:
        """Whether the goal has these words in a row, whatever their case or number."""
        if UNSPACED.search(text):
            return text.lower() in self._text
        words = _words(text)
        if not words or not (however_common or any(w not in self._common and not w.isdigit() for w in words)):
            return False
        runs = (self._words[start : start + len(words)] for start in range(len(self._words) - len(words) + 1))
        return any(all(map(_is_same_word, words, run, strict=False)) for run in runs)

    def names_column(self, name: str) -> bool:
        """As "prices" names `UnitPrice`."""
        return self.holds(name) or any(len(part) > 2 and self.holds(part) for part in name_parts(name))


def steered_rows(grammar: Grammar, goal: str | None) -> Grammar:
    """For a grammar whose parts are all conditions: with those that the goal names in focus."""
    said, named = Goal(goal or ""), dict[str, list[str]]()
    for condition in grammar.conditions if goal else ():
        if condition.test in ("==", "has") and said.holds(str(condition.value)):
            named.setdefault(f"{condition.column} {condition.value}", []).append(condition.code)
        elif said.names_column(column := str(condition.column)):
            named.setdefault(column, []).append(condition.code)
    return replace(
        grammar, focus=frozenset(c for codes in named.values() for c in codes), goal_names=tuple(named)
    )


def _words(text: str) -> list[str]:
    return words_of(text.replace("_", " "))


def _is_same_word(first: str, second: str) -> bool:
    """Or one is the other's English plural."""
    short, long = sorted((first, second), key=len)
    if long[:1] != short[:1] or len(short) < 3:
        return short == long
    ending = "es" if short.endswith(("s", "x", "z", "ch", "sh", "o")) else "s"
    return long in (short, f"{short}s", short + ending, short.removesuffix("y") + "ies")
