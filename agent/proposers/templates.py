"""The templates of all that a model is told, and the means to keep data quoted and prompts small.

Sizes are UTF-8 bytes, which follow token counts more closely than characters do.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from agent.data.privacy import MIN_SHARERS

FOLDER = Path(__file__).parents[2] / "prompts"
"""Found by its path: a `prompts.py` of the user's own would shadow an import."""


def size(text: str) -> int:
    return len(text.encode())


def clip(text: str, limit: int) -> str:
    return text if size(text) <= limit else text.encode()[: limit - 3].decode(errors="ignore") + "…"


def inert(literals: str) -> str:
    """Escape what a chat template would take for one of its own tokens, such as `<|im_end|>`."""
    return re.sub(r"<(?=[|｜]|/?\w+>)", r"\\u003c", literals)  # noqa: RUF001


def quote(value: Any, limit: int = 60) -> str:
    """A value as a JSON literal on one line. A string holds at most `limit` bytes between its quotes."""
    if not isinstance(value, str):
        return json.dumps(value)
    pieces = [json.dumps(c, ensure_ascii=not c.isprintable())[1:-1] for c in value[: limit + 1]]
    text = inert("".join(pieces))
    while size(text) > limit:
        del pieces[-max((size(text) - limit) // 12, 1) :]
        text = inert("".join(pieces)) + "…"
    return f'"{text}"'


def fitting(lines: Iterable[str], room: int) -> list[str]:
    """The first lines, as many as fit."""
    kept = []
    for line in lines:
        if (room := room - size(line) - 1) < 0:
            break
        kept.append(line)
    return kept


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.jinja").render(values).strip()


_TEMPLATES = Environment(
    loader=FileSystemLoader(FOLDER), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.globals["least"] = MIN_SHARERS
_TEMPLATES.filters.update(
    quote=quote,
    inert=inert,
    about=lambda count: f"{round(count, -1):,}",  # Exact counts could be differenced down to one user.
    percent=lambda share: "<1%" if 0 < share < 0.005 else f"{share:.0%}",
    figure=lambda number: "?" if number is None else f"{number:.2f}" if number < 10 else f"{number:.0f}",
)
