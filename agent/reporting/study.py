"""A study over time, in the words that the summary, `watch` and the report share."""

import shlex
from dataclasses import dataclass
from datetime import date

from agent.data.records import Record
from agent.engine.carry import found_in
from agent.log.patterns import Interval, Pattern
from agent.log.state import Run
from agent.reporting.report.wording import counted
from certifier.watch import Status


class WatchedFinding(Record):
    """One entry of `nxn watch --json`."""

    name: str
    claim: str
    status: Status
    lift_then: float | None
    """What it added to the baseline and the other findings, when it was found."""
    lift_now: float | None = None
    """The same in the latest period that it was watched on."""
    lift_now_interval: Interval | None = None
    users: int = 0
    """The units of that period that were in its scope."""
    until: date | None = None
    """That period's end."""
    e_holds: float = 1
    e_faded: float = 0
    """The evidence for each status. It takes 1/α."""


@dataclass(frozen=True)
class Moment:
    """A point on a finding's timeline."""

    when: str
    status: str
    lift: float | None
    interval: Interval | None


def watched_findings(run: Run) -> list[WatchedFinding]:
    entries = []
    for finding in run.findings:
        entry = WatchedFinding(
            name=finding.name, claim=finding.claim, status="too-early", lift_then=finding.added_lift
        )
        for look in (look for look in run.looks if finding.name in look.findings):
            seen, dates = look.findings[finding.name], look.extent.dates
            figures = {"lift_now": seen.lift, "lift_now_interval": seen.lift_interval, "users": seen.units}
            evidence = {"e_holds": sum(seen.watch.holds), "e_faded": sum(seen.watch.faded)}
            when = {"status": seen.status, "until": dates[1].date() if dates else None}
            entry = entry.model_copy(update={**figures, **evidence, **when})
        entries.append(entry)
    return entries


def timeline(run: Run, finding: Pattern) -> list[Moment]:
    """Empty until the study has gone on, or the finding has been watched."""
    found = found_in(run, finding)
    when = f"{found.until:%Y-%m-%d}" if found.until else f"Step {found.step}"
    moments = [Moment(when, "found", finding.added_lift, finding.added_lift_interval)]
    for number, look in enumerate(run.looks, 1):
        if seen := look.findings.get(finding.name):
            when = f"{look.extent.dates[1]:%Y-%m-%d}" if look.extent.dates else f"Watch {number}"
            moments.append(Moment(when, seen.status.replace("-", " "), seen.lift, seen.lift_interval))
    return moments if moments[1:] or run.started.step else []


def study_lines(run: Run) -> list[str]:
    """Which step of a study this is, and which run on these users."""
    started, compared, lines = run.started, run.compared, []
    noun = started.outcome.noun if started.outcome else "user"
    if step := started.step:
        new = counted(started.users - started.schedule.open, noun)
        lines.append(
            f"Step {step.number} of a study: it goes on from {step.earlier}, and tests on the new "
            f"outcomes of {new}. The false discovery rate holds over all its steps."
            if step.number > 1
            else f"The hypotheses of {step.earlier} are tested afresh, on the new outcomes of {new}: that "
            "run's evidence was not fresh, or came from another release."
        )
    if compared:
        first = f"the first is the folder “{compared.first}” beside it"
        lines.append(f"This is run {compared.runs + 1} on these {noun}s; {first}.")
    if compared and not (run.finished and all(pattern.fresh for pattern in run.patterns)):
        flag = "--table" if started.outcome and started.outcome.source == "table" else "--events"
        lines[-1] += (
            " Trying again can get lucky, so a result that the first run lacks is not fresh, and has no "
            f"guarantee. For new evidence: nxn discover --continue {shlex.quote(str(run.path))} {flag} NEWER"
        )
    return lines
