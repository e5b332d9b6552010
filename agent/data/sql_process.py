"""Evaluates one expression in a process of its own: DuckDB cannot be interrupted inside a function call.

The process reads its limits and the expression from the table's metadata, and answers on stdout.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

import duckdb
import pyarrow as pa

from agent.data.database import connect, gist

SECONDS, SECONDS_A_ROW, SECONDS_A_BYTE = 10, 1e-4, 1e-6
MEMORY, MEMORY_A_BYTE, MEMORY_A_ROW = 2 << 30, 10, 200
GROUP = "__unit"
FAILED, UNBOUND = 3, 4
START = "import sys; sys.path[:] = sys.argv[1:]; from agent.data.sql_process import serve; serve()"


class SqlFailure(Exception):
    """`args` are the cause, and whether DuckDB did not know a name."""


def evaluated(expression: str, table: pa.Table, grouped: bool) -> pa.Table:
    seconds = int(SECONDS + SECONDS_A_ROW * len(table) + SECONDS_A_BYTE * table.nbytes)
    memory = MEMORY + MEMORY_A_BYTE * table.nbytes + MEMORY_A_ROW * len(table)
    request = _stream(table.replace_schema_metadata({"": json.dumps([expression, grouped, seconds, memory])}))
    command = [sys.executable, "-c", START, *sys.path]
    done = subprocess.run(command, input=memoryview(request), capture_output=True)
    if done.returncode in (FAILED, UNBOUND):
        raise SqlFailure(done.stdout.decode(errors="replace"), done.returncode == UNBOUND)
    if done.returncode:
        limits = f"{seconds} s of CPU time and {memory / 1e9:.0f} GB"
        raise SqlFailure(
            f"it passed its limit of {limits}. Simplify it, or compute the column beforehand", False
        )
    return pa.ipc.open_stream(done.stdout).read_all()


def serve() -> None:
    table = pa.ipc.open_stream(sys.stdin.buffer).read_all()
    expression, grouped, seconds, memory = json.loads(table.schema.metadata[b""])
    with suppress(ImportError, ValueError, OSError):  # Not on Windows, nor above a limit that is already set.
        import resource

        for limit, most in (
            (resource.RLIMIT_CORE, 0),
            (resource.RLIMIT_CPU, seconds),
            (resource.RLIMIT_DATA, memory),
        ):
            resource.setrlimit(limit, (most, most))
    try:
        answer, status = _stream(_values(duckdb.SQLExpression(expression), table, grouped)), 0
    except duckdb.OutOfMemoryException:
        raise
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        answer, status = (
            gist(error).encode(),
            UNBOUND if isinstance(error, duckdb.BinderException) else FAILED,
        )
    sys.stdout.buffer.write(answer)
    sys.stdout.flush()
    os._exit(status)


def _values(expression: Any, table: pa.Table, grouped: bool) -> pa.Table:
    if not grouped:
        return connect(threads=2).from_arrow(table).select(expression).to_arrow_table()
    rows, value = connect(threads=1).from_arrow(table), expression.alias("value")  # Sums then repeat exactly.
    by_group = rows.aggregate([duckdb.ColumnExpression(GROUP), value], GROUP).order(GROUP).select("value")
    return pa.concat_tables([by_group.to_arrow_table(), rows.limit(0).aggregate([value]).to_arrow_table()])


def _stream(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()
