"""Puts a finished run to work, on its own data or on a newer log."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal, get_args
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import pandas as pd

from agent.data.dataset import Dataset, Population
from agent.data.enrichment import enriched
from agent.data.load import load
from agent.data.options import DataOptions, Sources, source_parts
from agent.data.pairs import read_pairs
from agent.data.partitions import Reader
from agent.engine import method
from agent.engine.options import Resources, logged_sources
from agent.engine.runner import refitted
from agent.errors import UserError
from agent.log.events import Weights
from agent.log.state import Run
from agent.reporting.exports import output, tables
from agent.reporting.exports.hypotheses import write_hypotheses
from agent.reporting.exports.predictions import predictions, units_to_predict
from agent.reporting.exports.recommender import Recommender
from agent.reporting.exports.slices import Slices
from agent.reporting.exports.traces import FIELDS, Trace, traces
from agent.tasks.next_items.further import everyone_before
from agent.tasks.next_items.population import load_dataset

Export = Literal["recommendations", "predictions", "features", "members", "traces", "labels"]
TOP, SET_ITEMS, HISTORY_EVENTS = 10, 100, 50
TABLES = ".csv", ".parquet", ".jsonl"
MAX_TOP, MAX_LIMIT = 1000, 100_000


class Applied:
    """A finished run's findings on a log, from `agent.apply_run`. The data is read when first needed."""

    def __init__(
        self,
        run: Run,
        named: Sources,
        options: DataOptions,
        resources: Resources,
        at: str | date | None = None,
    ) -> None:
        self._run = run
        self._named, self._options, self._resources = named, options, resources
        self._at = None if at is None else _moment(at, options.timezone)

    def recommendations(self, top: int = TOP) -> pd.DataFrame:
        """`user_id, item_id, rank, score, patterns`, as of the log's end.

        Args:
            top: The items for each user, at most 1,000.
        """
        return self._frame("recommendations", top)

    def predictions(self) -> pd.DataFrame:
        """For a run with an outcome: `row` or `user_id`, then `prediction, probability, patterns`."""
        return self._frame("predictions", None)

    def scores(self, pairs: Any) -> pd.DataFrame:
        """`user_id, item_id, score, log_weight, patterns, unknown`: a row for each of your pairs, in order.

        Args:
            pairs: Your candidates as `user_id, item_id`, in any form that events can have.
        """
        return self._scores(pairs).to_pandas()

    def write_scores(self, pairs: Any, out: str | Path | None = None) -> None:
        """As `scores`, to a file or to standard output.

        Args:
            pairs: Your candidates.
            out: A `.csv`, `.parquet` or `.jsonl` file. By default, standard output.
        """
        path = self._target(out, TABLES, pairs)
        output.write_tables(iter([self._scores(pairs)]), path)
        if path:
            self._note(f"Wrote {path}")

    def features(self, limit: int = SET_ITEMS) -> pd.DataFrame:
        """`user_id, item_id, pattern, log_weight, whole_set`: the items of each finding's set for each user.

        Args:
            limit: How many of a set's most popular items are kept.
        """
        return self._frame("features", limit)

    def members(self) -> pd.DataFrame:
        """`user_id, pattern`: who is in each finding's scope now."""
        return self._frame("members", None)

    def labels(self) -> pd.DataFrame:
        """`item_id`, and each column that the model wrote under `--enrich`."""
        return self._frame("labels", None)

    def traces(self, limit: int = HISTORY_EVENTS) -> pd.DataFrame:
        """A row for each user and finding whose set held one of the user's held-out items.

        Args:
            limit: How many of a history's latest events are kept.
        """
        return pd.DataFrame(chain.from_iterable(self._traces(limit)), columns=FIELDS)

    def hypothesis_files(self, folder: str | Path) -> list[Path]:
        """Write each finding as a `.py` file for `certify`. It needs no data.

        Args:
            folder: Where they go. A file that holds something else is never overwritten.

        Returns:
            Their paths.
        """
        self._note_if_no_finding()
        return write_hypotheses(self._run, Path(folder).expanduser())

    def write(self, what: Export, out: str | Path | None = None, size: int | None = None) -> None:
        """Stream an export to a file, or to standard output.

        Args:
            what: `recommendations`, `predictions`, `features`, `members`, `traces` or `labels`.
            out: A `.csv`, `.parquet` or `.jsonl` file. By default, standard output.
            size: The export's `top` or `limit`.
        """
        path = self._target(out, (".jsonl",) if what == "traces" else TABLES)
        if what == "traces":
            output.write_records(self._traces(size), path)
        else:
            output.write_tables(self._tables(what, size), path)
        if path:
            self._note(f"Wrote {path}")

    def _target(self, out: str | Path | None, suffixes: tuple[str, ...], *more: Any) -> Path | None:
        provenance = self._run.started.provenance
        logged = provenance.sources.values() if isinstance(provenance.sources, dict) else ()
        sources = [*vars(self._named).values(), *logged, provenance.against, *more]
        inputs = [part for source in sources for part in source_parts(source) if isinstance(part, str | Path)]
        return None if out is None else output.checked_target(out, suffixes, filter(None, inputs))

    def _require(self, what: str) -> None:
        if self._run.started.outcome and what not in ("predictions", "members"):
            raise UserError(f"A run with --outcome has no {what}. Use `nxn predict`, or export members.")
        if not self._run.started.outcome and what == "predictions":
            raise UserError("This run has no --outcome to predict. Use `nxn recommend`.")

    def _scores(self, source: Any) -> pa.Table:
        self._require("scores")
        keys = self._run.started.provenance.reading.keys
        pairs = read_pairs(source, "--pairs", keys, self._options, scored=False)
        table = self._recommender.scores(pairs)
        user, item = (
            pc.sum(pc.match_substring(table["unknown"], role)).as_py() or 0 for role in ("user", "item")
        )
        self._note(
            f"Scored {len(table) - table['score'].null_count:,} of {len(table):,} pairs. {user:,} have an "
            f"unknown user and {item:,} an unknown item; those rows are kept, with no score."
        )
        return table

    def _frame(self, what: Export, size: int | None) -> pd.DataFrame:
        return pa.concat_tables(self._tables(what, size)).to_pandas()

    def _tables(self, what: Export, size: int | None) -> Iterator[pa.Table]:
        self._require(what)
        if what == "predictions":
            return predictions(self._run, self._everyone)
        if what == "recommendations":
            top = _counted("--top", size, TOP, MAX_TOP)
            return self._recommender.recommendations(top)
        if what == "features":
            limit = _counted("--limit", size, SET_ITEMS, MAX_LIMIT)
            return tables.features(self._everyone, self._fitted[0], min(limit, len(self._everyone.item_ids)))
        if what == "labels":
            if not (enrichment := self._run.enrichment) or not enrichment.columns:
                raise UserError("This run has no model-labelled column. Make one with discover --enrich.")
            whole = everyone_before(load(self._sources, self._options), None)[0]
            return tables.labels(enriched(whole, enrichment))
        if what == "members":
            return tables.members(self._everyone)
        raise UserError(f"There is no export {what!r}. Use one of {', '.join(get_args(Export))}.")

    def _traces(self, size: int | None) -> Iterator[list[Trace]]:
        self._require("traces")
        limit = _counted("--limit", size, HISTORY_EVENTS, MAX_LIMIT)
        dataset = self._cut(self._sources, self._options)
        return traces(self._slices(dataset.population), dataset.outcomes, limit)

    def _cut(self, sources: Sources, options: DataOptions) -> Dataset:
        """The findings may read any column that the run had."""
        as_is = options.model_copy(update={"as_is": (*options.as_is, "leaks")})
        return load_dataset(sources, as_is, self._run.started.split)

    @cached_property
    def _fitted(self) -> tuple[Weights, bool]:
        """The weights, and whether users rarely repeat. Another method's weights suit its ranker only."""
        started = self._run.started
        if started.method == method.VERSION:
            return self._run.weights, started.few_repeats
        try:
            dataset = self._cut(logged_sources(started), started.data_options)
        except UserError:  # The run's own data is gone.
            dataset = self._cut(self._sources, self._options)
        self._note("This run is from another release, so its findings' weights are fitted again.")
        return refitted(self._run, dataset, self._resources.workers)

    @cached_property
    def _everyone(self) -> Slices:
        reader = Reader(notify=self._resources.notify)
        if self._run.started.outcome:
            return self._slices(*units_to_predict(self._run, self._sources, self._options, self._at, reader))
        return self._slices(*everyone_before(load(self._sources, self._options, reader=reader), self._at))

    @cached_property
    def _recommender(self) -> Recommender:
        at = None if self._at is None else int(np.datetime64(self._at, "us").astype(np.int64))
        return Recommender(self._everyone, *self._fitted, self._options.target, at)

    @cached_property
    def _sources(self) -> Sources:
        sources = logged_sources(self._run.started, **vars(self._named))
        for role in ("items", "users"):
            named, kept = getattr(self._named, role), getattr(sources, role)
            if isinstance(named, str) and not named:
                sources = replace(sources, **{role: None})
            elif named is None and kept is not None and self._named.events is not None:
                self._note(f'Using the run\'s {role} file. --{role} names a newer one, and --{role} "" none.')
        return sources

    def _slices(self, population: Population, later: Callable[[], Iterable[Population]] = tuple) -> Slices:
        self._note_if_no_finding()
        if not population.outcome:
            self._note(f"Read {len(population.user_ids):,} users and {len(population.item_ids):,} items.")
        for line in population.reading.account():
            self._note(line)
        return Slices(self._run, enriched(population, self._run.enrichment), self._resources.workers, later)

    def _note_if_no_finding(self) -> None:
        if faded := self._run.faded:
            self._note(f"Left out, since they have faded: {', '.join(sorted(faded))}.")
        if not self._run.findings:
            rest = (
                "predictions are the baseline's" if self._run.started.outcome else "scores are the ranker's"
            )
            self._note(f"This run has no finding: {rest} alone, and exports are empty.")

    def _note(self, message: str) -> None:
        self._resources.notify(message)


def _moment(at: str | date, zone: str) -> datetime:
    """On the wall clock."""
    try:
        moment = datetime.fromisoformat(str(at))
    except ValueError:
        raise UserError(f"Cannot read --at {at!r}. Write YYYY-MM-DD, or YYYY-MM-DD HH:MM.") from None
    return moment.astimezone(ZoneInfo(zone)).replace(tzinfo=None) if moment.tzinfo else moment


def _counted(flag: str, given: int | None, default: int, most: int) -> int:
    if given is not None and not (isinstance(given, int) and 1 <= given <= most):
        raise UserError(f"{flag} must be a whole number from 1 to {most:,}, not {given!r}.")
    return default if given is None else given
