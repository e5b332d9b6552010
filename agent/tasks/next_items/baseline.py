"""What a user would choose with no pattern at all: popular items, those popular at the time, their own."""

import numpy as np
from scipy import sparse

from agent.data.arrays import Histories, owners, padded
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.evaluator import OpenUnits
from agent.hypotheses.neighbours import largest
from agent.tasks.base import Prediction, uniform
from agent.tasks.next_items.own_items import OwnItems
from certifier.clocks import DAY
from certifier.pools import Floats, Ints

DRAWS_PER_CHOSEN, MIN_DRAWS = 8, 32
MAX_TIMELINE = 2_000_000
STEPS = 256
WINDOW_STEPS = 12
"""'At the time' is the 12/256 of all history events that lie around a choice."""
MIN_WINDOW = 1000

# The baseline is calibrated within each class of (user, item) pair, so that a rule cannot pass as
# new merely by favouring popular, trending or often-bought items.
POPULARITY_EDGES = (0.02, 0.05, 0.1, 0.15, 0.22, 0.3, 0.4, 0.5, 0.7, 0.9)
TREND_EDGES = (1e-9, 0.7, 1.5, 3, 6)
COUNT_EDGES = (1, 2, 3, 5, 9, 17)
AGE_EDGES = (1, 8 * DAY, 30 * DAY, 90 * DAY)
ABSENCE_EDGES = (2 * DAY, 8 * DAY, 30 * DAY, 90 * DAY)
LENGTH_EDGES = (10, 30, 100, 300)
LOYALTY_EDGES = (0.01, 0.1, 0.2, 0.35, 0.5)
"""The share of a user's history that is repeats."""
STAPLE_EDGES = (0.6, 0.85, 1.2, 1.7)
"""How often an item's buyers have it, against the usual."""
CLASSES = {
    "popularity": len(POPULARITY_EDGES) + 2,
    "trend": len(TREND_EDGES) + 1,
    "count": len(COUNT_EDGES),
    "age": len(AGE_EDGES) + 1,
    "length": len(LENGTH_EDGES) + 1,
    "loyalty": len(LOYALTY_EDGES) + 1,
    "absence": len(ABSENCE_EDGES) + 1,
    "staple": len(STAPLE_EDGES) + 1,
}


class Baseline:
    """A mixture of three distributions over items, all counted on histories."""

    exhaustive = False
    columns: tuple[str, ...] = ()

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
        self._centres = histories.time[thinned][order[self._ends - 1 - self._window // 2]]
        tallies = [
            np.unique(self._timeline[end - self._window : end], return_counts=True) for end in self._ends
        ]
        self._recent_keys = np.concatenate(
            [step * self._items + t[0].astype(np.int64) for step, t in enumerate(tallies)]
        )
        self._recent_shares = np.concatenate([counts for _, counts in tallies]) / self._window
        self.mixture: Floats = np.array([0.5, 0.5, 0]) if few_repeats else np.full(3, 1 / 3)

    def fit(self, units: OpenUnits, chosen: Ints) -> None:
        """Set the mixture by expectation-maximisation. `chosen` is a row for each unit, padded with -1."""
        prediction = self.predict(units, np.maximum(chosen, 0))
        weight = (prediction.allowed & (chosen >= 0)) / np.count_nonzero(chosen >= 0, axis=1)[:, None]
        for _ in range(30):
            parts = self.mixture[:, None, None] * prediction.components
            self.mixture = (parts / parts.sum(axis=0) * weight).sum(axis=(1, 2)) + np.array([0.01, 0, 0])
            self.mixture /= self.mixture.sum()

    def predict(self, units: OpenUnits, items: Ints) -> Prediction:
        """For a row of items for each unit."""
        histories = units.histories
        popularity, recent = np.maximum(self._popularity[items], 1e-300), self._at_the_time(units, items)
        own = OwnItems(histories, self._items)
        pair, seen = own.find_all(items)
        classes = {
            "popularity": self._popularity_class[items],
            "trend": 1 + np.searchsorted(TREND_EDGES, recent / popularity),
        }
        if not self.few_repeats:
            back = np.minimum.reduceat(units.outcomes.time, units.outcomes.offsets[:-1])
            ages = histories.now[own.user] - histories.time[own.latest]
            classes["count"] = np.searchsorted(COUNT_EDGES, own.counts, "right")[pair] * seen
            classes["age"] = (1 + np.searchsorted(AGE_EDGES, ages, "right"))[pair] * seen
            classes["length"] = (1 + np.searchsorted(LENGTH_EDGES, np.diff(histories.offsets)))[
                :, None
            ] * seen
            classes["absence"] = (1 + np.searchsorted(ABSENCE_EDGES, back - histories.now))[:, None] * seen
            classes["staple"] = (1 + np.searchsorted(STAPLE_EDGES, self.catalogue.repeat_rates[items])) * seen
            classes["loyalty"] = (1 + np.searchsorted(LOYALTY_EDGES, own.repeat_shares))[:, None] * seen
        classes = {name: of.astype(np.int8) for name, of in classes.items()}
        masks = {f"{name} {n}": of == n for name, of in classes.items() for n in range(1, CLASSES[name] + 1)}
        components = np.stack([popularity, recent, own.shares[pair] * seen])
        return Prediction(components, self.catalogue.listed[items] > (seen & self.few_repeats), seen, masks)

    def chances(self, prediction: Prediction) -> Floats:
        """Of being drawn, allowed or not."""
        chances: Floats = (self.mixture[:, None, None] * prediction.components).sum(axis=0)
        return np.maximum(chances, 1e-300)

    def draws(self, chosen: int) -> int:
        return max(DRAWS_PER_CHOSEN * chosen, MIN_DRAWS)

    def draw(self, units: OpenUnits, count: int, bits: np.random.PCG64) -> Ints:
        """`count` items for each user, from the mixture."""
        histories, outcomes = units.histories, units.outcomes
        part, spot, moment = uniform(bits, 3, len(units), count)
        popular = np.searchsorted(np.cumsum(self._popularity), spot).clip(max=self._items - 1)
        choice = outcomes.offsets[:-1, None] + (moment * outcomes.sizes[:, None]).astype(np.int64)
        back = (spot * self._window).astype(np.int64)
        recent = self._timeline[self._ends[self._step(outcomes.time)[choice]] - 1 - back]
        ladder = np.cumsum(OwnItems(histories, self._items).event_shares)
        event = np.searchsorted(ladder, np.arange(len(histories))[:, None] + spot)
        own = histories.item[event.clip(histories.offsets[:-1, None], histories.last[:, None])]
        drawn: Ints = np.choose(np.searchsorted(np.cumsum(self.mixture)[:2], part), [popular, recent, own])
        return drawn

    def trending(self, times: Ints, count: int) -> Ints:
        """The most chosen items around each time, padded with -1."""
        step, item = np.divmod(self._recent_keys, self._items)
        by_step = sparse.csr_array(
            (self._recent_shares, item, np.searchsorted(step, np.arange(STEPS + 1))), (STEPS, self._items)
        )
        return padded(*largest(by_step, np.full(STEPS, count))[:2], STEPS, count)[self._step(times)]

    def _at_the_time(self, units: OpenUnits, items: Ints) -> Floats:
        """Each item's popularity, averaged over the times of its user's choices."""
        outcomes = units.outcomes
        pairs, counts = np.unique(
            owners(outcomes.offsets) * STEPS + self._step(outcomes.time), return_counts=True
        )
        user, step = np.divmod(pairs, STEPS)
        shares, table = np.empty((len(user), items.shape[1])), np.zeros(self._items)
        order, edges = (
            np.argsort(step, kind="stable"),
            np.searchsorted(self._recent_keys, np.arange(STEPS + 1) * self._items),
        )
        for rows in np.split(order, np.flatnonzero(np.diff(step[order])) + 1):
            sold = slice(edges[step[rows[0]]], edges[step[rows[0]] + 1])
            table[recent := self._recent_keys[sold] % self._items] = self._recent_shares[sold]
            shares[rows], table[recent] = table.take(items[user[rows]]), 0
        shares *= (counts / outcomes.sizes[user])[:, None]
        mean: Floats = np.add.reduceat(shares, np.searchsorted(user, np.arange(len(units))))
        return mean

    def _step(self, times: Ints) -> Ints:
        return np.searchsorted(self._centres, times).clip(max=STEPS - 1)
