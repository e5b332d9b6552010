"""What was asked for, checked before any work begins."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from agent.data.dataset import Dataset
from agent.data.load import EventLog, load
from agent.data.names import listed, named
from agent.data.options import DataOptions, Sources
from agent.data.partitions import Local, Reader, Workplace
from agent.data.records import Record
from agent.errors import UserError
from agent.log.events import USUAL_PER_ROUND, Settings, Started
from agent.log.study import SourceNames, StudyStep
from agent.proposers.choose import proposer_kind
from agent.proposers.endpoint.context import MIN_CONTEXT
from agent.proposers.listed import read_hypotheses
from agent.tasks.next_items.population import cut_holdouts
from agent.tasks.rows.table import load_table
from agent.tasks.rows.windows import cut_window
from agent.terminal import progress
lazy from agent.data.shop import planted_shop

NEXT_ITEMS_ONLY = ("holdout", "target", "min_gap", "against", "enrich")
EVENTS_ONLY = ("user_col", "item_col", "time_col", "event_header", "item_header", "user_header")
TABLE_ONLY = ("group_col", "row_header")


class Resources(Record):
    """How a run is carried out. Nothing here changes a verdict, only what a model gets to say."""

    base_url: str | None = None
    max_tokens: int | None = Field(default=None, ge=1)
    context: int | None = Field(default=None, ge=MIN_CONTEXT)
    reply_tokens: int | None = Field(default=None, ge=1)
    timeout: float | None = Field(default=None, gt=0, le=1_000_000)
    workers: int | None = Field(default=None, ge=1)
    cluster: str | None = None
    quiet: bool = False
    report: bool = True

    def notify(self, message: str) -> None:
        if not self.quiet:
            progress(message)


def validated[M: BaseModel](model: type[M], given: Mapping[str, Any], base: M | None = None) -> M:
    """`base` with the options that are given. A mistake is worded in terms of the flags."""
    try:
        return model(**(base.model_dump() if base else {}) | dict(given))
    except ValidationError as error:
        first = error.errors()[0]
    if first["type"] == "extra_forbidden":
        raise UserError(f"There is no setting {first['loc'][0]!r}; `nxn discover --help` lists them.")
    flag = str(first["loc"][0]).replace("_", "-")
    raise UserError(f"--{flag} cannot be {first['input']!r:.60}: {first['msg'].lower()}.")


@dataclass(frozen=True)
class RunOptions:
    sources: Sources | None
    """None for the planted shop."""
    data: DataOptions
    settings: Settings
    resources: Resources
    hypotheses: list[tuple[str, str]]
    against: Any = None
    """The user's own scores, in any form that events can have."""
    split: int = 0
    step: StudyStep | None = None
    """These two are as in `Started`."""

    @classmethod
    def of(
        cls, events: Any = None, items: Any = None, users: Any = None, hypotheses: Any = None, **options: Any
    ) -> RunOptions:
        against, table = options.pop("against", None), options.pop("table", None)
        reading, resources, chosen = _sorted_out(options)
        own = [] if hypotheses is None else read_hypotheses(hypotheses)
        if own:
            if clash := {"proposer", "model", "rounds", "per_round"} & set(chosen):
                raise UserError(f"Your own hypotheses take one round and no model: leave out {min(clash)}.")
            chosen |= {"proposer": "files", "rounds": 1, "per_round": len(own)}
        else:
            kind = proposer_kind(chosen.get("proposer"), chosen.get("model"), resources.base_url)
            usual = (
                {"per_round": 2, "enrich_names": 200}
                if kind == "embedded"
                else {"per_round": USUAL_PER_ROUND}
            )
            chosen = usual | {"enrich": "enrich_names" in chosen} | chosen | {"proposer": kind}
        sources, settings = named_sources(events, items, users, table), validated(Settings, chosen)
        if settings.enrich and not settings.has_model:
            raise UserError(
                "--enrich needs a model, and this run has none. Add --model NAME, or leave it out."
            )
        data = validated(DataOptions, reading)
        _check_task(
            sources,
            data,
            {"against": against is not None, "enrich": settings.enrich} | dict.fromkeys(reading, True),
        )
        return cls(sources, data, settings, resources, own, against)

    @classmethod
    def logged(cls, started: Started, named: Sources, options: Mapping[str, Any]) -> RunOptions:
        """A run's own. Its settings may be repeated, but not changed."""
        options = {
            "max_tokens": started.provenance.max_tokens,
            "context": started.provenance.context,
            **options,
        }
        if (against := options.pop("against", None)) is None:
            against = started.provenance.against
        if started.against and against is None:
            raise UserError(
                "This run read --against from a data frame, which it cannot find again. Give it again."
            )
        if not started.against and against is not None:
            raise UserError("This run had no --against, which cannot change. Leave it out, or start anew.")
        reading, resources, chosen = _sorted_out(options)
        settings, data = started.settings, started.data_options
        given = vars(validated(Settings, chosen, settings)) | vars(validated(DataOptions, reading, data))
        if changed := [f"--{k.replace('_', '-')} {v}" for k, v in (*settings, *data) if given[k] != v]:
            raise UserError(f"This run has {changed[0]}, which cannot change. Leave it out, or start anew.")
        return cls(
            logged_sources(started, **vars(named)),
            data,
            settings,
            resources,
            [],
            against,
            started.split,
            started.step,
        )

    @classmethod
    def continued(
        cls, started: Started, data: DataOptions, hypotheses: Any, given: dict[str, Any]
    ) -> RunOptions:
        """For a study's next step, still without its data. What is not given is as in the last."""
        settings = started.settings
        check_same_question(started, data)
        for name in ("alpha", "min_lift"):
            if given.setdefault(name, fixed := getattr(settings, name)) != fixed:
                raise UserError(f"This study has --{name.replace('_', '-')} {fixed}, which cannot change.")
        if given.get("enrich") or "enrich_names" in given:
            raise UserError(
                "A study keeps the model-labelled columns that it began with. Leave out --enrich."
            )
        if data.outcome and "against" in given:
            raise UserError("--against has no use with --outcome. Leave it out.")
        kept = {"goal", "seed", "tool_calls"}
        if hypotheses is None and settings.proposer != "files":
            kept |= (
                {"rounds"}
                if {"proposer", "model"} & set(given)
                else {"rounds", "proposer", "model", "per_round"}
            )
        return replace(cls.of(hypotheses=hypotheses, **settings.model_dump(include=kept) | given), data=data)

    def load(self, workplace: Workplace | None = None) -> Dataset:
        sources, step = self.sources or shop_sources(self.settings.seed), self.step
        if sources.table is not None:
            dataset = load_table(sources.table, self.data, step.parts if step else ())
        else:
            after, overlaps = (step.after, step.overlaps) if step else (None, False)
            reader = Reader(workplace or Local(), self.resources.notify)
            dataset = cut_log(load(sources, self.data, self.split, after, reader, overlaps), self.data, after)
        names = [column.name for column in dataset.population.reading.columns] + [self.data.outcome or ""]
        if unknown := [name for name in self.data.numbers + self.data.categories if not named(name, names)]:
            raise UserError(
                f"--numbers or --categories names {unknown[0]!r}, but the columns are {listed(names)}."
            )
        return dataset


def cut_log(log: EventLog, data: DataOptions, after: int | None) -> Dataset:
    return (cut_window if data.outcome else cut_holdouts)(log, data, after)


def newer_options(started: Started, options: Mapping[str, Any], has_events: bool) -> DataOptions:
    """How newer data is read: as the run's was, but for `options`. An empty one is cleared."""
    given = {name: None if value == "" else value for name, value in options.items() if value is not None}
    where, time = started.data_options.where, started.provenance.reading.keys.get("time", "time")
    # A filter on time chose the run's period. Carried over, it would quietly drop the newer events.
    if re.search(rf"(?i)\b(time|{re.escape(time)})\b", where or "") and has_events and "where" not in given:
        raise UserError(
            f"The run kept only events with {where}, which may not suit a newer log. "
            'Give --where again, or --where "" to keep everything.'
        )
    return validated(DataOptions, given, started.data_options)


def check_same_question(started: Started, data: DataOptions) -> None:
    for name in ("outcome", "group_col", "target"):
        if getattr(data, name) != (fixed := getattr(started.data_options, name)):
            raise UserError(f"This study has --{name.replace('_', '-')} {fixed}, which cannot change.")


def _check_task(sources: Sources | None, data: DataOptions, given: dict[str, bool]) -> None:
    """A flag that belongs to another kind of question would quietly do nothing."""
    is_table = sources is not None and sources.table is not None
    if is_table and not data.outcome:
        raise UserError("Name the table's column that is to be explained, with --outcome COL.")
    unused = [*(NEXT_ITEMS_ONLY if data.outcome else ()), *(EVENTS_ONLY if is_table else TABLE_ONLY)]
    if flag := next((name for name in unused if given.get(name)), None):
        where = "--table" if is_table else "--outcome" if flag in NEXT_ITEMS_ONLY else "events"
        remedy = " To say whose each row is, use --group-col." * (flag == "user_col")
        raise UserError(f"--{flag.replace('_', '-')} has no use with {where}. Leave it out.{remedy}")


def _sorted_out(options: Mapping[str, Any]) -> tuple[dict[str, Any], Resources, dict[str, Any]]:
    """The keywords, as data options, resources and settings."""
    given = {k: str(v) if isinstance(v, Path) else v for k, v in options.items() if v is not None}
    reading = {name: given.pop(name) for name in DataOptions.model_fields if name in given}
    resources = {name: given.pop(name) for name in Resources.model_fields if name in given}
    return reading, validated(Resources, resources), given


def named_sources(events: Any, items: Any, users: Any, table: Any) -> Sources | None:
    if table is not None:
        if any(source is not None for source in (events, items, users)):
            raise UserError("--table stands alone. Leave out --events, --items and --users, or --table.")
        return Sources(table=table)
    if events is None and (items is not None or users is not None):
        raise UserError("Items and users describe a log: name its events as well (--events FILE).")
    return None if events is None else Sources(events, items, users)


def source_names(sources: Sources | None) -> SourceNames:
    return (sources.paths() or "frames") if sources else "shop"


def shop_sources(seed: int) -> Sources:
    return Sources(*planted_shop(seed))


def logged_sources(
    started: Started, events: Any = None, items: Any = None, users: Any = None, table: Any = None
) -> Sources:
    """A run's own sources, but for those that are named anew."""
    logged = started.provenance.sources
    flag = "--table" if started.outcome and started.outcome.source == "table" else "--events"
    if (events if flag == "--table" else table) is not None:
        raise UserError(f"This run read its data with {flag}, so name other data with {flag} too.")
    if isinstance(logged, dict):
        named = {"events": events, "items": items, "users": users, "table": table}
        return Sources(**{role: logged.get(role) if new is None else new for role, new in named.items()})
    if sources := named_sources(events, items, users, table):
        return sources
    if logged == "frames":
        raise UserError(
            f"This run read data frames, which it cannot find again. Name the data ({flag} FILE)."
        )
    return shop_sources(started.settings.seed)
