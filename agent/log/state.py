"""A run, as its events tell it. `patterns.json`, the report and the briefing all derive from this."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from agent.log.events import Event, Finished, Judged, Replied, Reviewed, Screened, Started
from agent.log.patterns import Novelty, Pattern

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = list(dict.fromkeys(["name", "claim", "code", "round", "verdict", "reason", *Pattern.model_fields]))


def as_json_list(patterns: list[Pattern]) -> str:
    return json.dumps([{name: getattr(pattern, name) for name in COLUMNS} for pattern in patterns], indent=1)


@dataclass
class Run:
    path: Path
    events: list[Event] = field(default_factory=list, repr=False)
    seal: str = ""
    """The SHA-256 of the log's last line."""
    _patterns: dict[str, Pattern] = field(default_factory=dict, repr=False)

    def add(self, event: Event) -> None:
        self.events.append(event)
        match event:
            case Screened(proposal=proposal):
                fields = vars(proposal) | vars(event.standing) | vars(event.shape)
                self._patterns[proposal.name] = Pattern(round=event.round, **fields)
            case Judged():
                for name, judgement in event.judgements.items():
                    self._update(name, judgement.standing)
            case Reviewed():
                for name, novelty in event.novelty.items():
                    self._update(name, novelty)
            case Finished():
                for name in self._patterns:
                    self._update(name, event.novelty.get(name, Novelty()))

    @property
    def started(self) -> Started:
        assert isinstance(self.events[0], Started)
        return self.events[0]

    @property
    def finished(self) -> Finished | None:
        last = self.events[-1]
        return last if isinstance(last, Finished) else None

    @property
    def patterns(self) -> list[Pattern]:
        """Every hypothesis, in the order proposed."""
        return list(self._patterns.values())

    @property
    def certified(self) -> list[Pattern]:
        return [pattern for pattern in self.patterns if pattern.certified]

    @property
    def findings(self) -> list[Pattern]:
        """The certificates that add something, the surest gain first."""
        findings = [pattern for pattern in self.patterns if pattern.is_finding]
        return sorted(findings, key=lambda pattern: -(pattern.added_lift_interval or (0,))[0])

    @property
    def tokens(self) -> int:
        replies = [event.reply for event in self.events if isinstance(event, Replied)]
        return sum(reply.prompt_tokens + reply.completion_tokens for reply in replies)

    def patterns_json(self) -> str:
        return as_json_list(self.patterns)

    def table(self) -> "pd.DataFrame":
        """The patterns as a data frame."""
        import pandas as pd

        return pd.DataFrame([vars(pattern) for pattern in self.patterns], columns=COLUMNS)

    def _update(self, name: str, changes: BaseModel) -> None:
        self._patterns[name] = self._patterns[name].model_copy(update=vars(changes))
