"""The task of naming the items that each user chooses next."""

from dataclasses import replace

import numpy as np

from agent.data.arrays import Histories
from agent.data.dataset import Population
from agent.data.options import DataOptions
from agent.data.profile import Profile, summarise_columns, summarise_times
from agent.hypotheses.evaluator import Evaluator, OpenUnits, Units
from agent.hypotheses.reads import reads_only_time, reads_time
from agent.hypotheses.restrictions import Restrictions
from agent.tasks.base import SetProfile
from agent.tasks.next_items.baseline import Baseline
from agent.tasks.next_items.goal import steered
from agent.tasks.next_items.grammar import build_grammar
from agent.tasks.next_items.overlap import avoids_own_items, profile_sets
from agent.tasks.next_items.recall import Recall
from agent.tasks.next_items.segments import segments
from agent.tasks.next_items.witnesses import Witnesses
from certifier.batch import Batch
from certifier.clocks import is_season
from certifier.lift import Lift
from certifier.pools import Mask
from certifier.verdict import claim_for


class NextItems:
    def __init__(
        self,
        evaluator: Evaluator,
        sample: Histories,
        opened: OpenUnits,
        population: Population,
        options: DataOptions,
        goal: str | None = None,
    ) -> None:
        """`sample` stands for all the histories."""
        self.evaluator, catalogue = evaluator, evaluator.catalogue
        again = (
            Recall(Restrictions.own_items(catalogue, opened.histories), opened, None)
            .batch.bets()
            .significance
        )
        few_repeats = (Lift.of(again.own, again.others).estimate or 0) < 1
        counts = (
            len(population.user_ids),
            int(catalogue.listed.sum()),
            int(np.median(np.diff(sample.offsets))),
        )
        self.profile = Profile(
            *counts,
            options.holdout,
            few_repeats,
            summarise_columns(sample, catalogue.columns, population.gate),
            summarise_times(sample),
            population.labelled,
        )
        self.grammar = steered(build_grammar(self.profile, sample), goal, self.profile, population)
        self._witnesses = None if "clocks" in options.as_is else Witnesses(sample, opened, population.gap)
        self.day_turn = self._witnesses.day_turn if self._witnesses else 0

    def batch(self, restrictions: Restrictions, units: OpenUnits) -> Batch:
        return Recall(restrictions, units, self._used_up(restrictions, units), self.day_turn).batch

    def profile_sets(self, restrictions: Restrictions, units: Units, code: str) -> SetProfile:
        used_up, scope = self._used_up(restrictions, units), restrictions.in_scope
        profile = profile_sets(restrictions, units, used_up, self.profile.few_repeats)
        if not scope.any():
            return profile
        constant = claim_for(profile.shape.diversity) == "glocal"
        if reads_only_time(code) or (constant and reads_time(code) and is_season(units.histories.now, scope)):
            return replace(profile, shape=profile.shape.model_copy(update={"season": True}))
        return replace(profile, clocks=self._witnesses.clocks(restrictions, units) if self._witnesses else ())

    def reference(self, histories: Histories) -> Baseline:
        return Baseline(self.evaluator.catalogue, histories, self.profile.few_repeats)

    def segments(self, histories: Histories) -> Mask:
        return segments(self.grammar.conditions, histories, self.evaluator.catalogue)

    def _used_up(self, restrictions: Restrictions, units: Units) -> Restrictions | None:
        """Each unit's own items, if people rarely choose one again or the sets leave them out on purpose."""
        own = Restrictions.own_items(self.evaluator.catalogue, units.histories)
        return own if self.profile.few_repeats or avoids_own_items(restrictions, units) else None
