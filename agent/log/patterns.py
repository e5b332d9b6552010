"""A hypothesis with all that is known of it: one entry of `patterns.json`."""

import math
from collections.abc import Iterable
from typing import Any, Literal

lazy import pandas as pd

from agent.data.records import Record
from agent.terminal import without_controls
from certifier.reasons import WORDING, Reason
from certifier.verdict import CERTIFICATES, Verdict, claim_for

Interval = tuple[float, float | None]
"""A descriptive 95% interval. An upper end of None is unbounded."""

Kind = Literal["personal", "segment", "season"]

BASELINE, RANKER, UNPROVEN = "baseline", "ranker", "unproven"
CLEAR_LIFT = 1.25
PLAIN_VERDICTS: dict[str, str] = {
    "unit-specific": "personal rule (unit-specific)",
    "glocal": "segment rule (glocal)",
    "global-prevalence": "just popular (global-prevalence)",
    "reject": "rejected",
} | {verdict: verdict for verdict in ("undecided", "duplicate", "invalid")}
REASONS = WORDING | {
    "registered": "registered; waiting for sealed users",
    "same_code": "the same code as {other}",
    "same_behaviour": "behaves as {other} on opened users",
    "paper": "E_sig {e_sig:.3g}, E_mech {e_mech:.3g} (a pass is {needed:.3g}), diversity {diversity:.2f}",
    "nobody": "no opened user is in scope; loosen in_scope, and check the values that it tests",
    "all_empty": "its set is empty for every opened user in scope; check its ids, values and words",
    "invalid": "{detail}",
    "logged": "{detail}",
}
NOTES = {
    "new_to_ranker": "It is new to the ranker, the model that recommends.",
    "explains_ranker": "It explains what the ranker, the model that recommends, already does.",
    "unsure_of_ranker": "Too few users to tell whether the ranker does this already.",
    "exclusive": "None of the {others:,} other users who were checked ever chose these items, "
    "so they may not be on offer to them.",
    "known": "Everyone knows that recency, frequency and value matter; this says where.",
    "by_baseline": "Popularity, trend, users' own items and the findings explain it.",
    "by_base_rates": "The base rates, what everyone knows and the findings explain it.",
    "by_finding": "The finding {other} explains it.",
    "by_time": "Other users who chose at the same time chose these items as often.",
    "by_ranker": "The ranker explains it.",
    "waiting": "Findings are tested when the reserve opens.",
    "cooccurrence": "Plain co-occurrence is never a finding.",
    "variant": "It tells the story of {other}, and was not tested apart from it.",
    "replaced": "On opened users, {other} did as well, and took its place.",
    "idle_part": "On opened users it did no better than itself without {part}.",
    "not_shortlisted": "On opened users it added too little to the baseline and the other candidates.",
    "short_of_baseline": "Too little evidence that it adds {min_lift:g}× to the baseline and other rules.",
    "short_of_simpler": "Too little evidence that it adds {min_lift:g}× to itself without {part}.",
    "short_of_ranker": "Too little evidence that it adds {min_lift:g}× to the ranker.",
    "short_of_contemporaries": "Too little evidence that it adds {min_lift:g}× to the trend.",
}


def finite_interval(interval: tuple[float, float]) -> Interval:
    return interval[0], interval[1] if math.isfinite(interval[1]) else None


class Names:
    """Gives each hypothesis a name of its own."""

    def __init__(self) -> None:
        self._taken = {BASELINE, RANKER, UNPROVEN}

    def unique(self, name: str) -> str:
        unique, copies = name, 1
        while unique in self._taken:
            copies += 1
            unique = f"{name}_{copies}"
        self._taken.add(unique)
        return unique


class Proposal(Record):
    """A hypothesis as it was proposed."""

    name: str
    code: str
    claim: str
    """What the code says, in words. A certificate is about the code, not these words."""
    claim_by: Literal["model", "user", "code"] = "model"
    """Who worded the claim. `code` means that it was rendered from the syntax tree."""
    model_claim: str | None = None
    """What the model said of it, if `claim` is worded from the code. Nothing checks these words."""
    derived_from: tuple[str, ...] = ()
    """The hypotheses that it simplifies, splits or folds into one, if no proposer wrote it."""
    mined: bool = False
    """Whether `search` found it, in a run that has a model."""


class Standing(Record):
    """What the certifier makes of a hypothesis."""

    verdict: Verdict
    why: Reason
    support: int = 0
    """The in-scope users behind these figures: sealed ones once the hypothesis has bet."""
    hits: int = 0
    """How many of them chose an item of their own set."""
    lift: float | None = None
    """The significance lift for a glocal claim, otherwise the mechanism lift; or `clock_lift`, if lower."""
    lift_interval: Interval | None = None
    weighted_lift: float | None = None
    """The same with small sets weighted up, as the bet weighs them."""
    own_rate: float | None = None
    """The mean share of a user's outcome that their own set holds."""
    comparison_rate: float | None = None
    """The same on other users' outcomes: the denominator of `lift`."""
    significance_lift: float | None = None
    """Against the outcomes of all users."""
    mechanism_lift: float | None = None
    """Against the outcomes of other in-scope users of the same period."""
    clock_lift: float | None = None
    """Against the outcomes of contemporaries, in scope or not, if it follows a clock."""
    log_e_sig: float = 0.0
    log_e_mech: float = 0.0
    alpha_share: float | None = None
    """Its share of α. With `k` certificates in all, each e-value needs `1 / (k · α · share)`."""

    @property
    def reason(self) -> str:
        """Why it has its verdict, in words."""
        return self.why.words(REASONS)

    @property
    def reason_code(self) -> str:
        """The same as a code, which no rewording changes."""
        return self.why.code


class Example(Record):
    """Something that a hypothesis's code does for at least 10 opened users."""

    chose: str | None
    """An item that they chose lately, if one goes with `offered`."""
    offered: str
    """An item in their sets."""
    users: int

    @property
    def words(self) -> str:
        who = f"{self.users:,} users" + (f" who chose {self.chose}" if self.chose else "")
        return f"For {who}, it names {self.offered}."


class Shape(Record):
    """What a hypothesis's sets are like."""

    diversity: float | None = None
    """0 if every in-scope user gets the same set, near 1 if the sets barely overlap."""
    coverage: float | None = None
    """The share of users in scope."""
    median_set_size: float | None = None
    empty_share: float | None = None
    """The share of in-scope users whose set is empty."""
    raised_share: float | None = None
    """The share of users on whom the code raised. They count as out of scope."""
    clocks: tuple[str, ...] = ()
    """Which of `date`, `weekday` and `time of day` its sets follow."""
    season: bool = False
    """Whether the time alone decides who gets which set."""
    base_rate: float = 0
    """With an outcome: the share of all units whose outcome is in a typical set."""
    examples: tuple[Example, ...] = ()
    """For a model's hypothesis, so that its words can be checked."""
    model_labelled: tuple[str, ...] = ()
    """The columns that it reads, of those that the model wrote."""


class Novelty(Record):
    """What a hypothesis adds to the baseline and the findings."""

    added_lift: float | None = None
    """Observed recall over the recall that the baseline and the other findings expect."""
    added_lift_interval: Interval | None = None
    restates: str | None = None
    """What explains it: a finding, `baseline` or `ranker`. Or `unproven`. None for a finding."""
    log_e_added: float | None = None
    """If it was shortlisted: its evidence against the reference that it beat least."""
    ranker_lift: float | None = None
    """As `added_lift`, with the ranker in the baseline's place."""
    ranker_lift_interval: Interval | None = None
    new_to_ranker: bool | None = None
    """For a finding. False if it explains what the ranker already does, and None if that is unclear."""
    exclusive: bool = False
    """Whether it is a segment finding about items that nobody else ever chose."""
    known: bool = False
    """Whether it is a finding on recency, frequency and value alone, which everyone knows to matter."""
    headline: str | None = None
    """For a finding about an outcome: a sentence with the three figures below, which are of all the units."""
    units: int | None = None
    """How many are in its scope. For next items: about how many users it names something for."""
    reach: float | None = None
    """That as a share of all."""
    rate: float | None = None
    """The share of those whose outcome is in their set; of two classes, the share of the one in focus."""
    overall_rate: float | None = None
    """The same for everyone. For next items: the share of those users' choices that would fit without it."""
    choices: tuple[Example, ...] = ()
    """For a finding about next items: what at least 10 users chose from their sets."""
    notes: tuple[Reason, ...] = ()

    @property
    def note(self) -> str:
        """Why it is no finding, or what to know about it if it is one."""
        return " ".join(note.words(NOTES) for note in self.notes)

    @property
    def is_explained(self) -> bool:
        return self.restates not in (None, UNPROVEN)


WAITING = Novelty(restates=UNPROVEN, notes=(Reason("waiting"),))


class Pattern(Novelty, Shape, Standing, Proposal):
    """A hypothesis with its verdict and figures. docs/runs.md describes each field."""

    round: int
    proposed_by: Literal["model", "search", "user"] = "user"
    within_visit: bool = False
    """Whether too few users came back, so that it may say nothing of the next visit."""
    fresh: bool = True
    """False if an earlier run opened these users before this code was fixed, or made less of it."""

    @property
    def certified(self) -> bool:
        """Whether it has a certificate."""
        return self.verdict in CERTIFICATES

    @property
    def is_finding(self) -> bool:
        """Whether it is certified, and also certified to add to the baseline and to the other findings."""
        return self.certified and self.restates is None

    @property
    def needed_model(self) -> bool:
        """Whether the model proposed it, or wrote a column that it reads."""
        return self.proposed_by == "model" or bool(self.model_labelled)

    @property
    def only_significant(self) -> bool:
        """Whether its users choose its items more than others do, but each one's own set hardly matters."""
        lift, personal = self.significance_lift or 0, claim_for(self.diversity) != "glocal"
        failed = self.verdict in ("reject", "undecided") and personal
        return failed and lift >= CLEAR_LIFT and (self.mechanism_lift or 0) < max(CLEAR_LIFT, math.sqrt(lift))

    @property
    def kind(self) -> Kind | None:
        """For a finding: whether its sets depend on the user, on a group, or on the time alone."""
        if not self.is_finding:
            return None
        return "season" if self.season else "segment" if self.verdict == "glocal" else "personal"

    def row(self) -> dict[str, Any]:
        """Its entry in `patterns.json`."""
        examples = {name: [e.model_dump() for e in getattr(self, name)] for name in ("examples", "choices")}
        return {name: getattr(self, name) for name in COLUMNS} | examples

    def _repr_html_(self) -> str:
        return html_table(("field", "value"), self.row().items())


FIRST_COLUMNS = ["name", "claim", "code", "round", "verdict", "reason", "reason_code", "kind", "note"]
COLUMNS = FIRST_COLUMNS + [
    name for name in Pattern.model_fields if name not in (*FIRST_COLUMNS, "why", "notes", "mined")
]


def html_table(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    """For a notebook. The classes keep MathJax from reading the text as formulas."""
    frame = pd.DataFrame(map(list, rows), columns=list(header), dtype=object).fillna("")
    table = frame.to_html(index=False, float_format="{:.3g}".format, classes="tex2jax_ignore mathjax_ignore")
    return without_controls(table, keep="\n\t")
