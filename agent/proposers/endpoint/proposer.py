"""Hypotheses in free Python from any OpenAI-compatible endpoint."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace

from agent.errors import UserError
from agent.log.events import Reply, Request
from agent.proposers.base import Problem
from agent.proposers.briefing import Briefing
from agent.proposers.endpoint.address import Address
from agent.proposers.endpoint.chat import Chat, RetryPolicy
from agent.proposers.endpoint.messages import (
    MAX_PROMPT,
    SHORTER,
    render_messages,
    render_repair,
    request_seed,
)
from agent.proposers.endpoint.terms import SEEDS, Prompt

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
    ) -> None:
        url = base_url or os.environ.get("OPENAI_BASE_URL")
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not url and not key:
            raise UserError(
                "--model needs a key in OPENAI_API_KEY, or the URL of your own server in --base-url. "
                "Without --model, the embedded model runs on this machine and needs neither."
            )
        address = Address((url or OPENAI_URL).strip(), key)
        self._chat = Chat(model, address, policy or RetryPolicy(), reply_tokens, MAX_PROMPT)

    def requests(self, briefing: Briefing) -> list[Request]:
        return [
            Request(messages=render_messages(share, part), wanted=share.wanted, seed=seed)
            for seed, (share, part) in _shares(briefing).items()
        ]

    def repair(self, request: Request, reply: Reply, problems: list[Problem], wanted: int) -> Request | None:
        repaired_already = any(message.role == "assistant" for message in request.messages)
        if repaired_already or reply.refused or not problems or wanted < 1:
            return None
        answered = reply.prompts[-1] if reply.prompts else request.messages
        messages = (*answered, *render_repair(reply, problems, wanted))
        seed = (request.seed + REPAIR_SEED) % SEEDS
        return request.model_copy(update={"messages": messages, "wanted": wanted, "seed": seed})

    def send(self, request: Request, briefing: Briefing) -> Reply:
        optional = {"response_format": {"type": "json_object"}}
        return self._chat.complete(request, {}, optional, _shorter(request, briefing))

    def close(self) -> None:
        self._chat.close()


def _shares(briefing: Briefing) -> dict[int, tuple[Briefing, int | None]]:
    """Each request's briefing and part, by seed. The leads are dealt out, so each has some of the best."""
    count = math.ceil(briefing.wanted / PER_REQUEST)
    return {
        request_seed(briefing, index): (
            replace(
                briefing, wanted=len(range(index, briefing.wanted, count)), leads=briefing.leads[index::count]
            ),
            index if count > 1 else None,
        )
        for index in range(count)
    }


def _shorter(request: Request, briefing: Briefing) -> Iterator[Prompt]:
    repair = request.messages[2:]
    seed = (request.seed - REPAIR_SEED) % SEEDS if repair else request.seed
    share, part = _shares(briefing).get(seed, (briefing, None))
    for form in SHORTER:
        yield *render_messages(share, part, form), *repair
