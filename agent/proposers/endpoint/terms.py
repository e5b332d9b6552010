"""The terms of one request: its prompt, reply tokens and fields, changed until the server takes them."""

import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from agent.log.dialogue import Message, Request
from agent.proposers.calls import SCHEMAS
from agent.proposers.endpoint.context import BYTES_PER_TOKEN, prompt_room
from agent.proposers.endpoint.faults import LENGTH_FIELDS, Cause, Refusal
from agent.proposers.templates import size

Prompt = tuple[Message, ...]
Forms = Callable[[float], Iterable[Prompt]]
"""For a room in bytes: the fullest prompt that fits it, and then ones with less and less in them."""

MIN_REPLY_TOKENS = 128
MAX_REPLY_TOKENS = 32_768
GROWTH = 4
SEEDS = 2**31
SHRINKING = 0.7
TOOL_FIELDS = frozenset({"tools", "tool_choice"})
TOOLS_BYTES = len(json.dumps(SCHEMAS))
LEAST_ROOM_FOR_TOOLS = 14_000
"""Bytes. In less, the tools' results would crowd out the briefing."""
CALLS_TOKENS = 4000
MAX_FUMBLES = 2


def needed_tokens(request: Request) -> int:
    return 100 + (40 if request.answer == "labels" else 200) * request.wanted


def prompt_size(prompt: Prompt) -> int:
    return sum(size(m.content) + sum(size(c.name + c.arguments) for c in m.calls) for m in prompt)


@dataclass(frozen=True)
class Limits:
    """What is known of a server. A request adds to it only once the server has taken that request."""

    prompt: float = math.inf
    """Bytes."""
    too_few: int = 0
    """Reply tokens at which an answer was cut off."""
    too_many: float = math.inf
    """Reply tokens that were refused."""
    fumbles: int = 0
    """Answers of no use that were given with tools on offer, since a tool was last called."""
    accepted: frozenset[str] = field(default_factory=frozenset)
    refused: frozenset[str] = field(default_factory=frozenset)


class Terms:
    def __init__(
        self,
        request: Request,
        forms: Forms,
        optional: dict[str, Any],
        limits: Limits,
        reply_tokens: int | None,
    ) -> None:
        self.limits, self.seed, self.prompt = limits, request.seed, request.messages
        self._forms, self._optional, self._chosen_tokens = forms, optional, reply_tokens
        self._need = needed_tokens(request)
        self._seen = {self.prompt}
        self._suspects: set[str] = set()
        """Fields that are left out, to see if an unexplained refusal was about them."""
        self._suspicions: list[set[str]] | None = None
        self._withheld: frozenset[str] = frozenset()
        """Fields that this request alone does without."""
        if self.sent_bytes > limits.prompt:
            self._shorten()

    @property
    def has_tools(self) -> bool:
        left_out = self.limits.refused | self._suspects | self._withheld
        left_out |= TOOL_FIELDS if self.limits.fumbles >= MAX_FUMBLES else set()
        return (
            "tools" in self._optional
            and "tools" not in left_out
            and self.limits.prompt >= LEAST_ROOM_FOR_TOOLS
        )

    @property
    def sent_bytes(self) -> int:
        return prompt_size(self.prompt) + TOOLS_BYTES * self.has_tools

    @property
    def tokens(self) -> int:
        """Between an amount that was too few and one that was too many, the middle."""
        few, many = self.limits.too_few, self.limits.too_many
        calls = int(min(CALLS_TOKENS, self.limits.prompt / BYTES_PER_TOKEN / 3)) * self.has_tools
        wish = self._chosen_tokens or max(self._need, calls, min(GROWTH * few, MAX_REPLY_TOKENS))
        if wish < many:
            return wish
        return max(int(few + many) // 2, self._need if self._need < many else 1)

    @property
    def fields(self) -> dict[str, Any]:
        wished = self._optional | {"seed": self.seed} | dict.fromkeys(LENGTH_FIELDS, self.tokens)
        # A server that is held to JSON cannot call a tool.
        left_out = (
            self.limits.refused | self._suspects | ({"response_format"} if self.has_tools else TOOL_FIELDS)
        )
        fields = {name: wished[name] for name in wished if name not in left_out}
        if "max_tokens" in fields:  # Ollama knows only the old name, and reasoning models only the new.
            fields.pop("max_completion_tokens", None)
        return fields

    def taken(self, cut_off: bool) -> Limits:
        """What the server's answer has taught. A field that it once took is not given up on suspicion."""
        known = self.limits
        self.limits = replace(
            known,
            too_few=self.tokens if cut_off else known.too_few,
            accepted=known.accepted.union(self.fields),
            refused=known.refused | (self._suspects - known.accepted),
        )
        return self.limits

    def reseed(self) -> None:
        self.seed = (self.seed + 1) % SEEDS

    def called(self) -> Limits:
        self.limits = replace(self.limits, fumbles=0)
        return self.limits

    def fumbled(self) -> None:
        """Some models write their calls as text, and some need JSON mode, which tools rule out."""
        self.limits = replace(self.limits, fumbles=self.limits.fumbles + self.has_tools)
        self.withhold_tools()

    def withhold_tools(self) -> None:
        self._withheld = TOOL_FIELDS

    def concede(self, refusal: Refusal) -> bool:
        """Give up what may have been refused. False if nothing is left to give."""
        match refusal.cause:
            case Cause.FIELD:
                self.limits = replace(self.limits, refused=self.limits.refused | refusal.fields)
                return True
            case Cause.REPLY:
                return self._lower(MIN_REPLY_TOKENS)
            case Cause.TOOLS:
                self.withhold_tools()
                if "tools" not in self.limits.accepted:  # Otherwise it is this conversation that it dislikes.
                    self.limits = replace(self.limits, refused=self.limits.refused | {"tools"})
                return True
            case Cause.SIZE:
                return self._make_room(refusal.context)
            case Cause.CONTENT:
                return self._shorten()
        return self._suspect() or self._shorten()

    def _make_room(self, context: int | None) -> bool:
        before = self.prompt, self.fields
        if context and prompt_room(context) < self.limits.prompt:
            self.limits = replace(self.limits, prompt=prompt_room(context))
            if self.sent_bytes > self.limits.prompt:
                self._shorten()
            if (self.prompt, self.fields) != before:
                return True
        if self._lower(max(self._need, self.limits.too_few * 9 // 8)):
            return True
        self.limits = replace(self.limits, prompt=min(self.limits.prompt, self.sent_bytes * SHRINKING))
        return self._shorten() or self.fields != before[1] or self._lower(MIN_REPLY_TOKENS)

    def _suspect(self) -> bool:
        """Tools go first, and the limit on the reply last. If no field was to blame, all come back."""
        if self._suspicions is None:
            others, tools = {*self._optional, "seed"} - TOOL_FIELDS, {"tools"} & set(self.fields)
            first = [tools, others] if tools else []
            self._suspicions = [*first, others | tools, others | tools | set(LENGTH_FIELDS)]
        self._suspects = self._suspicions.pop(0) if self._suspicions else set()
        return bool(self._suspects)

    def _lower(self, floor: int) -> bool:
        tokens, few = self.tokens, self.limits.too_few
        if tokens <= floor:
            return False
        self.limits = replace(self.limits, too_many=tokens, too_few=few if tokens > few * 9 // 8 else 0)
        return True

    def _shorten(self) -> bool:
        """Take the next form that fits, or else the smallest."""
        before = self.prompt
        for prompt in self._forms(self.limits.prompt):
            fits = prompt_size(prompt) + TOOLS_BYTES * self.has_tools <= self.limits.prompt
            if prompt not in self._seen and (fits or prompt_size(prompt) < prompt_size(self.prompt)):
                self.prompt = prompt
                self._seen.add(prompt)
                if fits:
                    break
        return self.prompt != before
