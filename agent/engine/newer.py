"""Reads a newer export beside a study's earlier data, which is opened. Only the rest is sealed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from agent.data.dataset import Dataset
from agent.data.extent import Extent
from agent.data.load import EventLog, load
from agent.data.options import DataOptions, Sources, source_parts
from agent.data.partitions import Reader
from agent.data.read import parts_of
from agent.data.reading import Reading
from agent.data.row_sample import Written
from agent.data.rows import open_rows
from agent.data.tables import expected_events
from agent.engine.options import RunOptions, cut_log, logged_sources
from agent.errors import NothingNew, UserError
from agent.hypotheses.evaluator import Units
from agent.log.patterns import Proposal
from agent.log.state import Run
from agent.log.study import SourceNames
from agent.tasks.base import Task
from agent.tasks.rows.table import load_table
from sandbox import InvalidHypothesis
from sandbox.failure import written_in


@dataclass(frozen=True)
class Newer:
    sources: Sources
    """The newer export, after any earlier ones that it does not repeat."""
    dataset: Dataset
    after: int | None = None
    parts: tuple[int, ...] = ()
    """These two are as in `StudyStep`."""

    @property
    def extent(self) -> Extent:
        assert self.dataset.extent
        return self.dataset.extent


def extent_of(run: Run) -> Extent:
    """An earlier release logged none, so its data is read again."""
    started = run.started
    if started.provenance.extent:
        return started.provenance.extent
    with suppress(UserError):
        dataset = RunOptions.logged(started, Sources(), {}).load()
        if dataset.extent and dataset.population.digest == started.data_digest:
            return dataset.extent
    raise UserError(
        f"{run.path} is from an earlier release, and only its own data can show where it ended. "
        "Put those files back as they were, and give the newer export another name."
    )


def read_newer(
    run: Run, seen: Extent, names: SourceNames, named: Sources, data: DataOptions, reader: Reader
) -> Newer:
    """`names` are the files that gave `seen`."""
    started = run.started
    provenance = started.provenance.model_copy(update={"sources": names})
    sources = logged_sources(started.model_copy(update={"provenance": provenance}), **vars(named))
    earlier = names if isinstance(names, dict) else {}
    if sources.table is not None:
        newer = _newer_table(seen, earlier.get("table", []), sources, data)
    else:
        sources, log = _newer_log(seen, earlier.get("events", []), sources, data, reader)
        newer = Newer(sources, cut_log(log, data, seen.end), seen.end)
    _check_columns(seen, newer.extent, kinds=True)
    population = newer.dataset.population
    if population.earlier == len(population.user_ids):
        raise NothingNew("Nothing is new: no unit has an outcome that the study has not seen.")
    for column in (c for c in population.reading.columns if not c.identifier):
        was = next(
            (c for c in provenance.reading.columns if (c.table, c.name) == (column.table, column.name)),
            column,
        )
        if was.identifier and any(written_in(f.code, was.identifier) for f in run.findings_in_use):
            raise UserError(f"A finding reads the column {column.name}, which is now {column.words()}.")
    return newer


def check_runs(findings: Sequence[Proposal], task: Task, units: Units) -> None:
    """Code that fails would look like a rule that nobody follows."""
    for finding in findings:
        try:
            task.evaluator.restrict_checked(finding.code, units)
        except InvalidHypothesis as error:
            raise UserError(
                f"The finding {finding.name} cannot run on the newer data: {str(error).rstrip('.')}. "
                "Give the data the columns that the run had."
            ) from None


def _newer_log(
    seen: Extent, earlier: list[str], sources: Sources, data: DataOptions, reader: Reader
) -> tuple[Sources, EventLog]:
    assert seen.dates
    log, last = load(sources, data, after=seen.end, reader=reader), seen.dates[1]
    _check_columns(seen, log.extent, kinds=False)
    if stretch := seen.first_rewritten(log.extent):
        first, stop = (last + timedelta(microseconds=time - seen.end) for time in stretch)
        raise UserError(
            f"History was rewritten: from {first:%Y-%m-%d %H:%M} to {stop:%Y-%m-%d %H:%M}, the events are "
            f"not those that the study saw. Export only the events after {last}, or start a new run."
        )
    if log.extent.end <= seen.end:
        raise NothingNew(f"Nothing is new: the study has seen the events up to {last}, and none is later.")
    if log.extent.start <= seen.start + (1 << seen.scale if log.rest else 0):
        return sources, log
    if _are_there(earlier, data):
        joined = replace(sources, events=[*earlier, *source_parts(sources.events)])
        overlaps = seen.overlaps or log.extent.start <= seen.end
        try:
            whole = load(joined, data, after=seen.end, reader=reader, overlaps=overlaps)
        except UserError as error:
            raise UserError(
                "The newer export does not read as one log with the earlier files, which hold the histories. "
                f"Save it as those were, or export the whole log again. The cause: {error}"
            ) from None
        if whole.extent.start < log.extent.start and not seen.first_rewritten(whole.extent):
            return joined, whole
    reader.notify("The earlier files are gone or have changed, so histories begin with the newer export.")
    return sources, log


def _are_there(files: list[str], data: DataOptions) -> bool:
    with suppress(UserError):
        return bool(parts_of(files, expected_events(data)))
    return False


def _newer_table(seen: Extent, earlier: list[str], sources: Sources, data: DataOptions) -> Newer:
    def begins_as_seen(source: object) -> tuple[bool, int]:
        raw = open_rows(source, data, reading := Reading())
        return Written(raw, reading.keys, seen.parts).digest(seen.parts[-1]) == seen.digest, len(raw)

    appended, rows = begins_as_seen(sources.table)
    if appended and rows == seen.parts[-1]:
        raise NothingNew("Nothing is new: the table has the rows that the study has seen.")
    if not appended:
        found = False
        with suppress(UserError):
            found = begins_as_seen(earlier) == (True, seen.parts[-1])
        if not found:
            raise UserError(
                "The earlier table is gone or was rewritten, so there is no telling which rows are new. "
                "Name it first, as it was: --table EARLIER NEWER."
            )
        sources = Sources(table=[*earlier, *source_parts(sources.table)])
    return Newer(sources, load_table(sources.table, data, seen.parts), parts=seen.parts)


def _check_columns(seen: Extent, newer: Extent, kinds: bool) -> None:
    """One period may be too short to show a column's kind."""
    now = {name.casefold(): kind for name, kind in newer.columns.items()}
    for name, was in seen.columns.items():
        if was and name.casefold() not in now:
            raise UserError(f"A column has changed: the newer data lacks the {name}. Export it as before.")
        if kinds and was and (kind := now[name.casefold()] or was) != was:
            raise UserError(
                f"A column has changed: the {name} was {was}, and is now {kind}. "
                "Export it as before, or set its kind with --numbers or --categories."
            )
