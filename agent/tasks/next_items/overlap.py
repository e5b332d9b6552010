"""What is fixed about a hypothesis at registration. It is read from histories, never from outcomes."""

import numpy as np

from agent.data.arrays import distinct, owners
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.evaluator import Units
from agent.hypotheses.restrictions import Restrictions
from agent.log.patterns import Shape
from agent.tasks.base import SetProfile
from certifier import overlap
from certifier.overlap import imputed
from certifier.pools import Floats, Ints
from certifier.verdict import NEGLIGIBLE_FLOOR

PROBES = 1024
PROBES_FROM_EACH_SET = 4
SIZED_UNITS = 25
OWN_EVENTS = 32


def profile_sets(
    restrictions: Restrictions, units: Units, used_up: Restrictions | None, depleted: bool
) -> SetProfile:
    catalogue, scope = restrictions.catalogue, np.flatnonzero(restrictions.in_scope)
    if not len(scope):
        return SetProfile(Shape(coverage=0))
    sample = scope[: overlap.PROFILED_UNITS]
    heads = restrictions.most_popular(sample, PROBES_FROM_EACH_SET)
    probes, stands_for = _probes(catalogue, heads[heads >= 0])
    inside = restrictions.contains(sample, probes)
    profiles, floors = inside.astype(np.float64), (1.0, 1.0)
    if used_up is not None:
        seen = used_up.contains(sample, probes)
        profiles = np.where(seen, imputed(inside, seen), profiles)
    if used_up is not None and depleted:
        chances = ~seen / _appeal_left(catalogue, units, sample)[:, None]
        weighted = profiles * (catalogue.appeal[probes] * stands_for)
        own, typical = (weighted * chances).sum() / len(sample), weighted.mean(axis=0)
        floors = (
            _floor(own, (typical * catalogue.availability[probes]).sum()),
            _floor(own, (typical * chances.mean(axis=0)).sum()),
        )
    weights = catalogue.popularity[probes] * stands_for
    sizes = np.count_nonzero(
        restrictions.contains(scope[:SIZED_UNITS], np.flatnonzero(catalogue.listed)), axis=1
    )
    shape = Shape(
        diversity=overlap.diversity(profiles, weights),
        coverage=len(scope) / len(units),
        median_set_size=float(np.median(sizes)),
        empty_share=float((heads[:, 0] < 0).mean()),
    )
    return SetProfile(shape, floors=floors)


def avoids_own_items(restrictions: Restrictions, units: Units) -> bool:
    """Whether sets hold items of other units' histories, but never of their own."""
    sample = np.flatnonzero(restrictions.in_scope)[: overlap.PROFILED_UNITS]
    histories = units.histories
    latest = np.maximum(histories.last[sample, None] - np.arange(OWN_EVENTS), histories.offsets[sample, None])
    items = histories.item[latest]
    return not restrictions.contains(sample, items).any() and bool(
        restrictions.contains(sample, np.roll(items, 1, axis=0)).any()
    )


def _probes(catalogue: Catalogue, certain: Ints) -> tuple[Ints, Floats]:
    """Items drawn by popularity, plus `certain` lest a rare set be missed; and how many each stands for."""
    if len(listed := np.flatnonzero(catalogue.listed)) <= 2 * PROBES:
        return listed, np.ones(len(listed))
    chance = np.minimum(catalogue.popularity * PROBES, 1)
    steps = np.floor(np.cumsum(chance[catalogue.by_popularity]) + 0.5)
    drawn = catalogue.by_popularity[np.diff(steps, prepend=0) > 0]
    chance[certain] = 1
    probes = distinct(np.append(drawn, certain))
    return probes, 1 / chance[probes]


def _appeal_left(catalogue: Catalogue, units: Units, sample: Ints) -> Floats:
    histories = units.histories.take(sample)
    user, item = np.divmod(
        distinct(owners(histories.offsets) * catalogue.size + histories.item), catalogue.size
    )
    return np.maximum(1 - np.bincount(user, catalogue.appeal[item]), 1e-3)


def _floor(own: float, others: float) -> float:
    return float(own / others) if own > NEGLIGIBLE_FLOOR * others > 0 else 1.0
