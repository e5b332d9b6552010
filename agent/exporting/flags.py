"""The flags that `recommend` and `export` share."""

from argparse import ArgumentParser

from agent.commands.data_flags import add_data_flags


def add_applying_flags(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="RUN", help="a finished run's folder")
    parser.add_argument(
        "--workers", type=int, metavar="N", help="the number of threads (default: one a core)"
    )
    parser.add_argument("--quiet", action="store_true", default=None, help="show no notes")
    add_data_flags(parser)
    data = next(group for group in parser._action_groups if group.title == "data")
    data.description = 'For a newer log. What you leave out is as in the run; "" clears a setting.'
