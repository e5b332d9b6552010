"""The Python API. The commands are thin covers over these functions."""

import json
import os
import shlex
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any, Unpack

from agent.cli.keywords import DataKeywords, RunKeywords, spelt_out
from agent.cli.progress import Progress
from agent.data.options import DataOptions, Sources
from agent.data.partitions import Reader
from agent.engine import method, runner
from agent.engine.carry import next_step
from agent.engine.conversation import turns_of
from agent.engine.newer import extent_of, read_newer
from agent.engine.options import Resources, RunOptions, check_same_question, newer_options, validated
from agent.engine.watch import look
from agent.errors import NothingNew, UserError
from agent.log.events import Settings, Started, reserve_opened
from agent.log.folder import locked, new_folder
from agent.log.journal import PATTERNS, EndOfLog, first_difference, load_run
from agent.log.looks import read_watched, write_watched
from agent.log.state import Run
from agent.proposers.base import Proposer
from agent.proposers.choose import make_proposer
from agent.proposers.endpoint.address import Address, public_url
from agent.reporting.exports.applied import Applied
from agent.reporting.study import WatchedFinding, watched_findings
from agent.terminal import progress
lazy from agent.reporting.report.page import write_report


@spelt_out
def run(
    events: Any = None,
    items: Any = None,
    users: Any = None,
    *,
    table: Any = None,
    hypotheses: Iterable[str | Path] | Mapping[str, str] | None = None,
    out: str | Path | None = None,
    **options: Unpack[RunKeywords],
) -> Run:
    """Discover patterns, or with `hypotheses` certify your own.

    Each flag of `nxn discover` is a keyword, and None means its default.

    Args:
        events: One row for each event, with a user, an item and a time: a path, a glob, a list of those, a
            pandas or Polars frame, or an Arrow table. By default, a simulated shop with planted rules.
        items: One row for each item, with its attributes, in any of those forms.
        users: One row for each user, likewise.
        table: In place of events: one row for each unit, in any of those forms. It needs `outcome`.
        outcome: A table's column. For events: `churn:90d`, `spend:90d`, or an SQL aggregate with such
            a window. By default, the run is about the items that users choose next.
        group_col: A table's column that tells which rows belong to one unit.
        hypotheses: Paths of `.py` files, or source code by name. They take one round and no model.
        out: The run's folder. By default, `runs/<id>`.
        proposer: `embedded` (the default), `endpoint`, or `search`, which uses no model.
        model: A model at an OpenAI-compatible endpoint, or a `.gguf` file.
        base_url: The endpoint. By default, `OPENAI_BASE_URL`, and then OpenAI.
        rounds: Rounds of proposing (20).
        per_round: Hypotheses in a round (4, or 2 with the embedded model).
        goal: What you want to learn. A model reads it, and the columns and values in it steer the leads.
        tool_calls: The questions that an endpoint may ask about opened users in each round (20).
        enrich: Let the model write item columns from the items' names.
        enrich_names: How many names it reads for that, the most chosen first (1,000; embedded model: 200).
        context: The tokens that the endpoint's model can hold (64,000, or less if the server says so).
        max_tokens: The tokens after which nothing more is asked.
        reply_tokens: The longest reply. By default, what a reply needs.
        timeout: The seconds to wait for one reply.
        alpha: The false discovery rate (0.05).
        min_lift: The least lift worth a certificate, and that a finding must add (1.1).
        against: Your own ranker's `user_id, item_id, score`, in any form that `events` can have.
        seed: It varies the proposals and the simulated shop (0), and never who is tested.
        user_col, item_col, time_col: The events' key columns, by name or position. By default, found.
        event_header, item_header, user_header, row_header: For a file with no header, as in `a,b,c`.
        holdout: `last:N` (the default is `last:5`), `basket`, `after:DATE`, `random` or `random:N`.
        target: Which held-out items count: `all`, `new` or `repeat`.
        min_gap: The least time between a history and its holdout, such as `12h`, or `0` to cut inside
            visits. By default, the log's own pause between sittings.
        where: A SQL condition that an event must meet.
        derive: New columns, each as `NAME=SQL`.
        encoding, decimal, time_format, timezone: How text, numbers and times are written.
        numbers, categories: Columns to read as quantities, or as labels, whatever they look like.
        as_is: Steps of reading, or safeguards, to leave out, such as `["returns", "clones"]`.
        workers: Threads (one for each core).
        cluster: The address of a Dask scheduler that does the work instead.
        quiet: Show no progress.
        report: False skips `report.html`.

    Returns:
        The finished run. See its `findings`, `patterns` and `table()`.

    Raises:
        UserError: For anything that you can put right. The message names the cause and the remedy.
    """
    asked, folder = RunOptions.of(events, items, users, hypotheses, table=table, **options), new_folder(out)
    with closing(_proposer(asked.settings, asked.resources.base_url, asked)) as proposer:
        finished = runner.start(folder, asked, proposer, Progress(asked.resources.quiet))
    return _reported(finished, asked.resources)


@spelt_out
def resume_run(
    path: str | Path,
    events: Any = None,
    items: Any = None,
    users: Any = None,
    *,
    table: Any = None,
    **options: Unpack[RunKeywords],
) -> Run:
    """Finish a run that was stopped. One from an older release goes on under today's method.

    Args:
        path: The run's folder.
        events, items, users, table: The data, only if it has moved or was in data frames.
        **options: As for `run`. The settings and data options must be the run's, but for `model` until a
            usable answer comes. Limits on tokens and time, `context`,
            `base_url`, `workers` and `cluster` may change.

    Returns:
        The finished run.

    Raises:
        UserError: If the data or a setting is not the run's, or another process is writing it.
    """
    with locked(load_run(path).path):
        logged = load_run(path)
        started, so_far = logged.started, logged.earlier + logged.events
        ended = reserve_opened(so_far)
        # A misspelt or unfit model stops a run early. Until a usable answer comes, the name may change.
        unanswered = not any(turns_of(so_far))
        if options.get("model") and started.settings.has_model and unanswered and not ended:
            settings = started.settings.model_copy(update={"model": str(options["model"])})
            started = started.model_copy(update={"settings": settings})
        asked = RunOptions.logged(started, Sources(events, items, users, table), options)
        resources = asked.resources
        if logged.finished and started.method != method.VERSION:
            return _reported(logged, resources)
        asking = asked.settings.model_copy(update={"proposer": "files"} if ended else {})
        url = (resources.base_url or _logged_url(started)) if asking.proposer == "endpoint" else None
        with closing(_proposer(asking, url, asked)) as proposer:
            if not resources.quiet:
                progress(f"Resuming {logged.path}: checking its {len(logged.events)} events first.")
            return _reported(runner.follow(logged, asked, proposer, Progress(resources.quiet)), resources)


@spelt_out
def continue_run(
    run: Run | str | Path,
    events: Any = None,
    items: Any = None,
    users: Any = None,
    *,
    table: Any = None,
    hypotheses: Iterable[str | Path] | Mapping[str, str] | None = None,
    out: str | Path | None = None,
    **options: Unpack[RunKeywords],
) -> Run:
    """Go on with a study on a newer export, in a new run. The false discovery rate holds over all its steps.

    Args:
        run: The study's latest run, or its folder. It is not changed.
        events, items, users, table: The whole data again, or only the new period. Any that is left out is
            the run's.
        hypotheses: As for `run`: your own, in place of a proposer's.
        out: The new run's folder. By default, a new one beside the earlier run.
        **options: As for `run`. Any that is left out is the run's. `alpha`, `min_lift` and what is to be
            explained cannot change.

    Returns:
        The finished run, with the study's earlier findings and certificates among its own.

    Raises:
        UserError: If nothing is new, history was rewritten or a column has changed.
    """
    run = _finished(run)
    started = run.started
    folder = new_folder(out or run.path.resolve().parent / new_folder(None).name)
    reading = {name: value for name, value in options.items() if name in DataOptions.model_fields}
    data = newer_options(started, reading, events is not None)
    rest = {name: value for name, value in options.items() if name not in reading and value is not None}
    asked = RunOptions.continued(started, data, hypotheses, rest)
    named, reader = Sources(events, items, users, table), Reader(notify=asked.resources.notify)
    newer = read_newer(run, extent_of(run), started.provenance.sources, named, data, reader)
    asked = replace(asked, sources=newer.sources, step=next_step(run, newer))
    if asked.settings.proposer == "endpoint" and started.settings.proposer == "endpoint":
        url = asked.resources.base_url or _logged_url(started)
        asked = replace(asked, resources=asked.resources.model_copy(update={"base_url": url}))
    with closing(_proposer(asked.settings, asked.resources.base_url, asked)) as proposer:
        finished = runner.start(folder, asked, proposer, Progress(asked.resources.quiet), newer.dataset)
    return _reported(finished, asked.resources)


@spelt_out
def watch_run(
    run: Run | str | Path,
    events: Any = None,
    items: Any = None,
    users: Any = None,
    *,
    table: Any = None,
    workers: int | None = None,
    quiet: bool = False,
    report: bool = True,
    **options: Unpack[DataKeywords],
) -> list[WatchedFinding]:
    """Say whether each finding holds or has faded, on new users and later choices, as often as you like.

    Args:
        run: A run, or its folder. The result is kept there, and a faded finding is used no more.
        events, items, users, table: The whole data again, or only the new period. Any that is left out is
            the run's.
        workers: Threads (one for each core).
        quiet: Show no notes.
        report: False leaves `report.html` as it is.
        **options: How the data is read, as for `apply_run`.

    Returns:
        One for each finding, with its `name`, `status` and figures. With nothing new, they are as they were.

    Raises:
        UserError: If history was rewritten or a column has changed.
    """
    run, resources = _finished(run), validated(Resources, {"workers": workers, "quiet": quiet})
    data = newer_options(run.started, options, events is not None)
    check_same_question(run.started, data)
    with locked(run.path):
        run.watched = read_watched(run.path)
        try:
            if run.findings_in_use:
                run.watched = look(run, Sources(events, items, users, table), data, resources)
                write_watched(run.path, run.watched)
                _reported(run, resources.model_copy(update={"report": report}))
        except NothingNew as nothing:
            if not quiet:
                progress(str(nothing))
    return watched_findings(run)


@spelt_out
def replay_run(
    path: str | Path,
    events: Any = None,
    items: Any = None,
    users: Any = None,
    *,
    table: Any = None,
    **options: Unpack[RunKeywords],
) -> Run:
    """Recompute a run from its log and its data, with no model.

    Args:
        path: The run's folder.
        events, items, users, table: The data, only if it has moved or was in data frames.
        **options: As for `run`. Only `workers` and `cluster` may differ from the run's.

    Returns:
        The run, if all of it agrees.

    Raises:
        UserError: At the first disagreement, or if the run is unfinished or was made by another method.
    """
    logged = load_run(path)
    started, patterns, resume = logged.started, logged.path / PATTERNS, runner.resume_command(logged.path)
    if started.method != method.VERSION:
        raise UserError(
            f"The hash chain of {logged.path} is whole (seal {logged.seal}), but nothing was recomputed: "
            f"the run used method {started.method}, and this release has method {method.VERSION}. "
            f"Replay it with nxn-discover {started.provenance.versions.get('nxn-discover', 'of its day')}."
        )
    asked = RunOptions.logged(started, Sources(events, items, users, table), options)
    try:
        runner.follow(logged, asked, None, Progress(quiet=True))
    except EndOfLog:
        # Nothing tells a stopped run from a log whose last lines were cut off, so neither passes.
        raise UserError(
            f"All {len(logged.events)} events agree, but the log ends before the run does: it was stopped, "
            f"or cut short. Finish it with: {resume}"
        ) from None
    expected = json.loads(logged.patterns_json())
    with suppress(ValueError):
        if not patterns.exists() or not first_difference(json.loads(patterns.read_bytes()), expected):
            return logged
    raise UserError(f"{patterns} is not what the log gives. Write it again with: {resume}")


@spelt_out
def apply_run(
    run: Run | str | Path,
    events: Any = None,
    items: Any = None,
    users: Any = None,
    *,
    table: Any = None,
    at: str | date | None = None,
    workers: int | None = None,
    quiet: bool = False,
    **options: Unpack[DataKeywords],
) -> Applied:
    """Put a finished run's findings to work, on its own data or on a newer log.

    Args:
        run: A run, or its folder.
        events, items, users: Newer data. Any that is left out is the run's, and `""` means none.
        table: For a run on a table, the rows to predict. By default, its own.
        at: The date to rank or predict for, from the events before it. By default, the log's end.
        workers: Threads (one for each core).
        quiet: Show no notes.
        **options: How the data is read, as for `run`. Any that is left out is the run's; `""` clears one.

    Returns:
        An object whose methods give recommendations or predictions, and the exports.

    Raises:
        UserError: If the run is unfinished, or its `where` might drop the newer events.
    """
    run = _finished(run)
    resources = validated(Resources, {"workers": workers, "quiet": quiet})
    data = newer_options(run.started, options, events is not None)
    return Applied(run, Sources(events, items, users, table), data, resources, at)


def _finished(given: Run | str | Path) -> Run:
    run = given if isinstance(given, Run) else load_run(given)
    if run.finished is None:
        raise UserError(f"{run.path} is unfinished. Finish it with: {runner.resume_command(run.path)}")
    run.watched = read_watched(run.path)
    return run


def _proposer(settings: Settings, url: str | None, asked: RunOptions) -> Proposer:
    limits = asked.resources.reply_tokens, asked.resources.timeout, asked.resources.context
    return make_proposer(settings, url, asked.hypotheses, *limits)


def _reported(run: Run, resources: Resources) -> Run:
    if resources.report:
        with runner.resumable(run.path):
            write_report(run)
    return run


def _logged_url(started: Started) -> str | None:
    """The log holds no credentials, so take them from the environment if it names the same endpoint."""
    url, exported = started.provenance.base_url, os.environ.get("OPENAI_BASE_URL", "")
    with suppress(ValueError):
        if exported and public_url(exported) == url:
            return exported
    # Anyone may have written the log, so it alone never sends the user's key to another machine.
    key = os.environ.get("OPENAI_API_KEY")
    if url and key and not Address(url, "").is_local:
        raise UserError(f"This run used {url}. To send your key there, add --base-url {shlex.quote(url)}")
    return url
