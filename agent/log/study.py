"""What passes from one step of a study to the next."""

from datetime import datetime
from typing import Literal

import numpy as np

from agent.data.enrichment import Enrichment
from agent.data.extent import Extent
from agent.data.records import Record
from agent.log.patterns import Interval, Novelty, Proposal, Shape, Standing
from certifier.watch import Status, Watch
from certifier.wealth import Wealth

SourceNames = dict[str, list[str]] | Literal["shop", "frames"]


class Capital(Record):
    """A share of α, and what each test has made of it."""

    share: float
    log_wealths: tuple[tuple[float, ...], ...]
    """For each test: the aimed capital, and then one for each stake."""

    @classmethod
    def of(cls, share: float, *wealths: Wealth) -> Capital:
        return cls(share=share, log_wealths=tuple((w.log_aimed, *w.log_unaimed.tolist()) for w in wealths))

    @property
    def wealths(self) -> list[Wealth]:
        return [Wealth(aimed, np.array(unaimed)) for aimed, *unaimed in self.log_wealths]


class Observation(Record):
    """A finding on one period's new units."""

    status: Status
    lift: float | None
    """What it added to the baseline and the other findings."""
    lift_interval: Interval | None
    units: int
    """Those in its scope."""
    watch: Watch


class Look(Record):
    """One `watch` on data that had something new."""

    sources: SourceNames
    extent: Extent
    units: int
    findings: dict[str, Observation]


class Found(Record):
    """A finding, as it was when it was proved."""

    step: int
    until: datetime | None
    """The end of that step's log."""
    novelty: Novelty


class Carried(Record):
    """A hypothesis from an earlier step."""

    proposal: Proposal
    proposed_by: Literal["model", "search", "user"]
    shape: Shape
    hit_items: tuple[tuple[str, int], ...]
    certificate: Standing | None = None
    found: Found | None = None
    capital: Capital | None = None
    """Towards a certificate."""
    added: Capital | None = None
    """Towards a finding."""


class StudyStep(Record):
    """How a run goes on from an earlier one."""

    number: int
    """It is 1 if only code is taken over, and no evidence."""
    earlier: str
    seal: str
    """The earlier run's folder and seal."""
    after: int | None
    """The end of the earlier log."""
    overlaps: bool
    """As in `Extent`."""
    parts: tuple[int, ...]
    """For a table, the rows at which the earlier exports end."""
    rules: tuple[Carried, ...]
    looks: tuple[Look, ...]
    enrichment: Enrichment | None
