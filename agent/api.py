"""The Python API. The commands are thin covers over these functions."""

import os
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from agent import session
from agent.data.load import load
from agent.folder import locked, new_folder
from agent.inputs import logged_sources
from agent.journal import load_run
from agent.order import Means, Order, means_for
from agent.proposers.address import public_url
from agent.proposers.base import Proposer
from agent.proposers.choose import make_proposer
from agent.state import Run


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
    order, folder = Order.of(events, items, users, hypotheses, **options), new_folder(out)
    with closing(make_proposer(order.settings, order.means.base_url, order.hypotheses)) as proposer:
        return session.start(folder, order, proposer)


def resume_run(
    path: str | Path, events: Any = None, items: Any = None, users: Any = None, **options: Any
) -> Run:
    """Finish a run that was stopped. Name the data only if it has moved, or was in data frames."""
    logged = load_run(path)
    started, means = logged.started, means_for(logged.started, options)
    means = replace(means, max_tokens=means.max_tokens or started.provenance.max_tokens)
    url, exported = started.provenance.base_url, os.environ.get("OPENAI_BASE_URL", "")
    with suppress(ValueError):
        url = exported if exported and public_url(exported) == url else url  # The log holds no credentials.
    with locked(logged.path):
        asking_ended = any(event.event == "opening" and event.reserve for event in logged.events)
        settings = started.settings.model_copy(update={"proposer": "files"} if asking_ended else {})
        with closing(make_proposer(settings, means.base_url or url, [])) as proposer:
            return _follow(logged, (events, items, users), proposer, means)


def replay_run(
    path: str | Path, events: Any = None, items: Any = None, users: Any = None, **options: Any
) -> Run:
    """Recompute a run from its log and data, with no model. Raises UserError at the first disagreement."""
    logged = load_run(path)
    return _follow(logged, (events, items, users), None, means_for(logged.started, options))


def _follow(logged: Run, named: tuple[Any, Any, Any], proposer: Proposer | None, means: Means) -> Run:
    started = logged.started
    dataset = load(logged_sources(started, *named), started.data_options, started.settings.seed)
    return session.follow(logged.path, started, dataset, proposer, means)
