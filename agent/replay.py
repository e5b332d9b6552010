"""Recompute a run without a model. Exit 0 only if it agrees with its log."""

from argparse import ArgumentParser
from typing import Any

from agent.cli.flags import add_data_flags, add_machine_flags
from agent.cli.main import main
lazy from agent.api import replay_run


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="RUN", help="the run's folder")
    add_data_flags(parser)
    parser.add_argument("--against", metavar="SCORES", help="the run's scores, if they have moved")
    add_machine_flags(parser)


def execute(flags: dict[str, Any]) -> None:
    run = replay_run(**flags)
    print(
        f"All {len(run.events)} events agree: {len(run.patterns)} hypotheses, {len(run.certified)} certified."
    )
    if run.earlier:
        print(f"The {len(run.earlier)} events before the run started again are superseded, and only chained.")
    print(f"Log seal: {run.seal}")


if __name__ == "__main__":
    raise SystemExit(main("replay"))
