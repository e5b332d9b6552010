"""Ranks items for each user on a date: the ranker's signals, and a weight for each finding that holds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from agent.data.arrays import owners
from agent.hypotheses.evaluator import Units
from agent.hypotheses.reads import reads_calendar
from agent.hypotheses.restrictions import Restrictions
from agent.log.events import Weights
from agent.tasks.next_items.signals import ItemSignals, UserSignals
from certifier.clocks import DAY
from certifier.pools import Floats, Ints, Mask

RECENT = 28 * DAY
DEPTH = 20
"""How many items each kind of signal puts forward, unless more are asked for."""


@dataclass(frozen=True)
class Candidates:
    """A row of items for each user, with all that their scores are made of."""

    items: Ints
    offered: Mask
    """False for padding, and for an item that the user is not to be offered."""
    signals: Mapping[str, NDArray[np.float32]]
    findings: dict[str, Mask]
    """Whether each finding holds the item."""

    def log_weights(self, weights: Weights) -> Floats:
        total = np.where(self.offered, 0, np.float32(-np.inf))
        for name, weight in weights.signals.items():
            total += weight * self.signals.get(name, 0)  # Own items have none if they are not on offer.
        return total + self.log_weights_of_findings(weights)

    def log_weights_of_findings(self, weights: Weights) -> Floats:
        total = np.zeros(self.items.shape)
        for name, weight in weights.findings.items():
            total += weight * self.findings[name]
        return total


class Ranker:
    """For one slice of the users. `findings` holds each finding's sets for them."""

    def __init__(
        self,
        items: ItemSignals,
        units: Units,
        findings: dict[str, Restrictions],
        few_repeats: bool,
        target: str,
    ) -> None:
        self._catalogue, self._units, self._findings = items.catalogue, units, findings
        self.signals, self._with_own = UserSignals(items, units), not few_repeats and target != "new"
        self._only_own, self._everyone = target == "repeat", np.arange(len(units))

    def candidates(self, top: int = 0) -> Candidates:
        """Those from which the best `top` are picked."""
        depth, own = max(top, DEPTH), Restrictions.own_items(self._catalogue, self._units.histories)
        without = None if self._with_own else own
        # A user may have had all the bestsellers already.
        lists = [Restrictions.all_items(self._catalogue, len(self._units)).some_popular(depth, without)]
        lists += [sets.some_popular(depth // 2, without) for sets in self._findings.values()]
        items = np.sort(np.hstack([*lists, self.signals.candidates(depth, self._with_own)]), axis=1)
        items[:, 1:][items[:, 1:] == items[:, :-1]] = -1
        items.sort(axis=1)
        return self.of(items[:, (items >= 0).any(axis=0)])

    def of(self, padded: Ints) -> Candidates:
        """Any items, padded with -1."""
        items = np.maximum(padded, 0)
        seen, offered = self.signals.seen(items), (padded >= 0) & self._catalogue.listed[items]
        if self._only_own or not self._with_own:
            offered &= seen == self._only_own
        findings = {name: sets.contains(self._everyone, items) for name, sets in self._findings.items()}
        return Candidates(items, offered, self.signals.of(items, self._with_own), findings)


def log_totals(log_weights: Floats) -> Floats:
    """What turns each user's weights into shares. It is 0 where nothing is on offer."""
    totals: Floats = logsumexp(np.maximum(log_weights, -1e300), axis=1, keepdims=True)
    return np.where(totals > -1e299, totals, 0)


def best_places(log_weights: NDArray[np.floating], top: int) -> Ints:
    # Single precision hides last-digit differences between machines from the tie-break.
    return np.argsort(-log_weights.astype(np.float32), axis=1, kind="stable")[:, :top]


def as_of(date: int, code: str, units: Units) -> Units:
    """For a rule about the calendar, move long-gone users to `date`: last July's visit is no summer now."""
    if not reads_calendar(code):
        return units
    histories = units.histories
    days = (date // DAY - histories.now // DAY) * (date - histories.now > RECENT)
    return replace(
        units, histories=replace(histories, time=histories.time + days[owners(histories.offsets)] * DAY)
    )
