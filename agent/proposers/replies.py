"""From the text of a reply to proposals. Pure, so that a replay reads a reply as the run did."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from agent.hypotheses.claims import claim_of, is_plain, name_of
from agent.log.dialogue import Request
from agent.log.patterns import Proposal
from agent.terminal import printable
from sandbox import MAX_CODE

MAX_REPLY = 2_000_000
MAX_NAME = 255
"""As long as a file's name can be."""
MAX_CLAIM = 600
MAX_BROKEN = 200
"""Reading stops after this many stretches that open like an object but are not JSON."""
MAX_PROBLEMS = 10
FORMAT = '{"hypotheses": [{"name": ..., "code": ..., "claim": ...}]}'

_OBJECT = re.compile(r'\{\s*"')
_NO_IDEAS = re.compile(r'"hypotheses"\s*:\s*\[\s*\]')
_FENCED = re.compile(r"\s*```\w*\n(.*?)```\s*", re.DOTALL)


class Entry(BaseModel):
    code: str = Field(max_length=MAX_CODE, pattern=r"\S")
    name: str | None = None
    claim: str | None = None


def parse(request: Request, text: str) -> tuple[list[Proposal], list[str]]:
    """At most `request.wanted` proposals, and what was wrong with the reply."""
    if len(text) > MAX_REPLY:
        return [], [f"The reply is over {MAX_REPLY:,} characters long."]
    if request.answer == "code":
        code = without_thoughts(text)
        found, broken = [{"code": fenced[1] if (fenced := _FENCED.fullmatch(code)) else code}], False
    else:
        found, broken = _entries(without_thoughts(text))
    proposals: list[Proposal] = []
    problems: list[str] = []
    for number, entry in enumerate(found, 1):
        if len(proposals) == request.wanted:
            break
        try:
            proposals.append(_proposal(request, Entry.model_validate(_encodable_fields(entry))))
        except ValidationError as error:
            problems.append(f"Hypothesis {number} {_fault(error)}.")
    if broken and len(proposals) < request.wanted:
        problems.append("Part of the reply is not valid JSON, or was cut off.")
    if not found and not _NO_IDEAS.search(text):
        problems.append(f"The reply holds no hypothesis in the form {FORMAT}.")
    return proposals, problems[:MAX_PROBLEMS]


def is_usable(request: Request, text: str) -> bool:
    """An answer that says that there is nothing to add is one."""
    proposals, problems = parse(request, text)
    return bool(proposals) or not problems


def objects_in(text: str) -> Iterator[dict[str, Any] | None]:
    """The JSON objects among prose, with None for each that is broken. A broken one is searched inside."""
    decoder = json.JSONDecoder(strict=False)  # Models put raw line breaks in strings.
    position = broken = 0
    while broken < MAX_BROKEN and (start := _OBJECT.search(text, position)):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except ValueError, RecursionError:
            value, position, broken = None, start.end(), broken + 1
        yield value


def without_thoughts(text: str) -> str:
    """Reasoning holds drafts. Some servers leave out its opening tag, and a cut reply its closing one."""
    if text.lstrip().startswith(("{", "[", "def ")):
        return text
    thought, closed, answer = text.partition("</think>")
    return answer if closed else thought.partition("<think>")[0]


def encodable(text: str) -> str:
    """Spell out lone surrogates, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()


def _encodable_fields(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    return {key: encodable(value) if isinstance(value, str) else value for key, value in entry.items()}


def _entries(text: str) -> tuple[list[Any], bool]:
    """The entries of the answer, and whether some JSON was broken."""
    found = list(objects_in(text))
    listed = [entry for value in found if value and "code" not in value for entry in _listed(value)]
    return listed + [value for value in found if value and "code" in value], None in found


def _listed(answer: dict[str, Any]) -> Iterator[Any]:
    hypotheses = answer.get("hypotheses", [])
    yield from hypotheses if isinstance(hypotheses, list) else [hypotheses]


def _fault(error: ValidationError) -> str:
    detail = error.errors()[0]
    if not detail["loc"]:
        return "is not a JSON object"
    if detail["type"] == "string_too_long":
        return f"has over {MAX_CODE:,} characters of code"
    if detail["type"] == "string_type":
        return f'has a "{detail["loc"][0]}" that is not a string'
    return "has no code"


def one_line(text: str, limit: int) -> str:
    line = printable(re.sub(r"[\t\n\r]+", " ", text[: limit + 1]))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def _proposal(request: Request, entry: Entry) -> Proposal:
    """The claim is worded from the code if all of it can be. A model's words then stand beside it."""
    name = entry.name if entry.name and entry.name.strip() else name_of(entry.code)
    said = "" if request.claim_by == "code" else one_line((entry.claim or "").strip(), MAX_CLAIM)
    worded, proposal = claim_of(entry.code), partial(Proposal, name=one_line(name, MAX_NAME), code=entry.code)
    if said and not (is_plain(worded) and len(worded) <= MAX_CLAIM):
        return proposal(claim=said, claim_by=request.claim_by)
    return proposal(claim=one_line(worded, MAX_CLAIM), claim_by="code", model_claim=said or None)
