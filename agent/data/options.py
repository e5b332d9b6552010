"""Where a log is and how to read it."""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from agent.data.limits import MAX_DERIVED
from agent.data.steps import Step
from agent.errors import UserError

SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}


_ONE_OR_MORE = BeforeValidator(lambda given: source_parts(given or ()))


class Holdout(NamedTuple):
    kind: str
    size: int = 5
    date: datetime | None = None


class DataOptions(BaseModel):
    """Everything, besides the files and the seed, that decides what the units are."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    user_col: str | None = None
    """The events' user column: a name, or a position from 0. By default, found by its name."""
    item_col: str | None = None
    """The events' item column, likewise."""
    time_col: str | None = None
    """The events' time column, likewise."""
    event_header: str | None = None
    """Comma-separated column names for an events file that has no header."""
    item_header: str | None = None
    """The same for the items file."""
    user_header: str | None = None
    """The same for the users file."""
    row_header: str | None = None
    """The same for a table."""
    outcome: str | None = None
    """A table's column. For events: `churn:90d`, `spend:90d`, or an SQL aggregate with such a window."""
    group_col: str | None = None
    """A table's column that tells which rows belong to one unit, such as one customer."""
    holdout: str = "last:5"
    """`last:N`, `basket`, `after:DATE`, `random` or `random:N`."""
    target: Literal["all", "new", "repeat"] = "all"
    """Which held-out items count: all, those not in the user's history, or those in it."""
    min_gap: str | None = None
    """The least time between a history and its holdout, such as `12h`. By default, the log's own pause."""
    where: str | None = None
    """A SQL condition that an event must meet."""
    derive: Annotated[tuple[str, ...], _ONE_OR_MORE, Field(max_length=MAX_DERIVED)] = ()
    """New columns, each as `NAME=SQL`."""
    encoding: str | None = None
    """Of text that is not Unicode: a name, or one for each table, as in `items=cp1252,users=gbk`."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, for numbers such as `1,234` that can be read both ways."""
    time_format: str | None = None
    """`day-first`, `month-first`, `s`, `ms`, `us`, `ns`, `days`, `excel` or a strptime pattern."""
    timezone: str = "UTC"
    """The IANA zone whose wall clock hypotheses see."""
    numbers: Annotated[tuple[str, ...], _ONE_OR_MORE] = ()
    """Columns that are quantities, though their names suggest codes."""
    categories: Annotated[tuple[str, ...], _ONE_OR_MORE] = ()
    """Columns whose cells are labels, though they look like numbers or lists."""
    as_is: Annotated[tuple[Step, ...], _ONE_OR_MORE] = ()
    """The steps of reading, and the safeguards, to leave out."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.parsed_holdout()
        self.gap_microseconds()
        self.derivations()
        try:
            ZoneInfo(self.timezone)
        except KeyError, ValueError, OSError:
            raise UserError(f"Unknown --timezone {self.timezone!r}. Use a name like Europe/London.") from None
        self.encoding_of("event")
        return self

    def encoding_of(self, table: str) -> str | None:
        entries = dict(entry.strip().rpartition("=")[::2] for entry in (self.encoding or "utf-8").split(","))
        try:
            for owner, name in entries.items():
                "".encode(name if owner in ("", "events", "items", "users", "rows") else "?")
        except LookupError:
            raise UserError(f"Unknown --encoding {self.encoding!r}. Write cp1252, or items=cp1252.") from None
        return self.encoding and entries.get(f"{table}s", entries.get(""))

    def parsed_holdout(self) -> Holdout:
        kind, _, argument = self.holdout.partition(":")
        if self.holdout in ("last", "basket", "random"):
            return Holdout(kind)
        if kind in ("last", "random") and re.fullmatch(r"[1-9][0-9]{0,8}", argument):
            return Holdout(kind, size=int(argument))
        if kind == "after":
            try:
                return Holdout(kind, date=datetime.fromisoformat(argument))
            except ValueError:
                pass
        raise UserError(
            f"Cannot read --holdout {self.holdout!r}. "
            "Use last:N, basket, random, random:N or after:YYYY-MM-DD."
        )

    def gap_microseconds(self) -> int:
        if self.min_gap in (None, "0"):
            return 0
        match = re.fullmatch(r"([0-9]{1,7}(?:\.[0-9]+)?) ?(s|m|min|h|d|w)", self.min_gap or "")
        if not match:
            raise UserError(f"Cannot read --min-gap {self.min_gap!r}. Give a unit: 90s, 30m, 12h, 7d or 2w.")
        return round(float(match[1]) * SECONDS[match[2]] * 1e6)

    def derivations(self) -> list[tuple[str, str]]:
        pairs = [(name.strip(), sql.strip()) for name, _, sql in (d.partition("=") for d in self.derive)]
        for text, (name, sql) in zip(self.derive, pairs, strict=True):
            if not (name.isidentifier() and sql):
                raise UserError(f"Cannot read --derive {text!r}. Write NAME=SQL, as in total=price*quantity.")
        return pairs


def source_parts(source: Any) -> list[Any]:
    return list(source) if isinstance(source, list | tuple) else [source]


@dataclass(frozen=True, eq=False)
class Sources:
    """Each is a path, a glob, a list of those, a pandas or Polars frame, or a pyarrow Table."""

    events: Any = None
    items: Any = None
    users: Any = None
    table: Any = None

    def paths(self) -> dict[str, list[str]] | None:
        """Absolute paths and globs, such that `Sources(**paths)` is the same; None if any is a frame."""
        given = {role: source_parts(source) for role, source in vars(self).items() if source is not None}
        if not all(isinstance(part, str | Path) for parts in given.values() for part in parts):
            return None
        return {role: [str(Path(p).expanduser().absolute()) for p in parts] for role, parts in given.items()}
