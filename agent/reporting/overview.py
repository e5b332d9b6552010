"""What a run says besides its findings, in the words that the summary and the report share."""

from agent.log.events import Accuracy, Against, Finished, Worth
from agent.log.patterns import BASELINE, RANKER, UNPROVEN, Pattern
from agent.log.state import Run
from agent.reporting.report.wording import counted, percent
from certifier.clocks import DAY, HOUR

KNOWN = {
    "popularity": "The ten bestsellers hold {} of next choices; any ten items would hold {}.",
    "trend": "The ten bestsellers at the time of a choice hold {}, against {}.",
    "buying again": "Users' own earlier items hold {}; another user's would hold {}.",
    "co-occurrence": "The ten items nearest to a user's history hold {}; another user's would hold {}.",
}
NO_FINDINGS = {
    BASELINE: "Certified, but everyone knows it",
    RANKER: "Certified, but the ranker does it already",
    UNPROVEN: "Certified, but not proved to add anything",
}
"""By `restates`."""


def known_lines(finished: Finished) -> dict[str, str]:
    return {
        topic.capitalize(): KNOWN[topic].format(percent(size.share), percent(size.comparison))
        for topic, size in finished.known.items()
    }


def no_findings(run: Run) -> dict[str, list[Pattern]]:
    """The certificates that neither are a finding nor restate one, under their titles."""
    names, groups = {None, *(finding.name for finding in run.findings)}, dict[str, list[Pattern]]()
    for pattern in run.certified:
        if pattern.restates not in names:
            title = NO_FINDINGS.get(pattern.restates or "", "Certified, but another rule explains it")
            groups.setdefault(title, []).append(pattern)
    return dict(sorted(groups.items()))


def worth_rows(worth: Worth) -> dict[str, Accuracy]:
    rows = {}
    if worth.backtest:
        rows["Recent bestsellers"] = worth.backtest.bestsellers
        rows["Buy again"] = worth.backtest.buy_again
    rows["The ranker alone"] = Accuracy(recall=worth.baseline_recall, ndcg=worth.baseline_ndcg)
    return rows | {"With the findings": Accuracy(recall=worth.recall, ndcg=worth.ndcg)}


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
    if worth is None:
        return (
            "Too few users came back across any date for a backtest, so the worth of `recommend` is unknown."
        )
    gain = worth.ndcg_gain
    figures = f"NDCG changes by {gain.value:+z.3f} ({gain.low:+z.3f} to {gain.high:+z.3f})."
    if not run.findings:
        words = "With no finding, nothing is added to the ranker."
    elif gain.low > 0:
        words = f"The findings improve on the ranker: {figures}"
    elif gain.high < 0:
        words = f"The findings add nothing to the ranker, and do harm: {figures}"
    else:
        words = f"The findings add nothing clear to the ranker: {figures}"
    best, figure = max(worth_rows(worth).items(), key=lambda row: row[1].ndcg.value)
    return words + (f" {best} did better." if figure.ndcg.value > worth.ndcg.high else "")


def against_line(against: Against, users: int) -> str:
    return (
        f"The ranker is yours (--against), but for the backtest and `recommend`. It has no score for "
        f"{against.missing_users:,} of {users:,} users, nor for {against.missing_choices:,} of the "
        f"{against.choices:,} held-out choices that were checked. Of {against.rows:,} rows, "
        f"{against.unknown_users:,} have a user who is not in the run, "
        f"{against.unknown_items:,} have an unknown item, and {against.unusable:,} are blank or repeated."
    )
