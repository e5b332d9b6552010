"""Hypotheses in free Python from any OpenAI-compatible endpoint."""

import math
import os
from dataclasses import replace
from functools import partial
from typing import Any

from agent.errors import UserError
from agent.log.dialogue import Reply, Request
from agent.proposers.base import Problem
from agent.proposers.briefing import Briefing
from agent.proposers.calls import OUTCOME_SCHEMAS, SCHEMAS
from agent.proposers.endpoint.address import Address
from agent.proposers.endpoint.chat import Chat, RetryPolicy
from agent.proposers.endpoint.context import DEFAULT_CONTEXT, OLLAMA_CONTEXT, loaded_context, prompt_room
from agent.proposers.endpoint.messages import (
    forms_of,
    is_repair,
    render_messages,
    render_repair,
    request_seed,
)
from agent.proposers.endpoint.terms import SEEDS

OPENAI_URL = "https://api.openai.com/v1"
PER_REQUEST = 5
REPAIR_SEED = 1_000
"""Added to a request's seed. Its retries add less."""


class EndpointProposer:
    def __init__(
        self,
        model: str,
        base_url: str | None = None,
        policy: RetryPolicy | None = None,
        reply_tokens: int | None = None,
        context: int | None = None,
    ) -> None:
        url = base_url or os.environ.get("OPENAI_BASE_URL")
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not url and not key:
            raise UserError(
                "--model needs a key in OPENAI_API_KEY, or the URL of your own server in --base-url. "
                "Without --model, the embedded model runs on this machine and needs neither."
            )
        address = Address((url or OPENAI_URL).strip(), key)
        self._chat = Chat(model, address, policy or RetryPolicy(), reply_tokens)
        self._model, self._chosen_context, self._context = model, context, 0
        self._may_be_ollama = address.url.startswith("http:")
        self._hold_to(context or DEFAULT_CONTEXT)

    def requests(self, briefing: Briefing) -> list[Request]:
        self._ask_ollama()
        room = self._chat.limits.prompt
        return [
            Request(
                messages=render_messages(share, room, part),
                wanted=share.wanted,
                seed=seed,
                calls_left=share.tool_calls,
            )
            for seed, (share, part) in _shares(briefing).items()
        ]

    def repair(self, request: Request, reply: Reply, problems: list[Problem], wanted: int) -> Request | None:
        if is_repair(request.messages) or reply.refused or not problems or wanted < 1:
            return None
        answered = reply.prompts[-1] if reply.prompts else request.messages
        messages = (*answered, *render_repair(reply, problems, wanted, self._chat.limits.prompt))
        seed = (request.seed + REPAIR_SEED) % SEEDS
        return request.model_copy(
            update={"messages": messages, "wanted": wanted, "seed": seed, "calls_left": 0}
        )

    def send(self, request: Request, briefing: Briefing | None) -> Reply:
        optional: dict[str, Any] = {"response_format": {"type": "json_object"}}
        if briefing is None:
            return self._chat.complete(request, {}, optional)
        # A conversation that has calls in it keeps its tools: some servers insist, and caches gain.
        if request.calls_left or any(message.calls for message in request.messages):
            optional |= {"tools": OUTCOME_SCHEMAS if briefing.profile.outcome else SCHEMAS} | (
                {} if request.calls_left else {"tool_choice": "none"}
            )
        seed = (request.seed - REPAIR_SEED * is_repair(request.messages)) % SEEDS
        share, part = _shares(briefing).get(seed, (briefing, None))
        return self._chat.complete(
            request, {}, optional, partial(forms_of, share, part, request.messages[2:])
        )

    def close(self) -> None:
        self._chat.close()

    def _ask_ollama(self) -> None:
        """It cuts a long prompt without a word, and tells its context only once the model is loaded."""
        loaded = self._chat.ollama_models() if self._may_be_ollama else None
        self._may_be_ollama = loaded is not None
        if loaded is not None:
            held = loaded_context(loaded, self._model) or self._chosen_context or OLLAMA_CONTEXT
            self._hold_to(min(held, self._chosen_context or DEFAULT_CONTEXT))

    def _hold_to(self, context: int) -> None:
        if context != self._context:
            self._context, self._chat.limits = (
                context,
                replace(self._chat.limits, prompt=prompt_room(context)),
            )


def _shares(briefing: Briefing) -> dict[int, tuple[Briefing, int | None]]:
    """Each request's briefing and part, by seed. The places and the tool calls are dealt out."""
    count = math.ceil(briefing.wanted / PER_REQUEST)
    return {
        request_seed(briefing, index): (
            replace(
                briefing,
                wanted=len(range(index, briefing.wanted, count)),
                tool_calls=len(range(index, briefing.tool_calls, count)),
            ),
            index if count > 1 else None,
        )
        for index in range(count)
    }
