"""A run, as its events tell it. `patterns.json`, the report and the briefing all derive from this."""

import json
from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, get_args

lazy import pandas as pd

from agent.data.enrichment import Enrichment
from agent.log.events import (
    Compared,
    Enriched,
    Event,
    Finished,
    Judged,
    Replied,
    Result,
    Reviewed,
    Screened,
    Shortlisted,
    Started,
    Weights,
)
from agent.log.looks import Watched
from agent.log.patterns import COLUMNS, Novelty, Pattern, html_table
from agent.log.study import Look, Observation

RESULTS: tuple[Result, ...] = get_args(Result)
SHOWN = ("name", "claim", "kind", "verdict", "lift", "added_lift", "coverage", "restates")


def digest_of(code: str) -> str:
    return sha256(code.encode()).hexdigest()


def result_of(pattern: Pattern) -> Result:
    return RESULTS[pattern.certified + pattern.is_finding]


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
    watched: Watched = field(default_factory=Watched, repr=False)
    """What `watch` has seen since it finished."""
    compared: Compared | None = field(default=None, repr=False)
    """The earlier runs on the same users, if there were any."""
    _patterns: dict[str, Pattern] = field(default_factory=dict, repr=False)

    def add(self, event: Event) -> None:
        """Take in the next event."""
        if isinstance(event, Started):
            self.earlier, self.events, self._patterns = self.earlier + self.events, [], {}
            self.compared = None
        self.events.append(event)
        match event:
            case Screened(proposal=proposal):
                settings, reading = self.started.settings, self.started.provenance.reading
                self._patterns[proposal.name] = pattern_of(event, settings.proposer, reading.within_visit)
                carried = None if event.round else self.started.carried[proposal.name]
                self._update(proposal.name, {"proposed_by": carried.proposed_by} if carried else {})
            case Compared():
                self.compared = event
                for name in self._patterns:
                    self._update(name, {})
            case Judged():
                for name, judgement in event.judgements.items():
                    self._update(name, vars(judgement.standing))
            case Reviewed():
                for name, novelty in event.novelty.items():
                    self._update(name, vars(novelty))
            case Finished():
                for name in self._patterns:
                    self._update(name, vars(event.novelty.get(name, Novelty())))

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
        return sorted(findings, key=lambda p: (not p.fresh, p.known, -(p.added_lift_interval or (0,))[0]))

    @property
    def looks(self) -> tuple[Look, ...]:
        """Each `watch` of the study that had something new, oldest first."""
        return (self.started.step.looks if self.started.step else ()) + self.watched.looks

    @property
    def observations(self) -> dict[str, Observation]:
        """By name, what `watch` last saw of each finding."""
        return {name: seen for look in self.looks for name, seen in look.findings.items()}

    @property
    def faded(self) -> set[str]:
        """The names of the findings that have faded."""
        return {name for name, seen in self.observations.items() if seen.status == "faded"}

    @property
    def findings_in_use(self) -> list[Pattern]:
        """Those that have not faded, which `recommend` and `predict` use."""
        return [finding for finding in self.findings if finding.name not in self.faded]

    @property
    def weights(self) -> Weights:
        """Those of a finished run, for the findings in use."""
        assert self.finished
        weights = self.watched.refitted[1] if self.watched.refitted else self.finished.weights
        in_use = {name: weight for name, weight in weights.findings.items() if name not in self.faded}
        return weights.model_copy(update={"findings": in_use})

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
        carried = self.started.step.enrichment if self.started.step else None
        return next((event.enrichment for event in self.events if isinstance(event, Enriched)), carried)

    def patterns_json(self) -> str:
        """What `patterns.json` holds."""
        return as_json_list(self.patterns)

    def table(self) -> pd.DataFrame:
        """The patterns as a data frame."""
        return pd.DataFrame([pattern.row() for pattern in self.patterns], columns=COLUMNS)

    def _repr_html_(self) -> str:
        ordered = self.findings + [pattern for pattern in self.patterns if not pattern.is_finding]
        return html_table(SHOWN, ([getattr(pattern, name) for name in SHOWN] for pattern in ordered))

    def _update(self, name: str, changes: dict[str, Any]) -> None:
        pattern = self._patterns[name].model_copy(update=changes)
        self._patterns[name] = pattern.model_copy(update={"fresh": self._is_fresh(pattern)})

    def _is_fresh(self, pattern: Pattern) -> bool:
        """The same code on the same users keeps its first result, so a better one is not fresh."""
        if not (compared := self.compared) or (pattern.is_finding and not compared.reserve_opened):
            return True
        carried = None if pattern.round else self.started.carried[pattern.name]
        if carried and (carried.found if pattern.is_finding else carried.certificate):
            return True
        first = compared.results.get(digest_of(pattern.code))
        return first is not None and RESULTS.index(first) >= RESULTS.index(result_of(pattern))
