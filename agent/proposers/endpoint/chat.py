"""One chat completion from an OpenAI-compatible server, however badly the server behaves."""

import json
import re
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai
import tenacity

from agent.errors import UserError
from agent.log.dialogue import Reply, Request
from agent.proposers.endpoint.address import HIDDEN, Address
from agent.proposers.endpoint.context import OLLAMA_PORT, context_if_cut, stated_context
from agent.proposers.endpoint.faults import (
    Cause,
    Crash,
    Fault,
    Refusal,
    Silence,
    TooSlow,
    Unreachable,
    Unusable,
    blames_tools,
    cause_of,
    is_filtered,
    message_of,
    remedy_for,
    retry_after,
    status_of,
)
from agent.proposers.endpoint.proxies import PROXY_REMEDY, is_loopback, proxies_for
from agent.proposers.endpoint.terms import Forms, Limits, Prompt, Terms
from agent.proposers.endpoint.wire import REASONING_FIELDS, calls_of, passed_back, text_of, written
from agent.proposers.labelling import problem_with
from agent.proposers.replies import MAX_REPLY, encodable, is_usable, parse
from agent.terminal import printable

MAX_DETAIL = 300
MAX_TIMEOUT = 1e6
"""Seconds. Sockets overflow on much more."""
CRASHES_WITH_TOOLS = 3
"""After so many, a request is tried without its tools."""
CUT_OFF = ("length", "max_tokens", "model_length")


@dataclass(frozen=True)
class RetryPolicy:
    """How long one request is worth trying. Times are in seconds."""

    tries: int = 8
    unusable_tries: int = 4
    """Answers without a hypothesis are paid for, so fewer are asked for."""
    first_contact_tries: int = 3
    """A server that was never there is more likely a wrong URL than an outage."""
    silent_tries: int = 2
    first_wait: float = 0.5
    timeout: float = 300
    total: float = 600
    """No try begins after this, or after twice the timeout if that is longer."""


@dataclass
class _Tally:
    tokens: Counter[str] = field(default_factory=Counter)
    faults: list[Fault | Refusal] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)

    def count(self, usage: Any) -> None:
        for name in ("prompt_tokens", "completion_tokens"):
            if isinstance(usage, dict) and isinstance(tokens := usage.get(name), int) and tokens > 0:
                self.tokens[name] += tokens

    def completed(self, request: Request, reply: Reply) -> Reply:
        prompts = tuple(dict.fromkeys(self.prompts))
        sent = {
            "faults": tuple(map(str, self.faults)),
            "prompts": () if prompts == (request.messages,) else prompts,
        }
        return reply.model_copy(update=sent | self.tokens)


class Chat:
    def __init__(
        self,
        model: str,
        address: Address,
        policy: RetryPolicy,
        reply_tokens: int | None,
    ) -> None:
        self._model, self._address, self._policy, self._reply_tokens = model, address, policy, reply_tokens
        self.limits = Limits()
        self._reached = False
        self._closed = threading.Event()
        url = urlsplit(address.url)
        try:
            with proxies_for(address.url):
                self._client = openai.OpenAI(
                    base_url=url._replace(query="").geturl(),
                    default_query=dict(parse_qsl(url.query)),
                    api_key=address.key or "none",
                    # OPENAI_CUSTOM_HEADERS would otherwise win over the key.
                    default_headers={"Authorization": f"Bearer {address.key}"} if address.key else None,
                    max_retries=0,
                    timeout=openai.Timeout(min(policy.timeout, MAX_TIMEOUT), connect=10),
                    http_client=openai.DefaultHttpxClient(trust_env=not is_loopback(address.url)),
                )
        except (ImportError, ValueError, httpx2.InvalidURL) as error:
            # Only an ImportError is quoted: the others may hold the proxy's password.
            remedy = error if isinstance(error, ImportError) else PROXY_REMEDY
            raise UserError(f"Cannot use the environment's proxy for {address}. {remedy}") from None

    def complete(
        self,
        request: Request,
        needed: dict[str, Any],
        optional: dict[str, Any],
        forms: Forms = lambda _: (),
    ) -> Reply:
        """Both dicts go in the request's body. `forms` gives what to send if the prompt is refused."""
        tally, terms = _Tally(), Terms(request, forms, optional, self.limits, self._reply_tokens)
        first = self._policy.first_wait
        backoff = tenacity.wait_exponential(first, max=30) + tenacity.wait_random(0, first)
        faults: list[Fault] = []
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Fault),
            after=lambda state: faults.append(state.outcome.exception()),  # type: ignore[union-attr,arg-type]
            wait=lambda state: backoff(state) if faults[-1].wait is None else faults[-1].wait,
            stop=lambda state: self._gives_up(faults, state),
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return tally.completed(request, retrying(self._negotiate, request, needed, terms, tally))
        except Refusal:
            return tally.completed(request, Reply(text="", refused=True))
        except Unusable as fault:
            return tally.completed(request, Reply(text=fault.text))
        except Silence as fault:
            raise TooSlow(
                f"Gave up on {self._model}: {fault}. If it is just slow, raise --timeout."
            ) from None
        except Fault as fault:
            raise UserError(
                f"Gave up on {self._address} at try {len(faults)}: {fault}. "
                "Check the URL, and that the server and any proxy are up, or try again later."
            ) from None

    def ollama_models(self) -> list[Any] | None:
        """The models that Ollama has loaded. None if the server is not Ollama."""
        url = urlsplit(self._address.url)
        path = url.path.rstrip("/").removesuffix("/v1") + "/api/ps"
        with suppress(Exception):  # Whatever goes wrong, the request itself will show it.
            found = self._client.get(
                url._replace(path=path, query="").geturl(), cast_to=object, options={"timeout": 5}
            )
            if isinstance(found, dict) and isinstance(found.get("models"), list):
                return list(found["models"])
        return [] if url.port == OLLAMA_PORT else None

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def _sleep(self, seconds: float) -> None:
        self._closed.wait(seconds)

    def _gives_up(self, faults: list[Fault], state: tenacity.RetryCallState) -> bool:
        policy = self._policy
        self._reached |= not isinstance(faults[-1], Unreachable)
        return (
            len(faults) >= (policy.tries if self._reached else policy.first_contact_tries)
            or sum(isinstance(fault, Unusable) for fault in faults) >= policy.unusable_tries
            or sum(isinstance(fault, Silence) for fault in faults) >= policy.silent_tries
            or (state.seconds_since_start or 0) + state.upcoming_sleep > max(policy.total, 2 * policy.timeout)
        )

    def _negotiate(self, request: Request, needed: dict[str, Any], terms: Terms, tally: _Tally) -> Reply:
        """One try. A refusal uses none up: each takes something from the terms, so they soon end."""
        while True:
            tally.prompts.append(terms.prompt)
            try:
                body = self._post(needed, terms)
                self._reached = True
                tally.count(body.get("usage"))
                if context := context_if_cut(terms.sent_bytes, body.get("usage")):
                    raise Refusal(
                        f"the server cut the prompt to about {context:,} tokens", Cause.SIZE, context=context
                    )
                return self._answer(request, body, terms)
            except Refusal as refusal:
                tally.faults.append(refusal)
                if not terms.concede(refusal):
                    raise refusal.final or refusal from None
            except Fault as fault:
                tally.faults.append(fault)
                if isinstance(fault, Unusable):
                    terms.reseed()
                elif sum(isinstance(earlier, Crash) for earlier in tally.faults) >= CRASHES_WITH_TOOLS:
                    terms.withhold_tools()
                raise

    def _answer(self, request: Request, body: dict[str, Any], terms: Terms) -> Reply:
        choices = body.get("choices")
        choice = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
        message = choice["message"] if isinstance(choice.get("message"), dict) else {}
        text = self._clean(text_of(message.get("content")))
        if not text.strip() and (error := body.get("error") or choice.get("error")):
            raise self._failure(200, error, terms)
        finish = self._detail(str(choice.get("finish_reason")))
        cut_off, tokens = finish.lower() in CUT_OFF, terms.tokens
        if not text.strip() or (cut_off and request.answer == "code"):  # Half a rule may still parse.
            text = ""
        calls, problem = calls_of(message, len(request.messages), self._clean), _problem(request, text)
        if problem and is_filtered(finish):
            raise Refusal(f"a content filter stopped the answer ({finish})", Cause.CONTENT)
        if not message and not cut_off:
            raise Fault("an answer with no choices")
        self.limits = terms.taken(cut_off)
        if calls and request.calls_left and terms.has_tools and not cut_off:
            self.limits = terms.called()
            return Reply(
                text=text, calls=calls, passed_back=passed_back(message, REASONING_FIELDS, self._clean)
            )
        if not problem:
            return Reply(text=text)
        if cut_off:
            raise Unusable(f"the answer was cut off at {tokens:,} tokens (see --reply-tokens)", text)
        if message.get("refusal"):
            raise Unusable(f"the model refused: {self._detail(str(message['refusal']))}", text)
        if calls:
            terms.withhold_tools()
            raise Unusable("the model called a tool where none was left", text)
        if text:
            terms.fumbled()
        raise Unusable(problem if text else f"an empty answer ({finish})", text)

    def _post(self, needed: dict[str, Any], terms: Terms) -> dict[str, Any]:
        if self._closed.is_set():
            raise UserError("The run was stopped.")
        messages = written(terms.prompt, terms.has_tools)
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._model, messages=messages, extra_body=needed | terms.fields
            )
        except openai.APIStatusError as error:
            wait = retry_after(error.response.headers)
            raise self._failure(error.status_code, error.body, terms, wait) from None
        except MemoryError:
            raise
        except Exception as error:  # The client does not wrap what a SOCKS proxy causes.
            cause = error.__cause__ or error
            if isinstance(cause, httpx2.ReadTimeout):
                raise Silence(f"the request timed out after {self._policy.timeout:g} s") from None
            absent = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
            raise (Unreachable if absent else Fault)(f"no answer ({self._detail(str(cause))})") from None
        try:
            body = json.loads(response.text)
        except ValueError, RecursionError:
            body = None
        if not isinstance(body, dict):
            raise Fault(f"an answer that is not a JSON object: {self._detail(response.text)}")
        return body

    def _failure(self, status: int, error: Any, terms: Terms, wait: float | None = None) -> Exception:
        what = f"HTTP {status} ({self._detail(message_of(error)) or 'no details'})"
        status, named = status_of(status, error), [name for name in terms.fields if name in str(error)]
        cause, remedy = cause_of(status, error, bool(named)), remedy_for(status)
        if (
            terms.has_tools
            and cause not in (Cause.SIZE, Cause.CONTENT, Cause.REPLY)
            and blames_tools(status, error)
        ):
            cause = Cause.TOOLS
        failure: Exception = (
            UserError(f"{self._address} refused the request for {self._model}: {what}. {remedy}")
            if remedy
            else (Crash if status == 500 else Fault)(
                f"{what}, and a wait of {wait:.0f} s was asked for" if wait and wait >= 1 else what, wait
            )
        )
        if cause is None:
            return failure
        skippable = cause in (Cause.CONTENT, Cause.SIZE) and status != 402  # The next prompt may pass.
        return Refusal(what, cause, None if skippable else failure, named, stated_context(error))

    def _clean(self, text: str) -> str:
        return encodable(self._address.hide(text))[:MAX_REPLY]

    def _detail(self, text: str) -> str:
        """A server's words, fit to print. Providers echo a refused key with its middle starred out."""
        words = self._address.hide(text, shortest=1).split()[:MAX_DETAIL]
        line = " ".join(HIDDEN if re.search(r"\w\*{3}|\*{3}\w", word) else word for word in words)
        return printable(line[:MAX_DETAIL])


def _problem(request: Request, text: str) -> str | None:
    if request.answer in ("columns", "labels"):
        return problem_with(request, text)
    return None if is_usable(request, text) else " ".join(parse(request, text)[1])
