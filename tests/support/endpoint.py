"""A scripted OpenAI-compatible server on loopback.

    with ScriptedEndpoint([FAULTS["html"], answer(("name", code))]) as endpoint:
        EndpointProposer("any-model", endpoint.url)
        endpoint.requests[0].prompt

A script is a list of responses, served in order and followed by empty answers, or a function from a
`Received` to a response. A response is a `Response`, or a string for the model to say.
"""

import json
import random
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 100, "completion_tokens": 20}
SOON = {"retry-after-ms": "1"}


@dataclass(frozen=True)
class Response:
    body: object = None
    """A string is sent as it is, and anything else as JSON. With None, the connection is dropped."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    hang: bool = False
    """Say nothing until the server is closed."""


@dataclass(frozen=True)
class Received:
    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        return "\n".join(message["content"] for message in self.body["messages"])

    @property
    def is_repair(self):
        return any(m["role"] == "assistant" and "tool_calls" not in m for m in self.body["messages"])

    @property
    def results(self):
        return [message["content"] for message in self.body["messages"] if message["role"] == "tool"]


def answer(*hypotheses):
    """The JSON for some `(name, code)` or `(name, code, claim)` tuples."""
    return json.dumps(
        {"hypotheses": [dict(zip(("name", "code", "claim"), h, strict=False)) for h in hypotheses]}
    )


def completion(content, finish_reason="stop", usage=USAGE, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    return Response({"object": "chat.completion", "choices": [choice]} | ({"usage": usage} if usage else {}))


def calling(*calls, **message):
    """A reply with some `(name, arguments)` calls. Arguments that are no string are sent as JSON."""
    functions = [{"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)} for name, a in calls]
    listed = [{"id": f"c{n}", "type": "function", "function": f} for n, f in enumerate(functions)]
    return completion(None, "tool_calls", **{"tool_calls": listed} | message)


def error(status, message="Something went wrong.", headers=SOON, **fields):
    return Response({"error": {"message": message, **fields}}, status, headers)


FAULTS = {
    "rate limit": error(429, "Slow down.", type="rate_limit_error"),
    "server error": error(500),
    "bad gateway": Response("<html>Bad gateway</html>", 502, SOON),
    "dropped connection": Response(),
    "error in a 200": error(200, "The provider is overloaded.", code=502),
    "html": Response("<html>Sign in</html>", headers={"content-type": "text/html"}),
    "broken body": Response('{"choices": [{"mess'),
    "no choices": Response({"choices": [], "usage": USAGE}),
    "null choices": Response({"choices": None}),
    "refusal": completion(None, refusal="I cannot help with that."),
    "prose": completion("Here are some thoughts on your data."),
    "cut off": completion('{"hypotheses": [{"name": "a", "code": "def in_sc', "length"),
    "cut off thinking": completion("<think>First I should", "length"),
}
"""After each of these, asking again can succeed."""

FINAL = {
    "bad key": error(401, "Incorrect API key provided.", code="invalid_api_key"),
    "no credit": error(402, "Insufficient credits."),
    "no quota": error(429, "You exceeded your current quota.", type="insufficient_quota"),
    "forbidden": error(403, "Not allowed."),
    "unknown model": error(404, "The model does not exist.", code="model_not_found"),
    "no credit in a 200": error(200, "Insufficient credits.", code=402),
}


FILTERED = {
    "azure": error(400, "The prompt triggered the content management policy.", code="content_filter"),
    "openai": error(400, "Invalid prompt: it was flagged.", code="invalid_prompt"),
    "openrouter": error(403, "This model requires moderation.", code=403, metadata={"reasons": ["hate"]}),
    "in a 200": error(200, "Your input was flagged.", code=403),
    "finish reason": completion(None, "content_filter"),
    "gemini": Response({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
    "unknown words": error(400, "Nein."),
}

TOO_LONG = {
    "openai": error(400, "Shorten it.", code="context_length_exceeded"),
    "gateway": Response("<html>No</html>", 413),
    "vllm": error(400, "'max_tokens' is too large. This model's maximum context length is 4096 tokens."),
    "llama.cpp": error(500, "the request exceeds the available context size, try increasing it"),
    "anthropic": error(400, "prompt is too long: 4100 tokens > 4096 maximum"),
    "gemini": Response([error(400, "The input token count (9) exceeds the maximum allowed (8).").body], 400),
    "groq": error(429, "Request too large for model on tokens per minute (TPM): Limit 60, Requested 70"),
}

NO_TOOLS = {
    "ollama": error(400, "registry.ollama.ai/library/gemma:2b does not support tools"),
    "vllm": error(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser'),
    "llama.cpp": error(500, "tools param requires --jinja flag"),
    "openrouter": error(404, "No endpoints found that support tool use."),
    "unknown words": error(422, "Nein."),
    "a crash": error(500),
}

TOO_MANY_TOKENS = {
    "openrouter": error(402, "This request requires more credits, or fewer max_tokens."),
    "openai": error(400, "max_tokens is too large: this model supports at most 4096 completion tokens."),
    "deepseek": error(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"),
    "groq": TOO_LONG["groq"],
    "vllm": TOO_LONG["vllm"],
}


def in_order(responses):
    remaining = iter(responses)
    return lambda _: next(remaining, answer())


def flaky(script, share, seed=0):
    """The script, with a share of requests met by one of FAULTS. A fault uses up no response."""
    script, rng = script if callable(script) else in_order(script), random.Random(seed)
    return lambda received: rng.choice(list(FAULTS.values())) if rng.random() < share else script(received)


class ScriptedEndpoint(ThreadingHTTPServer):
    def __init__(self, script=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script if callable(script) else in_order(script)
        self.requests = []
        self.pages = {}
        """What a GET gives, by path."""
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.lock, self.closing = threading.Lock(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Stay quiet when a client hangs up. A script's own error is printed."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        received = Received(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        with self.server.lock:
            self.server.requests.append(received)
            response = self.server.script(received)
        self._send(completion(response) if isinstance(response, str) else response)

    def do_GET(self):
        self._send(Response(self.server.pages[self.path]) if self.path in self.server.pages else error(501))

    def _send(self, response):
        if response.hang:
            self.server.closing.wait()
        if response.body is None:
            return
        content = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        self.send_response(response.status)
        usual = {"content-type": "application/json", "content-length": str(len(content))}
        for name, value in (usual | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
