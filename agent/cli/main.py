"""`nxn NAME` and `python -m agent.NAME`."""

import io
import os
import signal
import sys
import threading
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

from agent.cli.config import with_config
from agent.cli.memory import economise, shortage
from agent.errors import UserError
from agent.terminal import progress
lazy from sandbox import SandboxError

COMMANDS = ["discover", "certify", "watch", "describe", "replay", "report"]
COMMANDS += ["recommend", "score", "predict", "export"]


def main(command: str | None = None) -> int:
    if threading.current_thread() is threading.main_thread():  # So that temporary files are removed.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _dispatch(([command] if command else []) + sys.argv[1:])
    except KeyboardInterrupt as interrupt:
        progress(f"\nStopped. {interrupt}")
        return 130
    except Exception as error:
        if not (words := shortage(error)):
            raise
        progress(f"error: {words}")
        return 1


def _dispatch(words: list[str]) -> int:
    """Each command is a module of `agent` with a docstring, `add_flags(parser)` and `execute(flags)`."""
    top = ArgumentParser(prog="nxn", description="Find what drives your users' next choices, and certify it.")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"agent.{name}")
        about = module.__doc__
        parser = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        module.add_flags(parser)
        parser.add_argument("--config", metavar="FILE", help="a TOML file of these flags; typed flags win")
    arguments = vars(top.parse_args(words))
    name = arguments.pop("command")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Tasks already use every core, and BLAS threads would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    # `python -m` looks in the working folder first, where a user's `sandbox.py` would shadow ours.
    if Path(__file__).parents[2] != Path.cwd():
        sys.path.sort(key=lambda entry: Path(entry).resolve() == Path.cwd())

    economise()

    code = None
    try:
        typed = {flag: value for flag, value in arguments.items() if value is not None}
        code = import_module(f"agent.{name}").execute(with_config(typed, name, commands.choices))
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (UserError, SandboxError, OSError) as error:
        progress(f"error: {shortage(error) or error}")
        return 1
    return code or 0
