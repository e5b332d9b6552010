"""Hypotheses in free Python from any OpenAI-compatible endpoint."""

import math
import os
from dataclasses import replace

from agent.errors import UserError
from agent.log.events import Reply, Request
from agent.proposers.base import Problem
from agent.proposers.briefing import Briefing
from agent.proposers.endpoint.address import Address
from agent.proposers.endpoint.chat import Chat, RetryPolicy
from agent.proposers.endpoint.messages import render_messages, render_repair, request_seed

OPENAI_URL = "https://api.openai.com/v1"
PER_REQUEST = 5
MAX_ANSWER_TOKENS = 16_384
"""Stops a runaway answer, and leaves a reasoning model room to think."""


class EndpointProposer:
    def __init__(self, model: str, base_url: str | None = None, policy: RetryPolicy | None = None) -> None:
        url = base_url or os.environ.get("OPENAI_BASE_URL")
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not url and not key:
            raise UserError(
                "--model needs a key in OPENAI_API_KEY, or the URL of your own server in --base-url. "
                "Without --model, the embedded model runs on this machine and needs neither."
            )
        self._chat = Chat(model, Address((url or OPENAI_URL).strip(), key), policy or RetryPolicy())

    def requests(self, briefing: Briefing) -> list[Request]:
        """The leads are dealt out in turn, so that each request has some of the best."""
        count = math.ceil(briefing.wanted / PER_REQUEST)
        requests = []
        for index in range(count):
            wanted = len(range(index, briefing.wanted, count))
            share = replace(briefing, wanted=wanted, leads=briefing.leads[index::count])
            messages = render_messages(share, part=index if count > 1 else None)
            requests.append(Request(messages=messages, wanted=wanted, seed=request_seed(briefing, index)))
        return requests

    def repair(self, request: Request, reply: Reply, problems: list[Problem], wanted: int) -> Request | None:
        repaired_already = any(message.role == "assistant" for message in request.messages)
        if repaired_already or not problems or wanted < 1:
            return None
        messages = (*request.messages, *render_repair(reply, problems, wanted))
        return request.model_copy(update={"messages": messages, "wanted": wanted})

    def send(self, request: Request, briefing: Briefing) -> Reply:
        optional = {
            "response_format": {"type": "json_object"},
            "seed": request.seed,
            "max_tokens": MAX_ANSWER_TOKENS,
            "max_completion_tokens": MAX_ANSWER_TOKENS,
        }
        return self._chat.complete(request, {}, optional)

    def close(self) -> None:
        self._chat.close()
