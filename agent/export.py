"""Write a run's findings as ranker features, user lists, reasoning traces, item labels or .py files."""

from argparse import ArgumentParser
from typing import Any

from agent.cli.flags import add_applying_flags
from agent.cli.main import main
from agent.errors import UserError
from agent.terminal import printable
lazy from agent.api import apply_run


def add_flags(parser: ArgumentParser) -> None:
    add_applying_flags(parser)
    parser.add_argument("what", choices=["features", "members", "traces", "labels", "hypotheses"])
    add = parser.add_argument
    add("--out", metavar="PATH", help="a .csv, .parquet or .jsonl file (default: print it), or a folder")
    add("--limit", type=int, metavar="N", help="a set's items (default: 100), or a trace's events (50)")


def execute(flags: dict[str, Any]) -> None:
    what, out, limit = flags.pop("what"), flags.pop("out", None), flags.pop("limit", None)
    applied = apply_run(flags.pop("path"), **flags)
    if what != "hypotheses":
        applied.write(what, out, limit)
    elif out is None:
        raise UserError("Name a folder for the .py files with --out.")
    else:
        for path in applied.hypothesis_files(out):
            print(printable(str(path)))


if __name__ == "__main__":
    raise SystemExit(main("export"))
