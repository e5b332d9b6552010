"""What a proposer is asked and what it answers."""

from typing import Literal

from agent.data.records import Record


class Message(Record):
    role: Literal["system", "user", "assistant"]
    content: str


class Request(Record):
    messages: tuple[Message, ...] = ()
    """The prompt. Empty when no model is asked."""
    wanted: int
    """The most hypotheses that are taken from the reply."""
    answer: Literal["json", "code"] = "json"
    """The reply's form: a `hypotheses` object, or the bare code of one hypothesis."""
    claim_by: Literal["model", "user", "code"] = "model"
    seed: int = 0


class Reply(Record):
    text: str
    """The answer as it came."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    faults: tuple[str, ...] = ()
    """What went wrong in earlier tries at this request. Their tokens are counted too."""
