"""The flags that say where a log is and how to read it."""

from argparse import ArgumentParser


def add_data_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "data", "With no --events: a simulated shop with planted rules."
    ).add_argument
    add(
        "--events",
        nargs="+",
        metavar="FILE",
        help="one row an event: CSV, Parquet, JSON Lines, xlsx; or globs",
    )
    add("--items", metavar="FILE", help="one row an item, with its attributes")
    add("--users", metavar="FILE", help="one row a user, with their attributes")
    for role in ("user", "item", "time"):
        add(
            f"--{role}-col",
            metavar="COL",
            help=f"the {role} column's name or position from 0 (default: found)",
        )
    for role in ("event", "item", "user"):
        add(f"--{role}-header", metavar="A,B,C", help=f"column names, if the {role}s file has no header")
    add("--holdout", metavar="RULE", help="last:N, basket, after:DATE or random (default: last:5)")
    add("--target", choices=["all", "new", "repeat"], help="which held-out items count (default: all)")
    add("--min-gap", metavar="TIME", help="the least time between history and holdout, such as 12h")
    add("--where", metavar="SQL", help="keep only the events that meet this condition")
    add("--derive", action="append", metavar="NAME=SQL", help="add a column; may be repeated")
    add("--encoding", metavar="NAME", help="of text files (default: detected)")
    add("--decimal", choices=["point", "comma"], help="the decimal mark (default: detected)")
    add("--time-format", metavar="FORMAT", help="day-first, month-first, s, ms, excel, or like %%d.%%m.%%Y")
    add("--timezone", metavar="ZONE", help="the zone that hypotheses see (default: UTC)")
