"""The seam between the loop and whatever proposes hypotheses.

Only `send` has effects. The loop logs each request and reply, so a resumed or replayed run
reads them back and goes through the same parsing.
"""

from typing import NamedTuple, Protocol

from agent.log.dialogue import Reply, Request
from agent.log.patterns import Proposal
from agent.proposers.briefing import Briefing


class Problem(NamedTuple):
    """What was wrong with a reply, or with one proposal in it."""

    words: str
    proposal: Proposal | None = None


class Proposer(Protocol):
    def requests(self, briefing: Briefing) -> list[Request]:
        """Independent requests that want `briefing.wanted` hypotheses in all."""

    def repair(self, request: Request, reply: Reply, problems: list[Problem], wanted: int) -> Request | None:
        """A follow-up that shows what was invalid and asks for `wanted` replacements, if that can help."""

    def send(self, request: Request, briefing: Briefing | None) -> Reply:
        """May be called from several threads. Raises UserError when no further try can help.

        The requests of `--enrich` come before there is a briefing.
        """

    def close(self) -> None: ...
