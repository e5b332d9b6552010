"""Printing text that came from a user's data or from a model."""

import sys


def printable(text: str) -> str:
    """Spell out control characters, so that the text cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def progress(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
