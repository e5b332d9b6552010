"""Say whether each finding holds or has faded, on what a newer export adds."""

import json
from argparse import ArgumentParser
from typing import Any

from agent.cli.flags import add_applying_flags
from agent.cli.main import main
lazy from agent.api import watch_run
lazy from agent.cli.summary import watch_summary

FADED = 3


def add_flags(parser: ArgumentParser) -> None:
    add_applying_flags(parser)
    add = parser.add_argument
    add("--json", action="store_true", default=None, help="print JSON, not the table")
    add("--fail-on-faded", action="store_true", default=None, help=f"exit {FADED} if any finding has faded")


def execute(flags: dict[str, Any]) -> int:
    as_json, strict = flags.pop("json", False), flags.pop("fail_on_faded", False)
    found = watch_run(flags.pop("path"), **flags)
    print(
        json.dumps([f.model_dump(mode="json") for f in found], indent=1) if as_json else watch_summary(found)
    )
    return FADED if strict and any(finding.status == "faded" for finding in found) else 0


if __name__ == "__main__":
    raise SystemExit(main("watch"))
