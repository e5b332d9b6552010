"""How a log was read: each choice made and all that was left out, as data, and then in words."""

from collections import Counter
from typing import Any, Literal, cast

from pydantic import Field

from agent.data.records import Record
from certifier.reasons import Reason

Table = Literal["item", "event", "user"]
Kind = Literal["text", "number", "tags"]

WORDING = {
    "logged": "{detail}",
    "no_key": "rows with no {role}",
    "no_id": "{table} rows with no id",
    "repeated_header": "rows that repeat the header",
    "repeated_id": "{table} rows that repeat an id",
    "overruled": "values of {column} that differ from the usual one for their {table}",
    "returns": "returns (rows with a negative {column})",
    "where": "rows that fail --where",
    "after_holdout": "rows after a random holdout",
    "no_history": "users with no event before the holdout date",
    "no_holdout": "users with no event from the holdout date on",
    "no_gap_at_date": "users with less than --min-gap across the holdout date",
    "no_gap": "users with no pause as long as --min-gap",
    "one_timestamp": "users with only one timestamp",
    "no_target": "users with no {target} item held out",
    "nested": "it holds {detail}",
    "too_varied": "it has over {limit:,} distinct values",
    "copies_id": "it repeats the user's id",
    "also_in_users": "the users have the same column",
    "identifies": "it identifies the user",
    "empty": "it is empty",
    "usual_value": "each {table}'s usual value in the histories ({differing:,} rows differ)",
    "not_numbers": "{words} of its {values} values are not numbers",
}


class ColumnChoice(Record):
    table: Table
    name: str
    """As the file has it."""
    identifier: str | None = None
    """As hypotheses write it. None if the column is left out."""
    kind: Kind | None = None
    reasons: tuple[Reason, ...] = ()

    def words(self) -> str:
        reasons = [reason.words(WORDING) for reason in self.reasons]
        renamed = [f"called {self.identifier}"] * (self.identifier != self.name)
        return "; ".join([self.kind, *renamed, *reasons]) if self.kind else f"left out: {'; '.join(reasons)}"


class Reading(Record):
    formats: dict[str, str] = Field(default_factory=dict)
    """How the files and the times were parsed. These words are only ever shown."""
    keys: dict[str, str] = Field(default_factory=dict)
    """The events' `user`, `item` and `time` columns."""
    columns: list[ColumnChoice] = Field(default_factory=list)
    absent: dict[str, int] = Field(default_factory=dict)
    """How many items, or users, have no row in their own file."""
    dropped: list[Reason] = Field(default_factory=list)
    """Each has a `count`."""

    def drop(self, code: str, count: Any, **figures: str) -> None:
        if count:
            self.dropped.append(Reason(code, {"count": int(count), **figures}))

    def leave_out(self, table: str, name: str, reason: Reason) -> None:
        self.columns.append(ColumnChoice(table=cast(Table, table), name=name, reasons=(reason,)))

    @property
    def losses(self) -> Counter[str]:
        """What was dropped, in words."""
        return sum((Counter({r.words(WORDING): int(r.figures["count"])}) for r in self.dropped), Counter())

    @property
    def choices(self) -> dict[str, str]:
        """Each choice in words, by topic."""
        absent = {f"{role}s with no row of their own": f"{n:,}, kept" for role, n in self.absent.items()}
        columns = {f"{column.table} column {column.name}": column.words() for column in self.columns}
        return self.formats | {f"{role} column": name for role, name in self.keys.items()} | absent | columns

    def summary(self) -> str:
        return "; ".join(f"{count:,} {cause}" for cause, count in self.losses.items())
