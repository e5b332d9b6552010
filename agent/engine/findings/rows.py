"""Findings about one outcome for each unit: their miner, their figures, and the predictor."""

import numpy as np

from agent.engine.executor import Executor
from agent.engine.findings.analyst import Analyst
from agent.engine.findings.choice import fitted
from agent.engine.findings.conclusion import Conclusion
from agent.engine.findings.panel import Panel, sets_of
from agent.engine.findings.references import Sample
from agent.engine.findings.subgroups import SubgroupMiner
from agent.engine.vault import Vault
from agent.hypotheses.evaluator import OpenUnits
from agent.hypotheses.restrictions import Restrictions
from agent.log.events import Finished, Fit, Started, Weights
from agent.log.patterns import Novelty, Pattern
from agent.log.study import Carried
from agent.tasks.rows.figures import figures_of, known_sizes
from agent.tasks.rows.predictor import fit_predictor
from agent.tasks.rows.task import Rows

CASES = 1500
CAPACITY = (12_000, 40_000)
"""The panel aims at so many units outside the commonest class, within these bounds on its size."""


class RowAnalyst(Analyst):
    def __init__(
        self, vault: Vault, task: Rows, executor: Executor, carried: tuple[Carried, ...] = ()
    ) -> None:
        self._rates, sizes = task.base_rates, task.base_rates.sizes
        capacity = int(np.clip(CASES * sizes.sum() / max(sizes.sum() - sizes.max(), 1), *CAPACITY))
        super().__init__(vault, Panel(task, task.base_rates, executor, 1), capacity, carried)

    def _miner(self, on_goal: bool) -> SubgroupMiner:
        return SubgroupMiner(self._task, self.panel, on_goal)

    def _sample(self, units: OpenUnits, favoured: list[str], ranked: bool = True) -> Sample:
        return Sample(self.panel, units)

    def _finished(self, conclusion: Conclusion, findings: list[Pattern], started: Started) -> Finished:
        return self._with_figures(conclusion.novelty(self._opened), findings)

    def weigh(self, findings: list[Pattern]) -> tuple[Weights, Fit]:
        """Every unit is open by now, so all of them count."""
        everyone, sets = self._sets(findings, 0)
        reserve = self._vault.ledger.users - self._vault.ledger.schedule.reserve
        predictor, fit = fit_predictor(self._rates, self._vault.population, sets, everyone, reserve)
        model = fitted(self.panel, [finding.code for finding in findings], {}, 1)
        return Weights(
            findings={f.name: model.log_weights[f.code] for f in findings}, predictor=predictor
        ), fit

    def _with_figures(self, novelty: dict[str, Novelty], findings: list[Pattern]) -> Finished:
        population, new = self._vault.population, [f for f in findings if not novelty[f.name].headline]
        assert population.outcome
        # In a study that goes on, a log's users are units twice. The figures count them as they are now.
        everyone, sets = self._sets(new, population.earlier * (population.outcome.source == "events"))
        for finding, each in zip(new, sets, strict=True):
            figures = figures_of(finding, each, everyone, population)
            novelty[finding.name] = novelty[finding.name].model_copy(update=figures)
        weights, fit = self.weigh(findings)
        return Finished(
            novelty=novelty, known=known_sizes(population, everyone), weights=weights, worth=None, fit=fit
        )

    def _sets(self, findings: list[Pattern], first: int) -> tuple[OpenUnits, list[Restrictions]]:
        """The units from this rank on, and each finding's sets for them."""
        units, evaluator = self._vault.opened_units(first, self._vault.ledger.users), self._task.evaluator
        found = self._executor.map(sets_of, [(self._task, finding.code, units) for finding in findings])
        sets = [each or Restrictions.nobody(evaluator.catalogue, len(units)) for each in found]
        for finding, each in zip(findings, sets, strict=True):
            evaluator.keep(finding.code, units, each)
        return units, sets
