"""Where an endpoint is, and the credentials that must never be shown."""

import base64
import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from agent.errors import UserError

HIDDEN = "[hidden]"
MIN_SECRET = 8
"""Shorter keys are placeholders for local servers ("none", "x"), and ordinary words in a reply's code."""


def public_url(url: str) -> str:
    """The URL without its user, password or query: fit to print and to log."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


@dataclass(frozen=True, repr=False)
class Address:
    url: str
    key: str

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not self.url.isprintable():
            raise UserError(
                "The endpoint's URL is not an http or https URL. "
                "Give --base-url or OPENAI_BASE_URL in the form http://localhost:11434/v1."
            )
        if not (self.key.isascii() and self.key.isprintable()):
            raise UserError("OPENAI_API_KEY holds a character that no key has. Copy the key again.")

    def __str__(self) -> str:
        return public_url(self.url)

    @property
    def is_local(self) -> bool:
        return urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1")

    def hide(self, text: str, shortest: int = MIN_SECRET) -> str:
        """Take the credentials out of what a server sent, in each spelling that it may echo."""
        parts = urlsplit(self.url)
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        secrets = [self.key, password or user, *(value for _, value in parse_qsl(parts.query))]
        if user or password:
            secrets.append(base64.b64encode(f"{user}:{password}".encode()).decode())
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= shortest:
                spellings = "|".join(
                    map(re.escape, (secret, quote(secret, safe=""), secret.replace("/", r"\/")))
                )
                text = re.sub(spellings if len(secret) >= MIN_SECRET else rf"\b({spellings})\b", HIDDEN, text)
        return text
