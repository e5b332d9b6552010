"""Names that people would know items by."""

import re
from collections.abc import Iterable

from agent.data.dataset import Population

NAMING = re.compile("title|name|description|label", re.IGNORECASE)


def item_labels(population: Population, items: Iterable[int]) -> dict[int, str]:
    """For those that may be shown: the id, with a title or else the finest text column."""
    gate, ids = population.gate, population.item_ids
    labels = {item: ids[item] for item in items if gate.shows("item", "item", ids[item])}
    texts = {
        name: c
        for name, c in population.item_columns.items()
        if c.kind == "text" and not name.lower().endswith("id")
    }
    if name := max(
        texts, key=lambda name: (bool(NAMING.search(name)), len(texts[name].values)), default=None
    ):
        for item in labels:
            if (title := texts[name].values[texts[name].codes[item]]) and gate.shows("item", name, title):
                labels[item] = f"{title:.80} [{ids[item]}]"
    return labels
