"""A small clean log, and ways to save, load and compare its variants."""

import csv
import io
import random
from datetime import datetime, timedelta

from agent.data.load import load
from agent.data.options import DataOptions, Sources
from agent.tasks.next_items.further import everyone_before
from agent.tasks.next_items.population import load_dataset

ITEMS = [
    ["item_id", "title", "genres", "price"],
    ["0037", "Café crème (1999)", "Action|Comedy", 2.5],
    ["0074", "Über, groß (2004)", "Drama", 1234.75],
    ["0111", '12" pizza (1987)', "Comedy", 19.99],
    ["0148", "Niño's hat (2010)", "Drama|War", 7],
    ["85123A", "Plain thing (2011)", None, None],
]
USERS = [["user_id", "city", "age"], *([17850 + u, ["Köln", "Paris"][u % 2], 20 + 7 * u] for u in range(6))]
_random = random.Random(1)
EVENTS = [
    ["user_id", "item_id", "timestamp", "amount"],
    *(
        [
            17850 + k % 6,
            _random.choice(ITEMS[1:])[0],
            datetime(2024, 1, 3, 8) + timedelta(minutes=_random.randrange(200_000)),
            round(_random.random() * 3000, 2),
        ]
        for k in range(36)
    ),
]


def as_text(rows, delimiter=",", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def save(path, content):
    """Write rows as CSV, or text or bytes as they are."""
    content = as_text(content) if isinstance(content, list) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def changed(rows, name, change):
    """The rows with a function applied to each cell of one column."""
    at = rows[0].index(name)
    return [rows[0], *([*row[:at], change(row[at]), *row[at + 1 :]] for row in rows[1:])]


def read(folder, events=EVENTS, items=None, users=None, loader=load_dataset, **options):
    """Load tables given as rows, text or bytes, or as anything that `Sources` takes."""
    sources = {
        role: save(folder / f"{role}.csv", table) if isinstance(table, list | str | bytes) else table
        for role, table in {"events": events, "items": items, "users": users}.items()
    }
    return loader(Sources(**sources), DataOptions(**options))


def cells(columns):
    return {name: [column.values[code] for code in column.codes] for name, column in columns.items()}


def units(dataset):
    """Each user's history in order, and outcome, as item ids."""
    population = dataset.population

    def ids(part, unit):
        return [population.item_ids[i] for i in part.item[part.offsets[unit] : part.offsets[unit + 1]]]

    return {
        user: (ids(population.histories, unit), ids(dataset.outcomes, unit))
        for unit, user in enumerate(population.user_ids)
    }


def visible(population):
    """All of a population that a hypothesis or a prompt can draw on."""
    histories = population.histories
    tables = (population.item_columns, histories.event_columns, histories.user_columns)
    return {
        "ids": (population.user_ids, population.user_keys.tolist(), population.item_ids),
        "events": (histories.offsets.tolist(), histories.item.tolist(), histories.time.tolist()),
        "cells": [cells(columns) for columns in tables],
        "dictionaries": [{name: (c.kind, c.values) for name, c in columns.items()} for columns in tables],
    }


def contents(dataset):
    return visible(dataset.population), units(dataset)


def everyone(sources, options):
    return everyone_before(load(sources, options), None)[0]
