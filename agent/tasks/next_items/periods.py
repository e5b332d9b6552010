"""The users of a log who may become units, and an account of those who do not.

In a study that goes on, a user may be a unit twice: as they were at the end of its earlier data, which is
opened, and with an outcome that came later, which is sealed.
"""

import numpy as np

from agent.data.clones import find_clones
from agent.data.limits import MIN_USERS
from agent.data.load import EventLog
from agent.data.options import DataOptions
from agent.tasks.next_items.holdout import Failures, rows_before
from certifier.pools import Ints, Mask
from certifier.reasons import Reason


class Periods:
    """`log` has a user for each possible unit. Those who are `earlier` come first."""

    def __init__(self, whole: EventLog, options: DataOptions, after: int | None, active_only: bool) -> None:
        """`after` is the end of the earlier data."""
        self.log, self.earlier = whole, np.zeros(len(whole.user_ids), bool)
        self.first_new: Ints | None = None
        """As `cut_users` takes it."""
        self.clones = self._copies = find_clones(whole) if "clones" not in options.as_is else self.earlier
        if self.clones.any():
            whole.reading.safeguards.append(Reason("clones", {"count": int(self.clones.sum())}))
        if after is None:
            return
        start, end = whole.offsets[:-1], rows_before(whole, whole.extent.end + 1)
        seen = rows_before(whole, after + 1)
        old, active = np.flatnonzero(seen > start), end > (seen if active_only else start)
        idle = np.diff(whole.offsets)[~active]
        whole.reading.drop("nothing_new", len(idle), rows=int(idle.sum()), of_users=1)
        users = np.append(old, np.flatnonzero(active))
        self.log = whole.of_users(users, np.append(seen[old], whole.offsets[1:][active]))
        self.earlier, self._copies = np.arange(len(users)) < len(old), self.clones[users]
        self.first_new = np.where(self.earlier, -1, self.log.offsets[:-1] + (seen - start)[users])

    def without(self, failures: Failures) -> Ints:
        """The users who are no clones, and fail in none of these ways."""
        usable = np.ones(len(self.earlier), bool)
        for code, failed in ({"clone": self._copies} | failures).items():
            self.drop(code, np.flatnonzero(usable & failed))
            usable &= ~failed
        return np.flatnonzero(usable)

    def drop(self, code: str, users: Ints, **figures: str) -> None:
        """The account is of the newest period, so that each row counts once."""
        sizes = np.diff(self.log.offsets)[users[~self.earlier[users]]]
        self.log.reading.drop(code, len(sizes), rows=int(sizes.sum()), of_users=1, **figures)

    def enough(self, users: Ints) -> Mask:
        """Which to keep. With too few earlier units to learn from, some new ones are opened instead."""
        earlier = self.earlier[users]
        kept: Mask = ~earlier | (earlier.sum() >= MIN_USERS)
        return kept
