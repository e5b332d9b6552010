"""What everyone knows already, measured: popularity, trend, buying again and co-occurrence."""

from agent.data.arrays import owners
from agent.hypotheses.evaluator import OpenUnits
from agent.log.events import Known, Topic
from agent.tasks.next_items.baseline import Baseline
from agent.tasks.next_items.cooccurrence import Cooccurrence
from agent.tasks.next_items.own_items import OwnItems
from certifier.pools import Ints, Mask

ITEMS = 10


def known_sizes(baseline: Baseline, near: Cooccurrence, units: OpenUnits) -> dict[Topic, Known]:
    """Popularity is compared with any ten items, trend with popularity, and the rest with another user's."""
    catalogue, outcomes = baseline.catalogue, units.outcomes
    user, item = owners(outcomes.offsets), outcomes.item[:, None]
    other = (user + 1) % len(units)

    def share(hits: Mask) -> float:
        return float((hits.any(axis=1) / outcomes.sizes[user]).sum() / len(units))

    def own_and_other(lists: Ints) -> Known:
        return Known(share=share(lists[user] == item), comparison=share(lists[other] == item))

    popular, own = share(catalogue.by_popularity[:ITEMS] == item), OwnItems(units.histories, catalogue.size)
    return {
        "popularity": Known(share=popular, comparison=min(ITEMS / int(catalogue.listed.sum()), 1)),
        "trend": Known(share=share(baseline.trending(outcomes.time, ITEMS) == item), comparison=popular),
        "buying again": Known(
            share=share(own.find(user, item)[1]), comparison=share(own.find(other, item)[1])
        ),
        "co-occurrence": own_and_other(near.nearest(ITEMS, ("with history",))),
    }
