"""Times that are written as text: one reading must fit every value, and only one."""

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from agent.data.database import connect, gist, select, sql_string
from agent.errors import UserError

FIVE_YEARS = 5 * 365 * 86_400_000_000
ZONED = r"(?i):\d\d(\.\d+)? ?([ap]m ?)?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$"

CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%n", " %I:%M %p", " %I:%M:%S %p", " %I:%M%p")
DATES = {
    "year-first": [f"{year}{s}%m{s}%d" for s in "-/." for year in ("%y", "%Y")],
    "day-first": [f"%d{s}%m{s}{year}" for s in "/.-" for year in ("%y", "%Y")],
    "month-first": [f"%m{s}%d{s}{year}" for s in "/.-" for year in ("%y", "%Y")],
    "with month names": [
        *(f"%d{s}{month}{s}{year}" for s in " -/" for month in ("%b", "%B") for year in ("%y", "%Y")),
        *("%b %d %Y", "%B %d %Y", "%a %d %b %Y", "%A %d %B %Y", "%A %B %d %Y"),
    ],
}


class AmbiguousTime(UserError):
    """A column whose times differ with the order of day and month."""


def parse_times(
    name: str, array: pa.ChunkedArray, form: str | None, zone: str
) -> tuple[pa.ChunkedArray, bool, str]:
    """Microseconds since 1970, whether they are in UTC, and the reading that gave them."""
    array = array.cast(pa.string())
    sample = pc.drop_null(array).slice(0, 200)
    absolute = bool(pc.any(pc.match_substring_regex(array, ZONED)).as_py())
    if form is not None and "%" in form:
        absolute = "%z" in form.lower()
    with connect(zone=zone) as db:
        fits, misfits = {}, []
        try:
            for reading, expression in _readings(form, absolute).items():
                for values in (sample, array):  # the sample only saves time
                    times = select(db, f"epoch_us({expression})", t=values)
                    if times.null_count > values.null_count:
                        unread = values.filter(pc.and_(times.is_null(), values.is_valid()))
                        misfits.append((values is sample, len(unread), unread[0].as_py()))
                        break
                else:
                    fits[reading] = times
                    if reading == "ISO 8601":
                        break
        except duckdb.Error as error:
            raise UserError(f"Cannot read {name!r} with --time-format {form!r}: {gist(error)}.") from None
    if not fits:
        raise UserError(
            f"Cannot read {min(misfits)[2][:80]!r} in column {name!r} as a time like the others. "
            "Mend that cell, give a pattern such as --time-format '%d/%m/%Y %H:%M', "
            "or choose another column with --time-col."
        )
    fits = narrowest(fits)
    (reading, times), *others = fits.items()
    if any(not other.equals(times) for _, other in others):
        raise AmbiguousTime(
            f"Times in {name!r}, such as {sample[0].as_py()!r}, can be read in two ways. Say which: "
            + " or ".join(f"--time-format {fit}" for fit in fits)
        )
    return times, absolute, reading


def narrowest(fits: dict[str, pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
    """15/01/24 also fits year-first, but a reading that takes days for years spreads a log over decades."""
    spans = {reading: pc.max(times).as_py() - pc.min(times).as_py() for reading, times in fits.items()}
    return {reading: fits[reading] for reading in fits if spans[reading] < min(spans.values()) + FIVE_YEARS}


def _readings(form: str | None, absolute: bool) -> dict[str, str]:
    """For each way to read the text `t`, the SQL that does it."""
    kind = "TIMESTAMPTZ" if absolute else "TIMESTAMP"
    if form is not None and "%" in form:
        return {form: f"try_strptime(t, {sql_string(form)})::{kind}"}
    # DuckDB's cast alone would take 01-02-03 as the year 1, and drop a zone name that it does not know.
    shape = r"\d{4}-\d\d-\d\d([T ][\d:.]+)?" + (r" ?(Z|UTC|GMT|[+-][\d:]+)?" if absolute else "")
    readings = {"ISO 8601": f"CASE WHEN regexp_full_match(t, '{shape}') THEN try_cast(t AS {kind}) END"}
    spaced = r"regexp_replace(t, '(,|\s|\x{202f}|\x{a0}| at )+', ' ', 'g')"
    if absolute:
        spaced = f"regexp_replace({spaced}, ' ?(Z|UTC|GMT)$', '+00')"
    for reading, dates in DATES.items():
        ends = ("%z", " %z") if absolute else ("",)
        patterns = [date + clock + end for clock in CLOCKS for date in dates for end in ends]
        parsed = f"try_strptime({spaced}, [{', '.join(map(sql_string, patterns))}])::{kind}"
        readings[reading] = f"CASE WHEN year({parsed}) >= 1000 THEN {parsed} END"
    if form is None:
        return readings
    if form not in readings:
        raise UserError(
            "The times are text, so --time-format is day-first, month-first or a pattern like %d/%m/%Y."
        )
    return {form: readings[form]}
