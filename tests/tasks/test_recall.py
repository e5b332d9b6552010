"""The loop's scores against plain Python sets."""

import numpy as np
import pytest

from agent.engine.vault import Vault
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.restrictions import Restrictions
from agent.log.events import Schedule
from agent.tasks.next_items.recall import Recall
from benchmarks.validity_worlds import used_up
from certifier.pools import Pools


def sets_of(ragged):
    return [set(items.tolist()) for items in np.split(ragged.item, ragged.offsets[1:-1])]


@pytest.mark.parametrize("few_repeats", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_recall_within_pools(seed, few_repeats):
    dataset = used_up(np.random.default_rng(seed), 300, repeats=0.3)
    vault = Vault(dataset, Schedule(open=60, round_banks={}, reserve=240))
    catalogue = Catalogue(vault.population)
    units = vault.opened_units(0, 60)
    lent = vault.histories(100, 160).histories  # Other users' histories make varied sets.
    own = Restrictions.own_items(catalogue, units.histories)
    recall = Recall(Restrictions.own_items(catalogue, lent), units, own if few_repeats else None)
    sets, seen, outcomes = sets_of(lent), sets_of(units.histories), sets_of(units.outcomes)

    def credit(unit, item, pool):
        if not few_repeats or item not in seen[unit]:
            return item in sets[unit]
        voters = [other for other in pool if item not in seen[other]] or pool
        return np.mean([item in sets[other] for other in voters])

    members = np.arange(60).reshape(-1, (4, 10, 20)[seed])
    plain = [
        [np.mean([credit(unit, item, pool) for item in outcomes[other]]) for other in pool]
        for pool in members.tolist()
        for unit in pool
    ]
    assert np.allclose(recall.batch.within(Pools(members, np.ones(members.shape, bool))), plain)
