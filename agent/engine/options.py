"""What was asked for, checked before any work begins."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agent.data.dataset import Dataset
from agent.data.options import DataOptions, Sources
from agent.errors import UserError
from agent.log.events import Started
from agent.log.settings import PER_ROUND, Settings, explained, settings_from
from agent.proposers.choose import proposer_kind
from agent.proposers.listed import read_hypotheses
from agent.tasks.next_items.population import load_dataset


@dataclass(frozen=True)
class Resources:
    """How a run is carried out. Apart from the token limit, nothing here changes a result."""

    base_url: str | None = None
    max_tokens: int | None = None
    workers: int | None = None
    cluster: str | None = None
    quiet: bool = False
    report: bool = True

    def __post_init__(self) -> None:
        for flag, value in (("--max-tokens", self.max_tokens), ("--workers", self.workers)):
            if value is not None and (not isinstance(value, int) or value < 1):
                raise UserError(f"{flag} must be a whole number of at least 1, not {value!r}.")


@dataclass(frozen=True)
class RunOptions:
    sources: Sources | None
    """None for the planted shop."""
    data: DataOptions
    settings: Settings
    resources: Resources
    hypotheses: list[tuple[str, str]]

    @classmethod
    def of(
        cls, events: Any = None, items: Any = None, users: Any = None, hypotheses: Any = None, **options: Any
    ) -> "RunOptions":
        reading, resources, chosen = _sorted_out(options)
        own = [] if hypotheses is None else read_hypotheses(hypotheses)
        if own:
            if clash := {"proposer", "model", "rounds", "per_round"} & set(chosen):
                raise UserError(f"Your own hypotheses take one round and no model: leave out {min(clash)}.")
            chosen |= {"proposer": "files", "rounds": 1, "per_round": len(own)}
        else:
            kind = proposer_kind(chosen.get("proposer"), chosen.get("model"), resources.base_url)
            chosen = {"per_round": PER_ROUND[kind]} | chosen | {"proposer": kind}
        return cls(
            named_sources(events, items, users), data_options(reading), settings_from(chosen), resources, own
        )

    def load(self) -> Dataset:
        return load_dataset(self.sources or shop_sources(self.settings.seed), self.data, self.settings.seed)


def _sorted_out(options: Mapping[str, Any]) -> tuple[dict[str, Any], Resources, dict[str, Any]]:
    """The keywords, as data options, means and settings."""
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(given.get("model"), Path):
        given["model"] = str(given["model"])
    reading = {name: given.pop(name) for name in DataOptions.model_fields if name in given}
    resources = Resources(
        **{field.name: given.pop(field.name) for field in fields(Resources) if field.name in given}
    )
    return reading, resources, given


def resources_for(settings: Settings, data: DataOptions, options: Mapping[str, Any]) -> Resources:
    """Settings may be repeated, but not changed."""
    reading, resources, chosen = _sorted_out(options)
    pairs: tuple[tuple[Settings | DataOptions, Settings | DataOptions], ...] = (
        (settings, settings_from(settings.model_dump() | chosen)),
        (data, data_options(reading, data)),
    )
    for logged, given in pairs:
        for name, value in logged:
            if getattr(given, name) != value:
                flag = "--" + name.replace("_", "-")
                raise UserError(
                    f"This run has {flag} {value}, which cannot change. Leave it out, or start a new run."
                )
    return resources


def named_sources(events: Any, items: Any, users: Any) -> Sources | None:
    if events is None and (items is not None or users is not None):
        raise UserError("Items and users describe a log: name its events as well (--events FILE).")
    return None if events is None else Sources(events, items, users)


def shop_sources(seed: int) -> Sources:
    from agent.data.shop import planted_shop

    return Sources(*planted_shop(seed))


def logged_sources(started: Started, events: Any = None, items: Any = None, users: Any = None) -> Sources:
    """A run's own sources, but for those that are named anew."""
    logged = started.provenance.sources
    if isinstance(logged, dict):
        named = {"events": events, "items": items, "users": users}
        return Sources(
            **{role: logged.get(role) if given is None else given for role, given in named.items()}
        )
    if sources := named_sources(events, items, users):
        return sources
    if logged == "frames":
        raise UserError(
            "This run read data frames, which it cannot find again. Name the data (--events FILE)."
        )
    return shop_sources(started.settings.seed)


def data_options(given: dict[str, Any], base: DataOptions | None = None) -> DataOptions:
    if isinstance(given.get("derive"), str):
        given = given | {"derive": [given["derive"]]}
    try:
        return DataOptions(**((base.model_dump() if base else {}) | given))
    except ValidationError as error:
        raise explained(error) from None
