"""Finds the runs beside this one that have opened its users: running again is no new evidence."""

from contextlib import suppress
from pathlib import Path

from agent.errors import UserError
from agent.log.events import Compared, Opening, Started, reserve_opened
from agent.log.journal import LOG, Journal, first_event, load_run
from agent.log.state import Run, digest_of, result_of


def compare(journal: Journal) -> None:
    """Log them, if there are any that the log does not know of."""
    if isinstance(logged := journal.upcoming, Compared):
        journal.record(logged)
    elif journal.is_live and (found := _compared(journal.run)) and found != journal.run.compared:
        journal.record(found)


def _compared(run: Run) -> Compared | None:
    started, own, others = run.started, run.path.resolve(), list[Run]()
    for log in sorted(own.parent.glob(f"*/{LOG}")):
        with suppress(UserError, OSError):  # Someone else's, or damaged.
            if log.parent.resolve() != own and _same_users(started, first_event(log)):
                other = load_run(log.parent)
                others += [other] * _came_first(other, started)
    if not others:
        return None
    whole = [other for other in others if reserve_opened(other.earlier + other.events)]
    first = min(whole or others, key=lambda other: (other.started.provenance.time, _written(other.path)))
    asked_alike = _question(first.started) == _question(started)
    # Of a hypothesis and its duplicate, the first has the result.
    results = {digest_of(p.code): result_of(p) for p in reversed(first.patterns) if asked_alike}
    # With no round banks, this run's reserve begins among another's.
    opened = bool(whole) or not started.schedule.round_banks
    return Compared(runs=len(others), first=first.path.name, reserve_opened=opened, results=results)


def _question(started: Started) -> tuple[object, ...]:
    """With another filter or bar, the same code makes another claim."""
    return started.data_options, started.settings.min_lift, started.settings.alpha


def _same_users(ours: Started, theirs: Started) -> bool:
    own, other = ours.provenance.extent, theirs.provenance.extent
    return (
        own.shares_rows(other) if own and other else not ours.step and ours.data_digest == theirs.data_digest
    )


def _came_first(other: Run, started: Started) -> bool:
    banks = [event for event in other.earlier + other.events if isinstance(event, Opening)]
    began_first = other.started.provenance.time <= started.provenance.time
    return any(bank.reserve or began_first for bank in banks)


def _written(folder: Path) -> float:
    return (folder / LOG).stat().st_mtime
