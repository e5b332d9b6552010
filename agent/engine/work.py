"""The work on one hypothesis and one slice. Each task is a pure function, so any worker may run it."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from agent.data.dataset import Histories
from agent.engine.executor import Shared
from agent.hypotheses.evaluator import Evaluator, OpenUnits, Units
from agent.hypotheses.restrictions import Restrictions
from agent.tasks.next_items.overlap import SetProfile, profile_sets
from agent.tasks.next_items.recall import Recall
from certifier.betting import Bets
from certifier.overlap import PROFILED_UNITS
from certifier.pools import Pools
from sandbox import RAISED, InvalidHypothesis, Output, Sandbox

MAX_RAISED_SHARE = 0.01
PICTURED_UNITS = 24
TOP_ITEMS = 6


@dataclass(frozen=True)
class Examination:
    profile: SetProfile
    significance: Bets
    mechanism: Bets
    behaviour: str | None
    """Equal for two hypotheses that behave alike on the screened units. None if too little was seen."""
    matrix: list[list[int]]
    hit_items: list[tuple[int, int]]


def run_checked(sandbox: Sandbox, code: str, histories: Histories) -> tuple[Output, float]:
    """The sandbox's output, and the share of users on whom the code raised."""
    output = sandbox.run(code, histories, verify=True)
    raised = float((output.choice == RAISED).mean())
    if raised > MAX_RAISED_SHARE and output.failure:
        raise InvalidHypothesis(f"raised on {raised:.0%} of users: {output.failure.summary}")
    return output, raised


def examine(
    shared: Shared[Evaluator], code: str, screened: Shared[OpenUnits], wider: Shared[Units] | None
) -> Examination | InvalidHypothesis:
    """Try a proposal on opened units. `wider` adds histories, to profile a rule with a small scope."""
    world, units = shared.get(), screened.get()
    try:
        output, raised = run_checked(world.sandbox, code, units.histories)
        restrictions = Restrictions.from_output(world.catalogue, output, units.folds)
        if wider is not None and restrictions.in_scope.sum() < PROFILED_UNITS:
            profile = profile_sets(world, world.restrict(code, wider.get()), wider.get())
        else:
            profile = profile_sets(world, restrictions, units)
    except InvalidHypothesis as invalid:
        return invalid
    world.keep(code, units, restrictions)
    recall = Recall(restrictions, units, world.used_up(units))
    profile = replace(profile, follows_clock=profile.follows_clock or recall.shows_clock())
    significance = recall.significance()
    return Examination(
        replace(profile, shape=profile.shape.model_copy(update={"raised_share": raised})),
        significance,
        recall.mechanism(profile.follows_clock),
        _behaviour(restrictions, significance),
        _matrix(recall),
        _hit_items(restrictions, units),
    )


def bet(
    shared: Shared[Evaluator], code: str, follows_clock: bool, bank: Shared[OpenUnits]
) -> tuple[Bets, Bets] | InvalidHypothesis:
    """The significance and mechanism bets on one slice of a bank."""
    world, units = shared.get(), bank.get()
    try:
        recall = Recall(world.restrict(code, units), units, world.used_up(units))
    except InvalidHypothesis as invalid:
        return invalid
    world.keep(code, units, recall.restrictions)
    return recall.significance(), recall.mechanism(follows_clock)


def _behaviour(restrictions: Restrictions, bets: Bets) -> str | None:
    if np.count_nonzero(bets.others) < 5:
        return None
    scores = np.round(np.append(bets.own, bets.others) * np.pi, 6)  # π keeps fractions off the ties.
    return hashlib.sha256(restrictions.in_scope.tobytes() + scores.tobytes()).hexdigest()


def _matrix(recall: Recall) -> list[list[int]]:
    sample = np.flatnonzero(recall.restrictions.in_scope)[None, :PICTURED_UNITS]
    if not sample.size:
        return []
    percent = 100 * recall.within_pools(Pools(sample, np.ones(sample.shape, bool)))
    return np.floor(percent + 0.5001).astype(int).tolist()


def _hit_items(restrictions: Restrictions, units: OpenUnits) -> list[tuple[int, int]]:
    user, item = np.repeat(np.arange(len(units)), units.outcomes.sizes), units.outcomes.item
    items, counts = np.unique(item[restrictions.contains(user, item[:, None])[:, 0]], return_counts=True)
    return [(int(items[i]), int(counts[i])) for i in np.argsort(-counts, kind="stable")[:TOP_ITEMS]]
