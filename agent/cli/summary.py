"""The closing table: findings first, with their restatements folded under them."""

import shutil
import textwrap
from collections import Counter

from agent.log.events import Finished, Screened
from agent.log.folder import REPORT
from agent.log.patterns import PLAIN_VERDICTS, Interval, Pattern
from agent.log.safeguards import safeguards
from agent.log.state import Run
from agent.reporting import overview
from agent.reporting.findings import order_line, told
from agent.reporting.reasons import outlook, status_of
from agent.reporting.report.wording import between, counted, times
from agent.reporting.study import WatchedFinding, study_lines, timeline
from agent.terminal import printable

INDENT = " " * 4


def summary(run: Run) -> str:
    started, findings = run.started, run.findings
    fresh, stale = ([finding for finding in findings if finding.fresh == kind] for kind in (True, False))
    rate, certified = f"{started.settings.alpha * 100:g}%", sum(pattern.fresh for pattern in run.certified)
    covered = "Each list has" if run.findings_guaranteed else "The certificates have"
    apart = f", and {len(stale)} not fresh" * bool(stale)
    lines = [
        f"Findings: {len(fresh)}{apart}. Certified: {certified} of {len(run.patterns)} hypotheses. "
        f"{covered} a false discovery rate of at most {rate}.",
        *study_lines(run),
        *(
            line
            for words in ([order_line(run)] if findings else outlook(run))
            for line in _wrapped(words, "")
        ),
        "",
        *_findings(run, fresh, 1),
    ]
    if others := len(run.certified) - certified:
        apart = f"{counted(len(stale), 'finding')} among {counted(others, 'certificate')}"
        lines.append(f"Not fresh, and outside the {rate}: {apart}.")
        lines += _findings(run, stale, len(fresh) + 1)
    lines += _own_hypotheses(run) if started.settings.proposer == "files" else _other_hypotheses(run)
    if said := overview.model_lines(run):
        lines += ["", "The model:", *(line for words in said for line in _wrapped(words))]
    lines += [line for words in overview.goal_lines(run) for line in ("", *_wrapped(words, ""))]
    if run.finished:
        lines += _known(run, run.finished) + _worth(run, run.finished)
    if started.against:
        lines += ["", *_wrapped(overview.against_line(started.against, started.users), "")]
    if acted := safeguards(run):
        lines += ["", "Safeguards:", *(line for words in acted for line in _wrapped(words, "  - "))]
    lines += ["", *started.provenance.reading.account(), ""]
    if run.tokens or run.lost_tokens:
        lost = f", and {run.lost_tokens:,} before the run started again" if run.lost_tokens else ""
        lines.append(f"Tokens:   {run.tokens:,}{lost}")
    lines += [f"Run:      {run.path}", f"Report:   {run.path / REPORT}", f"Log seal: {run.seal}"]
    return printable("\n".join(lines))


def watch_summary(findings: list[WatchedFinding]) -> str:
    lines = [f"{'status':<11}{'lift then':<11}{'lift now (95%)':<24}{'users':<8}{'until':<12}name"]
    for f in findings:
        now = f"{_figure(f.lift_now, f.lift_now_interval):<24}{f.users:<8,}{f.until or ''!s:<12}"
        lines += [f"{f.status:<11}{times(f.lift_then):<11}{now}{f.name}", *_wrapped(f.claim)]
    return printable("\n".join(lines)) if findings else "This run has no finding to watch."


def _findings(run: Run, findings: list[Pattern], first: int) -> list[str]:
    return [line for number, pattern in enumerate(findings, first) for line in _finding(run, number, pattern)]


def verdict_lines(patterns: list[Pattern]) -> list[str]:
    return [
        line for p in patterns for line in (f"{p.name}: {PLAIN_VERDICTS[p.verdict]}", *_wrapped(p.reason))
    ]


def _finding(run: Run, number: int, pattern: Pattern) -> list[str]:
    words = told(run, pattern)
    lines = _wrapped(
        words.sentence + " (the model's wording)" * (pattern.claim_by == "model"), f"{number:>2}  "
    )
    said = [words.counts, f"{words.gain} A {pattern.kind} rule: {pattern.name}", " ".join(words.examples)]
    if (pattern.claim_by == "model" or pattern.model_claim) and not (pattern.headline or words.examples):
        said += _examples(run, pattern)
    said += [
        *words.notes,
        "; ".join(f"{m.when}: {m.status}, {times(m.lift)}" for m in timeline(run, pattern)),
    ]
    if names := [p.name for p in run.certified if p.restates == pattern.name]:
        said.append(f"Restated by: {overview.some(names)}")
    return [*lines, *(line for text in said for line in _wrapped(text)), ""]


def _examples(run: Run, pattern: Pattern) -> list[str]:
    """If no 10 users share one, the items behind its hits have to do."""
    screened = next(e for e in run.events if isinstance(e, Screened) and e.proposal.name == pattern.name)
    hits = ", ".join(label for label, _ in screened.hit_items[:3])
    return [example.words for example in pattern.examples[:2]] or [f"Its hits include {hits}."] * bool(hits)


def _other_hypotheses(run: Run) -> list[str]:
    lines = []
    for title, patterns in overview.no_findings(run).items():
        lines += [f"{title}:", *_wrapped(overview.some([pattern.name for pattern in patterns]))]
    if counts := Counter(status_of(p).lower() for p in run.patterns if not p.certified):
        lines.append(
            f"Not certified: {', '.join(f'{status} ({count})' for status, count in counts.items())}."
        )
    return lines


def _own_hypotheses(run: Run) -> list[str]:
    lines = []
    for p in run.patterns:
        standing = "; a finding" if p.is_finding else f"; restates {p.restates}" if p.is_explained else ""
        standing = standing or "; unproven as a finding" * p.certified
        standing += "; not fresh" * (not p.fresh)
        origin = f" (made from {', '.join(p.derived_from)})" if p.derived_from else ""
        lines.append(f"{p.name}{origin}: {PLAIN_VERDICTS[p.verdict]}{standing}")
        if p.verdict != "invalid":
            lift, added = _figure(p.lift, p.lift_interval), _figure(p.added_lift, p.added_lift_interval)
            reach = f"covers {p.coverage or 0:.0%}; {p.hits:,} hits in {p.support:,} users"
            ranker = "" if run.started.outcome else f", over ranker {times(p.ranker_lift)}"
            lines += _wrapped(f"lift {lift}, added {added}{ranker}; {reach}")
        lines += _wrapped("" if p.is_finding else p.note if p.certified else p.reason)
    return lines


def _known(run: Run, finished: Finished) -> list[str]:
    known = overview.known_lines(finished, run.started.outcome)
    lines = [line for topic, words in known.items() for line in _wrapped(f"{topic + ':':<15}{words}")]
    return ["", "What everyone knows:", *lines] if lines else []


def _worth(run: Run, finished: Finished) -> list[str]:
    worth, lines = finished.worth, ["", "Worth:"]
    lines += _wrapped(overview.worth_verdict(run, worth))
    if worth:
        lines.append(f"{INDENT}{'':<22}{'recall@10':<11}NDCG@10")
        for name, row in overview.worth_rows(run, worth).items():
            lines.append(f"{INDENT}{name:<22}{row.recall.value:<11.3f}{row.ndcg.value:.3f}")
        lines += _wrapped(overview.worth_method(worth))
    return lines


def _figure(lift: float | None, interval: Interval | None) -> str:
    return times(lift) + (f" ({between(interval)})" if interval else "")


def _wrapped(text: str, first: str = INDENT) -> list[str]:
    width, rest = max(min(shutil.get_terminal_size((110, 24)).columns, 110), 40), INDENT if first else ""
    return textwrap.wrap(text, width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)
