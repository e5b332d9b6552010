"""The terms of one request: its prompt, reply tokens and fields, changed until the server takes them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from agent.log.events import Message, Request
from agent.proposers.endpoint.faults import LENGTH_FIELDS, Cause, Refusal
from agent.proposers.templates import size

Prompt = tuple[Message, ...]

MIN_REPLY_TOKENS = 128
MAX_REPLY_TOKENS = 32_768
GROWTH = 4
SEEDS = 2**31


def needed_tokens(wanted: int) -> int:
    return 100 + 200 * wanted


def prompt_size(prompt: Prompt) -> int:
    return sum(size(message.content) for message in prompt)


@dataclass(frozen=True)
class Limits:
    """What is known of a server. A request adds to it only once the server has taken that request."""

    prompt: float = math.inf
    """Bytes."""
    too_few: int = 0
    """Reply tokens at which an answer was cut off."""
    too_many: float = math.inf
    """Reply tokens that were refused."""
    accepted: frozenset[str] = field(default_factory=frozenset)
    refused: frozenset[str] = field(default_factory=frozenset)


class Terms:
    def __init__(
        self,
        request: Request,
        shorter: Iterable[Prompt],
        optional: dict[str, Any],
        limits: Limits,
        reply_tokens: int | None,
    ) -> None:
        self.limits, self.seed, self.prompt = limits, request.seed, request.messages
        self._shorter, self._optional, self._chosen_tokens = iter(shorter), optional, reply_tokens
        self._need = needed_tokens(request.wanted)
        self._seen = {self.prompt}
        self._suspects: set[str] = set()
        """Fields that are left out, to see if an unexplained refusal was about them."""
        self._cleared = False
        if prompt_size(self.prompt) > limits.prompt:
            self._shorten()

    @property
    def tokens(self) -> int:
        """Between an amount that was too few and one that was too many, the middle."""
        few, many = self.limits.too_few, self.limits.too_many
        wish = self._chosen_tokens or max(self._need, min(GROWTH * few, MAX_REPLY_TOKENS))
        if wish < many:
            return wish
        return max(int(few + many) // 2, self._need if self._need < many else 1)

    @property
    def fields(self) -> dict[str, Any]:
        wished = self._optional | {"seed": self.seed} | dict.fromkeys(LENGTH_FIELDS, self.tokens)
        fields = {name: wished[name] for name in wished if name not in self.limits.refused | self._suspects}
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

    def concede(self, refusal: Refusal) -> bool:
        """Give up what may have been refused. False if nothing is left to give."""
        match refusal.cause:
            case Cause.FIELD:
                self.limits = replace(self.limits, refused=self.limits.refused | refusal.fields)
                return True
            case Cause.REPLY:
                return self._lower(MIN_REPLY_TOKENS)
            case Cause.SIZE:
                if self._lower(max(self._need, self.limits.too_few * 9 // 8)):
                    return True
                room = min(self.limits.prompt, prompt_size(self.prompt) * 0.9)
                self.limits = replace(self.limits, prompt=room)
                return self._shorten() or self._lower(MIN_REPLY_TOKENS)
            case Cause.CONTENT:
                return self._shorten()
        return self._suspect() or self._shorten()

    def _suspect(self) -> bool:
        """The limit on the reply goes last. If no field was to blame, all come back."""
        sent = set() if self._cleared else set(self.fields)
        self._suspects = self._suspects | (sent - set(LENGTH_FIELDS) or sent) if sent else set()
        self._cleared = not sent
        return bool(sent)

    def _lower(self, floor: int) -> bool:
        tokens, few = self.tokens, self.limits.too_few
        if tokens <= floor:
            return False
        self.limits = replace(self.limits, too_many=tokens, too_few=few if tokens > few * 9 // 8 else 0)
        return True

    def _shorten(self) -> bool:
        """Take the next form that fits, or else the smallest."""
        before = self.prompt
        for prompt in self._shorter:
            fits = prompt_size(prompt) <= self.limits.prompt
            if prompt not in self._seen and (fits or prompt_size(prompt) < prompt_size(self.prompt)):
                self.prompt = prompt
                self._seen.add(prompt)
                if fits:
                    break
        return self.prompt != before
