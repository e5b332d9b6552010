"""Finding where the table starts, in the first rows of a text file or a sheet."""

import re
from dataclasses import dataclass
from statistics import median_low

from agent.data.limits import MAX_COLUMNS
from agent.data.names import plain, usual
from agent.errors import UserError

LOOKS_LIKE_DATA = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")


class EmptyFile(Exception):
    """Spark writes one for each task that had no rows."""


@dataclass(frozen=True)
class Expected:
    """What is known of a table before it is opened."""

    role: str
    """`event`, `item`, `user`, `pair`, or `row` for a table."""
    header: str | None
    """The column names that the user gave."""
    keys: tuple[str, ...]
    """Names that its header may well hold, besides the usual ones."""

    def keys_in(self, row: list[str]) -> int:
        """How many key columns the row names."""
        row = row[: MAX_COLUMNS + 1]
        roles = {"event": ("user", "item", "time"), "pair": ("user", "item"), "row": ()}.get(
            self.role, (self.role,)
        )
        known = {plain(key) for key in self.keys if not key.isdecimal()} | ({"id"} if roles else set())
        return sum(bool(usual(role, row)) for role in roles) or sum(plain(cell) in known for cell in row)

    def recognises(self, row: list[str]) -> bool:
        return self.keys_in(row) > 0


@dataclass(frozen=True)
class Header:
    names: list[str]
    title_rows: int
    in_file: bool

    @property
    def first_row(self) -> int:
        return self.title_rows + self.in_file

    def __str__(self) -> str:
        title = f", {self.title_rows} rows above the table skipped" if self.title_rows else ""
        return ("a header" if self.in_file else "no header") + title


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise UserError(f"it has over {MAX_COLUMNS:,} columns, which is the limit. Keep those that matter.")


def filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(rows: list[list[str]], expected: Expected) -> Header:
    """The header is the first row that is as full as the data, or that names a key column."""
    if not any(map(filled, rows)):
        raise EmptyFile
    typical = median_low([filled(row) for row in rows if filled(row)])
    wide = [i for i, row in enumerate(rows) if filled(row) >= min(typical, max(2, typical // 2 + 1))]
    recognised = [i for i in wide[:20] if expected.recognises(rows[i]) and not _has_data(rows[i][:1])]
    full = next(i for i in wide if filled(rows[i]) >= typical)
    if recognised and not any(_has_data(rows[i]) for i in range(full, recognised[0])):
        start = recognised[0]
    else:
        start = next(i for i in wide if i == full or _has_data(rows[i][:1]))
    first = [cell.strip() for cell in rows[start]]
    check_width(len(first))
    numbered = len(first) > 2 and first == [str(i) for i in range(len(first))]  # as pandas writes no names
    is_header = start in recognised or numbered
    if expected.header is not None:
        names = [name.strip() for name in expected.header.split(",")]
        if len(names) < filled(first) or len(names) > len(first):
            raise UserError(
                f"it has {len(first)} columns, but --{expected.role}-header has {len(names)} names. "
                "Give one name for each column, with commas between."
            )
        return Header(names, start, is_header or list(map(plain, first)) == list(map(plain, names)))
    if is_header or not (_has_data(first) or (expected.role == "row" and _recurs(rows[start:]))):
        return Header(first, start, True)
    if expected.role == "event" and not expected.keys:
        raise UserError(
            f"it has no header: its first row is {first[:12]}. Name the columns in order, "
            "as in --event-header user,item,rating,time."
        )
    prefix = "" if expected.role in ("event", "row") else f"{expected.role}_"
    return Header([f"{prefix}column{i}" for i in range(len(first))], start, False)


def _has_data(row: list[str]) -> bool:
    return any(LOOKS_LIKE_DATA.fullmatch(cell.strip()) for cell in row)


def _recurs(rows: list[list[str]]) -> bool:
    """Whether a cell of the first row comes again and again in its column, as a name would not."""
    first, others = rows[0], [row for row in rows[1:] if row != rows[0]]
    return any(cell and sum(row[n : n + 1] == [cell] for row in others) >= 3 for n, cell in enumerate(first))
