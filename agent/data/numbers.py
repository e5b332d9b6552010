"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from dataclasses import dataclass, field

from agent.errors import UserError

Number = int | float

MAX_NUMBER_CHARACTERS = 80
"""The patterns here backtrack, so they never meet long text."""
_UNIT = re.compile(r"^(?:[$€£¥₹]|R\$|USD|EUR|GBP|CHF) ?| ?(?:[$€£¥₹%]|USD|EUR|GBP|CHF)$")
_TIDY = str.maketrans("−–’", "--'")


class AmbiguousNumber(UserError):
    """A column whose numbers differ under the two decimal marks."""


def _pattern(mark: str, groups: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{2}})*(?:[{groups}][0-9]{{3}})+"
    return re.compile(rf"(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?")


_STYLES = {
    "point": (_pattern(".", ", '"), str.maketrans("", "", ", '")),
    "comma": (_pattern(",", ". '"), str.maketrans(",", ".", ". '")),
}


def parse_number(text: str, decimal: str) -> Number | None:
    """The value of `-1,234.5`, `(3)`, `$5` or `12%` (which is 12), or None if it is no number."""
    if len(text) > MAX_NUMBER_CHARACTERS:
        return None
    pattern, to_python = _STYLES[decimal]
    negative = False
    if not pattern.fullmatch(text):
        text = _UNIT.sub("", unicodedata.normalize("NFKC", text).translate(_TIDY))
        negative = text.startswith("-") or text.endswith("-") or text[:1] + text[-1:] == "()"
        text = _UNIT.sub("", re.sub(r"^[-+](.*)|^\((.*)\)$|(.*)-$", r"\1\2\3", text, count=1))
        if not pattern.fullmatch(text):
            return None
    value = float(text.translate(to_python)) * (-1 if negative else 1)
    if not math.isfinite(value):
        return None
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _parse_all(texts: list[str], decimal: str) -> list[Number] | None:
    numbers = []
    for text in texts:
        if (number := parse_number(text, decimal)) is None:
            return None
        numbers.append(number)
    return numbers


@dataclass
class NumberReader:
    """Reads the number columns of one table."""

    decimal: str | None = None
    """The mark to use where both fit."""
    delimiter: str = ""
    proven: set[str] = field(default_factory=set)
    """The marks that were the only fit for some column."""

    def parse(self, name: str, texts: list[str]) -> list[Number] | None:
        """All the texts as numbers under one decimal mark, or None if they are not numbers."""
        point = _parse_all(texts, "point")
        if point is not None and not any("." in text or "," in text for text in texts):
            return point
        comma = _parse_all(texts, "comma")
        if point is None or comma is None:
            if point or comma:
                self.proven.add("point" if point else "comma")
            return point or comma
        if self.decimal is not None or point == comma:
            return comma if self.decimal == "comma" else point
        doubtful = min(text for text, a, b in zip(texts, point, comma, strict=True) if a != b)
        raise AmbiguousNumber(
            f"In column {name!r}, {doubtful!r} could be {parse_number(doubtful, 'point')} or "
            f"{parse_number(doubtful, 'comma')}. "
            "Say which mark is decimal: --decimal point or --decimal comma."
        )

    def settled(self) -> NumberReader:
        """A reader for the columns that were ambiguous: they follow the others, or else the format."""
        if len(self.proven) == 1:
            return NumberReader(min(self.proven))
        return NumberReader("point" if self.delimiter in ("", ",") and not self.proven else None)
