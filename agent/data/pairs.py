"""A table of the user's own with a row for each (user, item): candidates, or a ranker's scores."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from agent.data.arrays import Column
from agent.data.columns import id_column, typed_column
from agent.data.header import Expected
from agent.data.names import listed, named, plain, usual
from agent.data.numbers import NumberReader, parse_number
from agent.data.options import DataOptions
from agent.data.read import RawTable, read_table
from agent.data.tables import Attributes
from agent.errors import UserError
from certifier.pools import Floats, Ints

SCORE_NAMES = ("score", "prediction", "probability")


@dataclass(frozen=True)
class Pairs:
    """Rows in the table's order. An empty id is missing."""

    user: Column
    item: Column
    score: Floats | None = None
    """NaN where a cell is empty."""

    def positions(self, user_ids: list[str], item_ids: list[str]) -> tuple[Ints, Ints]:
        """Of each row's user and item among these ids, or -1."""
        user, item = (
            Attributes(ids).rows_of(column.values)[column.codes].astype(np.int64)
            for ids, column in ((user_ids, self.user), (item_ids, self.item))
        )
        return user, item


def read_pairs(source: Any, flag: str, keys: dict[str, str], options: DataOptions, scored: bool) -> Pairs:
    """`keys` are the log's own names for its user and item columns, which the table may share."""
    expected = Expected("pair", None, ("user_id", "item_id", keys["user"], keys["item"]))
    try:
        table = read_table(source, expected, options)
    except UserError as error:
        raise UserError(f"{flag}: {error}") from None
    wanted = "user_id, item_id and score" if scored else "user_id and item_id"

    def column(found: list[str]) -> str:
        if len(found) != 1:
            raise UserError(
                f"{flag} needs a header with {wanted}, but its columns are {listed(table.columns)}."
            )
        return found[0]

    names = list(table.columns)
    user, item = (
        column(named(f"{role}_id", names) or named(keys[role], names) or usual(role, names))
        for role in ("user", "item")
    )
    ids = id_column(user, table.columns[user]), id_column(item, table.columns[item])
    kept = np.flatnonzero(ids[0].codes + ids[1].codes)  # A row with neither is empty.
    if not scored:
        return Pairs(ids[0].take(kept), ids[1].take(kept))
    rest = [name for name in names if name not in (user, item)]
    score = column(next(filter(None, ([n for n in rest if plain(n) == s] for s in SCORE_NAMES)), []))
    return Pairs(ids[0].take(kept), ids[1].take(kept), _numbers(flag, score, table, options)[kept])


def _numbers(flag: str, name: str, table: RawTable, options: DataOptions) -> Floats:
    numbers: Floats
    with suppress(pa.ArrowException):  # Nearly every score is distinct, so typing them one by one is slow.
        numbers = table.columns[name].cast(pa.float64()).to_numpy()
        return numbers
    as_numbers = options.model_copy(update={"numbers": (name,), "categories": ()})
    column = typed_column(
        name, table.columns[name], NumberReader(options.decimal, table.delimiter), as_numbers
    )
    if column.kind != "number":
        odd = next(
            (cell for cell in column.values[1:] if parse_number(str(cell), "point") is None), "nothing"
        )
        raise UserError(
            f"Column {name!r} of {flag} must hold numbers, the higher the better, but holds {odd!r:.40}."
        )
    numbers = np.array([np.nan, *column.values[1:]], np.float64)[column.codes]
    return numbers
