"""The discovery loop: a model proposes, the data certifies.

The names are imported on first use, so that `--help` need not wait for NumPy.
"""

from agent.errors import UserError
lazy from agent.api import apply_run, continue_run, replay_run, resume_run, run, watch_run
lazy from agent.log.journal import load_run
lazy from agent.log.state import Run
lazy from agent.reporting.exports.applied import Applied
lazy from agent.reporting.report.page import write_report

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
