"""Which data a run is about, and how to recompute it."""

import shlex
from pathlib import Path

from agent.engine import method
from agent.log.state import Run
from agent.reporting.findings import nouns_of
from agent.reporting.report.wording import counted


def data_line(run: Run) -> str:
    started, extent = run.started, run.started.provenance.extent
    sources = started.provenance.sources
    names = "A simulated shop" if sources == "shop" else "Data frames"
    if isinstance(sources, dict):
        files = [_short(Path(path)) for paths in sources.values() for path in paths]
        names = ", ".join(files[:3]) + (f" and {counted(len(files) - 3, 'more file')}" if files[3:] else "")
    dates = f"{extent.dates[0]:%Y-%m-%d} to {extent.dates[1]:%Y-%m-%d}" if extent and extent.dates else ""
    units = counted(started.users - (started.schedule.open if started.step else 0), nouns_of(run)[0])
    items = "" if started.outcome else counted(started.items, "item")
    return " · ".join(filter(None, [names, dates, units, items]))


def files_of(run: Run) -> dict[str, list[str]]:
    """By flag."""
    provenance = run.started.provenance
    files = dict(provenance.sources) if isinstance(provenance.sources, dict) else {}
    return files | ({"against": provenance.against} if provenance.against else {})


def replay_of(run: Run) -> tuple[str, str]:
    """The command, and what it needs."""
    started, folder = run.started, str(run.path.resolve())
    provenance, command = started.provenance, f"nxn replay {shlex.quote(folder)}"
    if not run.finished:
        return f"nxn discover --resume {shlex.quote(folder)} && {command}", "A run must be finished first."
    needs = "It needs the run's folder and the files above, unchanged. Name any that has moved with its flag."
    if provenance.sources == "frames" or (started.against and not provenance.against):
        given = "table=table" if started.outcome and started.outcome.source == "table" else "events"
        given += "".join(
            f", {role}={role}" for role in ("items", "users") if role in provenance.reading.formats
        )
        given = given if provenance.sources == "frames" else ""
        given = ", ".join(
            filter(None, [given, "against=scores" * bool(started.against and not provenance.against)])
        )
        command, needs = f"agent.replay_run({folder!r}, {given})", "In Python, with the same data frames."
    elif provenance.sources == "shop":
        needs = "It needs the run's folder, and no other file."
    if started.method != method.VERSION:
        needs += f" Use nxn-discover {provenance.versions.get('nxn-discover', 'of its day')}, which made it."
    return command, needs


def _short(path: Path) -> str:
    """A pattern says little without its folder."""
    return f"{path.parent.name}/{path.name}" if "*" in path.name else path.name
