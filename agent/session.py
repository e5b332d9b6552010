"""Sets a loop up on a run folder, and sees it to its end."""

import os
import platform
import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from agent.data.dataset import Dataset
from agent.data.options import DataOptions
from agent.errors import UserError
from agent.events import Provenance, Started
from agent.executor import Executor, Threads
from agent.folder import interpreter_of, keep_interpreter, locked, new_folder
from agent.ground import Ground, Survey
from agent.journal import PATTERNS, Disagreement, EndOfLog, Journal
from agent.loop import Loop
from agent.order import Means, Order
from agent.progress import Progress
from agent.proposers.address import public_url
from agent.proposers.base import Proposer
from agent.settings import Settings
from agent.state import Run
from agent.terminal import progress
from sandbox import Interpreter

VERSIONED = ("nxn-discover", "numpy", "scipy", "duckdb", "pyarrow", "wasmtime", "componentize-py", "openai")


def start(folder: Path, order: Order, proposer: Proposer) -> Run:
    dataset, options, settings, means = order.load(), order.data, order.settings, order.means
    url = means.base_url or os.environ.get("OPENAI_BASE_URL")
    survey = Survey.of(dataset, settings.rounds, options.holdout)
    interpreter = Interpreter.local(progress)
    provenance = Provenance(
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        sources=(order.sources.paths() or "frames") if order.sources else "shop",
        base_url=public_url(url) if url and settings.proposer == "endpoint" else None,
        max_tokens=means.max_tokens,
        versions=_versions(),
        interpreter=interpreter.digest,
        choices=dataset.population.choices,
        dropped=dataset.population.dropped,
    )
    with closing(_executor(means, folder)) as executor, locked(folder):
        new_folder(folder)  # Another process may have taken it while the data was read.
        keep_interpreter(folder, interpreter)
        journal = Journal(folder, fresh=True, writing=True, watch=Progress(means.quiet))
        journal.record(_started(survey, settings, options, provenance))
        ground = Ground.on(survey, interpreter, settings.seed)
        return _finish(ground, journal, executor, proposer, means)


def follow(folder: Path, started: Started, dataset: Dataset, proposer: Proposer | None, means: Means) -> Run:
    """Recompute what the log holds. With a proposer, go on from there; without, that is a replay."""
    if dataset.population.digest != started.data_digest:
        raise Disagreement(
            f"The data is not what {folder} was run on: its hash is {dataset.population.digest[:12]}, "
            f"not {started.data_digest[:12]}. Name the original with --events, --items and --users."
        )
    settings, options = started.settings, started.data_options
    survey = Survey.of(dataset, settings.rounds, options.holdout)
    ground = Ground.on(survey, interpreter_of(folder, started.provenance.interpreter), settings.seed)
    journal = Journal(folder, fresh=False, writing=proposer is not None, watch=Progress(means.quiet))
    journal.record(_started(survey, settings, options, started.provenance))
    with closing(_executor(means, folder)) as executor:
        if proposer is not None:
            return _finish(ground, journal, executor, proposer, means)
        try:
            Loop(ground, settings, journal, executor, None).run()
        except EndOfLog:
            return journal.run
    if journal.upcoming is not None:
        raise journal.disagreement("the run had finished")
    if (folder / PATTERNS).exists() and (folder / PATTERNS).read_text("utf-8") != journal.run.patterns_json():
        raise Disagreement(
            f"{folder / PATTERNS} is not what the log gives. `nxn discover --resume` writes it again."
        )
    return journal.run


def _finish(ground: Ground, journal: Journal, executor: Executor, proposer: Proposer, means: Means) -> Run:
    with _resumable(journal.run.path):
        Loop(ground, journal.run.started.settings, journal, executor, proposer, means.max_tokens).run()
        if means.report:
            from agent.reporting.page import write_report

            write_report(journal.run)
    return journal.run


@contextmanager
def _resumable(folder: Path) -> Iterator[None]:
    remedy = f"Nothing is lost. Go on with: nxn discover --resume {shlex.quote(str(folder))}"
    try:
        yield
    except Disagreement:
        raise
    except UserError as error:
        raise UserError(f"{error}\n{remedy}") from None
    except OSError as error:
        raise UserError(
            f"Cannot write to {folder}: {error.strerror or error}. Make room.\n{remedy}"
        ) from None
    except KeyboardInterrupt:
        raise KeyboardInterrupt(remedy) from None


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


def _executor(means: Means, folder: Path) -> Executor:
    if means.cluster is None:
        return Threads(means.workers)
    from agent.cluster import Cluster

    return Cluster(means.cluster, folder)


def _versions() -> dict[str, str]:
    found = {name: d.version for name in VERSIONED for d in metadata.distributions(name=name)}
    return {"python": platform.python_version(), **found}
