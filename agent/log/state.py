"""A run, as its events tell it. `patterns.json`, the report and the briefing all derive from this."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from agent.data.enrichment import Enrichment
from agent.log.events import (
    Enriched,
    Event,
    Finished,
    Judged,
    Replied,
    Reviewed,
    Screened,
    Shortlisted,
    Started,
)
from agent.log.patterns import COLUMNS, Novelty, Pattern, html_table

if TYPE_CHECKING:
    import pandas as pd

SHOWN = ("name", "claim", "kind", "verdict", "lift", "added_lift", "coverage", "restates")


def as_json_list(patterns: list[Pattern]) -> str:
    return json.dumps([pattern.row() for pattern in patterns], indent=1)


def pattern_of(event: Screened, proposer: str, within_visit: bool = False) -> Pattern:
    fields = vars(event.proposal) | vars(event.standing) | vars(event.shape) | vars(event.novelty)
    fields["proposed_by"] = (
        "search" if event.proposal.mined else {"search": "search", "files": "user"}.get(proposer, "model")
    )
    return Pattern(round=event.round, within_visit=within_visit, **fields)


@dataclass
class Run:
    """A run, finished or not. In a notebook it shows itself as a table, findings first."""

    path: Path
    """Its folder."""
    events: list[Event] = field(default_factory=list, repr=False)
    """The log's typed events, from its latest `started` on."""
    earlier: list[Event] = field(default_factory=list, repr=False)
    """The events before that, if it was resumed under another method or with another model."""
    seal: str = ""
    """The SHA-256 of the log's last line."""
    _patterns: dict[str, Pattern] = field(default_factory=dict, repr=False)

    def add(self, event: Event) -> None:
        """Take in the next event."""
        if isinstance(event, Started):
            self.earlier, self.events, self._patterns = self.earlier + self.events, [], {}
        self.events.append(event)
        match event:
            case Screened(proposal=proposal):
                settings, reading = self.started.settings, self.started.provenance.reading
                self._patterns[proposal.name] = pattern_of(event, settings.proposer, reading.within_visit)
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
        """The first of `events`: the settings, and how the data was read."""
        assert isinstance(self.events[0], Started)
        return self.events[0]

    @property
    def finished(self) -> Finished | None:
        """The last event, or None if the run is unfinished."""
        last = self.events[-1]
        return last if isinstance(last, Finished) else None

    @property
    def patterns(self) -> list[Pattern]:
        """Every hypothesis, in the order proposed."""
        return list(self._patterns.values())

    @property
    def certified(self) -> list[Pattern]:
        """The hypotheses that have a certificate."""
        return [pattern for pattern in self.patterns if pattern.certified]

    @property
    def findings(self) -> list[Pattern]:
        """The certificates that are also certified to add something, the surest gain first."""
        findings = [pattern for pattern in self.patterns if pattern.is_finding]
        return sorted(findings, key=lambda p: (p.known, -(p.added_lift_interval or (0,))[0]))

    @property
    def findings_guaranteed(self) -> bool:
        """False for a run whose findings were chosen with no test of their own, as release 0.1.0's were."""
        return any(isinstance(event, Shortlisted) for event in self.events)

    @property
    def tokens(self) -> int:
        """The tokens that the model read and wrote."""
        return sum(event.reply.tokens for event in self.events if isinstance(event, Replied))

    @property
    def lost_tokens(self) -> int:
        """Those of the `earlier` replies that were not taken over."""
        then, now = (
            Counter(e.reply for e in part if isinstance(e, Replied)) for part in (self.earlier, self.events)
        )
        return sum(reply.tokens * count for reply, count in then.items() if reply not in now)

    @property
    def enrichment(self) -> Enrichment | None:
        """The item columns that the model wrote, if the run had `--enrich`."""
        return next((event.enrichment for event in self.events if isinstance(event, Enriched)), None)

    def patterns_json(self) -> str:
        """What `patterns.json` holds."""
        return as_json_list(self.patterns)

    def table(self) -> "pd.DataFrame":
        """The patterns as a data frame."""
        import pandas as pd

        return pd.DataFrame([pattern.row() for pattern in self.patterns], columns=COLUMNS)

    def _repr_html_(self) -> str:
        ordered = self.findings + [pattern for pattern in self.patterns if not pattern.is_finding]
        return html_table(SHOWN, ([getattr(pattern, name) for name in SHOWN] for pattern in ordered))

    def _update(self, name: str, changes: BaseModel) -> None:
        self._patterns[name] = self._patterns[name].model_copy(update=vars(changes))
