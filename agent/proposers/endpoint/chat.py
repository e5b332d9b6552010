"""One chat completion from an OpenAI-compatible server, however badly the server behaves."""

import json
import math
import re
import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai
import tenacity

from agent.errors import UserError
from agent.log.events import Reply, Request
from agent.proposers.endpoint.address import HIDDEN, Address
from agent.proposers.endpoint.faults import (
    Cause,
    Fault,
    Refusal,
    Silence,
    TooSlow,
    Unreachable,
    Unusable,
    cause_of,
    is_filtered,
    message_of,
    remedy_for,
    retry_after,
    status_of,
)
from agent.proposers.endpoint.proxies import PROXY_REMEDY, is_loopback, proxies_for
from agent.proposers.endpoint.terms import Limits, Prompt, Terms
from agent.proposers.replies import MAX_REPLY, encodable, parse
from agent.terminal import printable

MAX_DETAIL = 300
MAX_TIMEOUT = 1e6
"""Seconds. Sockets overflow on much more."""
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

    def reply(self, request: Request, text: str, refused: bool = False) -> Reply:
        prompts = tuple(dict.fromkeys(self.prompts))
        return Reply(
            text=text,
            faults=tuple(map(str, self.faults)),
            prompts=() if prompts == (request.messages,) else prompts,
            refused=refused,
            **self.tokens,
        )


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


class Chat:
    def __init__(
        self,
        model: str,
        address: Address,
        policy: RetryPolicy,
        reply_tokens: int | None,
        prompt_bytes: float = math.inf,
    ) -> None:
        self._model, self._address, self._policy, self._reply_tokens = model, address, policy, reply_tokens
        self._limits = Limits(prompt=prompt_bytes)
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
        shorter: Iterable[Prompt] = (),
    ) -> Reply:
        """Both dicts go in the request's body. `shorter` holds what to send if the prompt is refused."""
        tally, terms = _Tally(), Terms(request, shorter, optional, self._limits, self._reply_tokens)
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
            return tally.reply(request, retrying(self._negotiate, request, needed, terms, tally))
        except Refusal:
            return tally.reply(request, "", refused=True)
        except Unusable as fault:
            return tally.reply(request, fault.text)
        except Silence as fault:
            raise TooSlow(
                f"Gave up on {self._model}: {fault}. If it is just slow, raise --timeout."
            ) from None
        except Fault as fault:
            raise UserError(
                f"Gave up on {self._address} at try {len(faults)}: {fault}. "
                "Check the URL, and that the server and any proxy are up, or try again later."
            ) from None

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

    def _negotiate(self, request: Request, needed: dict[str, Any], terms: Terms, tally: _Tally) -> str:
        """One try. A refusal uses none up: each takes something from the terms, so they soon end."""
        while True:
            tally.prompts.append(terms.prompt)
            try:
                body = self._post(needed, terms)
                self._reached = True
                tally.count(body.get("usage"))
                return self._answer(request, body, terms)
            except Refusal as refusal:
                tally.faults.append(refusal)
                if not terms.concede(refusal):
                    raise refusal.final or refusal from None
            except Fault as fault:
                tally.faults.append(fault)
                if isinstance(fault, Unusable):
                    terms.reseed()
                raise

    def _answer(self, request: Request, body: dict[str, Any], terms: Terms) -> str:
        choices = body.get("choices")
        choice = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
        message = choice["message"] if isinstance(choice.get("message"), dict) else {}
        text = encodable(self._address.hide(text_of(message.get("content"))))[:MAX_REPLY]
        if not text.strip() and (error := body.get("error") or choice.get("error")):
            raise self._failure(200, error, terms)
        finish = self._detail(str(choice.get("finish_reason")))
        cut_off, tokens = finish.lower() in CUT_OFF, terms.tokens
        if not text.strip() or (cut_off and request.answer == "code"):  # Half a rule may still parse.
            text = ""
        proposals, problems = parse(request, text)
        if not proposals and is_filtered(finish):
            raise Refusal(f"a content filter stopped the answer ({finish})", Cause.CONTENT)
        if not message and not cut_off:
            raise Fault("an answer with no choices")
        self._limits = terms.taken(cut_off)
        if proposals or not problems:
            return text
        if cut_off:
            raise Unusable(f"the answer was cut off at {tokens:,} tokens (see --reply-tokens)", text)
        if message.get("refusal"):
            raise Unusable(f"the model refused: {self._detail(str(message['refusal']))}", text)
        raise Unusable(" ".join(problems) if text else f"an empty answer ({finish})", text)

    def _post(self, needed: dict[str, Any], terms: Terms) -> dict[str, Any]:
        if self._closed.is_set():
            raise UserError("The run was stopped.")
        messages: Any = [message.model_dump() for message in terms.prompt]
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
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            raise Fault(f"an answer that is not a JSON object: {self._detail(response.text)}")
        return body

    def _failure(self, status: int, error: Any, terms: Terms, wait: float | None = None) -> Exception:
        what = f"HTTP {status} ({self._detail(message_of(error)) or 'no details'})"
        status, named = status_of(status, error), [name for name in terms.fields if name in str(error)]
        cause, remedy = cause_of(status, error, bool(named)), remedy_for(status)
        failure: Exception = (
            UserError(f"{self._address} refused the request for {self._model}: {what}. {remedy}")
            if remedy
            else Fault(
                f"{what}, and a wait of {wait:.0f} s was asked for" if wait and wait >= 1 else what, wait
            )
        )
        if cause is None:
            return failure
        skippable = cause in (Cause.CONTENT, Cause.SIZE) and status != 402  # The next prompt may pass.
        return Refusal(what, cause, None if skippable else failure, named)

    def _detail(self, text: str) -> str:
        """A server's words, fit to print. Providers echo a refused key with its middle starred out."""
        words = self._address.hide(text, shortest=1).split()[:MAX_DETAIL]
        line = " ".join(HIDDEN if re.search(r"\w\*{3}|\*{3}\w", word) else word for word in words)
        return printable(line[:MAX_DETAIL])
