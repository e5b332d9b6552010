"""What a run says besides its findings, in the words that the summary and the report share."""

from collections.abc import Callable, Sequence

from agent.data.outcome import Outcome
from agent.log.events import (
    Accuracy,
    Against,
    Answered,
    Enriched,
    Enriching,
    Finished,
    Fit,
    Replied,
    Settings,
    Worth,
)
from agent.log.patterns import BASELINE, RANKER, UNPROVEN, Pattern
from agent.log.state import Run
from agent.reporting.report.wording import counted, percent
from agent.tasks.rows.figures import amount_words
from certifier.clocks import DAY, HOUR

LISTED = 8
"""Of the names in one sentence."""
KNOWN = {
    "popularity": "The ten bestsellers hold {} of next choices; any ten items would hold {}.",
    "trend": "The ten bestsellers at the time of a choice hold {}; the overall ten hold {}.",
    "buying again": "Users' own earlier items hold {}; another user's would hold {}.",
    "co-occurrence": "The ten items nearest to a user's history hold {}; another user's would hold {}.",
    "recency": "who have been away longest",
    "frequency": "who came most often",
    "value": "who spent most",
}
NO_FINDINGS = {
    BASELINE: "True, but no news: everyone knows it",
    RANKER: "True, but no news: the ranker does it already",
    UNPROVEN: "True, but not proved new",
}
"""By `restates`."""


def known_lines(finished: Finished, outcome: Outcome | None = None) -> dict[str, str]:
    if outcome:
        what = "The mean" if outcome.cuts else f"The rate of “{outcome.focus or outcome.classes[0]}”"
        words: Callable[[float], str] = amount_words if outcome.cuts else percent
        return {
            topic.capitalize(): f"{what} is {words(size.share)} in the fifth {KNOWN[topic]}, "
            f"and {words(size.comparison)} in the opposite fifth."
            for topic, size in finished.known.items()
        }
    return {
        topic.capitalize(): KNOWN[topic].format(percent(size.share), percent(size.comparison))
        for topic, size in finished.known.items()
    }


def no_findings(run: Run) -> dict[str, list[Pattern]]:
    """The certificates that neither are a finding nor restate one, under their titles."""
    names, groups = {None, *(finding.name for finding in run.findings)}, dict[str, list[Pattern]]()
    for pattern in run.certified:
        if pattern.restates not in names:
            title = NO_FINDINGS.get(pattern.restates or "", "True, but no news: another rule explains it")
            groups.setdefault(title, []).append(pattern)
    if run.started.outcome and (explained := groups.pop(NO_FINDINGS[BASELINE], None)):
        groups["True, but no news: the base rates and the findings explain it"] = explained
    return dict(sorted(groups.items()))


def fit_line(fit: Fit, outcome: Outcome) -> str:
    plain = "recency, frequency and value alone" if outcome.known else "the base rate alone"
    return (
        f"On {counted(fit.units, outcome.noun)} that were kept aside, predictions score "
        f"{fit.with_findings:.3f} with the findings, and {fit.without_findings:z.3f} with {plain} "
        f"({fit.measure}; 1 is perfect)."
    )


def worth_rows(run: Run, worth: Worth) -> dict[str, Accuracy]:
    rows = {}
    if worth.backtest:
        rows["Recent bestsellers"] = worth.backtest.bestsellers
        rows["Buy again"] = worth.backtest.buy_again
    rows["The ranker alone"] = Accuracy(recall=worth.baseline_recall, ndcg=worth.baseline_ndcg)
    if run.findings:
        rows["With the findings"] = Accuracy(recall=worth.recall, ndcg=worth.ndcg)
    return rows


def worth_method(worth: Worth) -> str:
    if not (backtest := worth.backtest):
        return f"Ten recommendations for {counted(worth.users, 'reserve user')}, scored on their holdouts."
    ndcg, horizon = backtest.ndcg_by_date.values(), backtest.horizon
    span = f"{horizon / DAY:.3g} days" if horizon >= 2 * DAY else f"{horizon / HOUR:.2g} hours"
    return (
        f"A backtest at {counted(len(ndcg), 'date')} from {min(backtest.ndcg_by_date)[:10]} on: ten items, "
        f"scored on the next {span} for {counted(worth.users, 'user')} who came back. "
        f"NDCG ran from {min(ndcg):.3f} to {max(ndcg):.3f} between the dates."
    )


def worth_verdict(run: Run, worth: Worth | None) -> str:
    if run.finished and run.finished.fit and run.started.outcome:
        all_known = run.started.outcome.known and all(finding.known for finding in run.findings)
        nothing = "No rule was proved to add to recency, frequency and value. " if all_known else ""
        return nothing + fit_line(run.finished.fit, run.started.outcome)
    if worth is None:
        return (
            "Too few users came back across any date for a backtest, so the worth of `recommend` is unknown."
        )
    gain = worth.ndcg_gain
    figures = f"their score (NDCG) changes by {gain.value:+z.3f} ({gain.low:+z.3f} to {gain.high:+z.3f})."
    if not run.findings:
        words = "With no finding, recommendations are the ranker's alone."
    elif gain.low > 0:
        share = gain.value / (worth.baseline_ndcg.value or 1)
        words = f"The findings improve recommendations, by {share:.1%}: {figures}"
    elif gain.high < 0:
        words = f"The findings do not improve recommendations, and do harm: {figures}"
    else:
        words = f"The findings do not clearly improve recommendations: {figures}"
    best, figure = max(worth_rows(run, worth).items(), key=lambda row: row[1].ndcg.value)
    return words + (f" {best} did better." if figure.ndcg.value > worth.ndcg.high else "")


def against_line(against: Against, users: int) -> str:
    unusable = {
        "with a user who is not in the run": against.unknown_users,
        "with an unknown item": against.unknown_items,
        "blank or repeated": against.unusable,
    }
    left_out = ", ".join(f"{count:,} {why}" for why, count in unusable.items() if count)
    return (
        f"The ranker is yours (--against), but for the backtest and `recommend`. It has scores for "
        f"{users - against.missing_users:,} of {users:,} users, and for "
        f"{against.choices - against.missing_choices:,} of the {against.choices:,} held-out choices that "
        "were checked." + f" Of its {against.rows:,} rows, these are left out: {left_out}." * bool(left_out)
    )


def goal_lines(run: Run) -> list[str]:
    started = run.started
    names = next(
        (e.goal_names for e in run.events if isinstance(e, Enriched)),
        None if started.settings.enrich else started.goal_names,
    )
    return [goal_line(names, started.settings)] if started.settings.goal and names is not None else []


def goal_line(names: Sequence[str], settings: Settings) -> str:
    if names:
        return f"The goal steers the leads to: {some(names)}."
    effect = "only the model reads it" if settings.has_model else "it has no effect on `search`"
    return f"The goal names no column or value of this data, so {effect}. `nxn describe` lists them."


def enrichment_plan(plan: Enriching) -> str:
    return (
        f"--enrich sends {counted(plan.names, 'name')} from the column {plan.column} to the model, in "
        f"{counted(plan.requests, 'request')}, less any that are cached."
    )


def enrichment_lines(run: Run) -> list[str]:
    if not (enrichment := run.enrichment):
        return []
    if not enrichment.columns:
        return ["--enrich added no column: the model gave no usable labels."]
    asked = next(event.names for event in run.events if isinstance(event, Enriching))
    tokens = sum(e.reply.tokens for e in run.events if isinstance(e, Replied) and e.round == 0)
    return [
        f"Model-labelled columns, which nobody has checked: {', '.join(enrichment.columns)}. They cover "
        f"{len(enrichment.labels):,} of the {asked:,} names that were sent, "
        f"and took {counted(tokens, 'token')}."
    ]


def model_lines(run: Run) -> list[str]:
    """What the model gave, and what it cost."""
    if not run.started.settings.has_model:
        return []
    proposed = sum(p.proposed_by == "model" and not p.derived_from for p in run.patterns)
    calls = sum(len(event.results) for event in run.events if isinstance(event, Answered))
    work = counted(proposed, "hypothesis", "hypotheses") + (
        f" and {counted(calls, 'tool call')}" if calls else ""
    )
    names = [finding.name for finding in run.findings if finding.needed_model]
    each = f", or {run.tokens // len(names):,} for each such finding" if len(names) > 1 else ""
    cost = (
        f"took {counted(run.tokens, 'token')}{each}"
        if run.tokens
        else "took tokens that the server did not count"
    )
    found = f"{len(names)} of {counted(len(run.findings), 'finding')} came from the model"
    found = found + (f": {', '.join(names)}." if names else ".")
    return [f"{found} It gave {work}, and {cost}.", *enrichment_lines(run)]


def origin(pattern: Pattern) -> str:
    """Empty for a hypothesis that needed no model."""
    columns = ", ".join(pattern.model_labelled)
    labelled = f"It reads model-labelled columns: {columns}." if columns else ""
    return " ".join(filter(None, ["From the model." * (pattern.proposed_by == "model"), labelled]))


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:LISTED]) + (f" and {len(names) - LISTED} more" if names[LISTED:] else "")
