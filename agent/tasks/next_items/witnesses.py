"""What people chose next, and when: the record from which a hypothesis's clocks are read."""

from functools import cache

import numpy as np

from agent.data.arrays import Histories, look_up, owners
from agent.hypotheses.evaluator import OpenUnits, Units
from agent.hypotheses.restrictions import Restrictions
from certifier.clocks import DAY, Clocks, cells, followed
from certifier.pools import Floats, Ints, ordered_by, shuffled

MAX_WITNESSES = 250_000
RATED_UNITS = 2048
DRAWS = 32_768
MAX_DRAWS_A_UNIT = 64
TURN_STEP = DAY // 96


class Witnesses:
    """A witness is one user's moment with an item that followed it, as a holdout follows a history."""

    def __init__(self, histories: Histories, opened: OpenUnits, gap: int) -> None:
        """Users are numbered by rank in both. `gap` is the least pause before a holdout."""
        user, time, outcomes = owners(histories.offsets), histories.time, opened.outcomes
        before = np.flatnonzero((np.diff(time) >= max(gap, 1)) & (np.diff(user) == 0))
        before = before[:: len(before) // MAX_WITNESSES + 1]
        chooser = owners(outcomes.offsets)[:MAX_WITNESSES]
        drawn = shuffled(len(before) + len(chooser), 0)
        self._user = np.append(user[before], chooser)[drawn]
        self._item = np.append(histories.item[before + 1], outcomes.item[: len(chooser)])[drawn]
        time = np.append(time[before], opened.histories.now[chooser])[drawn]
        self.day_turn = _day_turn(self._user, self._item, time)
        self._time = time - self.day_turn
        self._by_cell: dict[Clocks, tuple[Ints, ...]] = {}

    def clocks(self, restrictions: Restrictions, units: Units) -> Clocks:
        """Those that the sets follow. `units` are the first of the ranking."""
        scope = np.flatnonzero(restrictions.in_scope)[:RATED_UNITS]
        now, draws = units.histories.now[scope] - self.day_turn, min(DRAWS // len(scope), MAX_DRAWS_A_UNIT)
        turns = np.arange(len(scope) * draws, dtype=np.int32).reshape(-1, draws)

        def rates(clocks: Clocks) -> Floats:
            (labels, starts, users, items), own = self._sorted(clocks), cells(now, clocks)
            cell, found = look_up(labels, own)
            first, size = starts[cell, None], np.diff(starts)[cell, None]
            drawn = first + turns % size
            counts = (users.take(drawn) != scope[:, None]) & found[:, None]
            hits, tried = (
                np.einsum("ij->i", m, dtype=np.int32)
                for m in (restrictions.contains(scope, items.take(drawn)) & counts, counts)
            )
            return np.divide(hits, tried, np.full(len(scope), np.nan), where=tried > 0)

        return followed(cache(rates))

    def _sorted(self, clocks: Clocks) -> tuple[Ints, ...]:
        """The cells, where each begins, and the users and items in that order."""
        if clocks not in self._by_cell:
            labels = cells(self._time, clocks)
            order = ordered_by(np.arange(len(labels)), labels)
            starts = np.flatnonzero(np.diff(labels[order], prepend=labels.min() - 1))
            columns = np.append(starts, len(order)), self._user[order], self._item[order]
            self._by_cell[clocks] = labels[order[starts]], *(column.astype(np.int32) for column in columns)
        return self._by_cell[clocks]


def _day_turn(user: Ints, item: Ints, time: Ints) -> int:
    """The time of day that least often parts two users' choices of one item. In doubt, midnight."""
    order = np.lexsort((time, item))
    step, steps = time[order] // TURN_STEP, DAY // TURN_STEP
    near = np.flatnonzero((np.diff(item[order]) == 0) & (np.diff(user[order]) != 0) & (np.diff(step) < steps))
    first = step[near] % steps + 1
    begun, ended = (np.bincount(at, minlength=2 * steps) for at in (first, first + np.diff(step)[near]))
    parted = np.cumsum(begun - ended).reshape(2, steps).sum(axis=0)
    best = int(parted.argmin())
    return best * TURN_STEP if parted[0] - parted[best] > np.sqrt(parted[0] + parted[best]) else 0
