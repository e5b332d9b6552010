"""Show how the data is read, and what a model would be told."""

from argparse import ArgumentParser
from typing import Any

from agent.cli.flags import add_data_flags, add_proposer_flags, add_statistics_flags
from agent.cli.main import main


def add_flags(parser: ArgumentParser) -> None:
    for add in (add_data_flags, add_proposer_flags, add_statistics_flags):
        add(parser)


def execute(flags: dict[str, Any]) -> None:
    from agent.cli.description import describe

    print(describe(**flags))


if __name__ == "__main__":
    raise SystemExit(main("describe"))
