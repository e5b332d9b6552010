"""The events of `run.jsonl`: the only state that a run has."""

from typing import Annotated, Literal

from pydantic import Field

from agent.data.options import DataOptions
from agent.data.reading import Reading
from agent.data.records import Record
from agent.log.patterns import Novelty, Proposal, Shape, Standing

FORMAT = 2


class Settings(Record):
    """The choices that shape a run. They are logged, so a resume or a replay needs none of them again."""

    proposer: Literal["embedded", "endpoint", "search", "files"]
    model: str | None = None
    rounds: int = Field(20, ge=1, le=1000)
    per_round: int = Field(ge=1, le=1000)
    """Rounds × this is the budget of hypotheses over which false discoveries are controlled."""
    goal: str | None = Field(None, max_length=1000)
    alpha: float = Field(0.05, gt=0, lt=1)
    min_lift: float = Field(1.1, ge=1)
    seed: int = Field(0, ge=0, lt=2**32)

    @property
    def budget(self) -> int:
        return self.rounds * self.per_round


class Schedule(Record):
    """How users, ranked by a keyed hash, are cut. It is fixed before any outcome is seen."""

    open: int
    round_banks: dict[int, int]
    """The size of the bank that opens after each round. Not every round has one."""
    reserve: int


class Provenance(Record):
    """Where and with what a run began. Replay does not compare it."""

    time: str
    sources: dict[str, list[str]] | Literal["shop", "frames"]
    base_url: str | None
    """Without credentials."""
    max_tokens: int | None
    versions: dict[str, str]
    interpreter: str
    """The SHA-256 of the sandbox's interpreter."""
    reading: Reading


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
    schedule: Schedule
    provenance: Provenance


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
    prompts: tuple[tuple[Message, ...], ...] = ()
    """Each prompt that was sent, in order, if the request's own had to be shortened."""
    refused: bool = False
    """Whether the server took no form of the prompt, so that the request was skipped."""


class Asked(Record):
    """A round's requests, logged before they are sent. If a round asks nothing, the proposing has ended."""

    event: Literal["asked"] = "asked"
    round: int
    repair: bool
    requests: tuple[Request, ...]


class Replied(Record):
    event: Literal["replied"] = "replied"
    round: int
    request: int
    """The position in the latest `asked`. Replies are logged in the order of their arrival."""
    reply: Reply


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


class Weights(Record):
    """The fitted choice model, which `recommend` uses."""

    mixture: tuple[float, ...]
    """The baseline's shares of popularity, recent popularity and the user's own items."""
    classes: dict[str, float]
    """The log-weights that calibrate the baseline."""
    findings: dict[str, float]
    """Each finding's log-weight."""


class Estimate(Record):
    """A mean over users, with its 95% interval."""

    value: float
    low: float
    high: float


class Worth(Record):
    """Recall@10 and NDCG@10 with and without the findings, on reserve users that fitted no weight."""

    users: int
    baseline_recall: Estimate
    recall: Estimate
    recall_gain: Estimate
    baseline_ndcg: Estimate
    ndcg: Estimate
    ndcg_gain: Estimate


class Finished(Record):
    event: Literal["finished"] = "finished"
    novelty: dict[str, Novelty]
    """For each certificate. It replaces every provisional figure."""
    weights: Weights
    worth: Worth


Event = Annotated[
    Started | Asked | Replied | Screened | Opening | Judged | Reviewed | Finished,
    Field(discriminator="event"),
]


class Line(Record):
    """One line of `run.jsonl`."""

    previous: str
    """The SHA-256 of the line before, without its newline. Empty on the first line."""
    data: Event
