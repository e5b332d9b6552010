"""The discovery loop: a model proposes, the data certifies."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from agent.errors import UserError

if TYPE_CHECKING:
    from agent.api import apply_run, continue_run, replay_run, resume_run, run, watch_run
    from agent.log.journal import load_run
    from agent.log.state import Run
    from agent.reporting.exports.applied import Applied
    from agent.reporting.report.page import write_report

__all__ = ["Applied", "Run", "UserError"]
__all__ += [
    "apply_run",
    "continue_run",
    "load_run",
    "replay_run",
    "resume_run",
    "run",
    "watch_run",
    "write_report",
]


def __getattr__(name: str) -> Any:
    """The names are imported on first use, so that `--help` need not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'agent' has no attribute {name!r}")
    home = "agent.reporting.report.page" if name == "write_report" else "agent.api"
    return getattr(import_module(home), name)


def __dir__() -> list[str]:
    return __all__
