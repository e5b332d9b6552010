"""The events of `run.jsonl`: the only state that a run has."""

from typing import Annotated, Literal

from pydantic import Field

from agent.data.enrichment import Enrichment
from agent.data.extent import Extent
from agent.data.options import DataOptions
from agent.data.outcome import Outcome
from agent.data.reading import Reading
from agent.data.records import Record
from agent.log.dialogue import Reply, Request
from agent.log.patterns import Novelty, Proposal, Shape, Standing
from agent.log.study import Capital, Carried, SourceNames, StudyStep

FORMAT = 2
USUAL_PER_ROUND = 4
Result = Literal["tried", "certified", "finding"]
Topic = Literal["popularity", "trend", "buying again", "co-occurrence", "recency", "frequency", "value"]


class Settings(Record):
    """The choices that shape a run. They are logged, so a resume or a replay needs none of them again."""

    proposer: Literal["embedded", "endpoint", "search", "files"]
    model: str | None = None
    rounds: int = Field(20, ge=1, le=1000)
    per_round: int = Field(ge=1, le=1000)
    goal: str | None = Field(None, max_length=1000)
    alpha: float = Field(0.05, gt=0, lt=1)
    min_lift: float = Field(1.1, ge=1)
    seed: int = Field(0, ge=0, lt=2**32)
    tool_calls: int = Field(20, ge=0, le=200)
    """What an endpoint may ask about opened users in each round."""
    enrich: bool = False
    enrich_names: int = Field(1000, ge=1, le=100_000)

    @property
    def has_model(self) -> bool:
        return self.proposer in ("embedded", "endpoint")

    @property
    def mined_per_round(self) -> int:
        """The places that `search` fills beside a model: as many as it would have by itself."""
        return max(self.per_round, USUAL_PER_ROUND) if self.has_model else 0

    @property
    def budget(self) -> int:
        """The number of hypotheses over which false discoveries are controlled."""
        return self.rounds * (self.per_round + self.mined_per_round)


class Schedule(Record):
    """How users, ranked by a keyed hash, are cut. It is fixed before any outcome is seen."""

    open: int
    round_banks: dict[int, int]
    """The size of the bank that opens after each round. Not every round has one."""
    reserve: int
    further: int = 0
    """For a log too large to hold: about how many more users the reserve has on disk."""


class Provenance(Record):
    """Where and with what a run began. Replay does not compare it."""

    time: str
    sources: SourceNames
    against: list[str] | None = None
    """The files of `--against`."""
    base_url: str | None
    """Without credentials."""
    max_tokens: int | None
    context: int | None = None
    versions: dict[str, str]
    interpreter: str
    """The SHA-256 of the sandbox's interpreter."""
    reading: Reading
    extent: Extent | None = None


class Against(Record):
    """The user's own ranker, and how much its scores cover."""

    digest: str
    rows: int
    unknown_users: int
    """Rows whose user is not among the run's."""
    unknown_items: int
    unusable: int
    """Rows that have no id or no score, or that repeat a pair."""
    missing_users: int
    """The run's users who have no score."""
    choices: int
    """The held-out choices of the open users who have scores."""
    missing_choices: int


class Started(Record):
    """The first event. Another begins the run afresh, from the replies and opened banks before it."""

    event: Literal["started"] = "started"
    format: Literal[2] = 2
    method: int
    """The version of the statistics. Only the same version recomputes the run."""
    settings: Settings
    data_options: DataOptions
    data_digest: str
    users: int
    items: int
    few_repeats: bool
    """Whether users rarely choose an item again, so that their own items are left out of the tests."""
    day_turn: int = 0
    """When the log's days turn, in microseconds after midnight."""
    goal_names: tuple[str, ...] | None = None
    """The columns and values in the goal, which steer the leads. None if no goal was read for them."""
    outcome: Outcome | None = None
    """None if the run is about the items that users choose next."""
    schedule: Schedule
    against: Against | None = None
    split: int = 0
    """As `agent.data.places.keys_of` takes it."""
    step: StudyStep | None = None
    """If it goes on from an earlier run."""
    provenance: Provenance

    @property
    def step_number(self) -> int:
        return self.step.number if self.step else 1

    @property
    def carried(self) -> dict[str, Carried]:
        return {rule.proposal.name: rule for rule in self.step.rules} if self.step else {}


class Compared(Record):
    """The runs beside this one that opened some of its sealed users first. Replay takes it as given."""

    event: Literal["compared"] = "compared"
    runs: int
    first: str
    """The first one's folder."""
    reserve_opened: bool
    """False if all of them stopped before the users on whom findings are tested."""
    results: dict[str, Result]
    """The first one's, by the digest of the code."""


class Enriching(Record):
    """What `--enrich` is about to send."""

    event: Literal["enriching"] = "enriching"
    column: str
    names: int
    requests: int


class Enriched(Record):
    event: Literal["enriched"] = "enriched"
    enrichment: Enrichment
    goal_names: tuple[str, ...]
    """As at the start, with the new columns and their values."""


class Mined(Record):
    """The code that `search` proposes in a round, before the model is asked for what that misses."""

    event: Literal["mined"] = "mined"
    round: int
    codes: tuple[str, ...]


class Asked(Record):
    """A round's requests, logged before they are sent. If a round asks nothing, the proposing has ended."""

    event: Literal["asked"] = "asked"
    round: int
    repair: bool
    topic: Literal["hypotheses", "columns", "labels"] = "hypotheses"
    """The last two are the steps of `--enrich`, in round 0."""
    requests: tuple[Request, ...]


class Replied(Record):
    event: Literal["replied"] = "replied"
    round: int
    request: int
    """The position in the latest `asked`. Replies are logged in the order of their arrival."""
    reply: Reply


class Answered(Record):
    """The results of the tool calls in a request's latest reply, as the model is sent them."""

    event: Literal["answered"] = "answered"
    round: int
    request: int
    results: tuple[str, ...]
    calls_left: int


class Screened(Record):
    """A proposal, tried on opened users. If it is `undecided`, this is its registration."""

    event: Literal["screened"] = "screened"
    round: int
    proposal: Proposal
    code_digest: str
    standing: Standing
    shape: Shape = Shape()
    claim: Literal["glocal", "unit-specific"] | None = None
    """The certificate that it may earn."""
    clocks: tuple[str, ...] = ()
    """The ticks by which its contemporaries are found."""
    matrix: tuple[tuple[int, ...], ...] = ()
    """A sample of the N×N matrix on opened users, in percent: a row's set on a column's outcome."""
    hit_items: tuple[tuple[str, int], ...] = ()
    """The items most often behind its hits on opened users, with their counts."""
    novelty: Novelty = Novelty()


class Opening(Record):
    """Who may bet on a bank. It is logged before any of the bank's outcomes is read."""

    event: Literal["opening"] = "opening"
    round: int
    reserve: bool
    users: int
    members_digest: str
    bettors: tuple[str, ...]


class Judgement(Record):
    standing: Standing
    significance_log_wealth: tuple[float, ...]
    """The unaimed capital: one for each stake."""
    mechanism_log_wealth: tuple[float, ...]
    clock_log_wealth: tuple[float, ...] = ()
    log_aimed: tuple[float, ...] = ()
    """The aimed capital of each of those tests."""

    @property
    def capital(self) -> Capital:
        unaimed = self.significance_log_wealth, self.mechanism_log_wealth, self.clock_log_wealth
        logs = tuple((aimed, *rest) for aimed, rest in zip(self.log_aimed, unaimed, strict=False))
        return Capital(share=self.standing.alpha_share or 0, log_wealths=logs)


class Judged(Record):
    """Where each hypothesis that met the latest bank now stands."""

    event: Literal["judged"] = "judged"
    round: int
    reserve: bool
    log_threshold: float
    """The log-evidence that a certificate with an even share of α needed, given how many there are."""
    judgements: dict[str, Judgement]


class Reviewed(Record):
    """Provisional added lifts, on opened users. Only those that changed are listed."""

    event: Literal["reviewed"] = "reviewed"
    round: int
    novelty: dict[str, Novelty]


class Shortlisted(Record):
    """The hypotheses that may become findings. It is logged before the reserve opens."""

    event: Literal["shortlisted"] = "shortlisted"
    shares: dict[str, float]
    """Each one's share of the findings' α."""
    references: dict[str, tuple[str, ...]]
    """What each must beat."""


class Predictor(Record):
    """The fitted chances of an outcome's values, which `predict` uses."""

    values: tuple[str | None, ...] | tuple[float, ...]
    """The classes, with None for the rare ones; or the mean of each range between the cuts."""
    known_cuts: dict[str, tuple[float, ...]]
    weights: tuple[float, ...]
    """In the order of `agent.tasks.rows.predictor.signals_of`."""


class Weights(Record):
    """The fitted ranker, which `recommend` and `score` use."""

    horizon: int = 1
    """How far ahead it was fitted to see, in microseconds. Its half-lives are multiples of this."""
    signals: dict[str, float] = Field(default_factory=dict)
    findings: dict[str, float]
    """Each finding's log-weight."""
    predictor: Predictor | None = None


class Estimate(Record):
    """A mean over users, with its 95% interval."""

    value: float
    low: float
    high: float


class Accuracy(Record):
    """Of ten recommendations."""

    recall: Estimate
    ndcg: Estimate


class BacktestFigures(Record):
    """Where the log was cut, and how two plain recommenders did."""

    horizon: int
    """How far past each date choices were scored, in microseconds."""
    ndcg_by_date: dict[str, float]
    """With the findings."""
    bestsellers: Accuracy
    buy_again: Accuracy


class Worth(Record):
    """Recall@10 and NDCG@10 of `recommend`, and as `baseline` those of its ranker without the findings."""

    users: int
    baseline_recall: Estimate
    recall: Estimate
    recall_gain: Estimate
    baseline_ndcg: Estimate
    ndcg: Estimate
    ndcg_gain: Estimate
    backtest: BacktestFigures | None = None
    """None if the figures are from each user's own holdout."""


class Fit(Record):
    """How well outcomes of the reserve are told, by weights that were fitted without it."""

    units: int
    measure: Literal["AUC", "accuracy", "R²"]
    without_findings: float
    with_findings: float


class Known(Record):
    """The size of something that everyone knows: the share of reserve users' choices that some items hold.

    For recency, frequency and value, it is the outcome's rate or mean in the top fifth and in the bottom one.
    """

    share: float
    comparison: float


class Finished(Record):
    event: Literal["finished"] = "finished"
    novelty: dict[str, Novelty]
    """It replaces every provisional figure."""
    known: dict[Topic, Known] = Field(default_factory=dict)
    weights: Weights
    worth: Worth | None
    """None if too few users came back across any date, or if the run has an outcome."""
    fit: Fit | None = None
    capital: dict[str, Capital] = Field(default_factory=dict)
    """Of the shortlisted hypotheses that are no findings, for the study's next step."""


Event = Annotated[
    Started
    | Compared
    | Enriching
    | Enriched
    | Mined
    | Asked
    | Replied
    | Answered
    | Screened
    | Opening
    | Judged
    | Reviewed
    | Shortlisted
    | Finished,
    Field(discriminator="event"),
]


def reserve_opened(events: list[Event]) -> bool:
    return any(isinstance(event, Opening) and event.reserve for event in events)


class Line(Record):
    """One line of `run.jsonl`."""

    previous: str
    """The SHA-256 of the line before, without its newline. Empty on the first line."""
    data: Event
