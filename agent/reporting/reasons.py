"""Why a hypothesis is no finding, and what more data could show, for a reader without statistics."""

import math

from agent.log.events import Screened, Shortlisted
from agent.log.patterns import BASELINE, UNPROVEN, Pattern
from agent.log.state import Run
from agent.reporting.findings import nouns_of, obvious
from agent.reporting.report.wording import between, counted, e_value, percent, times
from certifier.lift import Z
from certifier.study import part_of_step

MOSTLY_EMPTY = 0.95
POWER_Z = 0.84
FAR_OFF = 20
"""So many times the data is as good as never."""
STATUSES = {
    "undecided": "Not settled",
    "global-prevalence": "Just popular",
    "reject": "Does not hold",
    "duplicate": "Duplicate",
    "invalid": "Could not run",
}
PLAIN = {
    "no_comparison": "It says the same of nearly everyone, so there is nobody to compare them with.",
    "no_lift": "It fits these {noun}s hardly better than it fits any others.",
    "under_floor": "It fits only because these {noun}s have had the other items already.",
    "confound": "These {noun}s do differ from others, but what it names for one fits the rest as well.",
    "no_mechanism": "What it names for one {noun} fits similar {noun}s as well.",
    "clock": "Everyone who came at the same time did the same.",
    "maybe_clock": "Others who came at the same time may have done the same.",
    "empty_scope": "No {noun} meets its condition.",
    "only_significance": "These {noun}s differ from others, but it may not matter which of them gets what.",
    "only_mechanism": "It tells these {noun}s apart, but they may not differ from others.",
    "weak_effect": "If there is an effect, it looks too small to matter.",
    "few_hits": "It came true too seldom to judge.",
    "little_evidence": "It may hold, but there is too little evidence.",
    "registered": "It has not been tested yet.",
}


def status_of(pattern: Pattern) -> str:
    if not pattern.certified:
        return STATUSES[pattern.verdict]
    return (
        "Finding"
        if pattern.is_finding
        else "True, but no news"
        if pattern.is_explained
        else "True, but not proved new"
    )


def reason_of(run: Run, pattern: Pattern) -> str:
    noun = nouns_of(run)[0]
    if pattern.certified:
        words = (
            pattern.note
            or f"It restates {obvious(run) if pattern.restates == BASELINE else pattern.restates}."
        )
        return f"{words} {_as_finding(run, pattern)}".strip()
    if pattern.verdict == "undecided" and (pattern.empty_share or 0) >= MOSTLY_EMPTY:
        return f"It names nothing for {percent(pattern.empty_share)} of the {noun}s whom it is about."
    if not (words := PLAIN.get(pattern.reason_code, "").format(noun=noun)):
        return f"{pattern.reason[:1].upper()}{pattern.reason[1:].rstrip('.')}."
    if pattern.verdict != "undecided" or not (needed := _needed(run, pattern)):
        return words
    more = (
        f" About {factor:.0f} times the data could settle it."
        if (factor := _more_data(pattern, needed, run))
        else ""
    )
    return f"{words} Its evidence is {e_value(_reached(run, pattern))}, and it needs {e_value(needed)}.{more}"


def outlook(run: Run) -> list[str]:
    """For a run with no finding."""
    noun, hopes = nouns_of(run)[0], []
    for pattern in run.patterns:
        if pattern.verdict == "undecided" and (needed := _needed(run, pattern)):
            hopes += [(factor, pattern.name)] if (factor := _more_data(pattern, needed, run)) else []
    tested = counted(run.started.users - run.started.schedule.open, noun)
    lines = [
        f"This does not show that there is no pattern: none that was tried is large enough to prove on "
        f"{tested}. Four times as many could prove effects of about half the size."
    ]
    if unproven := sum(pattern.restates == UNPROVEN for pattern in run.certified):
        lines.append(
            f"{counted(unproven, 'rule is', 'rules are')} true, and more data could show if that is news."
        )
    if hopes:
        factor, name = min(hopes)
        lines.append(
            f"The nearest unsettled rule, {name}, would need about {factor:.0f} times the data, "
            "if it is no fluke."
        )
    return lines


def figures_of(pattern: Pattern) -> str:
    if pattern.lift is None:
        return ""
    return f"It fits {times(pattern.lift)} ({between(pattern.lift_interval)}) as often as it fits others."


def _needed(run: Run, pattern: Pattern) -> float | None:
    """The log-evidence, if it were one more certificate. Release 0.1.0 shared α evenly."""
    settings = run.started.settings
    share = pattern.alpha_share if run.findings_guaranteed else 1 / settings.budget
    return -math.log(settings.alpha * min(share * (len(run.certified) + 1), 1)) if share else None


def _reached(run: Run, pattern: Pattern) -> float:
    claim = next(e.claim for e in run.events if isinstance(e, Screened) and e.proposal.name == pattern.name)
    return pattern.log_e_sig if claim == "glocal" else min(pattern.log_e_sig, pattern.log_e_mech)


def _as_finding(run: Run, pattern: Pattern) -> str:
    shares = next((event.shares for event in run.events if isinstance(event, Shortlisted)), {})
    fell_short = any(note.code.startswith("short_of") for note in pattern.notes)
    if pattern.log_e_added is None or pattern.name not in shares or not fell_short:
        return ""
    share = shares[pattern.name] * part_of_step(run.started.step_number) * (len(run.findings) + 1)
    needed = -math.log(run.started.settings.alpha * min(share, 1))
    return f"That evidence is {e_value(pattern.log_e_added)}, and it needs {e_value(needed)}."


def _more_data(pattern: Pattern, log_needed: float, run: Run) -> float | None:
    """How many times the data would certify it four times in five, if its lift is what it seems."""
    low, lift = (pattern.lift_interval or (0,))[0], pattern.lift or 0
    if not low or lift < run.started.settings.min_lift or (pattern.empty_share or 0) >= MOSTLY_EMPTY:
        return None
    z = Z * math.log(lift) / max(math.log(lift / low), 1e-9)
    factor = max(((math.sqrt(2 * log_needed) + POWER_Z) / max(z, 1e-9)) ** 2, 2)
    return factor if factor <= FAR_OFF else None
