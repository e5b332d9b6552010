"""Sets of an outcome's values. They are item sets over a catalogue whose one column is the value."""

from math import inf, nextafter
from typing import Any

from . import itemsets
from .itemsets import ALL, NONE, SCALARS, Items, ItemSet, flattened
from .rules import MISUSE, VALUE, Stop

ITEMS = Items()


def as_value(given: Any) -> Any:
    """Classes match in any case, and 1 names the class "1"."""
    if itemsets.kinds[VALUE] == "number":
        try:
            return float(given)
        except ValueError:
            return None
    return str(int(given) if type(given) is float and given.is_integer() else given).lower()


def bound(number: Any) -> float | None:
    if itemsets.kinds[VALUE] != "number":
        raise Stop("classes")
    if not isinstance(number, int | float | None):
        raise TypeError(MISUSE["bound"])
    return number


class Outcomes:
    __slots__ = ()

    def all(self) -> ItemSet:
        return ALL

    def none(self) -> ItemSet:
        return NONE

    def of(self, *values: Any) -> ItemSet:
        given = flattened(values, SCALARS | {bool}, "outcome")
        return ITEMS.where(value=list(map(as_value, given)))

    def between(self, low: float | None = None, high: float | None = None) -> ItemSet:
        return ITEMS.between(VALUE, bound(low), bound(high))

    def above(self, number: float | None) -> ItemSet:
        return self.between(None if (low := bound(number)) is None else nextafter(low, inf))

    def below(self, number: float | None) -> ItemSet:
        return self.between(None, None if (high := bound(number)) is None else nextafter(high, -inf))

    def at_least(self, number: float | None) -> ItemSet:
        return self.between(number)

    def at_most(self, number: float | None) -> ItemSet:
        return self.between(None, number)
