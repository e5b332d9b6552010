"""Reasoning traces: a history, the finding that applies to it, and the held-out items that it named."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from agent.data.arrays import Column, Outcomes, owners
from agent.reporting.exports.slices import Slice, Slices

FIELDS = "user_id user history history_length pattern claim claim_by code hits outcome".split()  # noqa: SIM905
SLICE = 1024
Trace = dict[str, Any]


def traces(slices: Slices, outcomes: Outcomes, limit: int) -> Iterator[list[Trace]]:
    """One for each user and finding with a hit. A history keeps its latest `limit` events."""
    population = slices.population

    def item(index: int) -> dict[str, Any]:
        return {"item": population.item_ids[index]} | _cells(population.item_columns, index)

    def of_slice(part: Slice) -> list[Trace]:
        histories, held = part.units.histories, outcomes.take(part.users)
        owner = owners(held.offsets)
        named = np.array([sets.contains(owner, held.item[:, None])[:, 0] for sets in part.sets], bool)
        named = named.reshape(-1, len(owner))
        found = []
        for unit in np.unique(owner[named.any(axis=0)]):
            start, end = histories.offsets[unit : unit + 2].tolist()
            history = [
                item(histories.item[event])
                | {"time": np.datetime64(int(histories.time[event]), "us").item().isoformat()}
                | _cells(histories.event_columns, event)
                for event in range(max(start, end - limit), end)
            ]
            own = slice(*held.offsets[unit : unit + 2])
            found += [
                {
                    "user_id": population.user_ids[part.users[unit]],
                    "user": _cells(histories.user_columns, unit),
                    "history": history,
                    "history_length": end - start,
                    "pattern": finding.name,
                    "claim": finding.claim,
                    "claim_by": finding.claim_by,
                    "code": finding.code,
                    "hits": [item(index) for index in held.item[own][hits]],
                    "outcome": [population.item_ids[index] for index in held.item[own]],
                }
                for finding, hits in zip(slices.findings, named[:, own], strict=True)
                if hits.any()
            ]
        return found

    return slices.map(of_slice, SLICE)


def _cells(columns: dict[str, Column], row: int) -> dict[str, Any]:
    return {name: column.values[column.codes[row]] for name, column in columns.items()}
