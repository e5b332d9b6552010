"""What was asked for, checked before any work begins."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from agent.data.dataset import Dataset
from agent.data.load import load
from agent.data.options import DataOptions, Sources
from agent.errors import UserError
from agent.events import Started
from agent.inputs import data_options, named_sources, shop_sources
from agent.proposers.choose import proposer_kind
from agent.proposers.listed import read_hypotheses
from agent.settings import PER_ROUND, Settings, settings_from


@dataclass(frozen=True)
class Means:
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
class Order:
    sources: Sources | None
    """None for the planted shop."""
    data: DataOptions
    settings: Settings
    means: Means
    hypotheses: list[tuple[str, str]]

    @classmethod
    def of(
        cls, events: Any = None, items: Any = None, users: Any = None, hypotheses: Any = None, **options: Any
    ) -> "Order":
        reading, means, chosen = _sorted_out(options)
        own = [] if hypotheses is None else read_hypotheses(hypotheses)
        if own:
            if clash := {"proposer", "model", "rounds", "per_round"} & set(chosen):
                raise UserError(f"Your own hypotheses take one round and no model: leave out {min(clash)}.")
            chosen |= {"proposer": "files", "rounds": 1, "per_round": len(own)}
        else:
            kind = proposer_kind(chosen.get("proposer"), chosen.get("model"), means.base_url)
            chosen = {"per_round": PER_ROUND[kind]} | chosen | {"proposer": kind}
        return cls(
            named_sources(events, items, users), data_options(reading), settings_from(chosen), means, own
        )

    def load(self) -> Dataset:
        return load(self.sources or shop_sources(self.settings.seed), self.data, self.settings.seed)


def _sorted_out(options: dict[str, Any]) -> tuple[dict[str, Any], Means, dict[str, Any]]:
    """The keywords, as data options, means and settings."""
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(given.get("model"), Path):
        given["model"] = str(given["model"])
    reading = {name: given.pop(name) for name in DataOptions.model_fields if name in given}
    means = Means(**{field.name: given.pop(field.name) for field in fields(Means) if field.name in given})
    return reading, means, given


def means_for(started: Started, options: dict[str, Any]) -> Means:
    """Settings may be repeated, but not changed."""
    reading, means, chosen = _sorted_out(options)
    pairs: tuple[tuple[Settings | DataOptions, Settings | DataOptions], ...] = (
        (started.settings, settings_from(started.settings.model_dump() | chosen)),
        (started.data_options, data_options(reading, started.data_options)),
    )
    for logged, given in pairs:
        for name, value in logged:
            if getattr(given, name) != value:
                flag = "--" + name.replace("_", "-")
                raise UserError(
                    f"This run has {flag} {value}, which cannot change. Leave it out, or start a new run."
                )
    return means
