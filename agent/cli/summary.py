"""The closing table: findings first, with their restatements folded under them."""

import shutil
import textwrap
from collections import Counter

from agent.log.folder import REPORT
from agent.log.patterns import BASELINE, PLAIN_VERDICTS, Pattern
from agent.log.safeguards import safeguards
from agent.log.state import Run
from agent.reporting.report.wording import between, times
from agent.terminal import printable

INDENT = " " * 4


def summary(run: Run) -> str:
    settings, findings = run.started.settings, run.findings
    lines = [
        f"Findings: {len(findings)}. Certified: {len(run.certified)} of {len(run.patterns)} hypotheses, "
        f"at a false discovery rate of at most {settings.alpha * 100:g}%."
    ]
    restating = {pattern.name: pattern for pattern in run.certified if pattern.restates}
    if findings:
        lines += ["", f"{INDENT}{'kind':<31}{'lift (95%)':<24}{'added lift':<12}{'covers':<8}name"]
    for number, pattern in enumerate(findings, 1):
        lift = f"{times(pattern.lift)} ({between(pattern.lift_interval)})"
        kind, added = PLAIN_VERDICTS[pattern.verdict], times(pattern.added_lift)
        lines += [f"{number:>2}  {kind:<31}{lift:<24}{added:<12}{pattern.coverage or 0:<8.0%}{pattern.name}"]
        claim = "Within a visit: " * pattern.within_visit + pattern.claim
        lines += _wrapped(claim + (" (the model's wording)" if pattern.claim_by == "model" else ""))
        if names := [restating.pop(p.name).name for p in run.certified if p.restates == pattern.name]:
            lines += _wrapped(f"Restated by: {', '.join(names)}")
        lines.append("")
    if plain := [name for name, pattern in restating.items() if pattern.restates == BASELINE]:
        lines += [
            "Certified, but not clearly more than popularity, trend, users' own items and any findings give:",
            *_wrapped(", ".join(plain)),
        ]
    if simpler := [pattern for pattern in restating.values() if pattern.restates != BASELINE]:
        lines.append("Certified, but a simpler rule explains them:")
        lines += [line for p in simpler for line in _wrapped(f"{p.name} restates {p.restates}")]

    others = [pattern for pattern in run.patterns if not pattern.certified]
    if settings.proposer == "files":
        lines += verdict_lines(others)
    elif others:
        counts = Counter(PLAIN_VERDICTS[pattern.verdict] for pattern in others)
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        lines.append(f"Not certified: {tally}.")
    if acted := safeguards(run):
        lines += ["", "Safeguards:", *(line for words in acted for line in _wrapped(words, "  - "))]
    lines += ["", *run.started.provenance.reading.account(), ""]
    if run.tokens:
        lines.append(f"Tokens:   {run.tokens:,}")
    lines += [f"Run:      {run.path}", f"Report:   {run.path / REPORT}", f"Log seal: {run.seal}"]
    return printable("\n".join(lines))


def verdict_lines(patterns: list[Pattern]) -> list[str]:
    return [
        line for p in patterns for line in (f"{p.name}: {PLAIN_VERDICTS[p.verdict]}", *_wrapped(p.reason))
    ]


def _wrapped(text: str, first: str = INDENT) -> list[str]:
    width = max(min(shutil.get_terminal_size((110, 24)).columns, 110), 40)
    return textwrap.wrap(text, width, initial_indent=first, subsequent_indent=INDENT, break_on_hyphens=False)
