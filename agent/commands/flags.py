"""Flags that several commands share. Defaults are None, and the real ones live with the settings."""

from argparse import ArgumentParser


def add_proposer_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "proposer", "With no flag: a small model that runs on this machine."
    ).add_argument
    add("--rounds", type=int, metavar="N", help="the number of rounds (default: 20)")
    add("--per-round", type=int, metavar="K", help="hypotheses a round (default: 4; embedded model: 2)")
    add("--goal", metavar="TEXT", help="what you want to learn, for the model")
    add("--proposer", choices=["embedded", "endpoint", "search"], help="who proposes; search uses no model")
    add("--model", metavar="NAME", help="a model at an OpenAI-compatible endpoint, or a .gguf file")
    add("--base-url", metavar="URL", help="the endpoint (default: OPENAI_BASE_URL, else OpenAI)")
    add("--max-tokens", type=int, metavar="N", help="a number of tokens after which nothing more is asked")


def add_statistics_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("statistics").add_argument
    add("--alpha", type=float, help="the false discovery rate (default: 0.05)")
    add("--min-lift", type=float, metavar="LIFT", help="the least lift worth a certificate (default: 1.1)")
    add("--seed", type=int, help="the seed of every random choice (default: 0)")


def add_machine_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("machine").add_argument
    add("--workers", type=int, metavar="N", help="the number of threads (default: one a core)")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler that runs the tasks instead")


def add_output_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="DIR", help="the run's folder (default: runs/<id>)")
    add("--json", action="store_true", default=None, help="print what patterns.json holds, not the table")
    add("--quiet", action="store_true", default=None, help="show no progress")
