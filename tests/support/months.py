"""A shop that is exported month by month. Its users come back, and its rules may change."""

import numpy as np
import pandas as pd

DAY, START = 86_400, 1_704_067_200
ITEMS, KINDS, REGIONS, BADGES = 120, 12, 4, 8
KIND = np.arange(ITEMS) % KINDS
POPULARITY = 1 / (1 + np.arange(ITEMS) // KINDS) ** 0.7
RULES = {
    "same_kind": "def apply(x):\n    return items.where(kind=x.last.kind)\n",
    "regional": 'def in_scope(x):\n    return x.user.region == "r0"\n\n\n'
    'def apply(x):\n    return items.where(kind="k0")\n',
}


class Shop:
    """Each month, `active` of three times as many users come once, and choose three items."""

    def __init__(self, active, seed=0):
        self._rng, self._active, self._month = np.random.default_rng(seed), active, 0
        self._region, badge = (self._rng.integers(n, size=3 * active) for n in (REGIONS, BADGES))
        self._last = self._rng.integers(ITEMS, size=3 * active)
        self._ids = np.array([f"s{seed}u{n}" for n in range(3 * active)])
        self.items = pd.DataFrame(
            {"item_id": [f"i{n}" for n in range(ITEMS)], "kind": [f"k{k}" for k in KIND]}
        )
        self.users = pd.DataFrame(
            {
                "user_id": self._ids,
                "region": [f"r{r}" for r in self._region],
                "badge": [f"b{b}" for b in badge],
            }
        )

    def month(self, same_kind=1.0, regional=1.0):
        """Each argument is the true lift of one of RULES."""
        rng, count = self._rng, self._active
        user = rng.permutation(3 * count)[:count]
        chance = POPULARITY * np.where(KIND[self._last[user], None] == KIND, _odds(same_kind), 1)
        chance *= np.where((self._region[user, None] == 0) & (KIND == 0), _odds(regional), 1)
        chosen = np.argmax(chance / rng.exponential(size=(3, count, ITEMS)), axis=2)
        time = (
            START
            + 30 * DAY * self._month
            + rng.integers(DAY, 29 * DAY, size=count)
            + 60 * np.arange(3)[:, None]
        )
        self._last[user], self._month = chosen[-1], self._month + 1
        return pd.DataFrame(
            {
                "user_id": np.tile(self._ids[user], 3),
                "item_id": self.items.item_id.to_numpy()[chosen.ravel()],
                "timestamp": pd.to_datetime(time.ravel(), unit="s"),
            }
        )

    def months(self, count, **lifts):
        return pd.concat([self.month(**lifts) for _ in range(count)])


def _odds(lift):
    return lift * (KINDS - 1) / (KINDS - lift)
