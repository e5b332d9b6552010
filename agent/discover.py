"""Propose, test and certify patterns, round after round."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from agent.cli.flags import (
    add_machine_flags,
    add_output_flags,
    add_study_flags,
)
from agent.cli.main import main
from agent.errors import UserError
lazy from agent.api import continue_run, resume_run, run
lazy from agent.cli.summary import summary


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--resume", metavar="RUN", help="a run to finish")
    parser.add_argument("--continue", metavar="RUN", help="a study's latest run, to go on with on newer data")
    add_study_flags(parser)
    add_output_flags(parser)
    add_machine_flags(parser)


def execute(flags: dict[str, Any]) -> None:
    as_json, resumed = flags.pop("json", False), flags.pop("resume", None)
    if resumed and Path(flags.pop("out", resumed)).resolve() != Path(resumed).resolve():
        raise UserError("A resumed run stays in its own folder. Leave out --out.")
    if earlier := flags.pop("continue", None):
        if resumed:
            raise UserError(
                "--resume finishes a step that was stopped, and needs no --continue. Leave one out."
            )
        result = continue_run(earlier, **flags)
    else:
        result = resume_run(resumed, **flags) if resumed else run(**flags)
    print(result.patterns_json() if as_json else summary(result))


if __name__ == "__main__":
    raise SystemExit(main("discover"))
