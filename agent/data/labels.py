"""Names that people would know items by."""

import re
from collections.abc import Iterable
from typing import Any

from agent.data.dataset import Population

NAMING = re.compile("title|name|description|label", re.IGNORECASE)


def name_column(population: Population) -> str | None:
    """A title, or else the finest text column."""
    return next(iter(_text_columns(population)), None)


def _text_columns(population: Population) -> list[str]:
    """Those that tell most about an item come first."""
    texts = {
        name: (bool(NAMING.search(name)), len(column.values))
        for name, column in population.item_columns.items()
        if column.kind == "text" and not name.lower().endswith("id") and name not in population.labelled
    }
    return sorted(texts, key=texts.__getitem__, reverse=True)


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
    """For those that may be shown: the name, or else the id with two of its values."""
    columns = _text_columns(population)[:2]
    has_names = columns and (
        NAMING.search(columns[0])
        or 2 * len(population.item_columns[columns[0]].values) > population.listed.sum()
    )

    def name(item: int) -> str:
        cells = [shown_cell(population, column, item) for column in columns]
        if has_names and cells[0]:
            return f"{cells[0]:.80}"
        values = ", ".join(f"{cell:.40}" for cell in cells if cell)
        return population.item_ids[item] + f" ({values})" * bool(values)

    return {item: name(item) for item in items if is_shown(population, item)}


def item_labels(population: Population, items: Iterable[int]) -> dict[int, str]:
    """For those that may be shown: the id, with the name."""
    ids, column = population.item_ids, name_column(population)
    names = {i: column and shown_cell(population, column, i) for i in items if is_shown(population, i)}
    return {item: f"{name:.80} [{ids[item]}]" if name else ids[item] for item, name in names.items()}
