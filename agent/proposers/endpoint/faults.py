"""What a failed call to a model means: try again, or stop and tell the user what to do."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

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


class Fault(Exception):
    """A try that failed, where another may succeed."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait
        """The seconds that the server asked us to wait."""


class Unreachable(Fault):
    """Nothing accepted the connection."""


class Unusable(Fault):
    """The model answered, but with no hypothesis."""

    def __init__(self, message: str, text: str) -> None:
        super().__init__(message, wait=0)
        self.text = text


def message_of(error: Any) -> str:
    if isinstance(error, list) and error:  # Gemini wraps its error in a list.
        error = error[0]
    if isinstance(error, dict):
        return message_of(error["error"]) if "error" in error else str(error.get("message") or error)
    return str(error or "")


def remedy_for(status: int, error: Any) -> str | None:
    """What the user must do, or None if waiting may be enough."""
    if isinstance(error, dict):
        for code in (error.get("type"), error.get("code")):
            status = FINAL_CODES.get(str(code), status)
        if status == 200 and isinstance(error.get("code"), int):  # OpenRouter's errors after the headers.
            status = error["code"]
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
