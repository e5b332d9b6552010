"""The only holder of sealed outcomes. It logs who may bet before it opens a bank."""

import hashlib
from collections.abc import Callable

import numpy as np

from agent.data.dataset import DAY, Dataset
from agent.errors import UserError
from agent.hypotheses.evaluator import OpenUnits, Units
from agent.hypotheses.neighbours import folds_of
from agent.log.events import Opening, Schedule
from certifier.pools import clock_runs

MIN_USERS = 50
SMALL_LOG = 2500
MIN_BANK = 200


def plan_schedule(users: int, rounds: int) -> Schedule:
    if users <= SMALL_LOG:  # Too few to spare any for feedback between the rounds.
        return Schedule(open=users // 5, round_banks={}, reserve=users - users // 5)
    share = users * 3 // 10
    count = min(rounds, share // MIN_BANK)
    banks = {
        -(-(n + 1) * rounds // count): (n + 1) * share // count - n * share // count for n in range(count)
    }
    return Schedule(open=share, round_banks=banks, reserve=users - 2 * share)


class Vault:
    """Users are addressed by their rank, and open in that order."""

    def __init__(self, dataset: Dataset, rounds: int) -> None:
        self.population = population = dataset.population
        self.users = len(population.user_ids)
        if self.users < MIN_USERS:
            raise UserError(
                f"Only {self.users} users have both a history and a held-out outcome; at least {MIN_USERS} "
                "are needed. `nxn describe` with the same flags shows what was dropped."
            )
        self.schedule = plan_schedule(self.users, rounds)
        self.opened = self.schedule.open
        self._outcomes = dataset.outcomes
        self._by_rank = np.argsort(population.user_keys, kind="stable")
        self._folds = folds_of(population)
        now = population.histories.now
        # Calendars turn at midnight, so a run that never crosses one cannot feel a daily clock.
        self._clock_runs = clock_runs(now, now // DAY)

    def histories(self, start: int, stop: int) -> Units:
        users = self._by_rank[start:stop]
        return Units(
            self.population.histories.take(users), self._folds[users], ranks=range(start, start + len(users))
        )

    def opened_units(self, start: int, stop: int) -> OpenUnits:
        if stop > self.opened:
            raise PermissionError(f"users ranked {self.opened} and later are sealed")
        users, seen = self._by_rank[start:stop], self.histories(start, stop)
        return OpenUnits(
            seen.histories, seen.folds, self._outcomes.take(users), self._clock_runs[users], ranks=seen.ranks
        )

    def open(
        self, round: int, reserve: bool, bettors: list[str], record: Callable[[Opening], object]
    ) -> range:
        size = self.schedule.reserve if reserve else self.schedule.round_banks[round]
        bank = range(self.opened, self.opened + size)
        keys = self.population.user_keys[self._by_rank[bank.start : bank.stop]]
        digest = hashlib.sha256(keys.astype("<u8").tobytes()).hexdigest()
        record(
            Opening(round=round, reserve=reserve, users=size, members_digest=digest, bettors=tuple(bettors))
        )
        self.opened = bank.stop
        return bank
