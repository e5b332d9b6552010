"""DuckDB, set up to give the same answers on every machine and to stay off the network."""

import re
from typing import Any

import duckdb
import pyarrow as pa

from agent.errors import UserError


def connect(
    *, files: bool = False, zone: str = "UTC", threads: int | None = None
) -> duckdb.DuckDBPyConnection:
    """A connection whose settings are locked. Only with `files` can it touch the disk."""
    off = ("autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements")
    db = duckdb.connect(config={"temp_directory": "", **dict.fromkeys(off, False)})
    if threads:
        db.execute(f"SET threads = {threads}")
    db.execute("SET Calendar = 'gregorian'; SET enable_progress_bar = false")
    try:
        db.execute(f"SET TimeZone = {sql_string(zone)}")
    except duckdb.Error:
        raise UserError(
            f"DuckDB does not know --timezone {zone!r}. Name another city in that zone."
        ) from None
    if not files:
        db.execute("SET enable_external_access = false")
    db.execute("SET lock_configuration = true")
    return db


def sql_string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def select(db: duckdb.DuckDBPyConnection, expression: str, **columns: Any) -> pa.ChunkedArray:
    """The value of one of our own expressions on each row of the given arrays."""
    return db.from_arrow(pa.table(columns)).project(expression).to_arrow_table().column(0)


def gist(error: Exception) -> str:
    """A library's error message without its advice on options that our users do not have."""
    cause = re.split(r"Possible (?:fixes|Solution)|\nLINE \d|\nTry |\n\n\n", str(error))[0]
    cause = re.sub(r' in file ".*?"', "", cause)  # it names our temporary copy
    lines = [line.strip()[:200].rstrip(".") for line in cause.splitlines() if line.strip()]
    return ". ".join(lines[:2] + lines[2:][-1:]).removeprefix("Invalid Input Error: ")
