"""The discovery loop: a model proposes, the data certifies."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from agent.errors import UserError

if TYPE_CHECKING:
    from agent.api import replay_run, resume_run, run
    from agent.log.journal import load_run
    from agent.reporting.exports.applied import apply_run
    from agent.reporting.report.page import write_report

# Imported on first use, so that `--help` need not wait for NumPy.
_HOMES = {
    "apply_run": "reporting.exports.applied",
    "load_run": "log.journal",
    "replay_run": "api",
    "resume_run": "api",
    "run": "api",
    "write_report": "reporting.report.page",
}

__all__ = ["UserError", "apply_run", "load_run", "replay_run", "resume_run", "run", "write_report"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'agent' has no attribute {name!r}")
    return getattr(import_module(f"agent.{_HOMES[name]}"), name)
