"""Predict the outcome of each row or user, with the findings behind each prediction."""

from argparse import ArgumentParser
from typing import Any

from agent.cli.flags import add_applying_flags
from agent.cli.main import main
lazy from agent.api import apply_run


def add_flags(parser: ArgumentParser) -> None:
    add_applying_flags(parser)
    add = parser.add_argument
    add(
        "--at",
        metavar="DATE",
        help="for events: predict from those before this date (default: the log's end)",
    )
    add("--out", metavar="FILE", help="a .csv, .parquet or .jsonl file (default: print CSV)")


def execute(flags: dict[str, Any]) -> None:
    out = flags.pop("out", None)
    apply_run(flags.pop("path"), **flags).write("predictions", out)


if __name__ == "__main__":
    raise SystemExit(main("predict"))
