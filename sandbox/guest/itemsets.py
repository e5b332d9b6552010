"""Item sets as expressions. Nothing here knows the catalogue: the host evaluates what is returned."""

import re
from collections.abc import Iterable
from functools import lru_cache
from math import inf
from typing import Any, NoReturn

from . import units
from .rules import COLUMN_KINDS, MAX_NEIGHBOURS, MAX_STEPS, MISUSE, Stop
from .units import Event, count

Shape = tuple[tuple[str, str | None], ...]
"""Operations in postfix order, each with its column."""
Term = tuple[Shape, tuple[Any, ...]]
"""A shape, and its steps' arguments in a row: a frozenset of members, then the numbers, as each has them."""

AND, OR, MINUS, TOP, OF = (((op, None),) for op in ("and", "or", "minus", "top", "of"))
SCALARS = frozenset({str, int, float})
kinds: dict[str, str] = {}
ids_given = False
"""Whether any item was named by its id, and not only by its position."""


class ItemSet:
    """A union of terms, kept apart until the end so that a loop of `|` can merge them."""

    __slots__ = ("_terms",)

    def __init__(self, *terms: Term) -> None:
        self._terms = terms

    def __or__(self, other: ItemSet) -> ItemSet:
        terms = list(self._terms)
        for term in operand(other)._terms:
            shape, arguments = term
            if len(shape) == 1 and shape[0][0] in ("of", "where"):
                for position, (earlier, members) in enumerate(terms):
                    if earlier == shape:
                        terms[position] = shape, (members[0] | arguments[0],)
                        break
                else:
                    terms.append(term)
            elif term not in terms:
                terms.append(term)
        if len(terms) > MAX_STEPS:
            raise Stop("steps")
        return ItemSet(*terms)

    def __and__(self, other: ItemSet) -> ItemSet:
        return ItemSet(joined(flat(self), flat(operand(other)), AND))

    def __sub__(self, other: ItemSet) -> ItemSet:
        return ItemSet(joined(flat(self), flat(operand(other)), MINUS))

    def top(self, k: int) -> ItemSet:
        k = count(k)
        return ItemSet(joined(flat(self), ((), (k,)), TOP)) if k else NONE

    def _opaque(self, *_: object) -> NoReturn:
        raise TypeError(MISUSE["opaque"])

    def _reflected(self, _: object) -> NoReturn:
        raise TypeError(MISUSE["operand"])

    __len__ = __iter__ = __contains__ = __bool__ = __getitem__ = __eq__ = _opaque
    __ror__ = __rand__ = __rsub__ = __add__ = _reflected
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return "<item set>"


NONE, ALL = ItemSet(), ItemSet(((("all", None),), ()))


def operand(other: object) -> ItemSet:
    if type(other) is not ItemSet:
        raise TypeError(MISUSE["operand"])
    return other


def joined(left: Term, right: Term, operation: Shape) -> Term:
    shape = left[0] + right[0] + operation
    if len(shape) > MAX_STEPS:
        raise Stop("steps")
    return shape, left[1] + right[1]


def flat(item_set: ItemSet) -> Term:
    terms = item_set._terms
    if len(terms) == 1:
        return terms[0]
    if not terms:
        return (("none", None),), ()
    whole = terms[0]
    for term in terms[1:]:
        whole = joined(whole, term, OR)
    return whole


def leaf(op: str, column: str) -> Shape:
    if column not in kinds:
        raise Stop("item column", column)
    if kinds[column] not in COLUMN_KINDS[op]:
        raise Stop(op, column)
    return ((op, column),)


def flattened(given: Any, accepted: frozenset[type], misuse: str) -> frozenset[Any]:
    """The distinct values in a value or in nested collections of them, less None."""
    if type(given) in accepted:
        return frozenset((given,))
    if given is None:
        return frozenset()
    if type(given) is bool and float in accepted:
        return frozenset((int(given),))
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(MISUSE[misuse])
    parts = tuple(given)
    if accepted.issuperset(map(type, parts)):
        return frozenset(parts)
    return frozenset().union(*(flattened(part, accepted, misuse) for part in parts))


def seeds(given: Any) -> frozenset[int | str]:
    """Catalogue positions for events. Ids stay text, for the host to look up."""
    global ids_given
    if given is units.history and given is not None:
        return frozenset(units.item_indexes())
    if type(given) is Event:
        return frozenset((units.item_indexes()[given],))
    if type(given) in (str, int):
        ids_given = True
        return frozenset((str(given),))
    if given is None:
        return frozenset()
    if not isinstance(given, Iterable):
        raise TypeError(MISUSE["seeds"])
    parts = tuple(given)
    types = set(map(type, parts))
    if types == {Event}:
        return frozenset(map(units.item_indexes().__getitem__, parts))
    if types == {str}:
        ids_given = True
        return frozenset(parts)
    return frozenset().union(*map(seeds, parts))


def condition(column: str, wanted: Any) -> ItemSet:
    if column == "item":
        return ItemSet((OF, (seeds(wanted),)))
    return ItemSet((leaf("where", column), (flattened(wanted, SCALARS, "values"),)))


known_condition = lru_cache(maxsize=1 << 14, typed=True)(condition)


def neighbours(op: str, events: Any, k: int) -> ItemSet:
    k = count(k)
    if k > MAX_NEIGHBOURS:
        raise ValueError(MISUSE["neighbours"])
    return ItemSet((((op, None),), (seeds(events), k))) if k else NONE


class Items:
    __slots__ = ()

    def all(self) -> ItemSet:
        return ALL

    def none(self) -> ItemSet:
        return NONE

    def of(self, events: Any) -> ItemSet:
        return ItemSet((OF, (seeds(events),)))

    def where(self, /, **conditions: Any) -> ItemSet:
        whole = ALL
        for column, wanted in conditions.items():
            part = (known_condition if type(wanted) in SCALARS else condition)(column, wanted)
            whole = part if whole is ALL else ItemSet(joined(whole._terms[0], part._terms[0], AND))
        return whole

    def between(self, column: str, low: float | None = None, high: float | None = None) -> ItemSet:
        shape = leaf("between", column)
        if low is None and high is None:
            return NONE
        low, high = -inf if low is None else low, inf if high is None else high
        if not (isinstance(low, int | float) and isinstance(high, int | float)):
            raise TypeError(MISUSE["ends"])
        return ItemSet((shape, (float(low), float(high)))) if low <= high else NONE

    def matching(self, column: str, words: Any) -> ItemSet:
        shape = leaf("matching", column)
        texts = flattened(words, frozenset({str}), "words")
        found = frozenset(re.findall(r"\w+", " ".join(texts).lower()))
        return ItemSet((shape, (found,))) if found else NONE

    def like(self, events: Any, k: int) -> ItemSet:
        return neighbours("like", events, k)

    def chosen_with(self, events: Any, k: int) -> ItemSet:
        return neighbours("chosen_with", events, k)

    def chosen_after(self, events: Any, k: int) -> ItemSet:
        return neighbours("chosen_after", events, k)
