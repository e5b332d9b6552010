"""Test hypotheses of your own, with no model."""

from argparse import ArgumentParser
from typing import Any

from agent.cli.flags import add_data_flags, add_machine_flags, add_output_flags, add_statistics_flags
from agent.cli.main import main
from agent.errors import UserError
from agent.terminal import printable
lazy from agent.api import run
lazy from agent.cli.summary import summary, verdict_lines
lazy from agent.engine.paper import certify_by_paper
lazy from agent.log.state import as_json_list


def add_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE.py", help="each defines apply(x), and perhaps in_scope(x)")
    add("--method", choices=["sequential", "paper"], help="paper is the published Algorithm 1")
    add("--tau", type=float, help="the paper method's diversity threshold (default: 0.1)")
    for add_group in (add_data_flags, add_statistics_flags, add_output_flags, add_machine_flags):
        add_group(parser)


def execute(flags: dict[str, Any]) -> None:
    as_json, files = flags.pop("json", False), flags.pop("files")
    for data in {"events", "table"} & set(flags):  # Each takes every word after it, the hypotheses too.
        files += [path for path in flags[data] if path.endswith(".py")]
        flags[data] = [path for path in flags[data] if path not in files] or None
    if flags.pop("method", None) == "paper":
        patterns = certify_by_paper(files, **flags)
        print(as_json_list(patterns) if as_json else printable("\n".join(verdict_lines(patterns))))
        return
    if "tau" in flags:
        raise UserError("--tau belongs to --method paper. Add that, or leave --tau out.")

    result = run(hypotheses=files, **flags)
    print(result.patterns_json() if as_json else summary(result))


if __name__ == "__main__":
    raise SystemExit(main("certify"))
