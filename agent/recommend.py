"""Rank items for each user, as of the log's end, from the ranker and a run's findings."""

from argparse import ArgumentParser
from typing import Any

from agent.cli.flags import add_applying_flags, add_ranking_flags
from agent.cli.main import main
lazy from agent.api import apply_run


def add_flags(parser: ArgumentParser) -> None:
    add_applying_flags(parser)
    parser.add_argument("--top", type=int, metavar="N", help="items for each user (default: 10)")
    add_ranking_flags(parser)


def execute(flags: dict[str, Any]) -> None:
    out, top = flags.pop("out", None), flags.pop("top", None)
    apply_run(flags.pop("path"), **flags).write("recommendations", out, top)


if __name__ == "__main__":
    raise SystemExit(main("recommend"))
