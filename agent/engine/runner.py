"""Sets a loop up on a run folder, and sees it to its end."""

import os
import platform
import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from agent.cli.progress import Progress
from agent.data.dataset import Dataset
from agent.data.options import DataOptions
from agent.engine.executor import Executor, Threads
from agent.engine.loop import Loop
from agent.engine.opened import Ground, Survey
from agent.engine.options import Resources, RunOptions
from agent.errors import UserError
from agent.log.events import Provenance, Started
from agent.log.folder import interpreter_of, keep_interpreter, locked, new_folder
from agent.log.journal import LOG, PATTERNS, Disagreement, EndOfLog, Journal, holds_events
from agent.log.settings import Settings
from agent.log.state import Run
from agent.proposers.base import Proposer
from agent.proposers.endpoint.address import public_url
from agent.terminal import progress
from sandbox import Interpreter, SandboxError

VERSIONED = ("nxn-discover", "numpy", "scipy", "duckdb", "pyarrow", "wasmtime", "componentize-py", "openai")


def start(folder: Path, order: RunOptions, proposer: Proposer) -> Run:
    dataset, options, settings, resources = order.load(), order.data, order.settings, order.resources
    url = resources.base_url or os.environ.get("OPENAI_BASE_URL")
    survey = Survey.of(dataset, settings.rounds, options.holdout)
    interpreter = Interpreter.local(progress)
    provenance = Provenance(
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        sources=(order.sources.paths() or "frames") if order.sources else "shop",
        base_url=public_url(url) if url and settings.proposer == "endpoint" else None,
        max_tokens=resources.max_tokens,
        versions=_versions(),
        interpreter=interpreter.digest,
        choices=dataset.population.choices,
        dropped=dataset.population.dropped,
    )
    with closing(_executor(resources, folder)) as executor, locked(folder):
        new_folder(folder)  # Another process may have taken it while the data was read.
        with _resumable(folder):
            keep_interpreter(folder, interpreter)
            journal = Journal(folder, fresh=True, writing=True, watch=Progress(resources.quiet))
            journal.record(_started(survey, settings, options, provenance))
            return _finish(
                Ground.on(survey, interpreter, settings.seed), journal, executor, proposer, resources
            )


def follow(
    folder: Path, started: Started, dataset: Dataset, proposer: Proposer | None, resources: Resources
) -> Run:
    """Recompute what the log holds. With a proposer, go on from there; without, that is a replay."""
    if dataset.population.digest != started.data_digest:
        raise Disagreement(
            f"The data is not what {folder} was run on: its hash is {dataset.population.digest[:12]}, "
            f"not {started.data_digest[:12]}. Name the original with --events, --items and --users."
        )
    settings, options = started.settings, started.data_options
    survey = Survey.of(dataset, settings.rounds, options.holdout)
    ground = Ground.on(survey, interpreter_of(folder, started.provenance.interpreter), settings.seed)
    journal = Journal(folder, fresh=False, writing=proposer is not None, watch=Progress(resources.quiet))
    journal.record(_started(survey, settings, options, started.provenance))
    with closing(_executor(resources, folder)) as executor:
        if proposer is None:
            return _replay(ground, journal, executor)
        with _resumable(folder):
            return _finish(ground, journal, executor, proposer, resources)


def _replay(ground: Ground, journal: Journal, executor: Executor) -> Run:
    run, patterns = journal.run, journal.run.path / PATTERNS
    try:
        Loop(ground, run.started.settings, journal, executor, None).run()
    except EndOfLog:
        # Nothing tells a stopped run from a log whose last lines were cut off, so neither passes.
        raise UserError(
            f"All {len(run.events)} events agree, but the log ends before the run does: it was stopped, "
            f"or cut short. Finish it with: {_resume_command(run.path)}"
        ) from None
    if patterns.exists() and patterns.read_text("utf-8", "replace") != run.patterns_json():
        raise Disagreement(
            f"{patterns} is not what the log gives. Write it again with: {_resume_command(run.path)}"
        )
    return run


def _finish(
    ground: Ground, journal: Journal, executor: Executor, proposer: Proposer, resources: Resources
) -> Run:
    Loop(ground, journal.run.started.settings, journal, executor, proposer, resources.max_tokens).run()
    if resources.report:
        from agent.reporting.report.page import write_report

        write_report(journal.run)
    return journal.run


def _resume_command(folder: Path) -> str:
    return f"nxn discover --resume {shlex.quote(str(folder))}"


@contextmanager
def _resumable(folder: Path) -> Iterator[None]:
    def remedy() -> str:
        if not holds_events(folder / LOG):
            return "The run had not begun: start it again."
        return f"Nothing is lost. Go on with: {_resume_command(folder)}"

    try:
        yield
    except Disagreement:
        raise
    except (UserError, SandboxError) as error:
        raise UserError(f"{error}\n{remedy()}") from None
    except OSError as error:
        cause = error.strerror or error
        raise UserError(f"Cannot write to {folder}: {cause}. Make room, or move it.\n{remedy()}") from None
    except KeyboardInterrupt:
        raise KeyboardInterrupt(remedy()) from None


def _started(survey: Survey, settings: Settings, options: DataOptions, provenance: Provenance) -> Started:
    return Started(
        settings=settings,
        data_options=options,
        data_digest=survey.vault.population.digest,
        users=survey.profile.users,
        items=survey.profile.items,
        few_repeats=survey.profile.few_repeats,
        schedule=survey.vault.schedule,
        provenance=provenance,
    )


def _executor(resources: Resources, folder: Path) -> Executor:
    if resources.cluster is None:
        return Threads(resources.workers)
    from agent.engine.cluster import Cluster

    return Cluster(resources.cluster, folder)


def _versions() -> dict[str, str]:
    found = {name: d.version for name in VERSIONED for d in metadata.distributions(name=name)}
    return {"python": platform.python_version(), **found}
