"""The Python API. The commands are thin covers over these functions."""

import os
import shlex
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from agent.engine import runner
from agent.engine.options import Resources, RunOptions, logged_sources, resources_for
from agent.errors import UserError
from agent.log.events import Started
from agent.log.folder import locked, new_folder
from agent.log.journal import begin_again, load_run
from agent.log.state import Run
from agent.proposers.base import Proposer
from agent.proposers.choose import make_proposer
from agent.proposers.endpoint.address import Address, public_url
from agent.tasks.next_items.population import load_dataset
from agent.terminal import progress


def run(
    events: Any = None,
    items: Any = None,
    users: Any = None,
    *,
    hypotheses: Iterable[str | Path] | Mapping[str, str] | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> Run:
    """Discover patterns, or with `hypotheses` (files, or code by name) certify your own.

    The data may be paths, globs or data frames; with none, it is the planted shop. Each flag of
    `nxn discover` is a keyword: `rounds=10, proposer="search", holdout="basket"`.
    """
    order, folder = RunOptions.of(events, items, users, hypotheses, **options), new_folder(out)
    with closing(make_proposer(order.settings, order.resources.base_url, order.hypotheses)) as proposer:
        return runner.start(folder, order, proposer)


def resume_run(
    path: str | Path, events: Any = None, items: Any = None, users: Any = None, **options: Any
) -> Run:
    """Finish a run that was stopped. Name the data only if it has moved, or was in data frames."""
    folder = load_run(path).path
    with locked(folder):
        logged = load_run(folder)
        started = _with_model_corrected(logged, options.get("model"))
        resources = resources_for(started, options)
        resources = replace(resources, max_tokens=resources.max_tokens or started.provenance.max_tokens)
        asking_ended = any(event.event == "opening" and event.reserve for event in logged.events)
        settings = started.settings.model_copy(update={"proposer": "files"} if asking_ended else {})
        url = (resources.base_url or _logged_url(started)) if settings.proposer == "endpoint" else None
        with closing(make_proposer(settings, url, [])) as proposer:
            if started != logged.started:
                begin_again(folder, started)
            if not resources.quiet:
                progress(f"Resuming {folder}: checking its {len(logged.events)} events first.")
            return _follow(folder, started, (events, items, users), proposer, resources)


def replay_run(
    path: str | Path, events: Any = None, items: Any = None, users: Any = None, **options: Any
) -> Run:
    """Recompute a run from its log and data, with no model. Raises UserError at the first disagreement."""
    logged = load_run(path)
    resources = resources_for(logged.started, options)
    return _follow(logged.path, logged.started, (events, items, users), None, resources)


def _follow(
    folder: Path,
    started: Started,
    named: tuple[Any, Any, Any],
    proposer: Proposer | None,
    resources: Resources,
) -> Run:
    sources = logged_sources(started, *named)
    try:
        dataset = load_dataset(sources, started.data_options, started.settings.seed)
    except UserError as error:
        raise UserError(
            f"{error} If the data has moved, name it with --events, --items and --users."
        ) from None
    return runner.follow(folder, started, dataset, proposer, resources)


def _with_model_corrected(logged: Run, model: str | None) -> Started:
    """A misspelt model stops a run at its first request. Until one has answered, the name may change."""
    started = logged.started
    if not model or not started.settings.model or any(event.event == "replied" for event in logged.events):
        return started
    return started.model_copy(update={"settings": started.settings.model_copy(update={"model": model})})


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
