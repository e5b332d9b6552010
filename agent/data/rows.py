"""From a user's table to typed rows."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from agent.data.arrays import Column
from agent.data.columns import coded, typed_column
from agent.data.dates import AmbiguousTime
from agent.data.hashing import Hashes, hash_values, mix
from agent.data.header import Expected
from agent.data.names import identifier, is_id_name, listed, named, plain, usual
from agent.data.numbers import NumberReader
from agent.data.options import DataOptions
from agent.data.privacy import MIN_SHARERS
from agent.data.read import RawTable, read_table
from agent.data.reading import Reading
from agent.data.row_sample import MAX_ROWS, Written
from agent.data.shaping import column_for
from agent.data.sql import Expression, as_arrow
from agent.data.tables import drop_repeated_headers, keep_rows, typed_columns
from agent.data.times import PLACEHOLDER, read_times
from agent.errors import UserError
from certifier.pools import Mask

SHORTEST_WORD = 3
DATE = re.compile(r"(\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}|(\w{3,9},? )?[^\W\d]{3,9} \d{1,2},? \d{4})\b.{0,30}")


@dataclass
class Rows:
    columns: dict[str, Column]
    """By the names that the file has."""
    count: int
    earlier: Mask
    """In a study that goes on, the rows of its earlier data."""
    parts: tuple[int, ...]
    digest: str
    """These two are as in `Extent`."""
    share: float
    """Of the table, if these are a sample."""

    def keep(self, kept: Mask) -> int:
        """Returns how many went."""
        rows, before = np.flatnonzero(kept), self.count
        self.columns = {name: column.take(rows) for name, column in self.columns.items()}
        self.count, self.earlier = len(rows), self.earlier[rows]
        return before - self.count


def open_table(source: object, options: DataOptions, reading: Reading, names: tuple[str, ...]) -> RawTable:
    """`names` are some that its header is likely to hold."""
    raw = read_table(source, Expected("row", options.row_header, names), options)
    reading.formats["table"] = raw.form
    reading.rows["in_files"] = reading.rows["read"] = len(raw)
    return raw


def find_in_table(flag: str, given: str, names: list[str]) -> str:
    """By any spelling of its name, or by its position."""
    found = named(given, names) or [name for name in names if identifier(name) == given]
    if not found and given.isdecimal() and int(given) < len(names):
        return names[int(given)]
    if len(found) != 1:
        raise UserError(
            f"{flag} names {given!r}, but the table's columns are {listed(names)}. Give one of those, or a "
            "position counted from 0. If the table has no header, name its columns with --row-header A,B,C."
        )
    return found[0]


def open_rows(source: object, options: DataOptions, reading: Reading) -> RawTable:
    """The rows that hold anything. `reading.keys` gets the `outcome` column, and any `group`."""
    assert options.outcome
    raw = open_table(source, options, reading, (options.outcome,))
    derived = [name for name, _ in options.derivations()]
    reading.keys["outcome"] = find_in_table("--outcome", options.outcome, [*raw.columns, *derived])
    if options.group_col:
        reading.keys["group"] = find_in_table("--group-col", options.group_col, [*raw.columns, *derived])
    key = reading.keys["outcome"] if reading.keys["outcome"] in raw.columns else next(iter(raw.columns))
    reading.drop_rows("repeated_header", drop_repeated_headers(raw, key))
    filled = np.logical_or.reduce([column.is_valid().to_numpy() for column in raw.columns.values()])
    reading.drop_rows("empty_row", keep_rows(raw, {}, filled))
    for name, column in list(raw.columns.items()):  # The keys of a nested record may be data too.
        if (
            "." in name
            and name not in reading.keys.values()
            and len(column) - column.null_count < MIN_SHARERS
        ):
            del raw.columns[name]
            reading.drop("rare_keys", 1)
    return raw


def read_rows(source: object, options: DataOptions, reading: Reading, parts: tuple[int, ...] = ()) -> Rows:
    """The rows to learn from. In a study that goes on, its earlier exports come first, and end at `parts`."""
    raw = open_rows(source, options, reading)
    written, total = Written(raw, reading.keys, parts), len(raw)
    kept = written.unseen()
    reading.drop_rows("seen_before", np.count_nonzero(~kept))
    if options.where is not None:
        failing = kept & ~_meeting(raw, options)
        reading.drop_rows("where", failing.sum())
        kept &= ~failing
    if (count := int(kept.sum())) > MAX_ROWS:
        kept = written.sample(kept)
        reading.drop("not_sampled", gone := count - int(kept.sum()), rows=gone, most=MAX_ROWS)
    earlier, digest = np.flatnonzero(kept) < max(parts, default=0), written.digest(total)
    del written
    keep_rows(raw, {}, kept)
    columns = typed(raw, options, reading)
    derive_in_table(columns, len(earlier), options)
    return Rows(columns, len(earlier), earlier, (*parts, total), digest, len(earlier) / max(count, 1))


def typed(raw: RawTable, options: DataOptions, reading: Reading) -> dict[str, Column]:
    """It empties `raw`."""
    columns = typed_columns(raw, "user", np.arange(len(raw)), options, reading)
    return {
        name: c if named(name, options.categories) else _tidied(name, c, options)
        for name, c in columns.items()
    }


def _tidied(name: str, column: Column, options: DataOptions) -> Column:
    column = _as_dates(name, column, options)
    is_id = is_id_name(name) or usual("user", [name])
    return one_spelling(column) if column.kind == "text" and not is_id else column


def one_spelling(column: Column, shortest: int = SHORTEST_WORD) -> Column:
    """Values that differ only in case become the commoner one. Codes such as Aa and AA stay apart."""
    texts, counts = list(map(str, column.values[1:])), np.bincount(column.codes, minlength=len(column.values))
    folded = [text.lower() if len(text) >= shortest or text.lower() == "no" else text for text in texts]
    spelling = {folded[n]: texts[n] for n in np.argsort(counts[1:], kind="stable").tolist()}
    return coded("text", [None, *(spelling[text] for text in folded)], column.codes)


def derive_in_table(columns: dict[str, Column], count: int, options: DataOptions) -> None:
    for name, text in options.derivations():
        values = _evaluated(Expression("--derive", text), columns, count)
        columns[name] = _as_dates(name, typed_column(name, values, NumberReader("point"), options), options)


def _meeting(raw: RawTable, options: DataOptions) -> Mask:
    """The rows that meet `--where`. Only the columns that SQL names are typed for it."""
    expression = Expression("--where", options.where or "")
    wanted = {
        *expression.names,
        *(n for _, text in options.derivations() for n in Expression("--derive", text).names),
    }
    part = {name: raw.columns[name] for word in wanted if (name := column_for(word, raw.columns))}
    columns = typed(replace(raw, columns=part), options, Reading())
    derive_in_table(columns, len(raw), options)
    met = _evaluated(expression, columns, len(raw))
    if met.type != pa.bool_():
        raise expression.error("it must be true or false, as in age >= 18")
    kept: Mask = met.fill_null(False).to_numpy()
    return kept


def _evaluated(expression: Expression, columns: dict[str, Column], count: int) -> pa.ChunkedArray:
    found = {word: column_for(word, columns) for word in expression.names}
    return expression.evaluate({word: as_arrow(columns[name]) for word, name in found.items() if name}, count)


def row_hashes(columns: dict[str, Column], count: int) -> Hashes:
    """Whatever the order of the columns, or the case of their names."""
    hashes = np.zeros(count, np.uint64)
    for name, column in columns.items():
        if column.kind == "number":  # A table may have millions of them.
            cells = np.array([np.inf, *column.values[1:]], np.float64).view(np.uint64)
        else:
            cells = hash_values(column.values)
        hashes += mix(mix(cells) + hash_values([plain(name)])[0])[column.codes]
    return mix(hashes)


def _as_dates(name: str, column: Column, options: DataOptions) -> Column:
    """As text in ISO order, which compares as dates do. A column that is not all dates stays as it is."""
    texts = column.values[1:]
    if column.kind != "text" or not texts or not all(map(DATE.fullmatch, texts)):
        return column
    try:
        times, clock = read_times(name, pa.chunked_array([texts], pa.string()), options)
    except AmbiguousTime:
        raise
    except UserError:
        return column
    known = times > PLACEHOLDER
    moments = clock.wall(np.where(known, times, 0)).astype("M8[us]")
    unit = "D" if (moments == moments.astype("M8[D]")).all() else "s"
    cells = [
        text.replace("T", " ") if real else None
        for text, real in zip(moments.astype(f"M8[{unit}]").astype(str).tolist(), known, strict=True)
    ]
    return coded("date", [None, *cells], column.codes)
