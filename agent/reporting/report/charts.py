"""The two charts, as marks for the template to draw. They hold numbers and fixed words only."""

import math
from dataclasses import dataclass, field

from agent.log.events import Judged, Screened
from agent.log.patterns import Pattern
from agent.log.state import Run
from agent.reporting.report.wording import power_of_ten
from certifier.verdict import CERTIFICATES

LEFT, RIGHT, TOP, BOTTOM = 56, 384, 12, 252
"""Of the plot, in a picture of 400 by 300."""
BADGE = 17
LOWEST_LIFT = 0.25
LN10 = math.log(10)
Point = tuple[float, float]


@dataclass
class Chart:
    name: str
    labels: tuple[str, str]
    low: Point
    high: Point
    x_ticks: list[tuple[float, str]] = field(default_factory=list)
    y_ticks: list[tuple[float, str]] = field(default_factory=list)
    marks: list[tuple[str, list[Point]]] = field(default_factory=list)
    """Each has a class, and is a line or a dot."""
    badges: list[tuple[int, Point, Point]] = field(default_factory=list)
    """A finding's number, its point and the badge's."""

    def at(self, point: Point) -> Point:
        x, y = ((v - low) / (high - low) for v, low, high in zip(point, self.low, self.high, strict=True))
        return round(LEFT + x * (RIGHT - LEFT), 1), round(BOTTOM + y * (TOP - BOTTOM), 1)

    def tick(self, across: dict[float, str], up: dict[float, str]) -> None:
        self.x_ticks = [
            (self.at((x, 0))[0], text) for x, text in across.items() if self.low[0] <= x <= self.high[0]
        ]
        self.y_ticks = [
            (self.at((0, y))[1], text) for y, text in up.items() if self.low[1] <= y <= self.high[1]
        ]

    def draw(self, run: Run, marks: dict[str, list[Point]], thresholds: list[list[Point]]) -> Chart:
        """Findings lie on top. Each gets a badge at its end, or at the nearest free spot."""
        patterns = sorted(run.patterns, key=lambda p: (p.is_finding, p.certified, p.verdict != "undecided"))
        lines = [("threshold", line) for line in thresholds]
        lines += [(_class(pattern), marks[pattern.name]) for pattern in patterns if pattern.name in marks]
        self.marks = [(kind, list(map(self.at, points))) for kind, points in lines]
        for number, finding in enumerate(run.findings, 1):
            if finding.name in marks:
                x, y = point = self.at(marks[finding.name][-1])
                spots = [
                    (x + BADGE * across, y + BADGE * up)
                    for across, up in ((0, 0), (-1, 0.6), (-1, -0.6), (-2, 0))
                ]
                free = (s for s in spots if all(math.dist(s, other) >= BADGE for *_, other in self.badges))
                self.badges.append((number, point, next(free, point)))
        return self


def evidence_by_round(run: Run, screened: dict[str, Screened]) -> Chart | None:
    """None if there was only one bank, and so no path to show."""
    banks = [event for event in run.events if isinstance(event, Judged)]
    rounds = run.started.settings.rounds
    reserve = rounds + max(1, rounds / 5)
    lines: dict[str, list[Point]] = {}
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
    if not lines or len(banks) < 2:
        return None
    needed = [(reserve if bank.reserve else bank.round, _height(bank.log_threshold)) for bank in banks]
    top = 1.1 * max(height for line in (needed, *lines.values()) for _, height in line)
    name, labels = "Each hypothesis's evidence, round by round", ("Round", "Evidence")
    chart = Chart(name, labels, (0, _height(-math.inf) - 0.1), (reserve * 1.05, top))
    across: dict[float, str] = {n: str(n or "start") for n in range(0, rounds + 1, math.ceil(rounds / 5))}
    up = {_height(n * LN10): power_of_ten(n) for n in (-2, 0, 1, 3, 10, 30, 100, 300, 1000, 3000)}
    chart.tick(across | {reserve: "final"}, up)
    return chart.draw(run, lines, [[(0, needed[0][1]), *needed]])


def lift_plane(run: Run) -> Chart | None:
    """None if too few hypotheses were measured for a picture to say more than their list does."""
    points = {
        p.name: [(_log_lift(p.significance_lift), _log_lift(p.mechanism_lift))]
        for p in run.patterns
        if p.significance_lift is not None and p.verdict not in ("duplicate", "invalid")
    }
    if len(points) < 3 or run.started.outcome:
        return None
    least, values = (
        math.log10(run.started.settings.min_lift),
        [v for [point] in points.values() for v in point],
    )
    low, high = min(*values, -0.1) - 0.05, 1.1 * max(*values, least, 0.3)
    name = "Each hypothesis's lift over all users, and over the users whom it is about"
    chart = Chart(name, ("Lift over all users", "Lift over like users"), (low, low), (high, high))
    lifts = [0.25, 0.5, 1, 2, 5, 10, 20, 50] if high < 1.8 else [0.3, 1, 3, 10, 30, 100, 1000, 10_000]
    ticks = {math.log10(lift): f"{lift:g}×" for lift in lifts}
    chart.tick(ticks, ticks)
    return chart.draw(run, points, [[(low, least), (high, least)], [(least, low), (least, high)]])


def _height(log_e: float) -> float:
    """Evidence runs to hundreds of digits, so even its logarithm is squeezed."""
    return math.asinh(max(log_e / LN10, -2) / 2)


def _log_lift(lift: float | None) -> float:
    return math.log10(max(1 if lift is None else lift, LOWEST_LIFT))


def _class(pattern: Pattern) -> str:
    if pattern.certified:
        return "finding" if pattern.is_finding else "certified"
    return "undecided" if pattern.verdict == "undecided" else "dropped"
