"""One hypothesis's item set for each unit, from the expressions that the sandbox returned."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from agent.data.arrays import Histories, distinct, distinct_rows, owners, padded, spans
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.itemsets import Cells, Combined, Family, Range, WorkLimit, most_popular
from certifier.pools import Ints, Mask
from sandbox import InvalidHypothesis, Output, Step

LISTED_UNITS = 512
Assigned = tuple[Family, Ints]
"""A family, and the set that each unit gets from it."""
_own_items: WeakKeyDictionary[Histories, Cells] = WeakKeyDictionary()


@dataclass(frozen=True)
class Restrictions:
    catalogue: Catalogue
    families: list[Family]
    family_of_unit: Ints
    """-1 for a unit that is out of scope."""
    set_of_unit: Ints

    @classmethod
    def from_output(cls, catalogue: Catalogue, output: Output, folds: Ints) -> Restrictions:
        family_of_unit, set_of_unit = np.full(len(folds), -1), np.zeros(len(folds), np.int64)
        families: list[Family] = []
        limit, first = WorkLimit(), 0
        for group in output.groups:
            units = np.flatnonzero((output.choice >= first) & (output.choice < first + group.count))
            if len(units):
                builder = _Builder(catalogue, output.choice[units] - first, folds[units], limit)
                family, set_of_unit[units] = builder.build(group.steps)
                family_of_unit[units] = len(families)
                families.append(family)
            first += group.count
        return cls(catalogue, families, family_of_unit, set_of_unit)

    @classmethod
    def joined(cls, pieces: list[tuple[Restrictions, slice]]) -> Restrictions:
        families: list[Family] = []
        numbers = []
        for piece, units in pieces:
            numbers.append(np.where(piece.in_scope, piece.family_of_unit + len(families), -1)[units])
            families += piece.families
        sets = np.concatenate([piece.set_of_unit[units] for piece, units in pieces])
        return cls(pieces[0][0].catalogue, families, np.concatenate(numbers), sets)

    @classmethod
    def own_items(cls, catalogue: Catalogue, histories: Histories) -> Restrictions:
        if (family := _own_items.get(histories)) is None or family.index is not catalogue.by_item:
            family = _own_items[histories] = Cells(catalogue.by_item, histories.offsets, histories.item)
        return cls(catalogue, [family], np.zeros(len(histories), np.int64), np.arange(len(histories)))

    @classmethod
    def all_items(cls, catalogue: Catalogue, units: int) -> Restrictions:
        first = np.zeros(units, np.int64)
        return cls(catalogue, [_prefix(catalogue, catalogue.size)], first, first)

    @classmethod
    def nobody(cls, catalogue: Catalogue, units: int) -> Restrictions:
        return cls(catalogue, [], np.full(units, -1), np.zeros(units, np.int64))

    @property
    def in_scope(self) -> Mask:
        return self.family_of_unit >= 0

    def of(self, units: slice, scope: Mask) -> Restrictions:
        """For some of the units, of which only those in `scope` keep their sets."""
        families = np.where(scope, self.family_of_unit[units], -1)
        return Restrictions(self.catalogue, self.families, families, self.set_of_unit[units])

    def combined(self, operation: str, other: Restrictions) -> Restrictions:
        """Unit by unit. The two must have one scope."""
        pairs = np.where(self.in_scope, self.family_of_unit * len(other.families) + other.family_of_unit, -1)
        found = Restrictions.nobody(self.catalogue, len(pairs))
        for pair in distinct(pairs[pairs >= 0]).tolist():
            units, (left, right) = np.flatnonzero(pairs == pair), divmod(pair, len(other.families))
            sides = (
                (self.families[left], self.set_of_unit[units]),
                (other.families[right], other.set_of_unit[units]),
            )
            family, found.set_of_unit[units] = _combine(self.catalogue, operation, *sides)
            found.family_of_unit[units] = len(found.families)
            found.families.append(family)
        return found

    def contains(self, units: Ints, items: Ints, line: Ints | None = None) -> Mask:
        """Row `r` says which of `items[line[r]]` are in the set of `units[r]`.

        Without `line`, `items` is one list for all units, or a row for each.
        """
        is_shared = line is not None or items.ndim == 1
        if line is None:
            line = np.zeros(len(units), np.int64) if items.ndim == 1 else np.arange(len(units))
        items = np.atleast_2d(items)
        result = np.zeros((len(units), items.shape[1]), bool)
        for family, rows in self._by_family(units):
            sets = self.set_of_unit[units[rows]]
            if is_shared:
                first, repeat = np.unique(sets * len(items) + line[rows], True, True)[1:]
                result[rows] = family.contains(sets[first], items, line[rows[first]])[repeat]
            else:
                result[rows] = family.contains(sets, items if len(rows) == len(items) else items[rows], None)
        return result

    def most_popular(self, units: Ints, k: int, without: Restrictions | None = None) -> Ints:
        """A row of up to `k` members for each unit, padded with -1. `without` is from `own_items`."""
        result = np.full((len(units), k), -1)
        for family, rows in self._by_family(units):
            assigned: Assigned = family, self.set_of_unit[units[rows]]
            if without is not None:
                assigned = _combine(self.catalogue, "minus", assigned, (without.families[0], units[rows]))
            sets, repeat = np.unique(assigned[1], return_inverse=True)
            owner, item = most_popular(self.catalogue, assigned[0], sets, np.full(len(sets), k), WorkLimit())
            result[rows] = padded(owner, item, len(sets), k)[repeat]
        return result

    def some_popular(self, k: int, without: Restrictions | None) -> Ints:
        """As `most_popular`, for all units, where a list only suggests: one that costs too much is empty."""
        result = np.full((len(self.in_scope), k), -1)
        for start in range(0, len(result), LISTED_UNITS):
            units = np.arange(start, min(start + LISTED_UNITS, len(result)))
            with suppress(InvalidHypothesis):
                result[units] = self.most_popular(units, k, without)
        return result

    def _by_family(self, units: Ints) -> list[tuple[Family, Ints]]:
        numbers = self.family_of_unit[units]
        return [(self.families[n], np.flatnonzero(numbers == n)) for n in np.unique(numbers[numbers >= 0])]


@dataclass(frozen=True)
class _Builder:
    """Evaluates one postfix shape. Each part keeps only its distinct sets, so shared work is done once."""

    catalogue: Catalogue
    expression_of_unit: Ints
    folds: Ints
    limit: WorkLimit

    def build(self, steps: tuple[Step, ...]) -> Assigned:
        stack: list[Assigned] = []
        for step in steps:
            if step.op in ("and", "or", "minus"):
                right, left = stack.pop(), stack.pop()
                stack.append(_combine(self.catalogue, step.op, left, right))
            elif step.op == "top":
                stack.append(self._top(stack.pop(), step))
            elif step.op in ("all", "none", "between"):
                stack.append(self._range(step))
            else:
                stack.append(self._listed(step))
        return stack[0]

    def _numbers(self, step: Step, place: int) -> np.ndarray:
        assert step.numbers is not None
        return step.numbers[self.expression_of_unit, place]

    def _k(self, step: Step) -> Ints:
        return np.clip(self._numbers(step, 0), 0, self.catalogue.size).astype(np.int64)

    def _range(self, step: Step) -> Assigned:
        if step.column is None:
            family = _prefix(self.catalogue, self.catalogue.size if step.op == "all" else 0)
            return family, np.zeros(len(self.folds), np.int64)
        index = self.catalogue.index(step.column)
        first, end = index.cells_between(self._numbers(step, 0), self._numbers(step, 1))
        units, sets = distinct_rows(first, end)
        return Range(self.catalogue, index, first[units], end[units]), sets

    def _top(self, assigned: Assigned, step: Step) -> Assigned:
        k = self._k(step)
        units, sets = distinct_rows(assigned[1], k)
        pairs = most_popular(self.catalogue, assigned[0], assigned[1][units], k[units], self.limit)
        return Cells.from_pairs(self.catalogue.by_item, len(units), *pairs), sets

    def _listed(self, step: Step) -> Assigned:
        assert step.offsets is not None and step.members is not None
        apart = [_fingerprints(step.offsets, step.members)[self.expression_of_unit]]
        if step.op.startswith("chosen"):
            apart.append(self.folds)
        if step.op == "like" or step.op.startswith("chosen"):
            apart.append(self._k(step))
        units, sets = distinct_rows(*apart)
        offsets, positions = spans(step.offsets, self.expression_of_unit[units])
        members = step.members[positions]
        if step.column is not None:
            return self._by_value(step, offsets, members), sets
        if step.op == "of":
            return Cells(self.catalogue.by_item, offsets, members), sets
        seeds = sparse.csr_array((np.ones(len(members)), members, offsets), (len(units), self.catalogue.size))
        k = self._k(step)[units]
        self.limit.spend(len(members) + int(k.sum()))
        if step.op == "like":
            row, item = self.catalogue.likeness.nearest(seeds, k)
        else:
            row, item, _ = self.catalogue.neighbours.nearest(step.op, seeds, self.folds[units], k)
        return Cells.from_pairs(self.catalogue.by_item, len(units), row, item), sets

    def _by_value(self, step: Step, offsets: Ints, members: Ints) -> Cells:
        assert step.column is not None and step.vocabulary is not None
        index, vocabulary = self.catalogue.index(step.column), step.vocabulary
        if step.op == "matching":
            found = []
            for words in np.split(members, offsets[1:-1]):
                found.append(index.cells_matching([vocabulary[word] for word in words]))
                self.limit.spend(10 * len(found[-1]))
            return Cells(index, *_ragged(found))
        holding = [index.cells_holding.get(value, []) for value in vocabulary]
        self.limit.spend(sum(map(len, holding)))
        value_offsets, cells = _ragged(holding)
        self.limit.spend(int(np.diff(value_offsets)[members].sum()))
        member_offsets, positions = spans(value_offsets, members)
        return Cells(index, member_offsets[offsets], cells[positions])


def _prefix(catalogue: Catalogue, items: int) -> Range:
    return Range(catalogue, catalogue.by_item, np.array([0]), np.array([items]))


def _combine(catalogue: Catalogue, operation: str, left: Assigned, right: Assigned) -> Assigned:
    units, sets = distinct_rows(left[1], right[1])
    return Combined.of(catalogue, operation, (left[0], left[1][units]), (right[0], right[1][units])), sets


def _fingerprints(offsets: Ints, members: Ints) -> np.ndarray:
    """A 64-bit hash of each set, whatever its order."""
    noise = np.random.PCG64(0).random_raw(int(members.max(initial=0)) + 1)
    sums = np.zeros(len(offsets) - 1, np.uint64)
    np.add.at(sums, owners(offsets), noise[members])
    return sums


def _ragged(lists: list[list[int]]) -> tuple[Ints, Ints]:
    offsets = np.concatenate([[0], np.cumsum([len(entries) for entries in lists], dtype=np.int64)])
    return offsets, np.fromiter(chain.from_iterable(lists), np.int64, offsets[-1])
