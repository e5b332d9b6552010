"""Numbers and text as the report shows them."""

import math

from markupsafe import escape

from agent.log.patterns import Interval

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
NOTHING = "–"


def times(lift: float | None) -> str:
    return NOTHING if lift is None else f"{_short(lift)}×"


def between(interval: Interval | None) -> str:
    if interval is None:
        return ""
    low, high = interval
    return f"at least {_short(low)}" if high is None else f"{_short(low)} to {_short(high)}"


def percent(share: float | None) -> str:
    if share is None:
        return NOTHING
    return (
        f"{share:.0%}" if share >= 0.1 or share == 0 else f"{share:.1%}" if share >= 0.01 else f"{share:.2%}"
    )


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def power_of_ten(exponent: int) -> str:
    return f"{10**exponent:g}" if -2 <= exponent <= 3 else "10" + str(exponent).translate(SUPERSCRIPTS)


def e_value(log_e: float) -> str:
    if (exponent := log_e / math.log(10)) < -2:
        return "under 0.01"
    return _short(10**exponent) if exponent < 5 else power_of_ten(math.floor(exponent))


def fair_length(texts: list[str], budget: int) -> int:
    """The length to cut the texts to, so that all of them fit the budget once escaped."""
    sizes = [(len(text), len(escape(text).encode(errors="replace"))) for text in texts if text]
    limit = max((length for length, _ in sizes), default=0)
    while sum(size * min(limit / length, 1) for length, size in sizes) > budget:
        limit = limit * 9 // 10
    return limit


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}\n… {len(text) - limit:,} more in run.jsonl"


def _short(number: float) -> str:
    return f"{number:.2f}" if number < 3 else f"{number:.1f}" if number < 10 else f"{number:,.0f}"


FILTERS = {function.__name__: function for function in (times, between, percent, counted, e_value)}
