"""Searches the grammar against one state of the choice model.

Every pair of one condition and one term is scored at once. A good pair then climbs: one part at a time
is replaced, added or dropped for as long as the gain pays for it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent.engine.findings.choice import ChoiceModel
from agent.engine.findings.terms import Terms
from certifier.pools import Floats, Ints, Mask

UNSEEN_COST = 2.0
MAX_STEPS = 6
OFF_GOAL = 1e6


@dataclass(frozen=True)
class Draft:
    """A rule, as positions among the conditions and the terms."""

    scope: tuple[int, ...]
    terms: tuple[int, ...]
    unseen: bool = False


@dataclass(frozen=True)
class SearchSpace:
    """The grammar's parts, worked out on the panel."""

    segments: Mask
    terms: Terms
    unseen: Mask | None
    """The cells whose item is new to the user; None where nobody repeats anyway."""
    chosen: int
    width: int
    focus: tuple[Mask, Mask] | None = None
    """The conditions and the terms of which a rule must have one."""

    @cached_property
    def weights(self) -> NDArray[np.float32]:
        """A row for each user. Single precision will do, since leads are logged and never recomputed."""
        return self.segments.T.astype(np.float32, order="C")

    @cached_property
    def families(self) -> Ints:
        return np.unique([term.family for term in self.terms.all], return_inverse=True)[1]

    @cached_property
    def term_costs(self) -> Floats:
        personal = np.array([term.personal for term in self.terms.all])
        return np.log(2 * np.where(personal, personal.sum(), (~personal).sum()))

    def cost(self, draft: Draft) -> float:
        """Picking the best of n like parts gains about log n by chance, so each part must pay that."""
        parts = np.log(len(self.segments)) * len(draft.scope) + self.term_costs[list(draft.terms)].sum()
        return float(parts + UNSEEN_COST * draft.unseen + OFF_GOAL * self.is_off_goal(draft))

    def is_off_goal(self, draft: Draft) -> bool:
        if not self.focus:
            return False
        return not (self.focus[0][list(draft.scope)].any() or self.focus[1][list(draft.terms)].any())

    def users(self, scope: tuple[int, ...]) -> Ints:
        return np.flatnonzero(self.segments[list(scope)].all(axis=0))

    def held(self, draft: Draft, users: Ints | slice) -> Mask:
        """What the draft's terms hold for these users, whatever its scope."""
        covers = [self.terms.cover(term, users) for term in draft.terms]
        if draft.unseen and self.unseen is not None:
            covers.append(self.unseen[users])
        held: Mask = np.logical_and.reduce(covers)
        return held

    def cover(self, draft: Draft) -> Mask:
        cover, users = np.zeros((self.segments.shape[1], self.width), bool), self.users(draft.scope)
        cover[users] = self.held(draft, users)
        return cover


class Climber:
    _masses: NDArray[Any]

    def __init__(self, space: SearchSpace, model: ChoiceModel) -> None:
        self._space, self._masses, self._hit_size = space, model.masses().astype(np.float32), model.hit_size
        self._totals = self._masses[:, : space.chosen].sum(axis=1)
        self._by_user: dict[bool, Floats] = {}
        self._sums: dict[Draft, Floats] = {}
        self._worths: dict[Draft, float] = {}
        self._term_gains: dict[Draft, Floats] = {}

    def seeds(self) -> list[Draft]:
        """Each term with its best condition, best first."""
        space, found = self._space, []

        def by_condition(by_user: Floats) -> Floats:
            return np.vstack([by_user.sum(axis=0), space.weights.T @ by_user])

        for unseen in (False,) if space.unseen is None else (False, True):
            masses = self._masses * space.unseen if unseen and space.unseen is not None else self._masses
            self._by_user[unseen] = space.terms.by_user(masses)
            sums = map(by_condition, (*self._by_user[unseen], self._totals[:, None]))
            worth = self._gain(*sums) - UNSEEN_COST * unseen
            worth -= space.term_costs
            worth[1:] -= np.log(len(space.segments))
            if space.focus:
                worth -= OFF_GOAL * ~(np.append(False, space.focus[0])[:, None] | space.focus[1])
            found += [
                (-worth[row, term], term, int(row), unseen) for term, row in enumerate(worth.argmax(axis=0))
            ]
        return [Draft((row - 1,) if row else (), (term,), unseen) for _, term, row, unseen in sorted(found)]

    def worth(self, draft: Draft) -> float:
        """The gain in log-likelihood, less the cost of the parts."""
        if draft not in self._worths:
            sums = self._user_sums(draft, self._space.users(draft.scope)).sum(axis=1, dtype=np.float64)
            self._worths[draft] = float(self._gain(*sums)) - self._space.cost(draft)
        return self._worths[draft]

    def climb(self, draft: Draft) -> list[tuple[float, Draft]]:
        """Every rule met on the way with its worth, the peak first."""
        met = {draft: self.worth(draft)}
        for _ in range(MAX_STEPS):
            met |= {step: worth for worth, step in self._steps(draft) if step not in met}
            best = max(met, key=met.__getitem__)
            if met[best] <= met[draft] + 0.02:
                break
            draft = best
        return sorted(((worth, rule) for rule, worth in met.items()), key=lambda pair: -pair[0])

    def _steps(self, draft: Draft) -> Iterator[tuple[float, Draft]]:
        space = self._space
        for kept in _kept(draft.scope):
            yield self.worth(replace(draft, scope=kept)), replace(draft, scope=kept)
            users = space.users(kept)
            within = space.weights.take(users, axis=0) if kept else space.weights
            gains = self._gain(*(self._user_sums(draft, users) @ within))
            longer = replace(draft, scope=tuple(sorted({*kept, int(gains.argmax())})))
            yield gains.max() - space.cost(longer), longer
        for kept in _kept(draft.terms):
            shorter = replace(draft, terms=kept)
            if kept:
                yield self.worth(shorter), shorter
            gains = np.where(
                np.isin(space.families, space.families[list(kept)]), -np.inf, self._with_each_term(shorter)
            )
            term = int((gains - space.term_costs).argmax())
            longer = replace(draft, terms=tuple(sorted({*kept, term})))
            yield gains[term] - space.cost(longer), longer
        if space.unseen is not None:
            yield self.worth(replace(draft, unseen=not draft.unseen)), replace(draft, unseen=not draft.unseen)

    def _with_each_term(self, draft: Draft) -> Floats:
        if draft not in self._term_gains:
            space, users = self._space, self._space.users(draft.scope)
            if not draft.terms and draft.unseen in self._by_user:
                sums = self._by_user[draft.unseen].take(users, axis=1).sum(axis=1, dtype=np.float64)
            else:
                held = np.broadcast_to(space.held(draft, users), (len(users), space.width))
                sums = space.terms.over(self._masses, users, held)
            self._term_gains[draft] = self._gain(sums[0], sums[1], self._totals[users].sum())
        return self._term_gains[draft]

    def _user_sums(self, draft: Draft, users: Ints) -> Floats:
        """For each of these users: the observed and expected mass in the terms, and the total."""
        key, chosen, everyone = replace(draft, scope=()), self._space.chosen, len(users) == len(self._totals)
        if key in self._sums:
            return self._sums[key] if everyone else self._sums[key].take(users, axis=1)
        held = self._space.held(key, slice(None) if everyone else users)
        masses = (self._masses if everyone else self._masses.take(users, axis=0)) * held
        sides = (np.einsum("ij->i", masses[:, side]) for side in (slice(chosen), slice(chosen, None)))
        sums = np.stack([*sides, self._totals[users]])
        if everyone:
            self._sums[key] = sums
        return sums

    def _gain(self, observed: Floats, expected: Floats, total: Floats) -> Floats:
        """The binomial log-likelihood ratio of a surplus, rounded so that summation order breaks no tie."""
        observed, expected, total = (np.asarray(sums, np.float64) for sums in (observed, expected, total))
        inside, outside = observed + 1e-9, np.maximum(total - observed, 0) + 1e-9
        slack = self._hit_size / 2  # The expected mass is itself a sample, and may be 0 by chance.
        gain = inside * np.log(inside / (expected + slack))
        gain += outside * np.log(outside / (np.maximum(total - expected, 0) + slack))
        gains: Floats = np.where(observed > expected + 1e-4, gain / self._hit_size, -1.0).round(2)
        return gains


def _kept(parts: tuple[int, ...]) -> list[tuple[int, ...]]:
    """What may stay of a rule's conditions, or terms, when one more is added."""
    return [(part,) for part in parts] + ([()] if len(parts) < 2 else [])
