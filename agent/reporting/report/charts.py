"""The two charts. They hold numbers and fixed words only, never text from the data or from a model."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from agent.log.events import Judged, Screened
from agent.log.patterns import Pattern
from agent.log.state import Run
from agent.reporting.report.wording import power_of_ten
from certifier.verdict import CERTIFICATES

FINDING, CERTIFIED, UNDECIDED, DROPPED, INK = "#0f6b63", "#6fb5ac", "#b4b9bf", "#c9803a", "#5b6470"
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "nxn", "font.size": 10.5, "axes.edgecolor": UNDECIDED}
STYLE |= dict.fromkeys(("axes.spines.top", "axes.spines.right"), False)
STYLE |= dict.fromkeys(("axes.labelcolor", "text.color", "xtick.color", "ytick.color"), INK)
DASHED: dict[str, Any] = {"color": INK, "linewidth": 1, "linestyle": (0, (4, 3))}
LOWEST_LIFT = 0.25
LN10 = math.log(10)


def evidence_by_round(run: Run, screened: dict[str, Screened]) -> Markup | None:
    banks = [event for event in run.events if isinstance(event, Judged)]
    rounds = run.started.settings.rounds
    reserve = rounds + max(1, rounds / 5)
    lines: dict[str, list[tuple[float, float]]] = {}
    frozen = set()
    for bank in banks:
        for name, judgement in bank.judgements.items():
            standing, registered = judgement.standing, screened[name]
            if name in frozen and standing.verdict in CERTIFICATES:
                continue
            both = min(standing.log_e_sig, standing.log_e_mech)
            weight = math.log(share * run.started.settings.budget) if (share := standing.alpha_share) else 0
            height = _height(weight + (standing.log_e_sig if registered.claim == "glocal" else both))
            line = lines.setdefault(name, [(max(registered.round - 1, 0), 0)])
            line.append((reserve if bank.reserve else bank.round, height))
            if standing.verdict in CERTIFICATES:
                frozen.add(name)
    if not lines:
        return None
    with _axes("Round", "Evidence (weighted e-value)") as axes:
        patterns = _in_drawing_order([pattern for pattern in run.patterns if pattern.name in lines])
        widths = [1.8 if pattern.is_finding else 0.8 for pattern in patterns]
        colours = [_colour(pattern) for pattern in patterns]
        axes.add_collection(LineCollection([lines[p.name] for p in patterns], colors=colours, lw=widths))
        places = [0, *(reserve if bank.reserve else bank.round for bank in banks)]
        needed = [_height(bank.log_threshold) for bank in (banks[0], *banks)]
        axes.plot(places, needed, drawstyle="steps-pre", **DASHED)
        top = 1.1 * max(*needed, *(height for line in lines.values() for _, height in line))
        exponents = [n for n in (-2, 0, 1, 3, 10, 30, 100, 300, 1000, 3000) if _height(n * LN10) <= top]
        axes.set_yticks([_height(n * LN10) for n in exponents], [power_of_ten(n) for n in exponents])
        ticks = range(0, rounds + 1, math.ceil(rounds / 5))
        axes.set_xticks([*ticks, reserve], ["start", *map(str, ticks[1:]), "reserve"])
        axes.set(xlim=(0, reserve * 1.05), ylim=(_height(-math.inf) - 0.1, top))
        _number_findings(axes, run, {name: line[-1] for name, line in lines.items()})
        return _svg(axes)


def lift_plane(run: Run) -> Markup | None:
    points = {
        p.name: (_log_lift(p.significance_lift), _log_lift(p.mechanism_lift))
        for p in run.patterns
        if p.significance_lift is not None and p.verdict not in ("duplicate", "invalid")
    }
    if not points:
        return None
    with _axes("Significance lift: against all users", "Mechanism lift: against users in scope") as axes:
        patterns = _in_drawing_order([pattern for pattern in run.patterns if pattern.name in points])
        x, y = np.array([points[pattern.name] for pattern in patterns]).T
        axes.scatter(x, y, s=26, c=[_colour(pattern) for pattern in patterns], lw=0.5, edgecolors="white")
        least = math.log10(run.started.settings.min_lift)
        axes.axhline(least, **DASHED)
        axes.axvline(least, **DASHED)
        low, high = min(x.min(), y.min(), -0.1) - 0.05, 1.1 * max(x.max(), y.max(), least, 0.3)
        lifts = [0.25, 0.5, 1, 2, 5, 10, 20, 50] if high < 1.8 else [0.3, 1, 3, 10, 30, 100, 1000, 10_000]
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_ticks(np.log10(lifts), [f"{lift:g}×" for lift in lifts])
        axes.set(xlim=(low, high), ylim=(low, high))
        _number_findings(axes, run, points)
        return _svg(axes)


def _height(log_e: float) -> float:
    """Evidence runs to hundreds of digits, so even its logarithm is squeezed."""
    return math.asinh(max(log_e / LN10, -2) / 2)


def _log_lift(lift: float | None) -> float:
    return math.log10(max(1 if lift is None else lift, LOWEST_LIFT))


def _colour(pattern: Pattern) -> str:
    if pattern.certified:
        return FINDING if pattern.is_finding else CERTIFIED
    return UNDECIDED if pattern.verdict == "undecided" else DROPPED


def _in_drawing_order(patterns: list[Pattern]) -> list[Pattern]:
    return sorted(patterns, key=lambda p: (p.is_finding, p.certified, p.verdict != "undecided"))


def _number_findings(axes: Axes, run: Run, points: dict[str, tuple[float, float]]) -> None:
    """A badge on each finding, or the nearest free spot with a line to it."""
    badge = {"boxstyle": "circle,pad=0.22", "facecolor": FINDING, "edgecolor": "white"}
    taken: list[np.ndarray] = []
    for number, finding in enumerate(run.findings, 1):
        if finding.name not in points:
            continue
        point = axes.transLimits.transform(points[finding.name])
        spots = [
            point + 0.06 * np.array(step) for step in ((0, 0), (-1, 0.6), (1, 0.6), (-1, -0.6), (1, -0.6))
        ]
        free = (s for s in spots if s.max() < 1.02 and all(np.hypot(*(s - other)) > 0.055 for other in taken))
        taken.append(spot := next(free, point))
        axes.plot(*np.transpose([point, spot]), color=FINDING, lw=0.6, transform=axes.transAxes)
        place: dict[str, Any] = {"ha": "center", "va": "center", "transform": axes.transAxes}
        axes.text(spot[0], spot[1], str(number), color="white", size=9, bbox=badge, **place)


@contextmanager
def _axes(x_label: str, y_label: str) -> Iterator[Axes]:
    # Margins are fixed, since measuring the labels would draw the figure twice.
    with style.context(["default", STYLE]):
        yield Figure(figsize=(5, 3.9)).add_axes((0.14, 0.13, 0.82, 0.84), xlabel=x_label, ylabel=y_label)


def _svg(axes: Axes) -> Markup:
    text, figure = io.StringIO(), axes.figure
    assert isinstance(figure, Figure)
    metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(text, format="svg", transparent=True, metadata=metadata)
    return Markup("<svg" + text.getvalue().partition("<svg")[2])
