"""What is said to a proposer, and what it says back."""

from typing import Literal

from agent.data.records import Record


class ToolCall(Record):
    id: str
    name: str
    arguments: str
    """As the model wrote them, so they need not be JSON."""
    passed_back: str = ""
    """A JSON object of the provider's own fields, such as a signature, which it wants to see again."""


class Message(Record):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    """For a tool's message, the call that it answers."""
    passed_back: str = ""


class Request(Record):
    messages: tuple[Message, ...] = ()
    """The prompt. Empty when no model is asked."""
    wanted: int
    """The most entries that are taken from the reply."""
    answer: Literal["json", "code", "columns", "labels"] = "json"
    """The reply's form: a `hypotheses` object, the bare code of one hypothesis, or a step of `--enrich`."""
    claim_by: Literal["model", "user", "code"] = "model"
    columns: int = 0
    """For labels, the values that each name must get."""
    seed: int = 0
    calls_left: int = 0
    """The tool calls that will still be answered."""


class Reply(Record):
    text: str
    """The answer as it came."""
    calls: tuple[ToolCall, ...] = ()
    """If there are any, the request goes on with their results."""
    passed_back: str = ""
    """As for a call. It is the model's reasoning, where the provider asks for that back."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    faults: tuple[str, ...] = ()
    """What went wrong in earlier tries at this request. Their tokens are counted too."""
    prompts: tuple[tuple[Message, ...], ...] = ()
    """Each prompt that was sent, in order, if the request's own had to be shortened."""
    refused: bool = False
    """Whether the server took no form of the prompt, so that the request was skipped."""
    cached: bool = False
    """Whether it came from the cache of `--enrich`, at no cost."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens
