"""Ranker features and members, as a table for each slice of the users."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from agent.data.dataset import Population
from agent.log.events import Weights
from agent.reporting.exports.slices import Slice, Slices

MAX_SLICE = 4096
SLICE_ITEMS = 400_000
"""Users × items asked for, in one slice. It bounds the memory."""


def features(slices: Slices, weights: Weights, limit: int) -> Iterator[pa.Table]:
    log_weights = np.array([weights.findings[finding.name] for finding in slices.findings], float)

    def table(part: Slice) -> pa.Table:
        everyone = np.arange(len(part.users))
        items = np.empty((len(everyone), len(part.sets), limit + 1), np.int32)
        for number, sets in enumerate(part.sets):
            items[:, number] = sets.most_popular(everyone, limit + 1)
        user, finding, place = np.nonzero(items[..., :limit] >= 0)
        columns = {"pattern": slices.names.take(finding), "log_weight": log_weights[finding]}
        columns["whole_set"] = items[user, finding, limit] < 0
        return pa.table(slices.pairs(part, user, items[user, finding, place]) | columns)

    return slices.map(table, slice_size(limit * (1 + len(log_weights))))


def members(slices: Slices) -> Iterator[pa.Table]:
    def table(part: Slice) -> pa.Table:
        in_scope = np.array([sets.in_scope for sets in part.sets], bool).reshape(-1, len(part.users))
        user, finding = np.nonzero(in_scope.T)
        return pa.table({"user_id": part.user_ids.take(user), "pattern": slices.names.take(finding)})

    return slices.map(table, MAX_SLICE)


def slice_size(items_per_user: int) -> int:
    return min(max(SLICE_ITEMS // items_per_user, 1), MAX_SLICE)


def labels(population: Population) -> Iterator[pa.Table]:
    columns = {"item_id": pa.array(population.item_ids, pa.string())}
    for name in population.labelled:
        column = population.item_columns[name]
        columns[name] = pa.array(column.values, pa.string()).take(column.codes)
    yield pa.table(columns)
