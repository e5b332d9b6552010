"""A finding as people say it: for how many users, how many of their choices fit, and on which items."""

from typing import Any

import numpy as np

from agent.data.arrays import owners, padded
from agent.data.dataset import Population
from agent.data.labels import item_names
from agent.hypotheses.evaluator import OpenUnits
from agent.hypotheses.examples import RECENT_EVENTS, examples_of
from agent.hypotheses.reads import events_read
from agent.hypotheses.restrictions import Restrictions
from agent.log.patterns import Example

EXAMPLES = 3
LISTED_USERS = 2048
HITS = 8
"""Of each user, for the examples."""
ABOUT_REPEATS = 0.9
"""With fewer repeats among its hits, a rule is not about them, and they would be misleading examples."""


def reach_and_rate(sets: Restrictions, units: OpenUnits, few_repeats: bool) -> dict[str, Any]:
    """The fields of `Novelty` that hold them. A user counts only if the rule names something for them."""
    scope, outcomes = np.flatnonzero(sets.in_scope), units.outcomes
    listed = scope[:LISTED_USERS]
    own = Restrictions.own_items(sets.catalogue, units.histories) if few_repeats else None
    served = float((sets.most_popular(listed, 1, own) >= 0).mean()) if len(listed) else 0
    user = owners(outcomes.offsets)
    fitting = (sets.contains(user, outcomes.item[:, None])[:, 0] / outcomes.sizes[user]).sum()
    reached = served * len(scope)
    return {"reach": reached / len(units), "rate": min(float(fitting) / reached, 1) if reached else None}


def chosen_examples(
    code: str, sets: Restrictions, units: OpenUnits, population: Population
) -> tuple[Example, ...]:
    """What at least 10 users chose from their sets, with what they chose before if the rule reads that."""
    user, item = owners(units.outcomes.offsets), units.outcomes.item
    hit = sets.contains(user, item[:, None])[:, 0]
    again = Restrictions.own_items(sets.catalogue, units.histories).contains(user, item[:, None])[:, 0]
    if (hit & again).sum() < ABOUT_REPEATS * hit.sum():
        hit &= ~again
    recent = {"none": 0, "last": 1, "many": RECENT_EVENTS}[events_read(code)]
    found = examples_of(
        padded(user[hit], item[hit], len(units), HITS), units.histories, sets.catalogue.size, recent
    )
    names: dict[int | None, str | None] = {None: None}
    names.update(item_names(population, {i for *items, _ in found for i in items if i is not None}).items())
    examples = [
        Example(chose=names[a], offered=str(names[b]), users=n)
        for a, b, n in found
        if a in names and b in names
    ]
    return tuple({(example.chose, example.offered): example for example in examples}.values())[:EXAMPLES]
