"""The seam between the loop and whatever proposes hypotheses.

Only `send` has effects. The loop logs each request and reply, so a resumed or replayed run
reads them back and goes through the same parsing.
"""

from typing import Literal, Protocol

from agent.briefing import Briefing
from agent.patterns import Record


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


class Proposer(Protocol):
    def requests(self, briefing: Briefing) -> list[Request]:
        """Independent requests that want `briefing.wanted` hypotheses in all."""

    def repair(self, request: Request, reply: Reply, problems: list[str], wanted: int) -> Request | None:
        """A follow-up that shows what was invalid and asks for `wanted` replacements, if that can help."""

    def send(self, request: Request, briefing: Briefing) -> Reply:
        """May be called from several threads. Raises UserError when no further try can help."""

    def close(self) -> None: ...
