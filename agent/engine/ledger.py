"""Which users are opened, and since when. It holds no outcome."""

import hashlib

import numpy as np

from agent.data.dataset import SMALL_LOG, Population, open_from_the_start
from agent.data.hashing import Hashes
from agent.data.limits import MIN_USERS
from agent.errors import UserError
from agent.log.events import Event, Opening, Schedule, Started
from agent.log.journal import Journal

MIN_BANK = 200


def plan_schedule(users: int, rounds: int, single_outcomes: bool = False) -> Schedule:
    if users < MIN_USERS:
        raise UserError(
            f"Only {users} users have both a history and a held-out outcome; at least {MIN_USERS} "
            "are needed. `nxn describe` with the same flags shows what was dropped."
        )
    share = open_from_the_start(users, single_outcomes)
    if users <= SMALL_LOG:  # Too few to spare any for feedback between the rounds.
        return Schedule(open=share, round_banks={}, reserve=users - share)
    count = min(rounds, share // MIN_BANK)
    banks = {
        -(-(n + 1) * rounds // count): (n + 1) * share // count - n * share // count for n in range(count)
    }
    return Schedule(open=share, round_banks=banks, reserve=users - 2 * share)


def schedule_for(population: Population, rounds: int) -> Schedule:
    return plan_schedule(len(population.user_ids), rounds, population.outcome is not None)


def remaining_schedule(population: Population, rounds: int, earlier: list[Event]) -> Schedule:
    """For a run that starts again: every round bank that it has opened is open from the start."""
    first = next((e.schedule for e in earlier if isinstance(e, Started)), None) or schedule_for(
        population, rounds
    )
    done = {event.round for event in earlier if isinstance(event, Opening) and not event.reserve}
    banks = {round: size for round, size in first.round_banks.items() if round not in done}
    opened = first.open + sum(first.round_banks[round] for round in done)
    return Schedule(
        open=opened, round_banks=banks, reserve=len(population.user_ids) - opened - sum(banks.values())
    )


class Ledger:
    """Users are ranked by a keyed hash, and open in that order."""

    def __init__(self, keys: Hashes, schedule: Schedule) -> None:
        self.users, self.schedule, self.opened = len(keys), schedule, schedule.open
        self._keys, self.ranked = keys, np.argsort(keys, kind="stable")

    def open(self, round: int, reserve: bool, bettors: tuple[str, ...], journal: Journal) -> range:
        """Log who may bet on the next bank, and only then open it."""
        size = self.schedule.reserve if reserve else self.schedule.round_banks[round]
        keys = self._keys[self.ranked[self.opened : self.opened + size]]
        digest = hashlib.sha256(keys.astype("<u8").tobytes()).hexdigest()
        opening = Opening(round=round, reserve=reserve, users=size, members_digest=digest, bettors=bettors)
        journal.record(opening)
        self.opened += size
        return range(self.opened - size, self.opened)
