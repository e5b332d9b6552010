"""The references that only next items have: a ranker, and what others chose at the time."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from agent.data.arrays import owners
from agent.engine.findings.panel import Panel
from agent.engine.findings.references import Reference, Sample
from agent.hypotheses.evaluator import OpenUnits
from agent.hypotheses.restrictions import Restrictions
from agent.tasks.logit import fit_logit
from agent.tasks.next_items.against import Scores
from agent.tasks.next_items.contemporaries import contemporaries
from agent.tasks.next_items.cooccurrence import Cooccurrence
from agent.tasks.next_items.own_items import OwnItems
from certifier import Surplus, surplus
from certifier.pools import Floats, Ints, Mask

FAVOURED_ITEMS = 8
"""Of each rule's set, and of the ranker's list."""
RANKER_ROWS = 4000
RANKER_PRECISION = 0.25


class RankedSample(Sample):
    """A panel whose draws favour the rules' sets and the ranker's items, lest small sets be missed."""

    has_ranker = True

    def __init__(
        self,
        like: Panel,
        units: OpenUnits,
        opened: OpenUnits,
        codes: list[str],
        scores: Scores | None,
        ranked: bool,
    ) -> None:
        self._ranked = ranked
        self._opened, self._codes, self._scores = opened, codes, scores and scores.of(units)
        super().__init__(like, units)

    def _draw(self) -> None:
        baseline, catalogue = self.panel.baseline, self._task.evaluator.catalogue
        used_up = Restrictions.own_items(catalogue, self.units.histories) if baseline.few_repeats else None
        lists = [(self._scores or self.cooccurrence).nearest(FAVOURED_ITEMS)] if self._ranked else []
        lists += [s.some_popular(FAVOURED_ITEMS, used_up) for code in self._codes if (s := self.sets(code))]
        prediction = self.panel.add(self.units, np.hstack(lists) if lists else None)
        self._seen, self._chances = prediction.seen, baseline.chances(prediction)
        self._new = (self.panel.weights > 0) & ~prediction.seen

    @cached_property
    def _signals(self) -> NDArray[np.float32]:
        """The last two let the ranker lean less on the baseline."""
        signals = [*(self._scores or self.cooccurrence).signals(self.panel.items).values(), self._seen]
        signals.append(np.log(self._chances).clip(-20) + np.log(self._task.evaluator.catalogue.listed.sum()))
        return np.stack(signals, dtype=np.float32)

    @cached_property
    def cooccurrence(self) -> Cooccurrence:
        return Cooccurrence(self._task.evaluator.catalogue, self.units)

    def fit_ranker(self) -> Floats:
        chosen, weights = self.panel.chosen, self.panel.weights
        place, user = np.nonzero((weights[:, :chosen] > 0).T & self._covered)
        place, user = place[:RANKER_ROWS], user[:RANKER_ROWS, None]
        draws = np.arange(chosen, min(weights.shape[1], chosen + 96))
        columns = np.column_stack([place, np.tile(draws, (len(place), 1))])
        with np.errstate(divide="ignore"):
            offset = np.log(weights[user, columns])
        first, signals = np.zeros(columns.shape), len(self._signals)
        first[:, 0] = 1
        cells = np.moveaxis(
            self._signals.reshape(signals, -1).take(user * weights.shape[1] + columns, axis=1), 0, 2
        )
        return fit_logit(
            np.ascontiguousarray(cells), offset, first, np.zeros(signals), np.full(signals, RANKER_PRECISION)
        )

    def ranker_factors(self, ranker: Floats) -> Floats:
        """A user for whom `--against` has no score takes no part."""
        factors: Floats = np.exp(np.einsum("kij,k->ij", self._signals, ranker).clip(-30, 30))
        return factors * self._covered[:, None]

    def surplus(self, code: str, reference: Reference, ranker: Floats, min_lift: float) -> Surplus:
        if reference.kind != "contemporaries":
            return super().surplus(code, reference, ranker, min_lift)
        _, items, weights = self._contemporaries
        sets = self.sets(code)
        inside = sets.contains(np.arange(len(items)), items) if sets else np.zeros(items.shape, bool)
        return surplus(weights, inside, self.panel.chosen, min_lift, reference.scale)

    def is_the_trend(self, code: str) -> bool:
        """On opened users: whether most contemporaries who chose a set's items had them in their own set."""
        sets, outcomes, (places, _, weights) = self.sets(code), self._opened.outcomes, self._contemporaries
        if not sets:
            return False
        own_hits = sets.contains(owners(outcomes.offsets), outcomes.item[:, None])[:, 0]
        inside = sets.contains(np.arange(len(places)), outcomes.item[places]) & (
            weights[:, self.panel.chosen :] > 0
        )
        return 2 * int(own_hits[places][inside].sum()) >= int(inside.sum())

    def holds_new_items(self, code: str) -> bool:
        return bool((self.panel.cover(code) & self._new).any())

    @property
    def _covered(self) -> Mask:
        return self._scores.covered if self._scores else np.ones(len(self.units), bool)

    @cached_property
    def _contemporaries(self) -> tuple[Ints, Ints, Floats]:
        """Their places, and the items and weights. Only new items count: a trend explains no buying again."""
        panel, size = self.panel, self._task.evaluator.catalogue.size
        places = contemporaries(self._opened, self.units, size)
        drawn = self._opened.outcomes.item[places]
        allowed = (places >= 0) & ~OwnItems(self.units.histories, size).find_all(drawn)[1]
        weights = np.hstack([self._new[:, : panel.chosen], allowed]).astype(np.float64)
        return places, np.hstack([panel.items[:, : panel.chosen], drawn]), weights
