"""Names that people would know items by."""

import re
from collections.abc import Iterable
from typing import Any

from agent.data.dataset import Population

NAMING = re.compile("title|name|description|label", re.IGNORECASE)


def name_column(population: Population) -> str | None:
    """A title, or else the finest text column."""
    texts = {
        name: column
        for name, column in population.item_columns.items()
        if column.kind == "text" and not name.lower().endswith("id") and name not in population.labelled
    }
    return max(texts, key=lambda name: (bool(NAMING.search(name)), len(texts[name].values)), default=None)


def shown_cell(population: Population, column: str, item: int) -> Any:
    """An item's value, as far as the gate shows it."""
    held, gate = population.item_columns[column], population.gate
    cell = held.values[held.codes[item]]
    if isinstance(cell, tuple):
        return tuple(tag for tag in cell if gate.shows("item", column, tag)) or None
    return cell if gate.shows("item", column, cell) else None


def is_shown(population: Population, item: int) -> bool:
    return bool(population.listed[item]) and population.gate.shows("item", "item", population.item_ids[item])


def item_names(population: Population, items: Iterable[int]) -> dict[int, str]:
    """For those that may be shown: the name, or else the id."""
    column = name_column(population)
    is_name = column and (
        NAMING.search(column) or 2 * len(population.item_columns[column].values) > population.listed.sum()
    )
    labels = item_labels(population, items)
    return {
        item: label.removesuffix(f" [{population.item_ids[item]}]") if is_name else label
        for item, label in labels.items()
    }


def item_labels(population: Population, items: Iterable[int]) -> dict[int, str]:
    """For those that may be shown: the id, with the name."""
    ids, column = population.item_ids, name_column(population)
    names = {i: column and shown_cell(population, column, i) for i in items if is_shown(population, i)}
    return {item: f"{name:.80} [{ids[item]}]" if name else ids[item] for item, name in names.items()}
