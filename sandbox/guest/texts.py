"""Tests on free text. Hypotheses call them in the sandbox, and the miner calls the same ones outside it."""

import re
from functools import lru_cache
from typing import Any

TOKEN = r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+|[^\w\s]"
"""A word, a sign such as £, or one character of a script that has no spaces.

It is compiled on first use, as that takes as long as all the rest of an instance's start.
"""


@lru_cache(maxsize=256)
def words(text: str | None) -> tuple[str, ...]:
    """In lower case."""
    return tuple(re.findall(TOKEN, text.lower())) if text else ()


def has(text: str | None, phrase: str) -> bool:
    """Whether these whole words stand in a row, in any case."""
    wanted = words(phrase)
    if not text or not wanted or wanted[0] not in text.lower():
        return False
    return f" {' '.join(wanted)} " in f" {' '.join(words(text))} "


def word_before(text: str | None, word: str) -> str | None:
    found, word = words(text), word.lower()
    return found[found.index(word, 1) - 1] if word in found[1:] else None


def word_after(text: str | None, word: str) -> str | None:
    found, word = words(text), word.lower()
    return found[found.index(word) + 1] if word in found[:-1] else None


def length(text: str | None) -> int:
    return len(text or "")


def longest_number(text: str | None) -> int:
    """Its digits."""
    return max(map(len, re.findall("[0-9]+", text or "")), default=0)


def capitals(text: str | None) -> int:
    return sum(map(str.isupper, text or ""))


HELPERS: dict[str, Any] = {
    f.__name__: f for f in (words, has, word_before, word_after, length, longest_number, capitals)
}
