"""A briefing as the messages that an endpoint is sent. It needs no key and no network."""

import hashlib
import json
import re
from dataclasses import dataclass, replace
from itertools import zip_longest

from agent.data.profile import ColumnSummary, Profile
from agent.hypotheses.grammar import Rule
from agent.log.events import Message, Reply
from agent.log.patterns import Pattern
from agent.proposers.base import Problem
from agent.proposers.briefing import Briefing
from agent.proposers.replies import without_thoughts
from agent.proposers.templates import clip, fitting, inert, quote, render, size

MAX_PROMPT = 7_400
"""Bytes, a repair turn included. With the reply, this fits a context of 4,096 tokens."""
MAX_REPAIR = 1_700
"""What a repair turn adds."""
HEADINGS_ROOM = 70
CLEAR_LIFT = 1.25
ANGLES = ["the last item", "user columns", "long-run favourites", "time and season", "numeric closeness"]
ANGLES += ["what is chosen together", "scopes of two conditions", "changes within a history"]

_TWO_RETURNS = re.compile(r"\s*def in_scope\(x\):\s+return (.+)\s+def apply\(x\):\s+return (.+)\s*")


@dataclass(frozen=True)
class Form:
    """The bytes that a prompt, and each part of it, may take."""

    whole: int = MAX_PROMPT
    columns: int = 2_000
    leads: int = 900
    goal: int = 1_000
    values: bool = True
    earlier: bool = True


FULL = Form()
BRIEF = Form(MAX_PROMPT - MAX_REPAIR, columns=1_200, leads=600, goal=400)
SHORTER = (
    BRIEF,
    replace(BRIEF, earlier=False),
    replace(BRIEF, values=False, leads=0),
    replace(BRIEF, goal=0),
    Form(columns=600, leads=0, goal=0, values=False, earlier=False),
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


def lead_text(rule: Rule) -> str:
    return inert(in_brief(rule.code))


def render_messages(briefing: Briefing, part: int | None = None, form: Form = FULL) -> tuple[Message, ...]:
    """`part` numbers the requests of a round that has several, to send each a different way."""
    system = render("system")
    leads = (render("lead", lead=lead, rule=lead_text(lead.rule)) for lead in briefing.leads)
    values = vars(briefing) | {
        "goal": briefing.goal if form.goal else None,
        "goal_size": form.goal,
        "columns": _columns(briefing.profile, form),
        "leads": fitting(leads, form.leads),
        "earlier": [],
        "earlier_count": len(briefing.earlier) if form.earlier else 0,
        "angle": None if part is None else ANGLES[(briefing.round + part) % len(ANGLES)],
    }
    room = form.whole - size(system) - size(render("round", **values)) - HEADINGS_ROOM
    user = render("round", **values | {"earlier": _earlier(briefing.earlier, room)})
    return Message(role="system", content=system), Message(role="user", content=user)


def render_repair(reply: Reply, problems: list[Problem], wanted: int) -> tuple[Message, ...]:
    """The answer, cut down to what the problems name, and the problems."""
    each = max(750 // len(problems), 140)
    lines = (quote(f"{proposal.name}: {words}" if proposal else words, each) for words, proposal in problems)
    ask = render("repair", problems=fitting(lines, 800), wanted=wanted)
    entries = [{"name": proposal.name, "code": proposal.code} for _, proposal in problems if proposal]
    answer = json.dumps({"hypotheses": entries}) if entries else without_thoughts(reply.text).strip()
    shown = clip(inert(answer) or "(nothing)", MAX_REPAIR - size(ask))
    return Message(role="assistant", content=shown), Message(role="user", content=ask)


def fullest_first(profile: Profile) -> list[ColumnSummary]:
    """The tables take turns, so that a wide one does not crowd out the others."""
    ranked = sorted(profile.columns, key=lambda c: (c.distinct < 2, round(c.missing_share, 1)))
    tables = ([c for c in ranked if c.table == table] for table in ("item", "user", "event"))
    return [column for turn in zip_longest(*tables) for column in turn if column]


def _columns(profile: Profile, form: Form) -> list[str]:
    """With as many values for each column as leave room for all the columns."""
    columns = fullest_first(profile)
    for shown in (40, 20, 12, 8, 5, 3, 2) if form.values else (0,):
        lines = fitting((render("column", column=column, shown=shown) for column in columns), form.columns)
        if len(lines) == len(columns):
            break
    return sorted(lines)


def _earlier(patterns: tuple[Pattern, ...], room: int) -> list[str]:
    """The latest in full, then one line each: findings before the rest, newer before older."""
    latest_first = list(reversed(range(len(patterns))))
    lines = fitting((_entry(patterns[i], full=True) for i in latest_first), room)
    if len(lines) < len(patterns):
        lines = fitting(lines, room * 2 // 3)
        rest = sorted(
            latest_first[len(lines) :], key=lambda i: not patterns[i].certified or patterns[i].is_explained
        )
        latest_first[len(lines) :] = rest
        lines = fitting([*lines, *(_entry(patterns[i], full=False) for i in rest[:100])], room)
    return [line for _, line in sorted(zip(latest_first, lines, strict=False))]


def _entry(pattern: Pattern, full: bool) -> str:
    only_significant = (
        pattern.verdict in ("reject", "undecided")
        and (pattern.diversity or 0) > 0.1
        and (pattern.significance_lift or 0) >= CLEAR_LIFT
        and pattern.mechanism_lift is not None
        and pattern.mechanism_lift < CLEAR_LIFT
    )
    return render(
        "earlier", p=pattern, full=full, code=in_brief(pattern.code), only_significant=only_significant
    )
