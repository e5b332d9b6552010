"""What a user would choose next with no pattern at all: popular items, lately popular ones, their own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from agent.data.arrays import Histories, distinct, owners
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.evaluator import OpenUnits
from certifier.clocks import DAY
from certifier.pools import Floats, Ints, Mask

MAX_TIMELINE = 2_000_000
STEPS = 256
WINDOW_STEPS = 12
"""'Lately' is the 12/256 of all history events that come just before a user's `x.now`."""
MIN_WINDOW = 1000
RECENT_CANDIDATES = 40

# The baseline is calibrated within each class of (user, item) pair, so that a rule cannot pass as
# new merely by favouring popular, trending or often-bought items.
POPULARITY_EDGES = (0.05, 0.15, 0.3, 0.5, 0.7, 0.9)
TREND_EDGES = (1e-9, 0.7, 1.5, 3, 6)
COUNT_EDGES = (1, 2, 3, 5, 9, 17)
AGE_EDGES = (1, 8 * DAY, 30 * DAY, 90 * DAY)
LENGTH_EDGES = (10, 30, 100, 300)
LOYALTY_EDGES = (0.01, 0.1, 0.2, 0.35, 0.5)
"""The share of a user's history that is repeats."""


@dataclass(frozen=True)
class Prediction:
    """The baseline's view of a matrix of items, one row for each user."""

    components: Floats
    """The chance of each item under popularity, recent popularity and the user's own counts."""
    allowed: Mask
    classes: dict[str, Ints]
    """For each way of classing pairs, the class from 1, or 0 where none applies."""


class Baseline:
    """A mixture of three distributions over items, all counted on histories."""

    def __init__(self, catalogue: Catalogue, histories: Histories, few_repeats: bool) -> None:
        self.catalogue, self._items, self.few_repeats = catalogue, catalogue.size, few_repeats
        self._popularity = catalogue.appeal if few_repeats else catalogue.popularity
        mass_above = (np.cumsum(self._popularity[catalogue.by_popularity]))[catalogue.rank] - self._popularity
        self._popularity_class = 1 + np.searchsorted(POPULARITY_EDGES, mass_above)
        self._popularity_class[catalogue.choosers == 0] = 2 + len(POPULARITY_EDGES)

        thinned = slice(None, None, 1 + len(histories.item) // MAX_TIMELINE)
        order = np.argsort(histories.time[thinned], kind="stable")
        self._timeline = histories.item[thinned][order]
        self._window = min(max(len(order) * WINDOW_STEPS // STEPS, MIN_WINDOW), len(order))
        self._ends = np.linspace(self._window, len(order), STEPS).astype(np.int64)
        self._end_times = histories.time[thinned][order[self._ends - 1]]
        tallies = [
            np.unique(self._timeline[end - self._window : end], return_counts=True) for end in self._ends
        ]
        self._recent_keys = np.concatenate(
            [step * self._items + t[0].astype(np.int64) for step, t in enumerate(tallies)]
        )
        self._recent_shares = np.concatenate([counts for _, counts in tallies]) / self._window
        tops = (items[np.argsort(-counts, kind="stable")] for items, counts in tallies)
        self._recent_tops = np.stack([np.resize(top, RECENT_CANDIDATES) for top in tops])
        self.mixture: Floats = np.array([0.5, 0.5, 0]) if few_repeats else np.full(3, 1 / 3)

    def fit(self, units: OpenUnits) -> None:
        """Set the mixture by expectation-maximisation on opened outcomes."""
        user, item = owners(units.outcomes.offsets), units.outcomes.item
        prediction = self.predict(units.histories, item[:, None], user)
        components, weight = (
            prediction.components[..., 0],
            prediction.allowed[:, 0] / units.outcomes.sizes[user],
        )
        for _ in range(30):
            parts = self.mixture[:, None] * components
            self.mixture = (parts / parts.sum(axis=0) * weight).sum(axis=1) + np.array([0.01, 0, 0])
            self.mixture /= self.mixture.sum()

    def predict(self, histories: Histories, items: Ints, user: Ints | None = None) -> Prediction:
        """Row `r` of `items` belongs to unit `user[r]`, by default to unit `r`."""
        user = np.arange(len(histories)) if user is None else user
        own = _OwnItems(histories, self._items)
        place, found = _look_up(self._recent_keys, self._step(histories)[user, None] * self._items + items)
        popularity, recent = np.maximum(self._popularity[items], 1e-300), self._recent_shares[place] * found
        place, seen = _look_up(own.keys, user[:, None] * self._items + items)
        classes = {
            "popularity": self._popularity_class[items],
            "trend": 1 + np.searchsorted(TREND_EDGES, recent / popularity),
        }
        if not self.few_repeats:
            classes["count"] = np.searchsorted(COUNT_EDGES, own.counts, "right")[place] * seen
            classes["age"] = (1 + np.searchsorted(AGE_EDGES, own.ages, "right"))[place] * seen
            classes["length"] = (1 + np.searchsorted(LENGTH_EDGES, np.diff(histories.offsets)))[
                user, None
            ] * seen
            classes["loyalty"] = (1 + np.searchsorted(LOYALTY_EDGES, own.repeat_shares))[user, None] * seen
        components = np.stack([popularity, recent, own.shares[place] * seen])
        return Prediction(components, self.catalogue.listed[items] > (seen & self.few_repeats), classes)

    def chances(self, prediction: Prediction) -> Floats:
        chances: Floats = (self.mixture[:, None, None] * prediction.components).sum(
            axis=0
        ) * prediction.allowed
        return chances

    def draw(self, histories: Histories, count: int, bits: np.random.PCG64) -> Ints:
        """`count` items for each user, from the mixture."""
        choice, spot = (bits.random_raw((2, len(histories), count)) >> np.uint64(11)) * 2.0**-53
        popular = np.searchsorted(np.cumsum(self._popularity), spot).clip(max=self._items - 1)
        back = (spot * self._window).astype(np.int64)
        recent = self._timeline[self._ends[self._step(histories), None] - 1 - back]
        ladder = np.cumsum(_OwnItems(histories, self._items).event_shares)
        event = np.searchsorted(ladder, np.arange(len(histories))[:, None] + spot)
        own = histories.item[event.clip(histories.offsets[:-1, None], histories.last[:, None])]
        drawn: Ints = np.choose(np.searchsorted(np.cumsum(self.mixture)[:2], choice), [popular, recent, own])
        return drawn

    def candidates(self, histories: Histories, count: int) -> Ints:
        """The likeliest recent and own items of each user, padded with -1."""
        recent = self._recent_tops[self._step(histories)]
        if self.few_repeats:
            return recent
        own = _OwnItems(histories, self._items)
        user, item = np.divmod(own.keys, self._items)
        place = np.arange(len(user)) - np.searchsorted(user, user)
        best, keep = np.full((len(histories), count), -1), place < count
        best[user[keep], place[keep]] = item[np.lexsort((-own.shares, user))][keep]
        return np.hstack([recent, best])

    def _step(self, histories: Histories) -> Ints:
        return np.maximum(np.searchsorted(self._end_times, histories.now, "right") - 1, 0)


class _OwnItems:
    """Each distinct (user, item) of some histories."""

    def __init__(self, histories: Histories, items: int) -> None:
        self._histories, self._user = histories, owners(histories.offsets)
        self._items = items
        self._event_keys = self._user * items + histories.item

    @cached_property
    def keys(self) -> Ints:
        return distinct(self._event_keys)

    @cached_property
    def event_shares(self) -> Floats:
        # Age is counted in timestamps, since the order within one is arbitrary.
        moment = np.cumsum(np.diff(self._histories.time, prepend=0) != 0)
        weight = 1 / np.sqrt(10 + moment[self._histories.last][self._user] - moment)
        shares: Floats = weight / np.bincount(self._user, weight)[self._user]
        return shares

    @cached_property
    def shares(self) -> Floats:
        return np.bincount(self._pair, self.event_shares).astype(np.float64)

    @property
    def counts(self) -> Ints:
        return np.bincount(self._pair)

    @property
    def repeat_shares(self) -> Floats:
        return 1 - np.bincount(self.keys // self._items) / np.diff(self._histories.offsets)

    @property
    def ages(self) -> Ints:
        ages = np.full(len(self.keys), np.iinfo(np.int64).max)
        np.minimum.at(ages, self._pair, self._histories.now[self._user] - self._histories.time)
        return ages

    @cached_property
    def _pair(self) -> Ints:
        return np.searchsorted(self.keys, self._event_keys)


def _look_up(keys: Ints, wanted: Ints) -> tuple[Ints, Mask]:
    place = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return place, keys[place] == wanted
