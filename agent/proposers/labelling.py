"""The two steps of `--enrich` as a model meets them: it designs the columns, then fills them in."""

import json
import re
from itertools import islice
from typing import Any

from agent.data.names import identifier, unused
from agent.log.dialogue import Message, Request
from agent.proposers.replies import encodable, objects_in, one_line, without_thoughts
from agent.proposers.templates import fitting, quote, render

BATCH = 40
MAX_COLUMNS = 5
MAX_NAME, MAX_MEANING, MAX_LABEL = 100, 400, 60
SAMPLE_ROOM = 4500
"""Bytes of names. With these sizes each request fits a context of 4,096 tokens."""
NO_VALUE = {"", "null", "none", "n/a", "na", "unknown", "-"}


def columns_request(names: list[str], existing: list[str], goal: str | None) -> Request:
    """It shows names from all along the list, since the most chosen are not typical."""
    step = max(sum(len(name[:MAX_NAME]) + 3 for name in names) // SAMPLE_ROOM + 1, 1)
    sample = fitting((quote(name, MAX_NAME) for name in names[::step]), SAMPLE_ROOM)
    text = render("columns", names=sample, existing=existing[:30], goal=goal, most=MAX_COLUMNS)
    return Request(messages=(Message(role="user", content=text),), wanted=MAX_COLUMNS, answer="columns")


def batches_of(names: list[str]) -> list[list[str]]:
    """In alphabetical order, so that a film and its sequels are labelled together."""
    ordered = sorted(names)
    return [ordered[start : start + BATCH] for start in range(0, len(ordered), BATCH)]


def labels_request(columns: dict[str, str], names: list[str]) -> Request:
    system = Message(role="system", content=render("labels", columns=columns))
    listed = "\n".join(f"{number} {quote(name, MAX_NAME)}" for number, name in enumerate(names, 1))
    return Request(
        messages=(system, Message(role="user", content=listed)),
        wanted=len(names),
        answer="labels",
        columns=len(columns),
    )


def parse_columns(text: str, taken: list[str]) -> dict[str, str]:
    """Each column's meaning, under a name that code can use and no other column has."""
    columns: dict[str, str] = {}
    for name, about in islice(_entries(text, "columns").items(), MAX_COLUMNS):
        meaning = about if isinstance(about, str) else json.dumps(about, ensure_ascii=False)
        word = identifier(re.sub(r"\W+", "_", name.lower(), flags=re.ASCII)[:40])
        columns[unused(word, [*taken, *columns])] = one_line(encodable(meaning), MAX_MEANING)
    return columns


def parse_labels(request: Request, text: str) -> dict[int, list[str | None]]:
    """By each name's place in its batch. In a row of another width, nothing tells which value is whose."""
    rows = {name: row if isinstance(row, list) else [row] for name, row in _entries(text, "labels").items()}
    found = {place: rows.get(str(place + 1), []) for place in range(request.wanted)}
    return {place: list(map(_label, row)) for place, row in found.items() if len(row) == request.columns}


def problem_with(request: Request, text: str) -> str | None:
    if parse_columns(text, []) if request.answer == "columns" else parse_labels(request, text):
        return None
    return f'The reply holds no "{request.answer}" in the form that was asked for.'


def _entries(text: str, key: str) -> dict[str, Any]:
    found = (value.get(key) for value in objects_in(without_thoughts(text)) if value)
    return next((entries for entries in found if isinstance(entries, dict)), {})


def _label(cell: Any) -> str | None:
    text = " ".join(encodable(str(cell)).lower().split()) if isinstance(cell, str | int | float) else ""
    return None if text in NO_VALUE else one_line(text, MAX_LABEL)
