"""Messages and tool calls as the OpenAI protocol writes them."""

import json
from collections.abc import Callable
from itertools import groupby
from typing import Any

from agent.log.dialogue import Message, ToolCall

MAX_CALLS = 64
"""Of one reply. The rest are dropped."""
REASONING_FIELDS = ("reasoning_content", "reasoning_details", "thinking_blocks")
CALL_FIELDS = ("extra_content",)
"""Providers refuse a conversation that comes back without these."""


def text_of(content: Any) -> str:
    """A message's content is a string, or parts, of which some may be reasoning."""
    match content:
        case str():
            return content
        case list():
            return "".join(map(text_of, content))
        case {"text": text} if content.get("type") in (None, "text", "output_text"):
            return "" if content.get("thought") else text_of(text)
        case {"value": str(text)}:
            return text
    return ""


def calls_of(message: dict[str, Any], turn: int, clean: Callable[[str], str]) -> tuple[ToolCall, ...]:
    """Some servers give no id, or one twice, and some give the arguments as an object."""
    given, calls = message.get("tool_calls"), dict[str, ToolCall]()
    for number, call in enumerate(given[:MAX_CALLS] if isinstance(given, list) else ()):
        call = call if isinstance(call, dict) else {}
        function = call["function"] if isinstance(call.get("function"), dict) else {}
        id, arguments = clean(str(call.get("id") or "")), function.get("arguments") or ""
        id = id if id and id not in calls else f"call{turn:03}{number:02}"
        calls[id] = ToolCall(
            id=id,
            name=clean(str(function.get("name") or "unnamed"))[:64],
            arguments=clean(arguments if isinstance(arguments, str) else json.dumps(arguments)),
            passed_back=passed_back(call, CALL_FIELDS, clean),
        )
    return tuple(calls.values())


def passed_back(holder: dict[str, Any], fields: tuple[str, ...], clean: Callable[[str], str]) -> str:
    kept = {name: holder[name] for name in fields if holder.get(name)}
    return clean(json.dumps(kept)) if kept else ""


def written(prompt: tuple[Message, ...], with_tools: bool) -> list[Any]:
    """For a server that has stopped taking tools, the calls and their results become ordinary turns."""
    if with_tools or not any(message.calls for message in prompt):
        return list(map(_written, prompt))
    turns = groupby(prompt, key=lambda message: "user" if message.role == "tool" else message.role)
    return [{"role": role, "content": "\n\n".join(map(_as_text, messages))} for role, messages in turns]


def _written(message: Message) -> dict[str, Any]:
    fields: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.role == "tool":
        fields["tool_call_id"] = message.call_id
    if message.calls:
        fields["tool_calls"] = list(map(_written_call, message.calls))
    return fields | _object(message.passed_back)


def _written_call(call: ToolCall) -> dict[str, Any]:
    # Servers parse the arguments to fill in their template, and refuse the request if they cannot.
    function = {"name": call.name, "arguments": json.dumps(_object(call.arguments))}
    return {"id": call.id, "type": "function", "function": function} | _object(call.passed_back)


def _object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text, strict=False, parse_constant=str)
    except ValueError, RecursionError:
        return {}
    return value if isinstance(value, dict) else {}


def _as_text(message: Message) -> str:
    return "\n".join(filter(None, [message.content, *(f"{c.name}({c.arguments})" for c in message.calls)]))
