"""`--where` and `--derive`. They may come from someone else's run log, so they are not trusted."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

import pyarrow as pa

from agent.data.arrays import Column, distinct
from agent.data.database import connect, sql_string
from agent.data.limits import MAX_SQL_CHARACTERS
from agent.data.sql_process import GROUP, SqlFailure, evaluated
from agent.errors import UserError
from certifier.pools import Ints

NOW = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
BARRED = {"age", "ago", "getenv", "pg_sleep", "unlist", "unnest", "version"}
"""Functions like those of `_barred_functions` that DuckDB does not mark as such."""


class Unbound(UserError):
    """DuckDB does not know a name in the expression, or cannot match its types."""


class Expression:
    """One SQL expression over one row, or an `aggregate` of a group, run where no file can be reached."""

    def __init__(self, flag: str, text: str, aggregate: bool = False) -> None:
        self.label = f"{flag} {text!r:.300}"
        if len(text) > MAX_SQL_CHARACTERS:
            raise self.error(f"it is over the limit of {MAX_SQL_CHARACTERS:,} characters")
        with connect() as db:
            tree = db.sql(f"SELECT json_serialize_sql({sql_string(f'SELECT {text}')})").fetchall()[0][0]
        tree = json.loads(tree)
        if "max_expression_depth" in tree.get("error_message", ""):
            raise self.error("it is nested too deeply. Build it in steps, with several --derive")
        if tree["error"]:
            raise self.error(f"{tree['error_message']}. Write one DuckDB expression")
        query = tree["statements"][0]["node"]
        bare = query.get("from_table", {}).get("type") == "EMPTY" and len(query["select_list"]) == 1
        if len(tree["statements"]) != 1 or not bare or query["modifiers"] or query.get("where_clause"):
            raise self.error("it must be a single expression")
        nodes = list(_nodes(query))
        # A value taken from other rows could carry the held-out events into the history.
        if any(node.get("class") in ("SUBQUERY", "WINDOW", "STAR") for node in nodes):
            raise self.error("it may use only the row's own cells: no subquery, window or *")
        calls = [node for node in nodes if node.get("class") == "FUNCTION"]
        names = {node["column_names"][0] for node in nodes if node.get("class") == "COLUMN_REF"}
        barred = {call["function_name"].lower() for call in calls} & _barred_functions(aggregate)
        if barred := barred | NOW.intersection(map(str.lower, names)):
            raise self.error(f"{min(barred)} does not depend on the row's own cells alone")
        self.text, self.function = text, query["select_list"][0].get("function_name", "").lower()
        self.names = sorted(names | {call["schema"] for call in calls if call["schema"]})  # title.lower()

    def error(self, cause: str) -> UserError:
        return UserError(f"Cannot use {self.label}: {cause}.")

    def evaluate(self, columns: dict[str, Any], rows: int, groups: Ints | None = None) -> pa.ChunkedArray:
        """Its value on each row, given the columns that it names.

        With `groups`, its value on each of those in ascending order, and last on no rows at all.
        """
        cells = {name.lower(): column for name, column in columns.items()}  # SQL ignores case
        table = pa.table({GROUP: pa.nulls(rows) if groups is None else groups, **cells})
        rows = rows if groups is None else len(distinct(groups)) + 1
        try:
            result = evaluated(self.text, table, groups is not None)
        except SqlFailure as failure:
            cause, unbound = failure.args
            raise (Unbound if unbound else UserError)(str(self.error(cause))) from None
        if result.shape != (rows, 1):
            raise self.error("it must give one value for each row")
        return result.column(0)


def as_arrow(column: Column) -> pa.Array:
    values = pa.array(
        column.values, {"tags": pa.list_(pa.string()), "number": None}.get(column.kind, pa.string())
    )
    return (values.cast(pa.timestamp("us")) if column.kind == "date" else values).take(column.codes)


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    pending = [tree]
    while pending:
        if isinstance(branch := pending.pop(), dict):
            yield branch
            pending += branch.values()
        elif isinstance(branch, list):
            pending += branch


@cache
def _barred_functions(aggregate: bool) -> set[str]:
    """Those whose value changes from run to run, and those that combine or multiply rows."""
    with connect() as db:
        found = db.sql(
            "SELECT function_name FROM duckdb_functions() GROUP BY 1 "
            f"HAVING bool_and(CASE function_type WHEN 'aggregate' THEN {not aggregate} "
            "ELSE stability <> 'CONSISTENT' END)"
        ).fetchall()
    return {name for (name,) in found} | BARRED
