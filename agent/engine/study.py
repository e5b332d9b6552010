"""The registered hypotheses, betting on one bank after another under online e-BH."""

from itertools import pairwise

import numpy as np

from agent.engine import work
from agent.engine.entry import Entry, standing_of
from agent.engine.executor import Executor, Shared
from agent.engine.vault import Vault
from agent.hypotheses.evaluator import Evaluator
from agent.log.events import Judgement
from agent.log.settings import Settings
from certifier import fdr
from certifier.betting import Bets
from sandbox import InvalidHypothesis

SLICE = 4096
MOSTLY_EMPTY = 0.5


class Study:
    def __init__(
        self, vault: Vault, world: Shared[Evaluator], executor: Executor, settings: Settings
    ) -> None:
        self._vault, self._world, self._executor, self._settings = vault, world, executor, settings
        self._entries: list[Entry] = []
        self._empty_shares: dict[str, float] = {}

    def register(self, entry: Entry, empty_share: float) -> None:
        self._entries.append(entry)
        self._empty_shares[entry.name] = empty_share

    @property
    def bettors(self) -> list[str]:
        return [entry.name for entry in self._entries if entry.verdict == "undecided" and entry.needs_data]

    def log_threshold(self, more: int = 0) -> float:
        """What each certificate needs, if there were `more` of them than there are."""
        count = sum(entry.frozen_evidence is not None for entry in self._entries) + more
        return fdr.log_threshold(
            self._settings.budget, min(max(count, 1), self._settings.budget), self._settings.alpha
        )

    def bet_on(self, bank: range) -> dict[str, Judgement]:
        """Feed the bank in fixed slices, until it ends or everything is settled."""
        met = [entry for entry in self._entries if entry.needs_data]
        edges = np.linspace(bank.start, bank.stop, -(-len(bank) // SLICE) + 1).astype(int).tolist()
        slices = list(pairwise(edges))
        while slices and (active := [entry for entry in met if entry.needs_data]):
            # Spare workers run ahead. What they find for an entry that settles first is thrown away,
            # so the number of workers changes nothing.
            ahead = -(-self._executor.workers // len(active))
            due, slices = slices[:ahead], slices[ahead:]
            wave = [self._executor.share(self._vault.opened_units(*edge)) for edge in due]
            calls = [
                (self._world, entry.code, entry.follows_clock, units) for units in wave for entry in active
            ]
            results = iter(self._executor.map(work.bet, calls))
            for start, stop in due:
                self._fold([(entry, next(results)) for entry in active])
                for entry in [entry for entry in active if entry.needs_data]:
                    entry.keep_pace(stop - start, self._vault.users - stop, self.log_threshold(more=1))
        return {entry.name: self._judgement(entry) for entry in met}

    def _fold(self, results: list[tuple[Entry, tuple[Bets, Bets] | InvalidHypothesis]]) -> None:
        settings, log_target = self._settings, self.log_threshold(more=1)
        for entry, result in results:
            if not entry.needs_data:
                continue
            if isinstance(result, InvalidHypothesis):
                entry.fail(str(result))
                continue
            entry.take(*result, log_target)
            if entry.verdict == "undecided" and (dropped := entry.trial.dropped(settings.min_lift)):
                entry.verdict, entry.reason = dropped
        evidence = [entry.evidence(settings.min_lift) for entry in self._entries]
        for position in fdr.discoveries(evidence, settings.budget, settings.alpha):
            entry = self._entries[position]
            if entry.frozen_evidence is None:
                entry.frozen_evidence, entry.verdict = evidence[position], entry.trial.claim
                entry.reason = (
                    "these users choose this set more than users at large"
                    if entry.verdict == "glocal"
                    else "each user's own set fits them better than it fits other users, in scope or not"
                )

    def _judgement(self, entry: Entry) -> Judgement:
        reason = entry.reason
        if entry.verdict == "undecided":
            reason = entry.trial.why_undecided(self._settings.min_lift, self.log_threshold(more=1))
            if (empty := self._empty_shares[entry.name]) > MOSTLY_EMPTY:
                reason += f"; empty sets for {empty:.0%} of the scope"
            reason += entry.reason
        return Judgement(
            standing=standing_of(entry.trial, entry.verdict, reason),
            significance_log_wealth=tuple(entry.trial.significance.wealth.log_growth.tolist()),
            mechanism_log_wealth=tuple(entry.trial.mechanism.wealth.log_growth.tolist()),
        )
