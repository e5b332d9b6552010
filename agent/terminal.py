"""Printing text that came from a user's data or from a model."""

import re
import sys

CONTROLS = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


def printable(text: str) -> str:
    """Spell out control characters, so that the text cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def progress(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def without_controls(text: str, keep: str = "") -> str:
    """For a page or a file: spell out control characters, and those that reorder text."""
    return re.sub(CONTROLS, lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)
