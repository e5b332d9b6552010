"""How much a server can hold: what it says when asked, what its refusals say, and what its counts betray."""

import math
import re
from typing import Any

DEFAULT_CONTEXT, MIN_CONTEXT = 64_000, 2048
OLLAMA_CONTEXT, OLLAMA_PORT = 4096, 11434
"""Ollama's smallest default, and where it listens."""
BYTES_PER_TOKEN = 2.5
"""About what these prompts have. The room that is kept for a reply takes up the error."""
LIKELY_CUT, SURELY_CUT = 4, 6
"""Bytes for each token that a server says it read."""
CUT_SLACK = 4

_STATED = re.compile(r"(?:n_ctx|max_model_len|context.?(?:length|size|window))\D{0,12}(\d{4,8})\b")


def prompt_room(context: int) -> int:
    """The bytes that a prompt may take, with room left for a reply."""
    return int((context - min(max(context // 4, 1100), 8000)) * BYTES_PER_TOKEN)


def stated_context(error: Any) -> int | None:
    found = _STATED.search(str(error).lower()[:4000])
    return int(found[1]) if found else None


def context_if_cut(sent_bytes: int, usage: Any) -> int | None:
    """The server's context, if it read far fewer tokens than it was sent, or a suspiciously round number."""
    read = usage.get("prompt_tokens") if isinstance(usage, dict) else None
    # Some servers leave cached tokens out of the count, and some give a count that means nothing.
    if not isinstance(read, int) or read <= MIN_CONTEXT // 2 or usage.get("cache_read_input_tokens"):
        return None
    is_round = any(abs(read - round(read / step) * step) <= CUT_SLACK for step in (1000, 1024))
    is_usual = abs(read - 2 ** round(math.log2(read))) <= CUT_SLACK
    most = BYTES_PER_TOKEN if is_usual else LIKELY_CUT if is_round else SURELY_CUT
    if sent_bytes <= max(read * most, MIN_CONTEXT * LIKELY_CUT):
        return None
    return max(read, MIN_CONTEXT)


def loaded_context(running: list[Any], model: str) -> int | None:
    """From Ollama's list of the models that it has loaded."""
    for entry in running:
        if isinstance(entry, dict) and entry.get("name") in (model, f"{model}:latest"):
            return size if isinstance(size := entry.get("context_length"), int) and size > 0 else None
    return None
