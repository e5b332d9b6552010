"""Which users are opened, and since when. It holds no outcome."""

import hashlib

import numpy as np

from agent.data.dataset import Population
from agent.data.limits import MIN_USERS
from agent.data.places import OPEN, RESERVE, SMALL_LOG, open_from_the_start, placed_before
from agent.errors import UserError
from agent.log.events import Event, Opening, Schedule, Started
from agent.log.journal import Journal

MIN_BANK = 200


def schedule_for(population: Population, rounds: int) -> Schedule:
    """Cut at fixed places, so that nobody's part depends on who else is in the log."""
    keys, users = population.user_keys, len(population.user_keys)
    if users < MIN_USERS:
        raise UserError(
            f"Only {users} users have both a history and a held-out outcome; at least {MIN_USERS} "
            "are needed. `nxn describe` with the same flags shows what was dropped."
        )
    opened = open_from_the_start(keys, population.earlier, population.outcome is not None)
    if users <= SMALL_LOG or population.earlier:  # No new user can be spared for feedback between the rounds.
        return Schedule(open=opened, round_banks={}, reserve=users - opened)
    count = min(rounds, int(users * (RESERVE - OPEN)) // MIN_BANK)
    ends = [opened, *(placed_before(keys, place) for place in np.linspace(OPEN, RESERVE, count + 1)[1:])]
    banks = {-(-(n + 1) * rounds // count): ends[n + 1] - ends[n] for n in range(count)}
    return Schedule(open=opened, round_banks=banks, reserve=users - ends[-1])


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
    """Users are ranked by their places, and open in that order."""

    def __init__(self, population: Population, schedule: Schedule) -> None:
        self._keys, self.ranked = population.user_keys, population.ranked
        self.users, self.schedule, self.opened = len(self._keys), schedule, schedule.open

    def open(self, round: int, reserve: bool, bettors: tuple[str, ...], journal: Journal) -> range:
        """Log who may bet on the next bank, and only then open it."""
        size = self.schedule.reserve if reserve else self.schedule.round_banks[round]
        keys = self._keys[self.ranked[self.opened : self.opened + size]]
        digest = hashlib.sha256(keys.astype("<u8").tobytes()).hexdigest()
        opening = Opening(round=round, reserve=reserve, users=size, members_digest=digest, bettors=bettors)
        journal.record(opening)
        self.opened += size
        return range(self.opened - size, self.opened)
