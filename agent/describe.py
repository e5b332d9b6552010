"""Show how the data is read, and what a model would be told."""

from typing import Any

from agent.cli.flags import add_study_flags
from agent.cli.main import main

add_flags = add_study_flags


def execute(flags: dict[str, Any]) -> None:
    from agent.cli.description import describe

    print(describe(**flags))


if __name__ == "__main__":
    raise SystemExit(main("describe"))
