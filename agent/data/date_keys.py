"""Dates that are written as one run of digits, such as 240131. None may pass for a count of seconds."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agent.data.database import connect, select
from agent.data.dates import narrowest
from agent.errors import UserError

PATTERNS = {
    4: ["%Y", "%y%m"],
    5: ["%y%j"],
    6: ["%y%m%d", "%d%m%y", "%m%d%y", "%Y%m", "%G%V", "1%y%j"],
    7: ["%Y%j", "1%y%m%d"],
    8: ["%Y%m%d", "%d%m%Y", "%m%d%Y", "%y%m%d%H"],
    10: ["%Y%m%d%H", "%y%m%d%H%M", "%d%m%y%H%M", "%m%d%y%H%M"],
    12: ["%Y%m%d%H%M", "%y%m%d%H%M%S", "%d%m%Y%H%M", "%m%d%Y%H%M", "%d%m%y%H%M%S", "%m%d%y%H%M%S"],
    14: ["%Y%m%d%H%M%S", "%d%m%Y%H%M%S", "%m%d%Y%H%M%S"],
    17: ["%Y%m%d%H%M%S%g"],
}
LAST_RESORTS = ("%G%V", "%y%j", "1%y%j")
"""Weeks and days of the year fit most months too, but no log keeps to the first twelve weeks of each year."""
NO_DATE = (0, -1, 10101, 999999, 991231, 19000101, 19700101, 99991231, 99999999)
MOSTLY = 0.9
SAMPLE = 2000


def read_date_keys(name: str, numbers: pa.ChunkedArray) -> tuple[pa.ChunkedArray, str] | None:
    """Microseconds since 1970 and the pattern, or None if these whole numbers are no dates."""
    blank = pc.is_in(numbers, pa.array(NO_DATE))
    keys = np.sort(pc.unique(numbers.filter(pc.invert(blank)).drop_null()).to_numpy())
    if not len(keys) or keys[0] < 0:
        return None
    # The usual width decides, so that a few odd keys, or keys of two forms, are refused and not counted.
    width = len(str(keys[len(keys) // 2]))
    even = width + width % 2  # A day or a month that comes first has lost its leading zero.
    usual = keys[(keys >= 10 ** (even - 2)) & (keys.astype(float) < 10.0**even)] if width > 2 else keys
    sample = usual[:: 1 + len(usual) // SAMPLE]
    digits = {pattern: n for n in (width, even) for pattern in PATTERNS.get(n, ())}
    with connect() as db:

        def parsed(pattern: str, values: Any) -> pa.ChunkedArray:
            text = f"printf('%0{digits[pattern]}d', t)"
            time = f"try_strptime({text}, '{pattern}')"
            fits = f"strftime({time}, '{pattern}') = {text} AND year({time}) BETWEEN 1950 AND 2068"
            return select(db, f"CASE WHEN {fits} THEN epoch_us({time}) END", t=values)

        tried = {pattern: parsed(pattern, sample) for pattern in digits}
        mostly = {p: times for p, times in tried.items() if times.null_count <= (1 - MOSTLY) * len(sample)}
        # A counter from 10001 starts as days of the year do.
        mostly = {p: times for p, times in mostly.items() if p not in LAST_RESORTS or not times.null_count}
        likely = list(narrowest(mostly)) if mostly else []
        begin_with_years = all(re.fullmatch(r"(19|20)\d{4,6}", str(key)) for key in keys[[0, -1]])
        if not likely and not (begin_with_years and len(str(keys[0])) == len(str(keys[-1]))):
            return None
        fits = {pattern: times for pattern in likely if not (times := parsed(pattern, keys)).null_count}
        if not fits:
            odd = keys[parsed(likely[0], keys).is_null().to_numpy()][0] if likely else keys[0]
            raise UserError(
                f"Column {name!r} looks like dates, but {odd} is none. Mend it, or give "
                "--time-format: a pattern such as %Y%m%d, or s."
            )
    fits = {pattern: times for pattern, times in fits.items() if pattern not in LAST_RESORTS} or fits
    if len(fits) > 1:
        raise UserError(
            f"Dates in {name!r}, such as {keys[0]}, can be read in two ways. Say which: "
            + " or ".join(f"--time-format {p}" for p in fits)
        )
    [(pattern, times)] = fits.items()
    return pc.if_else(blank, 0, times.take(pc.index_in(numbers, pa.array(keys)))), pattern
