"""Findings about next items: their miner and references, and the ranker with its backtest."""

from contextlib import suppress

import numpy as np

from agent.engine.executor import Executor
from agent.engine.findings.analyst import Analyst
from agent.engine.findings.choice import ChoiceModel, fitted
from agent.engine.findings.conclusion import Conclusion
from agent.engine.findings.leads import LeadMiner
from agent.engine.findings.panel import Panel, sets_of, some_choices
from agent.engine.findings.ranked import RankedSample
from agent.engine.vault import Vault
from agent.hypotheses.evaluator import OpenUnits
from agent.log.events import Finished, Started, Weights, Worth
from agent.log.patterns import Novelty, Pattern
from agent.log.study import Carried
from agent.tasks.base import Task
from agent.tasks.next_items.against import Scores
from agent.tasks.next_items.backtest import Backtest, plan_dates, take_snapshot
from agent.tasks.next_items.baseline import Baseline
from agent.tasks.next_items.figures import chosen_examples, reach_and_rate
from agent.tasks.next_items.known import known_sizes
from agent.tasks.next_items.worth import fit_and_measure
from certifier.pools import Mask
from sandbox import InvalidHypothesis

MAX_CHOSEN = 24
MAX_PANEL = 12_000
MAX_CHOICES = 72_000
"""The panel stops growing at MAX_PANEL users, or at this many of their choices."""
PRIOR_HITS = 10
"""A weight is shrunk towards 1: by half, in logs, if only so many users had a hit."""


class ItemAnalyst(Analyst):
    def __init__(
        self,
        vault: Vault,
        task: Task,
        executor: Executor,
        scores: Scores | None = None,
        carried: tuple[Carried, ...] = (),
    ) -> None:
        first, baseline = vault.first_opened(MAX_PANEL), task.reference(vault.population.histories)
        assert isinstance(baseline, Baseline)
        chosen = min(int(np.quantile(first.outcomes.sizes, 0.9, method="higher")), MAX_CHOSEN)
        baseline.fit(first, some_choices(first, chosen, np.random.PCG64(0)))
        self._baseline, self._scores = baseline, scores
        super().__init__(
            vault, Panel(task, baseline, executor, chosen), min(MAX_PANEL, MAX_CHOICES // chosen), carried
        )

    def weigh(self, findings: list[Pattern], started: Started) -> Weights:
        """Fit the ranker for findings that were chosen by another method."""
        return self._backtest(findings, started, 0, None)[0]

    def _miner(self, on_goal: bool) -> LeadMiner:
        return LeadMiner(self._task, self.panel, on_goal)

    def _sample(self, units: OpenUnits, favoured: list[str], ranked: bool = True) -> RankedSample:
        return RankedSample(self.panel, units, self._opened, favoured, self._scores, ranked)

    def _finished(self, conclusion: Conclusion, findings: list[Pattern], started: Started) -> Finished:
        sample = conclusion.sample
        assert isinstance(sample, RankedSample)
        weights, worth = self._backtest(findings, started, self._reserve[0], conclusion.found_without())
        known = known_sizes(self._baseline, sample.cooccurrence, sample.units)
        novelty = conclusion.novelty(self._opened)
        for finding in (finding for finding in findings if finding.code not in self._kept):
            novelty[finding.name] = self._with_figures(finding.code, novelty[finding.name], sample)
        return Finished(novelty=novelty, known=known, weights=weights, worth=worth)

    def _with_figures(self, code: str, novelty: Novelty, sample: RankedSample) -> Novelty:
        """The rates are the reserve's, as the added lift is. Examples need all the users that can be had."""
        vault, sets = self._vault, sample.sets(code)
        # In a study that goes on, a user may be a unit twice.
        units = vault.opened_units(
            vault.population.earlier, min(vault.ledger.users, vault.population.earlier + MAX_PANEL)
        )
        if not sets or not (wider := sets_of(self._task, code, units)):
            return novelty
        with suppress(InvalidHypothesis):  # Its sets are too costly to list.
            figures = reach_and_rate(sets, sample.units, self._task.profile.few_repeats)
            figures["units"] = round(figures["reach"] * vault.users_in_all)
            figures["overall_rate"] = figures["rate"] and figures["rate"] / (novelty.added_lift or 1)
            figures["choices"] = chosen_examples(code, wider, units, vault.population)
            novelty = novelty.model_copy(update=figures)
        return novelty

    def _backtest(
        self,
        findings: list[Pattern],
        started: Started,
        first_scored: int,
        found_without: dict[str, Mask] | None,
    ) -> tuple[Weights, Worth | None]:
        model = fitted(
            self.panel, [finding.code for finding in findings], self._model.log_weights, 4 if findings else 0
        )
        prior = Weights(findings={finding.name: self._shrunk(model, finding.code) for finding in findings})
        if (log := self._vault.whole_log()) is None:
            return prior, None
        interpreter, target = self._task.evaluator.sandbox.interpreter, started.data_options.target
        backtest = Backtest(
            log, interpreter, findings, self._task.profile.few_repeats, target, self._vault.enrichment
        )
        horizon, dates = plan_dates(log)
        snapshots = self._executor.map(take_snapshot, [(backtest, (date, horizon)) for date in dates])
        prior = prior.model_copy(update={"horizon": horizon})
        return fit_and_measure(
            list(filter(None, snapshots)), prior, self._vault.key_at(first_scored), found_without
        )

    def _shrunk(self, model: ChoiceModel, code: str) -> float:
        hits = int((self.panel.cover(code)[:, : self.panel.chosen] & self.panel.choices).any(axis=1).sum())
        return round(model.log_weights[code] * hits / (hits + PRIOR_HITS), 4)
