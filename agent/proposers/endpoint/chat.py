"""One chat completion from an OpenAI-compatible server, however badly the server behaves."""

import json
import re
import threading
from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai
import tenacity

from agent.errors import UserError
from agent.log.events import Reply, Request
from agent.proposers.endpoint.address import HIDDEN, Address
from agent.proposers.endpoint.faults import Fault, Unreachable, Unusable, message_of, remedy_for, retry_after
from agent.proposers.replies import MAX_REPLY, encodable, parse
from agent.terminal import printable

MAX_DETAIL = 300
REFUSAL_STATUSES = (400, 413, 422)


@dataclass(frozen=True)
class RetryPolicy:
    """How long one request is worth trying. Times are in seconds."""

    tries: int = 8
    unusable_tries: int = 4
    """Answers without a hypothesis are paid for, so fewer are asked for."""
    first_contact_tries: int = 3
    """A server that was never there is more likely a wrong URL than an outage."""
    first_wait: float = 0.5
    timeout: float = 300
    total: float = 600


@dataclass
class _Tally:
    tokens: Counter[str] = field(default_factory=Counter)
    faults: list[Fault] = field(default_factory=list)

    def count(self, usage: Any) -> None:
        for name in ("prompt_tokens", "completion_tokens"):
            if isinstance(usage, dict) and isinstance(tokens := usage.get(name), int) and tokens > 0:
                self.tokens[name] += tokens

    def reply(self, text: str) -> Reply:
        return Reply(text=text, faults=tuple(map(str, self.faults)), **self.tokens)


class Chat:
    def __init__(self, model: str, address: Address, policy: RetryPolicy) -> None:
        self._model, self._address, self._policy = model, address, policy
        self._refused: set[str] = set()
        self._reached = False
        self._closed = threading.Event()
        url = urlsplit(address.url)
        self._client = openai.OpenAI(
            base_url=url._replace(query="").geturl(),
            default_query=dict(parse_qsl(url.query)),
            api_key=address.key or "none",
            # OPENAI_CUSTOM_HEADERS would otherwise win over the key.
            default_headers={"Authorization": f"Bearer {address.key}"} if address.key else None,
            max_retries=0,
            timeout=openai.Timeout(policy.timeout, connect=10),
            http_client=openai.DefaultHttpxClient(trust_env=not address.is_local),
        )

    def complete(self, request: Request, needed: dict[str, Any], optional: dict[str, Any]) -> Reply:
        """Both dicts go in the request's body. An optional field that is refused is not sent again."""
        tally = _Tally()
        first = self._policy.first_wait
        backoff = tenacity.wait_exponential(first, max=30) + tenacity.wait_random(0, first)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Fault),
            after=lambda state: tally.faults.append(state.outcome.exception()),  # type: ignore[union-attr,arg-type]
            wait=lambda state: backoff(state) if tally.faults[-1].wait is None else tally.faults[-1].wait,
            stop=lambda state: self._gives_up(tally.faults, state),
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return tally.reply(retrying(self._try, request, needed, optional, tally))
        except Unusable as fault:
            return tally.reply(fault.text)
        except Fault as fault:
            raise UserError(
                f"Gave up on {self._address} at try {len(tally.faults)}: {fault}. "
                "Check the URL and that the server is up, or try again later."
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
            or (state.seconds_since_start or 0) + state.upcoming_sleep > policy.total
        )

    def _try(self, request: Request, needed: dict[str, Any], optional: dict[str, Any], tally: _Tally) -> str:
        body = self._post(request, needed, optional)
        self._reached = True
        tally.count(body.get("usage"))
        match body:
            case {"choices": [{"message": {"content": str(text)}}, *_]} if text.strip():
                return self._checked(request, text)
            case {"error": error} | {"choices": [{"error": error}, *_]} if error:
                raise self._failure(200, error)
            case {"choices": [{"message": {"refusal": str(refusal)}}, *_]} if refusal:
                raise Unusable(f"the model refused: {self._detail(refusal)}", "")
            case {"choices": [{"message": dict()} as choice, *_]}:
                raise Unusable(f"an empty answer ({self._detail(str(choice.get('finish_reason')))})", "")
        raise Fault("an answer with no choices")

    def _checked(self, request: Request, text: str) -> str:
        text = encodable(self._address.hide(text))[:MAX_REPLY]
        proposals, problems = parse(request, text)
        if problems and not proposals:
            raise Unusable(" ".join(problems), text)
        return text

    def _post(self, request: Request, needed: dict[str, Any], optional: dict[str, Any]) -> dict[str, Any]:
        if self._closed.is_set():
            raise UserError("The run was stopped.")
        sent = {name: value for name, value in optional.items() if name not in self._refused}
        if "max_tokens" in sent:  # Ollama knows only the old name, and reasoning models only the new.
            sent.pop("max_completion_tokens", None)
        messages: Any = [message.model_dump() for message in request.messages]
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._model, messages=messages, extra_body=needed | sent
            )
        except openai.APIStatusError as error:
            if error.status_code in REFUSAL_STATUSES and sent:
                self._refused |= {name for name in sent if name in str(error.body)} or set(optional)
                return self._post(request, needed, optional)
            raise self._failure(error.status_code, error.body, retry_after(error.response.headers)) from None
        except openai.APIConnectionError as error:
            absent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
            cause = self._detail(str(error.__cause__ or error))
            raise (Unreachable if absent else Fault)(f"no answer ({cause})") from None
        try:
            body = json.loads(response.text)
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            raise Fault(f"an answer that is not a JSON object: {self._detail(response.text)}")
        return body

    def _failure(self, status: int, error: Any, wait: float | None = None) -> Exception:
        what = f"HTTP {status} ({self._detail(message_of(error)) or 'no details'})"
        if remedy := remedy_for(status, error):
            return UserError(f"{self._address} refused the request for {self._model}: {what}. {remedy}")
        return Fault(
            f"{what}, and a wait of {wait:.0f} s was asked for" if wait and wait >= 1 else what, wait
        )

    def _detail(self, text: str) -> str:
        """A server's words, fit to print. Providers echo a refused key with its middle starred out."""
        words = self._address.hide(text, shortest=1).split()[:MAX_DETAIL]
        line = " ".join(HIDDEN if re.search(r"\w\*{3}|\*{3}\w", word) else word for word in words)
        return printable(line[:MAX_DETAIL])
