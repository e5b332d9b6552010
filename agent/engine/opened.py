"""All that is worked out from the data before the first round."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from agent.data.dataset import Dataset
from agent.data.profile import Profile, summarise_columns
from agent.engine.vault import Vault
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.evaluator import Evaluator, OpenUnits
from agent.hypotheses.grammar import Grammar
from agent.hypotheses.restrictions import Restrictions
from agent.log.patterns import Pattern
from agent.log.settings import Settings
from agent.proposers.briefing import Briefing, Lead
from agent.tasks.next_items.grammar import build_grammar
from agent.tasks.next_items.recall import Recall
from certifier.lift import Lift
from sandbox import Interpreter, Sandbox

SUMMARISED_UNITS = 20_000


@dataclass(frozen=True)
class Survey:
    """The part that needs no sandbox."""

    vault: Vault
    catalogue: Catalogue
    profile: Profile

    @classmethod
    def of(cls, dataset: Dataset, rounds: int, holdout: str) -> "Survey":
        vault, catalogue = Vault(dataset, rounds), Catalogue(dataset.population)
        histories = vault.histories(0, SUMMARISED_UNITS).histories
        profile = Profile(
            vault.users,
            catalogue.size,
            int(np.median(np.diff(histories.offsets))),
            holdout,
            _few_repeats(catalogue, vault.opened_units(0, min(vault.opened, SUMMARISED_UNITS))),
            summarise_columns(histories, catalogue.columns),
        )
        return cls(vault, catalogue, profile)

    @cached_property
    def grammar(self) -> Grammar:
        return build_grammar(self.profile, self.vault.histories(0, SUMMARISED_UNITS).histories)

    def briefing(self, round: int, settings: Settings, leads: list[Lead], earlier: list[Pattern]) -> Briefing:
        asked = settings.rounds, settings.per_round, settings.seed, settings.goal
        return Briefing(round, *asked, self.profile, self.grammar, tuple(leads), tuple(earlier))


@dataclass(frozen=True)
class Ground(Survey):
    world: Evaluator

    @classmethod
    def on(cls, survey: Survey, interpreter: Interpreter, seed: int) -> "Ground":
        population = survey.vault.population
        sandbox = Sandbox(interpreter, population.item_ids, population.item_columns)
        world = Evaluator(sandbox, survey.catalogue, survey.profile.few_repeats, seed)
        return cls(survey.vault, survey.catalogue, survey.profile, world)


def _few_repeats(catalogue: Catalogue, units: OpenUnits) -> bool:
    bets = Recall(Restrictions.own_items(catalogue, units.histories), units, None).significance()
    return (Lift.of(bets.own, bets.others).estimate or 0) < 1
