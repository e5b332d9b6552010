"""A finding in the words that the summary and the report share."""

from dataclasses import dataclass

from agent.data.names import plain
from agent.data.outcome import Outcome
from agent.hypotheses.claims import phrases_of
from agent.log.patterns import Example, Pattern
from agent.log.state import Run
from agent.reporting import overview
from agent.reporting.report.wording import between, percent, times
from agent.tasks.rows.activity import AMOUNTS, PRICES, QUANTITIES


@dataclass(frozen=True)
class Told:
    sentence: str
    counts: str
    gain: str
    examples: list[str]
    notes: list[str]
    rates: tuple[float, float] | None
    """With the rule, and without it."""


def nouns_of(run: Run) -> tuple[str, str]:
    """What a unit is called, and what it does next."""
    if outcome := run.started.outcome:
        return outcome.noun, "outcome"
    sells = any(
        plain(c.name) in AMOUNTS | PRICES | QUANTITIES for c in run.started.provenance.reading.columns
    )
    return ("customer", "purchase") if sells else ("user", "choice")


def obvious(run: Run) -> str:
    if outcome := run.started.outcome:
        return "recency, frequency and value" if outcome.known else "the overall rate"
    return f"popularity, the trend and {nouns_of(run)[0]}s' own items"


def order_line(run: Run) -> str:
    least = run.started.settings.min_lift
    if not run.findings_guaranteed:
        return "These findings were chosen with no test of their own. The surest gain comes first."
    proved = f"is proved to multiply the odds by more than {least:g}, beyond the other findings and"
    known = sum(finding.known for finding in run.findings)
    if known and known == len(run.findings):
        return (
            f"Each finding {proved} the overall rate. None is news, since each reads only {obvious(run)}. "
            "The surest gain comes first."
        )
    words = f"Each finding{' that is news' * bool(known)} {proved} what is known: {obvious(run)}. "
    last = " Last come those that read only these three: they are proved against the overall rate."
    return f"{words}The surest gain comes first.{last * bool(known)}"


def sentence_of(run: Run, pattern: Pattern) -> str:
    said = pattern.headline or pattern.claim
    if pattern.claim_by == "code" and said.startswith("Users "):
        said = f"{nouns_of(run)[0].capitalize()}s {said.removeprefix('Users ')}"
    return "Within a visit: " * pattern.within_visit + said


def told(run: Run, finding: Pattern) -> Told:
    noun, choice = nouns_of(run)
    rate, usual, reach, units = finding.rate, finding.overall_rate, finding.reach, finding.units
    if reach is None and not run.started.outcome:  # An earlier release logged only these.
        served = 1 - (finding.empty_share or 0)
        reach, rate = (finding.coverage or 0) * served, min((finding.own_rate or 0) / (served or 1), 1)
        units, usual = round(reach * run.started.users), rate / (finding.added_lift or 1)
    counts = (
        f"About {float(f'{units or 0:.3g}'):,.0f} {noun}s ({percent(reach)}). {percent(rate)} of their next "
        f"{choice}s fit this; {percent(usual)} would without it."
    )
    size = f"{times(finding.added_lift)} ({between(finding.added_lift_interval)})"
    gain = f"{size} as likely as without it."
    if run.started.outcome:
        counts, gain = (
            "",
            f"The odds of {_ruled(finding, run.started.outcome)} are {size} what they would be without it.",
        )
    notes = [f"In the model's wording: {finding.model_claim}"] * bool(finding.model_claim)
    notes += filter(None, [overview.origin(finding), finding.note])
    examples = [_example(example, noun) for example in finding.choices]
    rates = (rate, usual) if rate is not None and usual is not None else None
    return Told(sentence_of(run, finding), counts, gain, examples, notes, rates)


def _ruled(finding: Pattern, outcome: Outcome) -> str:
    """The sentence may speak of those who leave where the rule is about those who stay."""
    phrases = phrases_of(finding.code)
    if phrases and outcome.focus and " leave, against " in (finding.headline or ""):
        return "leaving" if phrases[1].casefold() == f"“{outcome.focus}”".casefold() else "staying"
    return f"{outcome.name} {phrases[1]}" if phrases else "its outcome"


def _example(example: Example, noun: str) -> str:
    first = f"“{example.chose}”, then " if example.chose else ""
    again = "the same again" if example.chose == example.offered else f"“{example.offered}”"
    return f"{example.users:,} {noun}s chose {first}{again}."
