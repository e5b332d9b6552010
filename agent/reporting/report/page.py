"""Writes `report.html`: one file, with no script, that asks the network for nothing."""

from collections import Counter
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from agent.log.events import Screened
from agent.log.folder import REPORT
from agent.log.journal import load_run
from agent.log.safeguards import safeguards
from agent.log.state import Run
from agent.reporting import overview, reasons, sources
from agent.reporting.findings import nouns_of, order_line, sentence_of, told
from agent.reporting.report import charts, outline, wording
from agent.reporting.report.heat_map import heat_map, shows_diagonal
from agent.reporting.study import study_lines, timeline
from agent.terminal import without_controls
from sandbox.files import write_atomically

TEXT_BUDGET = 2_000_000
"""Characters of code, prompts and replies on a page. Past it the longest are cut; the log has them whole."""


def write_report(run: Run | str | Path) -> Path:
    """Write the report of a run, finished or not, into its folder. It needs no data.

    Args:
        run: A run, or its folder.

    Returns:
        The path of `report.html`.
    """
    run = run if isinstance(run, Run) else load_run(run)
    screened = {event.proposal.name: event for event in run.events if isinstance(event, Screened)}
    rounds = outline.rounds_of(run)
    texts = [pattern.code for pattern in run.patterns] + [t.text for round in rounds for t in round.texts]

    templates = Environment(
        loader=PackageLoader("agent.reporting.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= wording.FILTERS | {
        "heat_map": heat_map,
        "cut": partial(wording.cut, limit=wording.fair_length(texts, TEXT_BUDGET)),
    }
    templates.tests["diagonal"] = shows_diagonal
    patterns, words = outline.listed(run), {finding.name: told(run, finding) for finding in run.findings}
    templates.globals |= {
        "run": run,
        "started": run.started,
        "outcome": run.started.outcome,
        "findings": run.findings,
        "screened": screened,
        "overview": overview,
        "reasons": reasons,
        "noun": nouns_of(run)[0],
        "told": words,
        "peak": max((rate for each in words.values() for rate in each.rates or ()), default=0) or 1,
        "anchors": {pattern.name: f"h{number}" for number, pattern in enumerate(patterns, 1)},
        "sentence": partial(sentence_of, run),
        "timeline": partial(timeline, run),
    }
    page = templates.get_template("report.html").render(
        patterns=patterns,
        statuses=Counter(map(reasons.status_of, patterns)),
        rounds=rounds,
        safeguards=safeguards(run),
        study_lines=study_lines(run),
        order_line=order_line(run),
        data_line=sources.data_line(run),
        files=sources.files_of(run),
        replay=sources.replay_of(run),
        evidence_chart=charts.evidence_by_round(run, screened),
        plane_chart=charts.lift_plane(run),
    )
    write_atomically(run.path / REPORT, without_controls(page, keep="\n\t").encode(errors="backslashreplace"))
    return run.path / REPORT
