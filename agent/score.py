"""Score your own candidate pairs of user and item, with the findings behind each score."""

from argparse import ArgumentParser
from typing import Any

from agent.cli.flags import add_applying_flags, add_ranking_flags
from agent.cli.main import main
from agent.errors import UserError
lazy from agent.api import apply_run


def add_flags(parser: ArgumentParser) -> None:
    add_applying_flags(parser)
    parser.add_argument("--pairs", metavar="FILE", help="the candidates: a file of user_id, item_id")
    add_ranking_flags(parser)


def execute(flags: dict[str, Any]) -> None:
    pairs, out = flags.pop("pairs", None), flags.pop("out", None)
    if pairs is None:
        raise UserError("Name your candidates with --pairs FILE, a table of user_id and item_id.")
    apply_run(flags.pop("path"), **flags).write_scores(pairs, out)


if __name__ == "__main__":
    raise SystemExit(main("score"))
