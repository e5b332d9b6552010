"""Mines the opened users for the grammar's rules that the model so far fails to explain.

Every pair of one condition and one term is scored at once. The best pairs then climb: one part at
a time is replaced, added or dropped for as long as the gain pays for it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from agent.briefing import Lead
from agent.data.catalogue import Catalogue, Floats
from agent.data.dataset import Ints
from agent.data.itemsets import Mask
from agent.findings.choice import ChoiceModel
from agent.findings.panel import Panel
from agent.findings.rivals import syntax_of
from agent.findings.segments import segments
from agent.findings.selection import MIN_ADDED_LIFT
from agent.proposers.grammar import Grammar, Rule, Term

MIN_LEAD_Z = 3.0
UNSEEN_COST = 2.0
CLIMBS_PER_LEAD = 2
REVISITS = 2
OWN_ITEMS = Rule((), (Term("items.of(x.history)", "own"),)).code


@dataclass(frozen=True)
class Draft:
    """A rule, as positions in the grammar."""

    scope: tuple[int, ...]
    terms: tuple[int, ...]
    unseen: bool = False


class Prospector:
    def __init__(self, grammar: Grammar, catalogue: Catalogue, panel: Panel, few_repeats: bool) -> None:
        self._conditions, self._catalogue, self._panel = grammar.conditions, catalogue, panel
        self._may_exclude_seen = not few_repeats
        constant = [term for term in grammar.terms if term.constant]
        self._personal = [term for term in grammar.terms if term.personal]
        self._terms = constant + self._personal
        self._families = np.array([term.family for term in self._terms])
        self._members = [catalogue.select(term.family, *term.constant or ()) for term in constant]
        offsets = np.cumsum([0, *map(len, self._members)])
        entries = np.ones(offsets[-1]), np.concatenate([np.empty(0, np.int64), *self._members]), offsets
        self._terms_of_item = sparse.csr_array(entries, (len(constant), catalogue.size)).T.tocsr()
        # Picking the best of n parts gains about log n by chance, so each part must pay that.
        self._condition_cost = np.log(len(self._conditions) + 1)
        self._term_cost = np.log(len(self._terms))
        self._segments: Floats = np.empty((len(self._conditions), 0))
        self._parts_seen = 0
        self._drafts: dict[str, Draft] = {}
        self._revisited: dict[str, int] = {}

    def leads(self, model: ChoiceModel, tried: set[str], wanted: int) -> list[Lead]:
        """Each lead is judged with the earlier ones fitted. `tried` holds the syntax of earlier rules."""
        self._catch_up()
        leads: list[Lead] = []

        def offer(draft: Draft, against: ChoiceModel) -> bool:
            rule, cover = self._rule(draft), self._cover(draft)
            syntax, found = syntax_of(rule.code), against.assess(cover)
            if syntax in tried or found.z < MIN_LEAD_Z or found.added_lift <= MIN_ADDED_LIFT:
                return False
            tried.add(syntax)
            self._drafts[syntax] = draft
            leads.append(Lead(rule, found.added_lift, found.z, float(self._in_scope(draft.scope).mean())))
            against.add(rule.code, cover)
            return True

        model = model.copy()
        for code in self._due(model)[: min(REVISITS, wanted - 1)]:
            self._revisited[code] = len(self._panel)
            rest = model.copy()
            rest.remove(code)
            if offer(self._climb(self._drafts[syntax_of(code)], rest)[0], rest):
                model = rest
        seeds = self._seeds(model, 4 * wanted)
        for _ in range(CLIMBS_PER_LEAD * wanted):
            if len(leads) == wanted or not seeds:
                break
            masses = model.masses()
            best = max(seeds, key=lambda seed: self._worth(seed, masses, model.hit_size))
            seeds.remove(best)
            draft, worth = self._climb(best, model)
            if worth > -self._term_cost / 2:
                offer(draft, model)
        return leads

    def _due(self, model: ChoiceModel) -> list[str]:
        """Rules in the model that came from a lead, and have not been looked at with this much data."""
        known = [
            code
            for code in model.covers
            if code not in self._panel.classes and syntax_of(code) in self._drafts
        ]
        due = [code for code in known if self._revisited.get(code) != len(self._panel)]
        return sorted(due, key=lambda code: self._revisited.get(code, 0))

    def _catch_up(self) -> None:
        if self._parts_seen == len(self._panel.parts):
            return
        fresh = [
            segments(self._conditions, part.histories, self._catalogue)
            for part in self._panel.parts[self._parts_seen :]
        ]
        self._segments, self._parts_seen = np.hstack([self._segments, *fresh]), len(self._panel.parts)
        self._covers = self._panel.covers([Rule((), (term,)).code for term in self._personal])
        cells = [np.flatnonzero(cover) for cover in self._covers]
        entries = np.ones(sum(map(len, cells)), bool), np.concatenate(cells), np.cumsum([0, *map(len, cells)])
        self._personal_of_cell = sparse.csr_array(entries, (len(cells), self._panel.items.size)).T.tocsr()

    def _seeds(self, model: ChoiceModel, count: int) -> list[Draft]:
        masses, chosen = model.masses(), self._panel.chosen
        everyone = np.vstack([np.ones(len(self._panel)), self._segments])
        totals = everyone @ masses[:, :chosen].sum(axis=1)
        found = []
        for unseen in (False, True) if self._may_exclude_seen else (False,):
            cells = np.flatnonzero(self._cover(Draft((), (), unseen)) & self._panel.allowed)
            observed, expected = (everyone @ sums for sums in self._by_term(masses, cells, by_user=True))
            worth = _gain(observed, expected, totals[:, None], model.hit_size) - UNSEEN_COST * unseen
            worth[1:] -= self._condition_cost
            found += [(-worth[row, term], term, row, unseen) for term, row in enumerate(worth.argmax(axis=0))]
        return [
            Draft((int(row) - 1,) if row else (), (term,), unseen)
            for _, term, row, unseen in sorted(found)[:count]
        ]

    def _climb(self, draft: Draft, model: ChoiceModel) -> tuple[Draft, float]:
        masses = model.masses()
        best = self._worth(draft, masses, model.hit_size)
        for _ in range(6):
            worth, step = max(self._steps(draft, masses, model.hit_size), key=lambda pair: pair[0])
            if worth <= best + 1e-3:
                break
            draft, best = step, worth
        return draft, best

    def _steps(self, draft: Draft, masses: Floats, hit_size: float) -> Iterator[tuple[float, Draft]]:
        chosen = self._panel.chosen
        totals = masses[:, :chosen].sum(axis=1)
        held = masses * self._cover(replace(draft, scope=()))
        by_user = np.stack([held[:, :chosen].sum(axis=1), held[:, chosen:].sum(axis=1), totals], axis=1)
        for kept in _kept(draft.scope):
            within = by_user * self._in_scope(kept)[:, None]
            shorter = replace(draft, scope=kept)
            yield float(_gain(*within.sum(axis=0), hit_size)) - self._cost(shorter), shorter
            gains = _gain(*(self._segments @ within).T, hit_size)
            longer = replace(draft, scope=tuple(sorted({*kept, int(gains.argmax())})))
            yield gains.max() - self._cost(longer), longer
        total = (totals * self._in_scope(draft.scope)).sum()
        for kept in _kept(draft.terms):
            shorter = replace(draft, terms=kept)
            if kept:
                yield self._worth(shorter, masses, hit_size), shorter
            cells = np.flatnonzero(self._cover(shorter) & self._panel.allowed)
            gains = _gain(*self._by_term(masses, cells, by_user=False), total, hit_size)[0]
            gains[np.isin(self._families, self._families[list(kept)])] = -np.inf
            longer = replace(draft, terms=tuple(sorted({*kept, int(gains.argmax())})))
            yield gains.max() - self._cost(longer), longer
        if self._may_exclude_seen:
            flipped = replace(draft, unseen=not draft.unseen)
            yield self._worth(flipped, masses, hit_size), flipped

    def _by_term(self, masses: Floats, cells: Ints, by_user: bool) -> tuple[Floats, Floats]:
        """The observed and expected mass of `cells` in each term, by user or in one row."""
        user, place = np.divmod(cells, masses.shape[1])
        sums = []
        for side in (place < self._panel.chosen, place >= self._panel.chosen):
            at = cells[side]
            starts = np.searchsorted(user[side], np.arange(len(masses) + 1)) if by_user else [0, len(at)]
            mass, rows = masses.ravel()[at], len(starts) - 1
            on_items = sparse.csr_array(
                (mass, self._panel.items.ravel()[at], starts), (rows, self._catalogue.size)
            )
            on_cells = sparse.csr_array((mass, at, starts), (rows, masses.size))
            products = on_items @ self._terms_of_item, on_cells @ self._personal_of_cell
            sums.append(np.hstack([product.toarray() for product in products]))
        return sums[0], sums[1]

    def _worth(self, draft: Draft, masses: Floats, hit_size: float) -> float:
        chosen, held = self._panel.chosen, np.einsum("ij,ij->j", masses, self._cover(draft))
        total = masses[self._in_scope(draft.scope), :chosen].sum()
        return float(_gain(held[:chosen].sum(), held[chosen:].sum(), total, hit_size)) - self._cost(draft)

    def _cost(self, draft: Draft) -> float:
        parts = self._condition_cost * len(draft.scope) + self._term_cost * len(draft.terms)
        return float(parts + UNSEEN_COST * draft.unseen)

    def _in_scope(self, scope: tuple[int, ...]) -> Mask:
        met: Mask = self._segments[list(scope)].all(axis=0)
        return met

    def _cover(self, draft: Draft) -> Mask:
        cover = np.repeat(self._in_scope(draft.scope)[:, None], self._panel.items.shape[1], axis=1)
        for term in draft.terms:
            if term < len(self._members):
                is_member = np.zeros(self._catalogue.size, bool)
                is_member[self._members[term]] = True
                cover &= is_member.take(self._panel.items)
            else:
                cover &= self._covers[term - len(self._members)]
        return cover > self._panel.covers([OWN_ITEMS])[0] if draft.unseen else cover

    def _rule(self, draft: Draft) -> Rule:
        scope = tuple(self._conditions[position] for position in draft.scope)
        return Rule(scope, tuple(self._terms[position] for position in draft.terms), draft.unseen)


def _kept(parts: tuple[int, ...]) -> list[tuple[int, ...]]:
    """What may stay of a rule's conditions, or terms, when one more is added."""
    return [(part,) for part in parts] + ([()] if len(parts) < 2 else [])


def _gain(observed: Floats, expected: Floats, total: Floats, hit_size: float) -> Floats:
    """The binomial log-likelihood ratio of a surplus, rounded so that summation order breaks no tie."""
    inside, outside = observed + 1e-9, np.maximum(total - observed, 0) + 1e-9
    slack = hit_size / 2  # The expected mass is itself a sample, and may be 0 by chance.
    gain = inside * np.log(inside / (expected + slack))
    gain += outside * np.log(outside / (np.maximum(total - expected, 0) + slack))
    return np.round(np.where(observed > expected, gain / hit_size, -1.0), 4)
