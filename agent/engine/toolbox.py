"""Answers a proposer's questions, from histories and from the outcomes of opened users."""

from functools import cached_property

import numpy as np

from agent.data.arrays import owners
from agent.data.labels import is_shown, name_column, shown_cell
from agent.data.privacy import MIN_SHARERS
from agent.engine.findings.analyst import Analyst
from agent.engine.findings.residuals import CLEAR_Z, Residuals
from agent.engine.screen import Screen
from agent.engine.vault import Vault
from agent.hypotheses.claims import claim_of
from agent.hypotheses.likeness import words_of
from agent.log.patterns import Pattern, Proposal
from agent.log.state import pattern_of
from agent.proposers.tools import Choices, FreeTrial, Lead, ListedItem, Remainder
from agent.tasks.base import Task
from certifier.pools import Mask
from sandbox import InvalidHypothesis

LISTED, PAIRS, REMARKED = 8, 30, 3
"""How many rows an answer has: of each kind of facet, of pairs, and beside a hypothesis."""


class Toolbox:
    """The engine's `Tools`. A question changes nothing, so a replay need not ask it again."""

    def __init__(self, vault: Vault, task: Task, analyst: Analyst, screen: Screen) -> None:
        self.profile, self.grammar = task.profile, task.grammar
        self._population, self._evaluator = vault.population, task.evaluator
        self._analyst, self._screen = analyst, screen

    def leads(self, earlier: list[Pattern], wanted: int) -> list[Lead]:
        return self._analyst.leads(earlier, wanted)

    def remainders(self, earlier: list[Pattern]) -> list[Remainder]:
        panel, residuals, found = self._analyst.panel, self._analyst.residuals(), []
        for code, name in self._analyst.promising(earlier).items():
            scope, cover = panel.scope(code), panel.cover(code)
            observed = panel.observed[scope]
            held = (observed * cover[scope, : panel.chosen]).sum(axis=1)
            if np.count_nonzero(held) >= MIN_SHARERS:
                instead = residuals.surprises(scope, REMARKED, CLEAR_Z)[:REMARKED]
                stronger = residuals.stronger_among(cover, REMARKED - 1)
                found.append(Remainder(name, float(1 - held.sum() / observed.sum()), instead, stronger))
        return found

    def try_out(self, codes: list[str], earlier: list[Pattern]) -> list[FreeTrial]:
        panel, residuals = self._analyst.panel, self._analyst.residuals()
        proposals = [Proposal(name="another trial", code=code, claim=claim_of(code)) for code in codes]
        with panel.briefly(codes):
            patterns = [pattern_of(screened, "endpoint") for screened in self._screen.preview(proposals)]
            ran = [pattern.code for pattern in patterns if pattern.coverage is not None]
            covers = dict(zip(ran, panel.covers(ran), strict=True))
            return [self._trial(p, covers.get(p.code), earlier, residuals) for p in patterns]

    def find_items(self, words: str, skip: int, most: int) -> tuple[int, list[ListedItem]]:
        population, choosers = self._population, self._evaluator.catalogue.choosers
        found, named_by, listed = self._matching(words), name_column(population), []
        for item in found[skip : skip + most]:
            cells = {column: shown_cell(population, column, item) for column in population.item_columns}
            name, count = cells.pop(named_by) if named_by else None, int(choosers[item])
            known = {column: cell for column, cell in cells.items() if cell is not None}
            listed.append(ListedItem(population.item_ids[item], count * (count >= MIN_SHARERS), name, known))
        return len(found), listed

    def what_follows(self, ids: list[str], words: str, within: int) -> Choices | None:
        seeds = np.zeros(self._evaluator.catalogue.size, bool)
        seeds[[self._shown[id] for id in ids if id in self._shown]] = True
        seeds[self._matching(words) if words.strip() else []] = True
        had = []
        for histories in (part.histories for part in self._analyst.panel.parts):
            user = owners(histories.offsets)
            recent = histories.last[user] - np.arange(len(user)) < within
            had.append(np.bincount(user[recent & seeds[histories.item]], minlength=len(histories)) > 0)
        return self._choices(np.concatenate(had))

    def unexplained(self, scope: str | None) -> Choices | None:
        panel = self._analyst.panel
        if scope is None:
            return Choices(len(panel), [], self._analyst.residuals().pairs(PAIRS))
        if problem := self._screen.gated_checks.problem(scope):
            raise InvalidHypothesis(problem)
        units = panel.parts[0]
        with panel.briefly([scope]):
            self._evaluator.keep(scope, units, self._evaluator.restrict_checked(scope, units, MIN_SHARERS)[0])
            return self._choices(panel.scope(scope))

    def _trial(
        self, pattern: Pattern, cover: Mask | None, earlier: list[Pattern], residuals: Residuals
    ) -> FreeTrial:
        panel = self._analyst.panel
        if cover is None or (cover[:, : panel.chosen] & panel.choices).any(axis=1).sum() < MIN_SHARERS:
            return FreeTrial(pattern)
        found, replaces, overlaps = self._analyst.appraise(pattern.code, earlier)
        return FreeTrial(
            pattern,
            found.lift,
            found.z,
            tuple(replaces),
            overlaps,
            tuple(residuals.stronger_among(cover, REMARKED)),
        )

    def _choices(self, users: Mask) -> Choices | None:
        if users.sum() < MIN_SHARERS:
            return None
        residuals = self._analyst.residuals()
        return Choices(
            int(users.sum()), residuals.commonest_items(users, LISTED), residuals.surprises(users, LISTED)
        )

    def _matching(self, words: str) -> list[int]:
        if words.strip() in self._shown:
            return [self._shown[words.strip()]]
        if not (wanted := set(words_of(words))):
            return list(self._shown.values())
        return [item for item, held in self._words.items() if wanted <= held]

    @cached_property
    def _shown(self) -> dict[str, int]:
        """By id, the most chosen first."""
        population, ranked = self._population, self._evaluator.catalogue.by_popularity.tolist()
        return {population.item_ids[item]: item for item in ranked if is_shown(population, item)}

    @cached_property
    def _words(self) -> dict[int, set[str]]:
        """Only of the cells that may be shown, or a search would confirm a guess at the others."""
        population = self._population
        texts = [name for name, column in population.item_columns.items() if column.kind != "number"]
        cells = {
            item: [shown_cell(population, name, item) for name in texts] for item in self._shown.values()
        }
        parts = {
            item: [p for c in row if c for p in (c if isinstance(c, tuple) else [c])]
            for item, row in cells.items()
        }
        return {item: set(words_of(" ".join(row))) for item, row in parts.items()}
