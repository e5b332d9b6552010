"""The task of telling each unit's outcome."""

from copy import copy
from dataclasses import replace

import numpy as np

from agent.data.arrays import Histories
from agent.data.dataset import Population
from agent.data.profile import ColumnSummary, Profile, summarise_columns, summarise_times
from agent.hypotheses.evaluator import Evaluator, OpenUnits, Units
from agent.hypotheses.grammar import Grammar
from agent.hypotheses.restrictions import Restrictions
from agent.log.patterns import Shape
from agent.tasks.base import SetProfile
from agent.tasks.goal import steered_rows
from agent.tasks.next_items.recall import Recall
from agent.tasks.rows.base_rates import BaseRates
from agent.tasks.rows.columns import is_prose
from agent.tasks.rows.grammar import build_grammar, shared_phrases
from agent.tasks.rows.segments import segments
from certifier import overlap
from certifier.batch import Batch
from certifier.pools import Mask

PROBES = 512
SHOWN_WORDS = 100


class Rows:
    day_turn = 0

    def __init__(
        self, evaluator: Evaluator, sample: Histories, population: Population, goal: str | None
    ) -> None:
        """`sample` stands for all the units."""
        assert population.outcome and population.opened_counts is not None
        self.evaluator, outcome = evaluator, population.outcome
        self.base_rates = rates = BaseRates(population, outcome, sample)
        shares = rates.sizes / rates.sizes.sum()
        self.profile = Profile(
            len(population.user_ids),
            len(outcome.classes),
            int(np.median(np.diff(sample.offsets))),
            holdout="",
            few_repeats=False,
            columns=tuple(
                _with_words(summary, sample, population)
                for summary in summarise_columns(sample, {}, population.gate)
            ),
            timing=summarise_times(sample) if outcome.source == "events" else None,
            outcome=outcome,
            shares=tuple(
                (rates.strata.contrasts @ shares if outcome.cuts else shares[: len(outcome.classes)]).tolist()
            ),
        )
        grammar = build_grammar(outcome, self.profile.columns, sample, population.histories, population.gate)
        self.grammar = steered_rows(grammar, goal)
        ladder = np.cumsum(population.opened_counts)
        self._probes = np.searchsorted(ladder, (np.arange(PROBES) + 0.5) * ladder[-1] / PROBES)
        """Values, each as often as opened units have it."""

    def of_known(self) -> Rows:
        """The task of saying how recency, frequency and value matter, over the base rate alone."""
        twin, known = copy(self), self.base_rates.columns
        conditions, finer = (
            tuple(c for c in some if c.source == "user" and c.column in known)
            for some in (self.grammar.conditions, self.grammar.finer)
        )
        twin.grammar = Grammar(
            conditions, tuple(t for t in self.grammar.terms if not t.personal), finer=finer
        )
        twin.base_rates = copy(self.base_rates)
        twin.base_rates.cuts, twin.base_rates.columns = {}, ()
        return twin

    def batch(self, restrictions: Restrictions, units: OpenUnits) -> Batch:
        return replace(Recall(restrictions, units, None).batch, times=None)

    def profile_sets(self, restrictions: Restrictions, units: Units, code: str) -> SetProfile:
        scope = np.flatnonzero(restrictions.in_scope)
        if not len(scope):
            return SetProfile(Shape(coverage=0))
        sample, counts = scope[: overlap.PROFILED_UNITS], np.bincount(self._probes)
        values = (
            np.flatnonzero(self.evaluator.catalogue.listed) if self.profile.items else np.flatnonzero(counts)
        )
        inside, weights = restrictions.contains(sample, values), self.evaluator.catalogue.popularity[values]
        weights = weights / weights.sum() if self.profile.items else counts[values] / PROBES
        shape = Shape(
            diversity=overlap.diversity(inside.astype(np.float64), weights),
            coverage=len(scope) / len(units),
            empty_share=float(1 - inside.any(axis=1).mean()),
            base_rate=round(float((inside @ weights).mean()), 9),
        )
        return SetProfile(shape)

    def reference(self, histories: Histories) -> BaseRates:
        return self.base_rates

    def segments(self, histories: Histories) -> Mask:
        return segments(self.grammar.conditions, histories)


def _with_words(summary: ColumnSummary, sample: Histories, population: Population) -> ColumnSummary:
    """Of free text, the words that 10 units share are shown, and never a whole text."""
    if summary.table != "user" or not is_prose(population.histories.user_columns[summary.name]):
        return summary
    column = sample.user_columns[summary.name]
    found = shared_phrases([column.values[code] for code in column.codes.tolist()], 1)[:SHOWN_WORDS]
    return replace(summary, common=tuple((word, count / len(sample)) for word, count in found), is_prose=True)
