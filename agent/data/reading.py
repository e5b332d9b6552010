"""How a log was read: each choice made and all that was left out, as data, and then in words."""

from collections import Counter
from typing import Any, Literal, cast

from pydantic import Field

from agent.data.records import Record
from certifier.reasons import Reason

Table = Literal["item", "event", "user"]
Kind = Literal["text", "number", "tags", "date"]

WORDING = {
    "logged": "{detail}",
    "no_key": "rows with no {role}",
    "no_id": "{table} rows with no id",
    "repeated_header": "rows that repeat the header",
    "repeated_id": "{table} rows that repeat an id",
    "overruled": "values of {column} that differ from the usual one for their {table}",
    "returns": "returns or refunds, by {column}",
    "placeholder": "rows with a placeholder for the {role}",
    "duplicate": "exact duplicates of another row",
    "where": "rows that fail --where",
    "after_date": "rows from --at on",
    "after_holdout": "rows after a random holdout",
    "no_history": "users with no event before the holdout date",
    "no_holdout": "users with no event from the holdout date on",
    "no_gap_at_date": "users with less than --min-gap across the holdout date",
    "no_gap": "users with no pause as long as --min-gap",
    "one_sitting": "users with no pause between sittings at which to cut",
    "on_disk": "rows of users outside the sample, which the reserve and the exports still read",
    "nothing_new": "users with no new event, who count as opened",
    "seen_before": "rows that an earlier export had",
    "clone": "accounts that copy another",
    "leak": "it fits the whole log ({source}) better than the history allows",
    "next_value": "it holds the next event's {source}",
    "one_timestamp": "users with only one timestamp",
    "no_target": "users with no {target} item held out",
    "nested": "it holds records, a free-form map or bytes",
    "too_varied": "it has over {limit:,} distinct values",
    "copies_id": "it repeats the user's id",
    "also_in_users": "the users have the same column",
    "identifies": "it identifies the user",
    "rare_keys": "nested keys that fewer than 10 users have",
    "empty": "it is empty",
    "usual_value": "each {table}'s usual value in the histories ({differing:,} rows differ)",
    "blank_outcome": "rows with a blank outcome",
    "no_outcome": "users whose outcome is NULL",
    "empty_row": "empty rows",
    "same_unit": "further rows of one {column}",
    "not_sampled": "rows beyond a random sample of {most:,}",
    "no_history_before": "users with no event before the outcome's window",
    "is_id": "it is an id",
    "constant": "it never varies",
    "gives_away": "it gives the outcome away",
    "free_text": "free text",
    "not_numbers": "{words} of its {values} values are not numbers",
}
SAFEGUARDS = {
    "sittings": "Holdouts begin only between sittings, after a pause of {pause} or more; that affects "
    "{moved:,} users. --min-gap 0 cuts inside visits.",
    "within_visit": "Only {returning:,} users come back after a pause of {pause}, so every result is within "
    "a visit, and may not last to the next. --min-gap {pause} keeps those users alone.",
    "sampled": "The log is too large to hold, so rules are found on a random {share:.1%} of its users. The "
    "others are read from disk to settle undecided hypotheses. --as-is sampling holds it all.",
    "clones": "Cloned accounts count once: {count:,} copies are left out. --as-is clones keeps them.",
    "leaks": "The {table} column {name} is left out as computed after the holdout: {why}. "
    "--as-is leaks keeps it.",
    "gives_away": "The column {name} is left out: it gives the outcome away. --as-is leaks keeps it.",
    "ids": "Ids are never conditions, so these columns are left out: {names}.",
    "grouped": "Rows with the same {column} are one unit, and one of them, picked at random, stands for it.",
    "stray_words": "{name} is read as text, since {words:,} of its values are no numbers. Mend those.",
    "copies": "Repeated rows count once: {count:,} copies are left out. --as-is duplicates keeps them.",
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
    """The events' `user`, `item` and `time` columns, or a table's `outcome` and `id`."""
    columns: list[ColumnChoice] = Field(default_factory=list)
    absent: dict[str, int] = Field(default_factory=dict)
    """How many items, or users, have no row in their own file."""
    dropped: list[Reason] = Field(default_factory=list)
    """Each has a `count`, and if it cost events, their number as `rows`."""
    safeguards: list[Reason] = Field(default_factory=list)
    """Those that acted."""
    rows: dict[str, int] = Field(default_factory=dict)
    """Rows of events: `in_files`, `read` once baskets are split, `follow_on` lines filled in, and `used`."""

    def drop(self, code: str, count: Any, **figures: str | int) -> None:
        if count:
            self.dropped.append(Reason(code, {"count": int(count), **figures}))

    def drop_rows(self, code: str, count: Any, **figures: str) -> None:
        self.drop(code, count, rows=int(count), **figures)

    def left_out(self, code: str) -> bool:
        return any(
            r.code == code for column in self.columns if column.table == "event" for r in column.reasons
        )

    def leave_out(self, table: str, name: str, reason: Reason) -> None:
        self.columns.append(ColumnChoice(table=cast(Table, table), name=name, reasons=(reason,)))

    @property
    def within_visit(self) -> bool:
        return any(reason.code == "within_visit" for reason in self.safeguards)

    @property
    def losses(self) -> Counter[str]:
        """What was dropped, in words."""
        return sum((Counter({r.words(WORDING): int(r.figures["count"])}) for r in self.dropped), Counter())

    @property
    def choices(self) -> dict[str, str]:
        """Each choice in words, by topic."""
        prefix = "user " if "outcome" in self.keys else ""
        absent = {f"{role}s with no row of their own": f"{n:,}, kept" for role, n in self.absent.items()}
        columns = {
            f"{column.table} column {column.name}".removeprefix(prefix): column.words()
            for column in self.columns
        }
        return self.formats | {f"{role} column": name for role, name in self.keys.items()} | absent | columns

    def account(self) -> list[str]:
        """Where every row of the events went, and then what else was lost."""
        lost: Counter[str] = Counter()
        also: Counter[str] = Counter()
        for reason in self.dropped:
            cause, count = reason.words(WORDING), reason.figures["count"]
            if rows := reason.figures.get("rows"):
                lost[f"rows of {count:,} {cause}" if reason.figures.get("of_users") else cause] += int(rows)
            else:
                also[cause] += int(count)
        others = [f"Also dropped: {count:,} {cause}." for cause, count in also.items()]
        others += [
            f"{role.title()}s with no row in the {role}s file: {n:,}." for role, n in self.absent.items()
        ]
        if filled := self.rows.get("follow_on"):
            others.append(f"{filled:,} follow-on lines were given their order's user.")
        if not self.rows:  # Another release's log.
            return others
        read, in_files = self.rows["read"], self.rows["in_files"]
        split = f" (the baskets of {in_files:,} rows)" if read != in_files else ""
        total = f"{read:,} rows read{split} = {self.rows['used']:,} used + {lost.total():,} dropped"
        return [total, *(f"  {rows:,} {cause}" for cause, rows in lost.items()), *others]

    def summary(self) -> str:
        return "; ".join(f"{count:,} {cause}" for cause, count in self.losses.items())
