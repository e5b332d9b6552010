"""The work on one hypothesis and one slice. These are pure functions, so any worker may run them."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from agent.hypotheses.evaluator import OpenUnits, Units
from agent.hypotheses.examples import OFFERED, examples_of
from agent.hypotheses.restrictions import Restrictions
from agent.tasks.base import SetProfile, Task
from agent.tasks.next_items.further import Further
from certifier.batch import Batch, BatchBets
from certifier.betting import Bets
from certifier.clocks import Clocks, kinds
from certifier.overlap import PROFILED_UNITS
from certifier.pools import Pools
from sandbox import InvalidHypothesis

PICTURED_UNITS = 24
TOP_ITEMS = 6
Bettor = tuple[str, tuple[Clocks, bool]]
"""A hypothesis's code and timing, as `bet` takes them."""


@dataclass(frozen=True)
class Examination:
    profile: SetProfile
    bets: BatchBets
    behaviour: str | None
    """Equal for two hypotheses that behave alike on the screened units. None if too little was seen."""
    matrix: list[list[int]]
    hit_items: dict[int, int]
    offered_to: int
    """For a model's code: the profiled users whose set holds an item."""
    examples: list[tuple[int | None, int, int]]


def examine(
    task: Task, code: str, units: OpenUnits, wider: Units, least: int
) -> Examination | InvalidHypothesis:
    """Try a proposal on opened units. `wider` adds histories, to profile a rule with a small scope.

    `least` is the fewest users that a model may be told of, or 0 if the code is no model's. Only a model's
    sets are listed, to show what the code does and to tell if it does nothing.
    """
    try:
        restrictions, raised = task.evaluator.restrict_checked(code, units, least)
        if restrictions.in_scope.sum() < PROFILED_UNITS:
            profiled, among = task.evaluator.restrict(code, wider), wider
        else:
            profiled, among = restrictions, units
        profile = task.profile_sets(profiled, among, code)
    except InvalidHypothesis as invalid:
        return invalid
    task.evaluator.keep(code, units, restrictions)
    shape = profile.shape.model_copy(update={"raised_share": raised, "clocks": kinds(profile.clocks)})
    batch, profile = _batch(task, restrictions, units, shape.season), replace(profile, shape=shape)
    bets = batch.bets(profile.clocks)
    behaviour = _behaviour(restrictions, bets.significance)
    offered_to, examples = int(np.count_nonzero(bets.significance.own)), []
    if least:
        catalogue = task.evaluator.catalogue
        lists = profiled.some_popular(OFFERED, None)
        offered_to = max(offered_to, int((lists[:, 0] >= 0).sum()))
        if task.profile.few_repeats:  # Own items are left out of the tests, so they would mislead.
            lists = profiled.some_popular(OFFERED, Restrictions.own_items(catalogue, among.histories))
        examples = [] if task.profile.outcome else examples_of(lists, among.histories, catalogue.size)
    hit_items = _hit_items(restrictions, units)
    return Examination(profile, bets, behaviour, _matrix(batch), hit_items, offered_to, examples)


def bet(
    task: Task, code: str, timing: tuple[Clocks, bool], units: OpenUnits
) -> BatchBets | InvalidHypothesis:
    """The bets on one slice of a bank. `timing` is the rule's clocks, and whether it is a season."""
    clocks, season = timing
    try:
        restrictions = task.evaluator.restrict(code, units)
    except InvalidHypothesis as invalid:
        return invalid
    task.evaluator.keep(code, units, restrictions)
    return _batch(task, restrictions, units, season).bets(clocks)


def bet_on_partition(
    task: Task, further: Further, job: tuple[int, int, tuple[Bettor, ...]]
) -> list[tuple[int, list[BatchBets | InvalidHypothesis]]]:
    """For a partition's number, a size of slice and the bettors: each slice's size and bets."""
    number, size, bettors = job
    return [
        (len(units), [bet(task, *bettor, units) for bettor in bettors])
        for units in further.reserve(number, size)
    ]


def _batch(task: Task, restrictions: Restrictions, units: OpenUnits, season: bool) -> Batch:
    """A season is compared with other times, not with its own."""
    batch = task.batch(restrictions, units)
    return replace(batch, times=None) if season else batch


def _behaviour(restrictions: Restrictions, bets: Bets) -> str | None:
    if np.count_nonzero(bets.others) < 5:
        return None
    scores = np.round(np.append(bets.own, bets.others) * np.pi, 6)  # π keeps fractions off the ties.
    return hashlib.sha256(restrictions.in_scope.tobytes() + scores.tobytes()).hexdigest()


def _matrix(batch: Batch) -> list[list[int]]:
    sample = np.flatnonzero(batch.in_scope)[None, :PICTURED_UNITS]
    if not sample.size:
        return []
    percent = 100 * batch.within(Pools(sample, np.ones(sample.shape, bool)))
    return np.floor(percent + 0.5001).astype(int).tolist()


def _hit_items(restrictions: Restrictions, units: OpenUnits) -> dict[int, int]:
    user, item = np.repeat(np.arange(len(units)), units.outcomes.sizes), units.outcomes.item
    items, counts = np.unique(item[restrictions.contains(user, item[:, None])[:, 0]], return_counts=True)
    return {int(items[i]): int(counts[i]) for i in np.argsort(-counts, kind="stable")[:TOP_ITEMS]}
