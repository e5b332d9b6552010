"""Hypotheses from a small model on this machine, held to the grammar of the data."""

import threading
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from agent.errors import UserError
from agent.log.dialogue import Message, Reply, Request
from agent.proposers.base import Problem
from agent.proposers.briefing import Briefing
from agent.proposers.embedded.gbnf import gbnf
from agent.proposers.embedded.messages import render_embedded_messages
from agent.proposers.embedded.server import LocalServer, require_llama_cpp
from agent.proposers.embedded.weights import DEFAULT_MODEL, Notify, cached_file, own_file
from agent.proposers.endpoint.chat import Chat, RetryPolicy
from agent.proposers.endpoint.faults import TooSlow
from agent.proposers.endpoint.messages import request_seed

RETRIES = RetryPolicy(tries=2, unusable_tries=1, first_contact_tries=2, silent_tries=1, timeout=1800)
"""A try takes a CPU long, so there are few, but a busy one is worth waiting for."""
SAMPLING = {
    "temperature": 0.7,
    # A user's own model may want to think aloud, which the grammar does not allow.
    "reasoning_format": "none",
    "chat_template_kwargs": {"enable_thinking": False},
}


class EmbeddedProposer:
    def __init__(
        self, model: str | None, notify: Notify, reply_tokens: int | None = None, timeout: float | None = None
    ) -> None:
        """`model` is a Hugging Face name or a GGUF file. Nothing is fetched or started before `send`."""
        self._name, self._notify = model or DEFAULT_MODEL, notify
        self._file = own_file(self._name)
        self._reply_tokens = reply_tokens
        self._policy = replace(RETRIES, timeout=timeout or RETRIES.timeout)
        self._turn = threading.Lock()
        self._running: tuple[LocalServer, Chat] | None = None
        self._started = ExitStack()
        self._final: UserError | None = None
        self._previous: tuple[Message, ...] = ()

    def requests(self, briefing: Briefing) -> list[Request]:
        request = partial(Request, wanted=1, answer="code", claim_by="code")
        prompts = (render_embedded_messages(briefing, index) for index in range(briefing.wanted))
        return [request(messages=m, seed=request_seed(briefing, index)) for index, m in enumerate(prompts)]

    def repair(self, request: Request, reply: Reply, problems: list[Problem], wanted: int) -> Request | None:
        """The grammar leaves nothing to repair."""
        return None

    def send(self, request: Request, briefing: Briefing | None) -> Reply:
        with self._turn:
            self._raise_if_ended()
            try:
                return self._ask(request, briefing)
            except UserError as error:
                self._final = error  # The requests that wait their turn must not download again.
                raise

    def close(self) -> None:
        """Takes no turn, so that it can cut a request short."""
        self._final = UserError("The run was stopped.")
        self._started.close()

    def _raise_if_ended(self) -> None:
        if self._final:
            raise self._final

    def _start(self) -> tuple[LocalServer, Chat]:
        require_llama_cpp()  # Before gigabytes are downloaded for it.
        file = self._file or cached_file(self._name, self._notify)
        self._raise_if_ended()
        server = LocalServer(file)
        self._started.callback(server.close)
        chat = Chat(file.name, server.start(), self._policy, self._reply_tokens)
        self._started.callback(chat.close)
        return server, chat

    def _ask(self, request: Request, briefing: Briefing | None) -> Reply:
        server, chat = self._running = self._running or self._start()
        # A wholly cached prompt takes another numerical path, which could change the answer.
        cache, self._previous = request.messages != self._previous, request.messages
        form = (
            {"grammar": gbnf(briefing.grammar, not briefing.profile.outcome)}
            if briefing
            else {"response_format": {"type": "json_object"}}
        )
        try:
            return chat.complete(request, SAMPLING | form | {"cache_prompt": cache}, {})
        except TooSlow:
            raise
        except UserError:
            self._raise_if_ended()
            raise server.failure("its server stopped answering") from None
