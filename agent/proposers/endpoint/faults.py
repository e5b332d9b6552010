"""What a failed call to a model means: try again, ask for less, or stop and tell the user what to do."""

import math
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from agent.errors import UserError

CREDIT = "Add credit to the account, or use another endpoint."
REMEDIES = {
    401: "Set OPENAI_API_KEY to a key that this endpoint accepts.",
    402: CREDIT,
    403: "Check that the key in OPENAI_API_KEY may use this model.",
    404: "Check the name given to --model, and that the base URL is the API's root (it often ends in /v1).",
}
FINAL_CODES = {"insufficient_quota": 402, "invalid_api_key": 401, "model_not_found": 404}
"""Errors that are final under any HTTP status, with the status that has their remedy."""
TRANSIENT_STATUSES = (408, 409, 425, 429)
BAD_REQUEST_STATUSES = (400, 422)
LENGTH_FIELDS = ("max_tokens", "max_completion_tokens")

# Providers share no codes for these, so their words are read.
_UNSUPPORTED = re.compile(r"unsupported|not supported|unrecogni[sz]ed|unknown (name|field|param)|extra.input")
_FILTERED = re.compile(
    r"content.?(filter|policy|management|exists risk)|invalid_prompt|moderation|flagged|guardrail|safety"
    r"|usage polic|prohibited|responsibleai|data_?inspection|(inappropriate|sensitive|unsafe) content"
)
_ABOUT_TOOLS = re.compile(r"tool|function.?call")
_TOO_LARGE = re.compile(r"(request|payload|entity|body).{0,12}too.large")
_TOO_LONG = re.compile(
    r"context.?(length|size|window|limit)|max_model_len|maximum (model|prompt) length"
    r"|(input|prompt|message)s?\W?.{0,20}(token|length).{0,60}(exceed|must|should|limit)"
    r"|too many (input )?tokens|token limit|reduce the length|(?<!took )(?<!taking )too.long"
)
_TOO_MANY = re.compile(
    r"(?=.*max\w*.(\w+.)?tokens)"
    r".*(too (large|big|high)|fewer|less than|at most|exceed|greater|range|between|maximum|limit|<=|\d > \d)"
)


class Cause(Enum):
    """What a server refused."""

    FIELD = auto()
    REPLY = auto()
    """So many reply tokens."""
    SIZE = auto()
    """The prompt and the reply tokens together."""
    CONTENT = auto()
    TOOLS = auto()
    UNKNOWN = auto()


class TooSlow(UserError):
    """No answer came within the timeout."""


class Fault(Exception):
    """A try that failed, where another may succeed."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait
        """The seconds that the server asked us to wait."""


class Unreachable(Fault):
    """Nothing accepted the connection."""


class Crash(Fault):
    """HTTP 500: perhaps the request itself broke the server."""


class Silence(Fault):
    """The server took the request, and said nothing until the timeout."""


class Refusal(Exception):
    """A request that must change before it is sent again."""

    def __init__(
        self,
        message: str,
        cause: Cause,
        final: Exception | None = None,
        fields: Iterable[str] = (),
        context: int | None = None,
    ) -> None:
        super().__init__(message)
        self.cause, self.fields = cause, frozenset(fields)
        self.final = final
        """What to raise if no change helps. With None, the request is skipped."""
        self.context = context
        """The tokens that the server holds, if it gave that away."""


class Unusable(Fault):
    """The model answered, but not with what was asked for."""

    def __init__(self, message: str, text: str) -> None:
        super().__init__(message, wait=0)
        self.text = text


def message_of(error: Any) -> str:
    if isinstance(error, list) and error:  # Gemini wraps its error in a list.
        error = error[0]
    if isinstance(error, dict):
        return message_of(error["error"]) if "error" in error else str(error.get("message") or error)
    return str(error or "")


def status_of(status: int, error: Any) -> int:
    """The HTTP status that an error means."""
    if isinstance(error, dict):
        for code in (error.get("type"), error.get("code")):
            status = FINAL_CODES.get(str(code), status)
        if status == 200 and isinstance(error.get("code"), int):  # OpenRouter's errors after the headers.
            status = error["code"]
    return status


def cause_of(status: int, error: Any, names_field: bool) -> Cause | None:
    """What in the request was refused, or None if the request is not to blame."""
    words = str(error).lower()[:4000]
    if status in (401, 404):
        return None
    if status == 413 or _TOO_LARGE.search(words):
        return Cause.SIZE
    if status == 429:  # Any other talk of tokens here is about the last minute's.
        return Cause.REPLY if _TOO_MANY.match(words) else None
    about_field = names_field and status in BAD_REQUEST_STATUSES
    if about_field and _UNSUPPORTED.search(words):
        return Cause.FIELD
    if _FILTERED.search(words) and status not in TRANSIENT_STATUSES and status < 500:
        return Cause.CONTENT
    if _TOO_LONG.search(words) and status not in TRANSIENT_STATUSES and status <= 500:
        return Cause.SIZE
    if _TOO_MANY.match(words):
        return Cause.REPLY
    if about_field:
        return Cause.FIELD
    return Cause.UNKNOWN if status in BAD_REQUEST_STATUSES else None


def blames_tools(status: int, error: Any) -> bool:
    """Servers say that they lack tools under many statuses: OpenRouter's is 404, and llama.cpp's 500."""
    return status in (*BAD_REQUEST_STATUSES, 404, 500, 501) and bool(_ABOUT_TOOLS.search(str(error).lower()))


def is_filtered(finish_reason: str) -> bool:
    return bool(_FILTERED.search(finish_reason.lower()))


def remedy_for(status: int) -> str | None:
    """What the user must do, or None if waiting may be enough."""
    if not 300 <= status < 500 or status in TRANSIENT_STATUSES:
        return None
    return REMEDIES.get(
        status, "Check --base-url, and that --model is a chat model with room for 4,096 tokens."
    )


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait in seconds, from milliseconds, seconds or a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(ValueError):
            if math.isfinite(seconds := float(headers.get(name, "")) * unit):
                return max(seconds, 0.0)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0.0)
    return None
