"""Write a run's HTML report again, from its log alone."""

from argparse import ArgumentParser
from typing import Any

from agent.cli.main import main
from agent.terminal import printable
lazy from agent.reporting.report.page import write_report


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="RUN", help="the run's folder; the run may be unfinished")


def execute(flags: dict[str, Any]) -> None:
    print(printable(str(write_report(flags["path"]))))


if __name__ == "__main__":
    raise SystemExit(main("report"))
