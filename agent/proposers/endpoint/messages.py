"""A briefing as the messages that an endpoint is sent. It needs no key and no network."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from agent.data.profile import ColumnSummary, Profile
from agent.log.dialogue import Message, Reply
from agent.log.patterns import Pattern
from agent.proposers.base import Problem
from agent.proposers.briefing import Briefing
from agent.proposers.calls import MAX_TURNS
from agent.proposers.endpoint.terms import LEAST_ROOM_FOR_TOOLS, TOOLS_BYTES, Prompt, prompt_size
from agent.proposers.replies import without_thoughts
from agent.proposers.templates import clip, fitting, inert, quote, render, size

SMALL_PROMPT = 7_400
"""Bytes. With the reply, this fits a context of 4,096 tokens."""
SMALL_REPAIR = 1_700
"""What a repair turn adds to that."""
HEADINGS_ROOM = 300
ANGLES = ["what the items' names mean", "arithmetic over the history", "the timing of events"]
ANGLES += ["changes within a history", "kinds of user that no column names"]
OUTCOME_ANGLES = ["ratios and differences of columns", "what values and words mean", "rare, strong effects"]

_TWO_RETURNS = re.compile(r"\s*def in_scope\(x\):\s+return (.+)\s+def apply\(x\):\s+return (.+)\s*")


@dataclass(frozen=True)
class Form:
    """The bytes that a briefing, and each part of it, may take."""

    whole: int
    columns: int
    items: int
    goal: int = 1_000
    values: bool = True
    earlier: bool = True

    @classmethod
    def within(cls, room: float) -> Form:
        """Where there is room for tools, half of it is left for their results."""
        whole = int(room / 2 if room >= LEAST_ROOM_FOR_TOOLS else room)
        return cls(
            whole, max(whole // 8, min(whole // 4, 2_000)), whole // (5 if whole > 2 * SMALL_PROMPT else 12)
        )


BRIEF = Form(SMALL_PROMPT - SMALL_REPAIR, columns=1_200, items=0, goal=400)
SHORTER = (
    BRIEF,
    replace(BRIEF, earlier=False),
    replace(BRIEF, values=False),
    replace(BRIEF, goal=0),
    Form(0, columns=600, items=0, goal=0, values=False, earlier=False),
)
"""For a prompt that is refused. A filter does not say what it objects to, so the parts go in turn."""


def request_seed(briefing: Briefing, index: int) -> int:
    """Under 2**31, which every server takes."""
    digest = hashlib.sha256(f"{briefing.seed} {briefing.round} {index}".encode()).digest()
    return int.from_bytes(digest[:4]) >> 1


def in_brief(code: str) -> str:
    """A rule of two `return`s without its boilerplate. Other code stays whole."""
    parts = _TWO_RETURNS.fullmatch(code)
    return f"if {parts[1]} then {parts[2]}" if parts else code


def render_messages(briefing: Briefing, room: float, part: int | None = None) -> Prompt:
    """`part` numbers the requests of a round that has several, to send each a different way."""
    with_tools = briefing if room >= LEAST_ROOM_FOR_TOOLS else replace(briefing, tool_calls=0)
    return _messages(with_tools, part, Form.within(room))


def forms_of(briefing: Briefing, part: int | None, turns: Prompt, room: float) -> Iterator[Prompt]:
    """What to send if a conversation is refused. `turns` are those that followed the briefing."""
    repair = turns[-2:] if is_repair(turns) else ()
    tools = room >= LEAST_ROOM_FOR_TOOLS
    head = render_messages(briefing, room if tools else room - prompt_size(repair), part)
    left = room - prompt_size(head + repair) - TOOLS_BYTES * tools
    yield *head, *_latest(turns[: len(turns) - len(repair)], left), *repair
    for form in SHORTER:
        yield *_messages(briefing, part, form), *repair


def is_repair(messages: Prompt) -> bool:
    return any(message.role == "assistant" and not message.calls for message in messages)


def _latest(turns: Prompt, room: float) -> Prompt:
    """The last calls with their results, as many turns as fit. If not even one does, its results are cut."""
    starts = [place for place, message in enumerate(turns) if message.calls]
    if not starts or (fits := [start for start in starts if prompt_size(turns[start:]) <= room]):
        return turns[fits[0] :] if starts else ()
    calls, *results = turns[starts[-1] :]
    each = int(room - prompt_size((calls,))) // len(results)
    cut = (result.model_copy(update={"content": clip(result.content, each)}) for result in results)
    return (calls, *cut) if each >= 100 else ()


def _messages(briefing: Briefing, part: int | None, form: Form) -> Prompt:
    """What never changes comes first, then what only grows, so that a provider's cache serves the most."""
    outcome = briefing.profile.outcome
    system = render(
        "system_outcome" if outcome else "system", roomy=form.whole > 2 * SMALL_PROMPT, outcome=outcome
    )
    angles = OUTCOME_ANGLES if outcome else ANGLES
    values = vars(briefing) | dict.fromkeys(("codes", "standings", "remainders", "trials"), ())
    values |= {
        "goal": briefing.goal if form.goal else None,
        "goal_size": form.goal,
        "columns": _columns(briefing.profile, form),
        "items": fitting((render("item", item=item, whole=False) for item in briefing.items), form.items),
        "earlier_count": len(briefing.earlier) if form.earlier else 0,
        "angle": None if part is None else angles[(briefing.round + part) % len(angles)],
        "turns": MAX_TURNS,
    }
    room = (form.whole - size(system) - size(render("round", **values)) - HEADINGS_ROOM) * form.earlier
    if form.values:  # These quote the data's values too.
        registered = {pattern.code for pattern in briefing.earlier}
        trials = (
            f"- {quote(in_brief(code), 600)}: {gist}"
            for code, gist in reversed(briefing.trials)
            if code not in registered
        )
        values["remainders"] = fitting((render("remainder", r=r) for r in briefing.remainders), room // 6)
        values["trials"] = fitting(trials, room // 6)[::-1]
        room -= sum(size(line) + 1 for line in values["remainders"] + values["trials"])
        values["codes"], values["standings"] = _earlier(briefing.earlier, room)
    return Message(role="system", content=system), Message(role="user", content=render("round", **values))


def render_repair(reply: Reply, problems: list[Problem], wanted: int, room: float) -> Prompt:
    """The answer, cut down to what the problems name, and the problems."""
    most = max(SMALL_REPAIR, int(room) // 12)
    each = max((most // 2 - 100) // len(problems), 140)
    lines = (quote(f"{proposal.name}: {words}" if proposal else words, each) for words, proposal in problems)
    ask = render("repair", problems=fitting(lines, most // 2 - 50), wanted=wanted)
    entries = [{"name": proposal.name, "code": proposal.code} for _, proposal in problems if proposal]
    answer = json.dumps({"hypotheses": entries}) if entries else without_thoughts(reply.text).strip()
    shown = clip(inert(answer) or "(nothing)", most - size(ask))
    return Message(role="assistant", content=shown), Message(role="user", content=ask)


def fullest_first(profile: Profile) -> list[ColumnSummary]:
    """The tables take turns, so that a wide one does not crowd out the others."""
    ranked = sorted(profile.columns, key=lambda c: (c.distinct < 2, round(c.missing_share, 1)))
    tables = ([c for c in ranked if c.table == table] for table in ("item", "user", "event"))
    return [column for turn in zip_longest(*tables) for column in turn if column]


def _columns(profile: Profile, form: Form) -> list[str]:
    """With as many values for each column as leave room for all the columns."""
    columns = fullest_first(profile)
    for shown in (100, 40, 20, 12, 8, 5, 3, 2) if form.values else (0,):
        lines = fitting(
            (
                render(
                    "column",
                    column=column,
                    shown=shown,
                    labelled=column.table == "item" and column.name in profile.labelled,
                )
                for column in columns
            ),
            form.columns,
        )
        if len(lines) == len(columns):
            break
    return sorted(lines)


def _earlier(patterns: tuple[Pattern, ...], room: int) -> tuple[list[str], list[str]]:
    """Their code, and how they stand. Short of room, the latest stay whole, and findings keep a line."""

    def whole(place: int) -> str:
        name, code = patterns[place].name, in_brief(patterns[place].code)
        standing = render("earlier", p=patterns[place], full=True)
        return f"- {quote(name)} = {quote(code, max(280, room // 4))}\n{standing}"

    latest_first = list(reversed(range(len(patterns))))
    entries = fitting(map(whole, latest_first), room)
    if len(entries) < len(patterns):
        entries = fitting(entries, room * 2 // 3)
        rest = sorted(
            latest_first[len(entries) :], key=lambda i: not patterns[i].certified or patterns[i].is_explained
        )
        latest_first[len(entries) :] = rest
        brief = ("\n" + render("earlier", p=patterns[place], full=False) for place in rest[:1000])
        entries = fitting(chain(entries, brief), room)
    parts = [entry.partition("\n") for _, entry in sorted(zip(latest_first, entries, strict=False))]
    return [code for code, _, _ in parts if code], [standing for _, _, standing in parts]
