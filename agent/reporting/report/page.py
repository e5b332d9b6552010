"""Writes `report.html`: one file, with no script, that asks the network for nothing."""

import shlex
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from agent.log.events import Screened
from agent.log.folder import REPORT
from agent.log.journal import load_run
from agent.log.patterns import PLAIN_VERDICTS
from agent.log.safeguards import safeguards
from agent.log.state import Run
from agent.reporting import overview
from agent.reporting.report import charts, outline, wording
from agent.reporting.report.heat_map import heat_map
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
    templates.globals |= {"run": run, "screened": screened, "verdicts": PLAIN_VERDICTS, "overview": overview}
    templates.globals |= {"timeline": partial(timeline, run), "study_lines": study_lines(run)}
    outcome = run.started.outcome
    obvious = "the base rate" if outcome else "popularity, trend and users' own items"
    templates.globals |= {"outcome": outcome, "noun": outcome.noun if outcome else "user", "obvious": obvious}
    page = templates.get_template("report.html").render(
        started=run.started,
        findings=run.findings,
        restatements=outline.restatements_of(run),
        groups=outline.groups_of(run),
        rounds=rounds,
        safeguards=safeguards(run),
        evidence_chart=charts.evidence_by_round(run, screened),
        plane_chart=charts.lift_plane(run),
        folder=shlex.quote(str(run.path)),
    )
    write_atomically(run.path / REPORT, without_controls(page, keep="\n\t").encode(errors="backslashreplace"))
    return run.path / REPORT
