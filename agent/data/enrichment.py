"""Item columns that a model wrote from the items' names."""

from dataclasses import replace

import numpy as np

from agent.data.arrays import Column, distinct, owners
from agent.data.dataset import Population
from agent.data.labels import name_column
from agent.data.privacy import Gate
from agent.data.records import Record
from agent.errors import UserError


class Enrichment(Record):
    source: str
    """The item column that holds the names."""
    columns: dict[str, str]
    """Each new column, with what the model meant by it."""
    labels: dict[str, tuple[str | None, ...]]
    """By name, a value for each new column. Any item of that name gets them, in a newer log too."""


def names_to_label(population: Population, most: int) -> tuple[str, list[str]]:
    """The column of names, and those of them that the most histories hold. No outcome is read."""
    source, names = name_column(population), []
    if source:
        column, histories = population.item_columns[source], population.histories
        size = len(column.values)
        pairs = distinct(owners(histories.offsets) * size + column.codes[histories.item])
        choosers = np.bincount(pairs % size, minlength=size)
        chosen = (code for code in np.argsort(-choosers, kind="stable").tolist() if code and choosers[code])
        names = [
            name for code in chosen if population.gate.shows("item", source, name := column.values[code])
        ]
    if not source or not names:
        raise UserError(
            "--enrich reads the items' names, and this data has none that may be shown. "
            "Add an items file with a name or title (--items FILE), or leave out --enrich."
        )
    return source, names[:most]


def enriched(population: Population, enrichment: Enrichment | None) -> Population:
    """With the model's columns. One that the data has by now stays as it is."""
    if enrichment is None or enrichment.source not in population.item_columns:
        return population
    names, added = population.item_columns[enrichment.source], {}
    for place, column in enumerate(enrichment.columns):
        cells = [row[place] if (row := enrichment.labels.get(name)) else None for name in names.values]
        number = {value: code for code, value in enumerate([None, *sorted(set(filter(None, cells)))])}
        if column not in population.item_columns:
            codes = np.array([number[cell] for cell in cells], np.int32)
            added[column] = Column("text", list(number), codes[names.codes])
    gate = Gate(population.gate.shared | {("item", column): None for column in added})
    return replace(population, item_columns=population.item_columns | added, gate=gate, labelled=tuple(added))
