"""What an outcome would be with no pattern at all: the base rates, and for events what everyone knows."""

from dataclasses import dataclass

import numpy as np

from agent.data.arrays import Column, Histories
from agent.data.dataset import Population
from agent.data.outcome import Outcome
from agent.data.profile import rounded
from agent.hypotheses.evaluator import OpenUnits
from agent.tasks.base import Prediction, uniform
from certifier.pools import Floats, Ints, Mask
from sandbox.guest.rules import VALUE

FIFTHS = (0.2, 0.4, 0.6, 0.8)


@dataclass(frozen=True)
class Strata:
    """The outcome's values in a few groups: a class each and one for the rest, or the ranges between cuts."""

    of_value: Ints
    count: int
    ordered: bool

    @classmethod
    def of(cls, population: Population, outcome: Outcome) -> Strata:
        if outcome.kind == "number":
            return cls(
                np.searchsorted(outcome.cuts, numbers_of(population.item_columns[VALUE])),
                len(outcome.cuts) + 1,
                True,
            )
        place = {name: number for number, name in enumerate(outcome.classes)}
        of_value = np.array([place.get(name, len(place)) for name in population.item_ids])
        has_rest = bool(population.listed[of_value == len(place)].any())
        return cls(np.where(has_rest | (of_value < len(place)), of_value, -1), len(place) + has_rest, False)

    @property
    def contrasts(self) -> Mask:
        """A row for each way in which chances can shift: to one class, or to above one cut."""
        first, strata = np.arange(1, self.count)[:, None], np.arange(self.count)
        shifted: Mask = strata >= first if self.ordered else strata == first
        return shifted


def numbers_of(column: Column) -> Floats:
    return np.array([np.nan, *column.values[1:]], np.float64)[column.codes]


def known_cuts(outcome: Outcome, histories: Histories) -> dict[str, tuple[float, ...]]:
    """By column: what parts the fifths of recency, frequency and value."""
    cuts = {}
    for name in outcome.known.values():
        numbers = numbers_of(histories.user_columns[name])
        found = {rounded(cut, cut) for cut in np.quantile(numbers, FIFTHS, method="lower").tolist()}
        cuts[name] = tuple(sorted(cut for cut in found if cut < numbers.max()))
    return cuts


def known_groups(cuts: dict[str, tuple[float, ...]], histories: Histories) -> Mask:
    """A column for everyone, and one for those above each cut."""
    above = [numbers_of(histories.user_columns[name]) > cut for name, of in cuts.items() for cut in of]
    return np.column_stack([np.ones(len(histories), bool), *above])


class BaseRates:
    """A unit's own outcome competes with one value from each other stratum, so nothing is left to chance."""

    few_repeats, exhaustive = False, True

    def __init__(self, population: Population, outcome: Outcome, histories: Histories) -> None:
        assert population.opened_counts is not None
        self.strata, self.cuts = Strata.of(population, outcome), known_cuts(outcome, histories)
        self.columns = tuple(self.cuts)
        values = np.repeat(np.arange(len(population.item_ids)), population.opened_counts)
        self._opened = values[np.argsort(self.strata.of_value[values], kind="stable")]
        self.sizes = np.bincount(self.strata.of_value[values], minlength=self.strata.count)

    def draws(self, chosen: int) -> int:
        return self.strata.count - 1

    def draw(self, units: OpenUnits, count: int, bits: np.random.PCG64) -> Ints:
        others = np.arange(count) + (np.arange(count) >= self.strata.of_value[units.outcomes.item, None])
        within = (uniform(bits, len(units), count) * self.sizes[others]).astype(np.int64)
        drawn: Ints = self._opened[np.cumsum(self.sizes)[others] - self.sizes[others] + within]
        return drawn

    def predict(self, units: OpenUnits, items: Ints) -> Prediction:
        """A unit whose class no opened unit has takes no part."""
        strata, groups = self.strata.of_value[items], known_groups(self.cuts, units.histories)
        classes = {
            f"group {g} contrast {c}": group[:, None] & contrast[strata]
            for g, group in enumerate(groups.T)
            for c, contrast in enumerate(self.strata.contrasts)
        }
        allowed = np.broadcast_to(strata[:, :1] >= 0, items.shape)
        shares = self.sizes[strata] / self.sizes.sum()
        return Prediction(shares[None], allowed, np.zeros(items.shape, bool), classes, shares)

    def chances(self, prediction: Prediction) -> Floats:
        shares: Floats = prediction.components[0]
        return shares
