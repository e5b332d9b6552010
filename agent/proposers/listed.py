"""Proposers that need no model. They answer in an endpoint's form, so the loop treats all alike."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from importlib.util import decode_source
from pathlib import Path
from typing import Literal

from agent.errors import UserError
from agent.log.dialogue import Reply, Request
from agent.proposers.base import Problem
from agent.proposers.briefing import Briefing
from agent.proposers.replies import MAX_REPLY
from sandbox import MAX_CODE

MAX_HYPOTHESES = 1000


class ListingProposer(ABC):
    claim_by: Literal["user", "code"] = "code"

    @abstractmethod
    def hypotheses(self, briefing: Briefing) -> list[dict[str, str]]: ...

    def requests(self, briefing: Briefing) -> list[Request]:
        return [Request(wanted=briefing.wanted, claim_by=self.claim_by)]

    def repair(self, request: Request, reply: Reply, problems: list[Problem], wanted: int) -> None:
        return None

    def send(self, request: Request, briefing: Briefing | None) -> Reply:
        assert briefing
        return Reply(text=json.dumps({"hypotheses": self.hypotheses(briefing)}))

    def close(self) -> None:  # noqa: B027
        pass


class FilesProposer(ListingProposer):
    """The user's own hypotheses, by name."""

    def __init__(self, hypotheses: list[tuple[str, str]]) -> None:
        self._hypotheses = hypotheses

    def hypotheses(self, briefing: Briefing) -> list[dict[str, str]]:
        if not self._hypotheses:
            raise UserError("This run stopped before it logged its hypotheses. Run `nxn certify` again.")
        return [{"name": name, "code": code} for name, code in self._hypotheses]


def read_hypotheses(given: Iterable[str | Path] | Mapping[str, str]) -> list[tuple[str, str]]:
    """Names and code, from files or from code by name."""
    if isinstance(given, Mapping):
        hypotheses = list(given.items())
    else:
        hypotheses = [_read(path) for path in ([given] if isinstance(given, str | Path) else given)]
    if not hypotheses:
        raise UserError("There is no hypothesis to test. Name at least one .py file.")
    if len(hypotheses) > MAX_HYPOTHESES:
        raise UserError(f"At most {MAX_HYPOTHESES:,} hypotheses can be tested at a time.")
    for name, code in hypotheses:
        if not isinstance(code, str) or len(code) > MAX_CODE:
            raise UserError(f"Hypothesis {name} must be source code of at most {MAX_CODE:,} characters.")
    if len(json.dumps(hypotheses)) + 30 * len(hypotheses) > MAX_REPLY:
        raise UserError(f"The hypotheses hold over {MAX_REPLY:,} characters in all. Test fewer at a time.")
    return [(str(name), code if code.strip() else "# empty") for name, code in hypotheses]


def _read(given: object) -> tuple[str, str]:
    if not isinstance(given, str | Path) or "\n" in str(given):
        raise UserError("Give hypotheses as paths of .py files, or as a dict from names to source code.")
    path = Path(given).expanduser()
    if not path.is_file():
        raise UserError(f"No hypothesis file at {path}. Give the path of a .py file that defines apply(x).")
    if path.stat().st_size > MAX_REPLY:
        raise UserError(f"{path} is too large to be a hypothesis. Data files go after --events.")
    try:
        return path.stem, decode_source(path.read_bytes())
    except SyntaxError, UnicodeDecodeError:
        raise UserError(f"{path} is not Python source in UTF-8. Save it again as UTF-8.") from None
