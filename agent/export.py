"""To come."""

from argparse import ArgumentParser
from typing import Any

from agent.commands.main import main


def add_flags(parser: ArgumentParser) -> None:
    pass


def execute(flags: dict[str, Any]) -> None:
    pass


if __name__ == "__main__":
    raise SystemExit(main("export"))
