"""Which data a command works on: what was named, what a run logged, or the planted shop."""

from typing import Any

from pydantic import ValidationError

from agent.data.options import DataOptions, Sources
from agent.errors import UserError
from agent.events import Started
from agent.settings import explained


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
