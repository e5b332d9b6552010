"""Names that people would know items by."""

import re

from agent.data.dataset import Population

NAMING = re.compile("title|name|description|label", re.IGNORECASE)


def item_labels(population: Population, items: list[int]) -> list[str]:
    """The id, with the title if a column looks like one, and otherwise with the finest text column."""
    columns = [(name, column) for name, column in population.item_columns.items() if column.kind == "text"]
    columns = [(name, column) for name, column in columns if not name.lower().endswith("id")]
    if not columns:
        return [population.item_ids[item] for item in items]
    _, column = max(columns, key=lambda pair: (bool(NAMING.search(pair[0])), len(pair[1].values)))
    titles = [column.values[column.codes[item]] for item in items]
    ids = [population.item_ids[item] for item in items]
    return [f"{title:.80} [{id}]" if title else id for title, id in zip(titles, ids, strict=True)]
