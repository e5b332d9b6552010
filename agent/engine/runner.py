"""Sets a loop up on a run folder, and sees it to its end."""

import os
import platform
import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from datetime import UTC, datetime
from functools import partial
from importlib import metadata
from pathlib import Path

from agent.data.dataset import Dataset
from agent.data.options import Sources
from agent.data.pairs import read_pairs
from agent.engine import method
from agent.engine.conversation import Conversation, is_barren
from agent.engine.enrich import enrich, plan_enrichment
from agent.engine.executor import Executor, Threads
from agent.engine.findings.items import ItemAnalyst
from agent.engine.ledger import remaining_schedule, schedule_for
from agent.engine.loop import Loop
from agent.engine.newer import check_runs
from agent.engine.options import Resources, RunOptions, source_names
from agent.engine.vault import SCREENED_UNITS, SUMMARISED_UNITS, Vault
from agent.errors import UserError
from agent.log.events import Against, Enriched, Provenance, Schedule, Started, Weights, reserve_opened
from agent.log.folder import INTERPRETER, interpreter_of, locked, new_folder
from agent.log.journal import LOG, Disagreement, Journal, Watch, holds_events
from agent.log.state import Run
from agent.proposers.base import Proposer
from agent.proposers.endpoint.address import public_url
from agent.tasks.next_items.against import Scores, scores_of
from agent.terminal import progress
from sandbox import Interpreter, SandboxError
lazy from agent.engine.cluster import Cluster

VERSIONED = ("nxn-discover", "numpy", "scipy", "duckdb", "pyarrow", "wasmtime", "componentize-py", "openai")


def start(
    folder: Path, options: RunOptions, proposer: Proposer, watch: Watch, dataset: Dataset | None = None
) -> Run:
    """`dataset` is what `options` would load, if that has been done."""
    with closing(_executor(options.resources, folder)) as executor:
        return _start(folder, options, proposer, watch, dataset or options.load(executor.workplace), executor)


def _start(
    folder: Path, options: RunOptions, proposer: Proposer, watch: Watch, dataset: Dataset, executor: Executor
) -> Run:
    settings, resources = options.settings, options.resources
    url = resources.base_url or os.environ.get("OPENAI_BASE_URL")
    vault = Vault(dataset, schedule_for(dataset.population, settings.rounds))
    if settings.enrich:
        plan_enrichment(dataset.population, settings)  # Data with no names is refused before a run begins.
    against, interpreter = _against(options, vault), Interpreter.local(progress)
    provenance = Provenance(
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        sources=source_names(options.sources),
        against=None if against is None else (Sources(options.against).paths() or {}).get("events"),
        base_url=public_url(url) if url and settings.proposer == "endpoint" else None,
        max_tokens=resources.max_tokens,
        context=resources.context,
        versions=_versions(),
        interpreter=interpreter.digest,
        reading=dataset.population.reading,
        extent=dataset.extent,
    )
    with locked(folder):
        new_folder(folder)  # Another process may have taken it while the data was read.
        with resumable(folder):
            interpreter.save(folder / INTERPRETER)
            conversation = Conversation(Journal(folder, None, True, watch), proposer, resources.max_tokens)
            return _run(vault, interpreter, executor, conversation, options, provenance, against)


def follow(logged: Run, options: RunOptions, proposer: Proposer | None, watch: Watch) -> Run:
    """Recompute what the log holds. With a proposer, go on from there; without, that is a replay.

    Under another method or other settings the run starts again, and keeps its replies and opened banks.
    So does one whose model has given nothing of use, but it asks anew.
    """
    with closing(_executor(options.resources, logged.path)) as executor:
        return _follow(logged, options, proposer, watch, executor)


def _follow(
    logged: Run, options: RunOptions, proposer: Proposer | None, watch: Watch, executor: Executor
) -> Run:
    try:
        dataset = options.load(executor.workplace)
    except UserError as error:
        raise UserError(
            f"{error} If the data has moved, name it: --events, --items, --users or --table."
        ) from None
    folder, started, population = logged.path, logged.started, dataset.population
    if population.digest != started.data_digest:
        raise Disagreement(
            f"The data is not what {folder} was run on: its hash is {population.digest[:12]}, "
            f"not {started.data_digest[:12]}. Name the original with --events (--items, --users) or --table."
        )
    if started.method != method.VERSION and options.sources and options.sources.table is not None:
        raise UserError(f"{folder} placed its rows as this release does not. Start the run again.")
    earlier, provenance = logged.earlier, started.provenance
    stuck = proposer is not None and not reserve_opened(earlier + logged.events) and is_barren(logged.events)
    if stuck or (started.method, started.settings) != (method.VERSION, options.settings):
        earlier = earlier + logged.events
        today = {"versions": _versions(), "reading": population.reading, "extent": dataset.extent}
        provenance = provenance.model_copy(update=today)
    vault = Vault(dataset, remaining_schedule(population, started.settings.rounds, earlier))
    against = _against(options, vault)
    if against and started.against and against[1].digest != started.against.digest:
        raise Disagreement(
            f"These are not the scores that {folder} was run against. Name those with --against."
        )
    interpreter, resources = interpreter_of(folder, provenance.interpreter), options.resources
    journal = Journal(folder, len(earlier), proposer is not None, watch)
    with resumable(folder) if proposer else nullcontext():
        conversation = Conversation(journal, proposer, resources.max_tokens)
        return _run(vault, interpreter, executor, conversation, options, provenance, against)


def refitted(run: Run, dataset: Dataset, workers: int | None) -> tuple[Weights, bool]:
    """Today's weights for another method's findings, and whether this data has few repeats."""
    started, users = run.started, len(dataset.population.user_ids)
    vault = Vault(dataset, Schedule(open=users, round_banks={}, reserve=0))
    interpreter = interpreter_of(run.path, started.provenance.interpreter)
    vault.enrich(run.enrichment)
    task = vault.task(interpreter, started.data_options, started.settings)
    with closing(Threads(workers)) as threads:
        return ItemAnalyst(vault, task, threads).weigh(run.findings_in_use, started), task.profile.few_repeats


def resume_command(folder: Path) -> str:
    return f"nxn discover --resume {shlex.quote(str(folder))}"


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    def remedy() -> str:
        if not holds_events(folder / LOG):
            return "The run had not begun: start it again."
        return f"Nothing is lost. Go on with: {resume_command(folder)}"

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


def _run(
    vault: Vault,
    interpreter: Interpreter,
    executor: Executor,
    conversation: Conversation,
    options: RunOptions,
    provenance: Provenance,
    against: tuple[Scores, Against] | None,
) -> Run:
    scores, coverage = against or (None, None)
    vault.enrich(options.step.enrichment if options.step else None)
    task = vault.task(interpreter, options.data, options.settings)
    rules = options.step.rules if options.step else ()
    check_runs([rule.proposal for rule in rules if rule.found], task, vault.first_histories(SCREENED_UNITS))
    counts = {name: getattr(task.profile, name) for name in ("users", "items", "few_repeats")}
    counts |= {"day_turn": task.day_turn, "outcome": vault.population.outcome}
    counts["goal_names"] = task.grammar.goal_names if options.settings.goal else None
    started = partial(
        Started,
        method=method.VERSION,
        settings=options.settings,
        data_options=options.data,
        split=options.split,
        step=options.step,
    )
    digest, schedule = vault.population.digest, vault.ledger.schedule
    conversation.journal.record(
        started(data_digest=digest, schedule=schedule, against=coverage, provenance=provenance, **counts)
    )
    if options.settings.enrich:
        vault.enrich(enrichment := enrich(conversation, vault.population))
        task = vault.task(interpreter, options.data, options.settings)
        conversation.journal.record(Enriched(enrichment=enrichment, goal_names=task.grammar.goal_names))
    Loop(vault, task, executor, conversation, scores, options.resources.notify).run()
    return conversation.journal.run


def _against(options: RunOptions, vault: Vault) -> tuple[Scores, Against] | None:
    if options.against is None:
        return None
    population = vault.population
    pairs = read_pairs(options.against, "--against", population.reading.keys, options.data, scored=True)
    return scores_of(pairs, population, vault.ledger.ranked, vault.first_opened(SUMMARISED_UNITS))


def _executor(resources: Resources, folder: Path) -> Executor:
    if resources.cluster is None:
        return Threads(resources.workers)

    return Cluster(resources.cluster, folder)


def _versions() -> dict[str, str]:
    found = {name: d.version for name in VERSIONED for d in metadata.distributions(name=name)}
    return {"python": platform.python_version(), **found}
