"""Dates that are written as one run of digits, such as 240131. None may pass for a count of seconds."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agent.data.database import connect, select
from agent.data.dates import narrowest
from agent.errors import UserError

PATTERNS = {
    4: ["%Y", "%y%m"],
    6: ["%y%m%d", "%d%m%y", "%m%d%y", "%Y%m", "%G%V"],
    7: ["%Y%j", "1%y%m%d"],
    8: ["%Y%m%d", "%d%m%Y", "%m%d%Y", "%y%m%d%H"],
    10: ["%Y%m%d%H", "%y%m%d%H%M"],
    12: ["%Y%m%d%H%M", "%y%m%d%H%M%S", "%d%m%Y%H%M", "%m%d%Y%H%M"],
    14: ["%Y%m%d%H%M%S", "%d%m%Y%H%M%S", "%m%d%Y%H%M%S"],
    17: ["%Y%m%d%H%M%S%g"],
}
NO_DATE = (0, -1, 10101, 999999, 991231, 19000101, 19700101, 99991231, 99999999)
MOSTLY = 0.9
SAMPLE = 2000


def read_date_keys(name: str, numbers: pa.ChunkedArray) -> tuple[pa.ChunkedArray, str] | None:
    """Microseconds since 1970 and the pattern, or None if these whole numbers are no dates."""
    blank = pc.is_in(numbers, pa.array(NO_DATE))
    keys = np.sort(pc.unique(numbers.filter(pc.invert(blank)).drop_null()).to_numpy())
    if not len(keys) or keys[0] < 0:
        return None
    sample, width = keys[:: 1 + len(keys) // SAMPLE], len(str(keys[-1]))
    with connect() as db:

        def parsed(pattern: str, digits: int, values: Any) -> pa.ChunkedArray:
            text = f"lpad(t::VARCHAR, {digits}, '0')"
            time = f"try_strptime({text}, '{pattern}')"
            fits = f"strftime({time}, '{pattern}') = {text} AND year({time}) BETWEEN 1950 AND 2068"
            return select(db, f"CASE WHEN {fits} THEN epoch_us({time}) END", t=values)

        # A day or a month that comes first has lost its leading zero.
        forms = [(pattern, n) for n in (width, width + width % 2) for pattern in PATTERNS.get(n, ())]
        tried = {pattern: parsed(pattern, n, sample) for pattern, n in forms}
        mostly = {p: times for p, times in tried.items() if times.null_count <= (1 - MOSTLY) * len(sample)}
        likely = [(pattern, dict(forms)[pattern]) for pattern in (narrowest(mostly) if mostly else ())]
        if not likely and not (
            6 <= width <= 8
            and all(str(key)[:2] in ("19", "20") for key in keys[[0, -1]])
            and len(str(keys[0])) == width
        ):
            return None
        fits = {pattern: times for pattern, n in likely if not (times := parsed(pattern, n, keys)).null_count}
        if not fits:
            odd = keys[parsed(*likely[0], keys).is_null().to_numpy()][0] if likely else keys[0]
            raise UserError(
                f"Column {name!r} looks like dates, but {odd} is none. Mend it, or give "
                "--time-format: a pattern such as %Y%m%d, or s."
            )
    if "%Y%m" in fits:  # No log keeps to the first twelve weeks of each year.
        fits.pop("%G%V", None)
    if len(fits) > 1:
        raise UserError(
            f"Dates in {name!r}, such as {keys[0]}, can be read in two ways. Say which: "
            + " or ".join(f"--time-format {p}" for p in fits)
        )
    [(pattern, times)] = fits.items()
    return pc.if_else(blank, 0, times.take(pc.index_in(numbers, pa.array(keys)))), pattern
