"""Show how the data is read, and what a model would be told."""

from typing import Any

from agent.cli.flags import add_study_flags
from agent.cli.main import main
lazy from agent.cli.description import describe

add_flags = add_study_flags


def execute(flags: dict[str, Any]) -> None:
    print(describe(**flags))


if __name__ == "__main__":
    raise SystemExit(main("describe"))
