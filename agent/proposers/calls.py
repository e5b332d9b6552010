"""The tools as a model meets them: their schemas, its calls, and the words of each result."""

import json
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from agent.hypotheses.grammar import code_of
from agent.log.dialogue import Message, Reply, Request, ToolCall
from agent.log.events import Answered, Event, Replied
from agent.log.patterns import Pattern
from agent.proposers.replies import encodable
from agent.proposers.templates import clip, fitting, quote, render
from agent.proposers.tools import Tools
from sandbox import MAX_CODE, InvalidHypothesis

MAX_TURNS = 6
"""Each turn sends the whole conversation again, so it is turns that cost tokens."""
ITEMS_A_PAGE = 50
MAX_RESULT = 8000
"""Bytes."""


class Arguments(BaseModel):
    """A subclass is a tool, and its docstring is what the model is told."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class TryHypothesis(Arguments):
    """Run a hypothesis on opened users, for free. Gives its lifts, examples, and any group it suits best."""

    code: str = Field(
        max_length=MAX_CODE, description="Python that defines apply(x), and perhaps in_scope(x)"
    )


class FindItems(Arguments):
    """Look items up, most chosen first. Gives their ids, names and columns."""

    words: str = Field(
        "", max_length=200, description="An id, or words that an item must all have. Empty: any"
    )
    skip: int = Field(0, ge=0, description=f"For the next page of {ITEMS_A_PAGE}")


class WhatFollows(Arguments):
    """What opened users chose next after some items, and what of that nothing explains yet."""

    ids: Annotated[list[str], BeforeValidator(lambda ids: ids if isinstance(ids, list) else [ids])] = Field(
        [], max_length=1000, description="Item ids"
    )
    words: str = Field("", max_length=200, description="Or: every item that has all of these words")
    within: int = Field(5, ge=1, description="How many of a user's last events count")


class Unexplained(Arguments):
    """What the findings so far explain worst: for a scope of yours, or by group for everyone."""

    scope: str = Field(
        "", max_length=MAX_CODE, description="A Python test on x, or code that defines in_scope(x)"
    )


TOOLS: dict[str, type[Arguments]] = {
    "try_hypothesis": TryHypothesis,
    "find_items": FindItems,
    "what_follows": WhatFollows,
    "unexplained": Unexplained,
}


def _schema(name: str, tool: type[Arguments]) -> dict[str, Any]:
    """With only the keywords that every provider takes."""
    whole, kept = tool.model_json_schema(), ("type", "items", "description")
    fields = {
        field: {k: v for k, v in about.items() if k in kept} for field, about in whole["properties"].items()
    }
    parameters = {"type": "object", "properties": fields, "required": whole.get("required", [])}
    return {
        "type": "function",
        "function": {"name": name, "description": tool.__doc__, "parameters": parameters},
    }


SCHEMAS = [_schema(name, tool) for name, tool in TOOLS.items()]
OUTCOME_SCHEMAS = [_schema(name, TOOLS[name]) for name in ("try_hypothesis", "unexplained")]
"""The others are about items."""


def answer_calls(
    request: Request, calls: tuple[ToolCall, ...], tools: Tools, earlier: list[Pattern], last: bool
) -> tuple[tuple[str, ...], int]:
    """A result for each call, and the calls that are left. One that is malformed counts too."""
    questions = [_question(call) for call in calls[: request.calls_left]]
    codes = [question.code for question in questions if isinstance(question, TryHypothesis)]
    trials = iter(tools.try_out(codes, earlier) if codes else ())  # Together, so that every core has one.
    results = [
        render("trial", trial=next(trials))
        if isinstance(question, TryHypothesis)
        else _result(question, tools)
        for question in questions
    ]
    results = [clip(encodable(result), MAX_RESULT) for result in results]
    results += ["Not run: this round's calls are used up."] * (len(calls) - len(questions))
    turns_left = MAX_TURNS - 1 - sum(bool(message.calls) for message in request.messages)
    left = 0 if last or turns_left < 1 else request.calls_left - len(questions)
    results[-1] += "\n" + render("calls_left", calls=left, turns=turns_left)
    return tuple(results), left


def continued(request: Request, reply: Reply, answered: Answered) -> Request:
    """The request again, with the model's calls and their results."""
    said = Message(role="assistant", content=reply.text, calls=reply.calls, passed_back=reply.passed_back)
    results = (
        Message(role="tool", content=result, call_id=call.id)
        for call, result in zip(reply.calls, answered.results, strict=False)
    )
    return request.model_copy(
        update={"messages": (*request.messages, said, *results), "calls_left": answered.calls_left}
    )


def free_trials(events: Iterable[Event]) -> Iterator[tuple[str, str]]:
    """The code of each, with the first line of its result."""
    calls: dict[int, tuple[ToolCall, ...]] = {}
    for event in events:
        if isinstance(event, Replied):
            calls[event.request] = event.reply.calls
        elif isinstance(event, Answered):
            for call, result in zip(calls[event.request], event.results, strict=False):
                if isinstance(question := _question(call), TryHypothesis):
                    yield question.code, result.partition("\n")[0]


def _question(call: ToolCall) -> Arguments | str:
    """The arguments, or what is wrong with the call."""
    if call.name not in TOOLS:
        return f"Error: there is no tool {quote(call.name)}. The tools are {', '.join(TOOLS)}."
    try:
        given = json.loads(call.arguments or "{}", strict=False)
        present = {name: value for name, value in given.items() if value is not None}
        return TOOLS[call.name].model_validate(present)
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{quote('.'.join(map(str, first['loc'])))}: {first['msg']}"
    except ValueError, AttributeError, RecursionError:
        fault = "the arguments are not a JSON object"
    return f"Error: {fault}. {call.name} takes {', '.join(TOOLS[call.name].model_fields)}."


def _result(question: Arguments | str, tools: Tools) -> str:
    match question:
        case FindItems(words=words, skip=skip):
            count, items = tools.find_items(words, skip, ITEMS_A_PAGE)
            lines = fitting((render("item", item=item, whole=True) for item in items), MAX_RESULT - 200)
            return render("items", count=count, skip=skip, lines=lines)
        case WhatFollows(ids=ids, words=words, within=within):
            return render("choices", choices=tools.what_follows(ids, words, min(within, 10**6)))
        case Unexplained(scope=scope):
            try:
                return render(
                    "choices",
                    choices=tools.unexplained(
                        _as_hypothesis(scope, "outcomes" if tools.profile.outcome else "items")
                    ),
                )
            except InvalidHypothesis as invalid:
                return f"Error: {quote(str(invalid), 400)}"
    return str(question)


def _as_hypothesis(scope: str, sets: str) -> str | None:
    if "def in_scope" in scope:
        return f"{scope}\n\ndef apply(x):\n    return {sets}.none()\n"
    return code_of(f"({scope.strip()}\n)", f"{sets}.none()") if scope.strip() else None
