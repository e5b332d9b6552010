"""Flags that several commands share. Defaults are None, and the real ones live with the settings."""

from argparse import ArgumentParser
from typing import Any, get_args

from agent.data.steps import Step

STEPS = get_args(Step)


def _group(parser: ArgumentParser, title: str, about: str) -> Any:
    return parser.add_argument_group(title, about).add_argument


def add_study_flags(parser: ArgumentParser) -> None:
    add_data_flags(parser)
    add_statistics_flags(parser)
    add = _group(parser, "proposer", "With no flag: a small model that runs on this machine.")
    add("--rounds", type=int, metavar="N", help="the number of rounds (default: 20)")
    add("--per-round", type=int, metavar="K", help="hypotheses a round (default: 4; embedded model: 2)")
    add("--goal", metavar="TEXT", help="what you want to learn; it steers a model, and the leads")
    add("--proposer", choices=["embedded", "endpoint", "search"], help="who proposes; search uses no model")
    add("--model", metavar="NAME", help="a model at an OpenAI-compatible endpoint, or a .gguf file")
    add("--base-url", metavar="URL", help="the endpoint (default: OPENAI_BASE_URL, else OpenAI)")
    add("--enrich", action="store_true", default=None, help="let the model write item columns from names")
    add(
        "--enrich-names",
        type=int,
        metavar="N",
        help="the names that it reads (default: 1,000; embedded: 200)",
    )
    add("--tool-calls", type=int, metavar="N", help="an endpoint's questions in each round (default: 20)")
    add("--context", type=int, metavar="TOKENS", help="what an endpoint can hold (default: 64,000 at most)")
    add("--reply-tokens", type=int, metavar="N", help="the longest reply (default: what a reply needs)")
    add("--timeout", type=float, metavar="SECONDS", help="how long to wait for one reply")
    add("--max-tokens", type=int, metavar="N", help="a number of tokens after which nothing more is asked")


def add_statistics_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("statistics").add_argument
    add("--alpha", type=float, help="the false discovery rate (default: 0.05)")
    add(
        "--min-lift",
        type=float,
        metavar="LIFT",
        help="the least lift worth a certificate or a finding (default: 1.1)",
    )
    add("--against", metavar="SCORES", help="your own ranker, as a file of user_id, item_id, score")
    add("--seed", type=int, help="varies proposals and the simulated shop, not who is tested (default: 0)")


def add_machine_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("machine").add_argument
    add("--workers", type=int, metavar="N", help="the number of threads (default: one a core)")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler that runs the tasks instead")


def add_output_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="DIR", help="the run's folder (default: runs/<id>)")
    add("--json", action="store_true", default=None, help="print what patterns.json holds, not the table")
    add("--quiet", action="store_true", default=None, help="show no progress")


def add_data_flags(
    parser: ArgumentParser, about: str = "With no --events or --table: a simulated shop."
) -> None:
    add = _group(parser, "data", about)
    add("--events", nargs="+", metavar="FILE", help="one row an event: CSV, Parquet, JSON, xlsx; or globs")
    add("--items", metavar="FILE", help="one row an item, with its attributes")
    add("--users", metavar="FILE", help="one row a user, with their attributes")
    add("--table", nargs="+", metavar="FILE", help="in place of events: one row a unit, in the same formats")
    add("--outcome", metavar="WHAT", help="a table's column; for events churn:90d, spend:90d or 'SQL:90d'")
    add(
        "--group-col", metavar="COL", help="a table's column whose rows are one unit, such as a customer's id"
    )
    add("--row-header", metavar="A,B,C", help="column names, if the table has no header")
    for role in ("user", "item", "time"):
        add(f"--{role}-col", metavar="COL", help=f"the {role} column's name or position from 0")
    for role in ("event", "item", "user"):
        add(f"--{role}-header", metavar="A,B,C", help=f"column names, if the {role}s file has no header")
    add("--holdout", metavar="RULE", help="last:N, basket, after:DATE or random (default: last:5)")
    add("--target", choices=["all", "new", "repeat"], help="which held-out items count (default: all)")
    add(
        "--min-gap",
        metavar="TIME",
        help="the least time before a holdout, such as 12h or 0 (default: the log's own pause)",
    )
    add("--where", metavar="SQL", help="keep only the events that meet this condition")
    add("--derive", action="append", metavar="NAME=SQL", help="add a column; may be repeated")
    add("--encoding", metavar="NAME", help="of text that is not Unicode: cp1252, or items=cp1252")
    add("--numbers", action="append", metavar="COL", help="read as a quantity; may be repeated")
    add("--categories", action="append", metavar="COL", help="read as labels; may be repeated")
    add("--as-is", action="append", choices=STEPS, help="leave out this step or safeguard; may be repeated")
    add("--decimal", choices=["point", "comma"], help="the decimal mark (default: detected)")
    add("--time-format", metavar="FORMAT", help="day-first, month-first, s, ms, excel, or like %%d.%%m.%%Y")
    add("--timezone", metavar="ZONE", help="the zone that hypotheses see (default: UTC)")


def add_applying_flags(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="RUN", help="a finished run's folder")
    add = parser.add_argument
    add("--workers", type=int, metavar="N", help="the number of threads (default: one a core)")
    parser.add_argument("--quiet", action="store_true", default=None, help="show no notes")
    add_data_flags(parser, 'For a newer log. What you leave out is as in the run; "" clears a setting.')


def add_ranking_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--at", metavar="DATE", help="rank for this date, from the events before it (default: the log's end)")
    add("--out", metavar="FILE", help="a .csv, .parquet or .jsonl file (default: print CSV)")
