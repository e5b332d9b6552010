"""What the ranker knows of a user and an item on a given date, from the events before it."""

import numpy as np
from numpy.typing import NDArray

from agent.data.arrays import Histories, at, padded
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.evaluator import Units
from agent.tasks.next_items.cooccurrence import SHALLOW, Cooccurrence
from agent.tasks.next_items.own_items import OwnItems
from certifier.pools import Floats, Ints, Mask

HALF_LIVES = {
    "hours": 1 / 28,
    "day": 1 / 7,
    "half week": 1 / 2,
    "fortnight": 2,
    "two months": 8,
    "ever": np.inf,
}
"""In horizons. The names are those of a horizon of one week."""
OWN_HALF_LIVES = ("fortnight", "two months", "ever")
PRIOR_SALES = 0.25


def end_of(times: Ints) -> int:
    """The moment after the last event, but for a stray few that are dated far later than the rest."""
    early, late = np.quantile(times, (0.001, 0.999), method="nearest")
    return int(times[times <= late + (late - early) // 10].max()) + 1


class ItemSignals:
    """Of the whole catalogue, counted on all users."""

    def __init__(self, catalogue: Catalogue, histories: Histories, horizon: int) -> None:
        self.catalogue, self.date, self.horizon = catalogue, end_of(histories.time), horizon
        item, ages = histories.item, self.ages(histories.time)
        self.sales = {
            name: np.bincount(item, np.exp2(-ages / half_life), catalogue.size).round(9)
            for name, half_life in HALF_LIVES.items()
        }
        oldest = np.zeros(catalogue.size)
        np.maximum.at(oldest, item, ages)
        self.signals = {f"sales, {name}": np.log(sales + PRIOR_SALES) for name, sales in self.sales.items()}
        self.signals["buyers"] = np.log(catalogue.choosers + PRIOR_SALES)
        self.signals["time on sale"], self.signals["just out"] = np.log(oldest + 0.5), np.exp(-oldest - 0.5)
        self.signals["surge"] = np.maximum(
            self.signals["sales, day"] - self.signals["sales, fortnight"] + 2, 0
        )
        self.bestsellers = {
            name: np.argsort(-sales - catalogue.listed, kind="stable") for name, sales in self.sales.items()
        }
        self.sales_rank = np.argsort(self.bestsellers["two months"])

    def ages(self, times: Ints) -> Floats:
        """In horizons."""
        return np.maximum(self.date - times, 0) / self.horizon


class UserSignals:
    """Of some users, for any items."""

    def __init__(self, items: ItemSignals, units: Units) -> None:
        self._items, self._histories, self._users = items, units.histories, np.arange(len(units))
        self._own = own = OwnItems(units.histories, items.catalogue.size)
        self._cooccurrence = Cooccurrence(items.catalogue, units, SHALLOW)
        self._ages = items.ages(units.histories.time)
        self._counts = {
            name: own.sums(np.exp2(-self._ages / HALF_LIVES[name])).round(9) for name in OWN_HALF_LIVES
        }

    def candidates(self, depth: int, with_own: bool) -> Ints:
        """The items that each kind of signal puts first, padded with -1."""
        lately, lasting = (self._items.bestsellers[name] for name in ("half week", "two months"))
        shared = np.union1d(lately[: 2 * depth], lasting[:depth])
        lists = [np.tile(shared, (len(self._users), 1)), self._cooccurrence.nearest(depth)]
        return np.hstack([*lists, self.own_items("two months", 4 * depth)] if with_own else lists)

    def own_items(self, half_life: str, count: int) -> Ints:
        """Each user's most chosen items, the better selling first among equals, padded with -1."""
        own = self._own
        selling = self._items.bestsellers["two months"]
        grade = self._counts[half_life].astype(np.float32).view(np.int32).astype(np.int64) >> 10
        keys = np.sort(own.user << 45 | (0x1FFFFF - grade) << 24 | self._items.sales_rank[own.item])
        return padded(keys >> 45, selling[keys & 0xFFFFFF], len(self._users), count)

    def seen(self, items: Ints) -> Mask:
        return self._own.find_all(items)[1]

    def of(self, items: Ints, with_own: bool) -> dict[str, NDArray[np.float32]]:
        """By name, for a row of items for each user."""
        histories = self._histories
        signals = {name: at(values, items) for name, values in self._items.signals.items()}
        signals |= self._cooccurrence.signals(items)
        # Heavy users choose rarer items, and an old history says less.
        length = np.log(np.diff(histories.offsets) / 10).astype(np.float32)[:, None]
        absence = np.log(self._ages[histories.last] + 0.5).astype(np.float32)[:, None]
        signals["sales by history length"] = signals["sales, fortnight"] * length
        signals["co-occurrence by history length"] = signals["with history, rank"] * length
        signals["co-occurrence by absence"] = signals["with history, rank"] * absence
        if with_own:
            pair, seen = self._own.find_all(items)
            signals |= {f"own{name}": at(values, pair) for name, values in self._own_signals().items()}
            signals["own"] = own = seen.astype(np.float32)
            signals |= {"own by sales": own * signals["sales, fortnight"], "own by absence": own * absence}
        return signals

    def _own_signals(self) -> dict[str, Floats]:
        own, histories = self._own, self._histories
        visits = np.log1p(own.steps_back[histories.offsets[:-1]])[own.user]
        count, age = np.log(own.counts), self._ages[own.latest]
        signals = {f", {name}": np.log(counts + 0.1) for name, counts in self._counts.items()}
        return signals | {
            ", once": own.counts == 1,
            ", age": np.log(age + 0.2),
            ", just chosen": 0.5 ** (2 * age),
            ", visits since": np.log1p(own.steps_back[own.latest]),
            ", latest visits": np.log(own.sums(0.8**own.steps_back) + 0.05),
            ", bought again by others": np.log(self._items.catalogue.repeat_rates[own.item]),
            " by loyalty": own.repeat_shares[own.user],
            " by visits": visits,
            ", count by visits": count * visits,
        }
