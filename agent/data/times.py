"""Reading the time column, and the clock that hypotheses see."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
lazy import pandas as pd

from agent.data.columns import MISSING, has_plain_values
from agent.data.database import connect, select
from agent.data.date_keys import read_date_keys
from agent.data.dates import parse_times
from agent.data.options import DataOptions
from agent.data.placeholders import placeholder_times
from agent.errors import UserError

NO_TIME = np.iinfo(np.int64).min
PLACEHOLDER = NO_TIME + 1
EPOCH = datetime(1970, 1, 1)
EARLIEST, LATEST = ((datetime(year, 1, 1) - EPOCH) // timedelta(microseconds=1) for year in (1000, 9999))
MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3, "days": 864e8, "excel": 864e8}
EXCEL_1970 = 25569
PRECISION_SAMPLE = 100_000
SHORT_EXPONENT = r"^[0-9]([.,][0-9]{1,7})?[eE]"
NUMBER = r"^-?[0-9]+([.,][0-9]*)?([eE]\+?[0-9]+)?$"


@dataclass(frozen=True)
class Clock:
    """How a column's microseconds relate to the wall clock that hypotheses see."""

    zone: str
    absolute: bool
    """They count from 1970 in UTC. Otherwise they are the wall clock already."""
    reading: str

    def wall(self, times: NDArray[np.int64]) -> NDArray[np.int64]:
        if not self.absolute or self.zone == "UTC":
            return times

        local = pd.DatetimeIndex(times.view("datetime64[us]"), tz="UTC").tz_convert(self.zone)
        return local.tz_localize(None).to_numpy().view(np.int64)

    def position(self, moment: datetime) -> int:
        """A moment on the column's own scale. One with no zone is on the wall clock."""
        zone = ZoneInfo(self.zone)
        moment = moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC if self.absolute else zone)
        return (moment.replace(tzinfo=None) - EPOCH) // timedelta(microseconds=1)

    def __str__(self) -> str:
        return f"{self.reading}, " + (f"shown in {self.zone}" if self.absolute else "shown as written")


def read_times(name: str, array: pa.ChunkedArray, options: DataOptions) -> tuple[NDArray[np.int64], Clock]:
    """Microseconds since 1970, with `NO_TIME` for an empty cell and `PLACEHOLDER` for a stand-in."""
    form, zone = options.time_format, options.timezone
    if not has_plain_values(array.type) or pa.types.is_nested(array.type) or array.null_count == len(array):
        raise UserError(f"Column {name!r} holds no times. Choose another with --time-col.")
    is_numeric = False
    if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
        given_zone = getattr(array.type, "tz", None)
        times = array.cast(pa.timestamp("us", given_zone), safe=False).cast(pa.int64())
        clock = Clock(zone, given_zone is not None, "timestamps")
    else:
        if not (pa.types.is_integer(array.type) or pa.types.is_floating(array.type)):
            array = pa.chunked_array([_tidy(chunk) for chunk in array.chunks], pa.string())
        if array.null_count == len(array):
            raise UserError(f"Column {name!r} holds no times. Choose another with --time-col.")
        is_numeric = array.type != pa.string() or pc.all(pc.match_substring_regex(array, NUMBER)).as_py()
        if is_numeric and "%" not in (form or ""):
            times, clock = _read_numbers(name, array, form, zone)
        else:
            times, absolute, reading = parse_times(name, array, form, zone)
            clock = Clock(zone, absolute, reading)
    result = times.fill_null(NO_TIME).to_numpy()
    if not is_numeric:  # They may have been float32 seconds before they were made dates.
        seconds = pc.divide(times.slice(0, PRECISION_SAMPLE).cast(pa.float64(), safe=False), 1e6)
        _check_precision(name, seconds, seconds, pc.max(seconds).as_py() or 0)
    if "placeholders" not in options.as_is:
        standing_in = placeholder_times(result, result > PLACEHOLDER)
        result = np.where(standing_in, PLACEHOLDER, result)
    if ((result > PLACEHOLDER) & ((result < EARLIEST) | (result > LATEST))).any():
        raise UserError(
            f"Read as {clock.reading}, {name!r} is outside the years 1000 to 9998. Set --time-format."
        )
    return result, clock


def _tidy(chunk: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(chunk.cast(pa.string()))
    blank = pa.array([*MISSING, "None", "-", "0000-00-00", "0000-00-00 00:00:00"])
    return pc.if_else(pc.is_in(text, blank), None, text)


def _read_numbers(
    name: str, array: pa.ChunkedArray, unit: str | None, zone: str
) -> tuple[pa.ChunkedArray, Clock]:
    with connect() as db:
        value = "replace(t, ',', '.')" if array.type == pa.string() else "t"
        numbers = select(db, f"nullif({value}::DOUBLE, 'nan')", t=array)
        low, high = (bound or 0 for bound in pc.min_max(numbers).as_py().values())
        if unit is None:
            _check_precision(name, array, numbers, high)
            in_range = max(-low, high) < 1e18
            low = pc.min(numbers.filter(pc.greater(numbers, 0))).as_py() or 0
            if in_range and not 25_000 < low <= high < 60_000:
                if pc.floor(numbers).equals(numbers):
                    whole = select(db, "coalesce(try_cast(t AS BIGINT), n::BIGINT)", t=array, n=numbers)
                    if keys := read_date_keys(name, whole):
                        return keys[0], Clock(zone, False, keys[1])
                elif 1e5 < low <= high < 1e8 and read_date_keys(name, pc.floor(numbers).cast(pa.int64())):
                    raise UserError(
                        f"Column {name!r} looks like dates with a fraction, such as {high}. Give "
                        "--time-format: a pattern such as %Y%m%d.%H%M%S, or s."
                    )
            unit = _epoch_unit(name, numbers, low, high)
        if unit not in MICROSECONDS:
            raise UserError(
                f"Column {name!r} holds numbers, so --time-format is one of {', '.join(MICROSECONDS)}."
            )
        # A day count in a double is good to about a microsecond, so equal times need rounding to stay equal.
        scaled = (
            f"round((t - {EXCEL_1970}) * 864e5) * 1e3" if unit == "excel" else f"t * {MICROSECONDS[unit]}"
        )
        times = select(
            db, f"CASE WHEN t IS NOT NULL THEN least(greatest({scaled}, -9e18), 9e18)::BIGINT END", t=numbers
        )
    reading = "spreadsheet day numbers" if unit == "excel" else f"{unit} since 1970"
    return times, Clock(zone, unit not in ("excel", "days"), reading)


def _check_precision(name: str, array: pa.ChunkedArray, numbers: pa.ChunkedArray, high: float) -> None:
    """Seven digits cannot hold a time. The loss stays if they are saved again as doubles or as text."""
    values = np.unique(numbers.slice(0, PRECISION_SAMPLE).drop_null().to_numpy())[:1000]
    step = np.gcd.reduce(np.diff(values.clip(-1e18, 1e18).astype(np.int64)))
    if array.type == pa.float32():
        lost = high > 2**24 or (high > 25_000 and (values % 1).any())
    else:
        singles = values.clip(-1e38, 1e38).astype(np.float32)
        rounded = (singles == values).all() or (singles.astype(str).astype(float) == values).all()
        spelt = array.type == pa.string() and pc.all(pc.match_substring_regex(array, SHORT_EXPONENT)).as_py()
        lost = high > 2**27 and (spelt or (len(values) >= 30 and rounded and step % 1000))
    if lost and step % 60:  # Times on a clock's grid, such as whole days in seconds, happen to survive.
        raise UserError(
            f"The times in {name!r} were stored as float32, or in as few digits, which cannot hold them: "
            f"near {high:.0f} its numbers are {np.spacing(np.float32(high)):g} apart. Export the times again "
            "as integers or timestamps."
        )


def _epoch_unit(name: str, numbers: pa.ChunkedArray, low: float, high: float) -> str:
    """The unit that puts the times between 1973 and 5138. Small counters are taken as seconds."""
    if 25_000 < low <= high < 60_000:
        if not pc.floor(numbers).equals(numbers):
            return "excel"
        raise UserError(
            f"Column {name!r} holds numbers such as {low:g}, which could be a spreadsheet's dates or a count "
            "of seconds. Say which: --time-format excel or --time-format s."
        )
    unit = next((unit for unit, limit in (("s", 1e11), ("ms", 1e14), ("us", 1e17)) if high < limit), "ns")
    if unit != "s" and pc.any(pc.and_(pc.greater(numbers, 5e8), pc.less(numbers, high / 300))).as_py():
        raise UserError(
            f"Column {name!r} runs from {low:.0f} to {high:.0f}, which looks like a mix of units. "
            "Convert it to one, or name the unit with --time-format."
        )
    return unit
