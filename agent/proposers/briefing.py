"""All that a proposer is told. It holds aggregates, and no outcome of a sealed user."""

from dataclasses import dataclass

from agent.data.profile import Profile
from agent.hypotheses.grammar import Grammar, Rule
from agent.log.patterns import Pattern


@dataclass(frozen=True)
class Lead:
    """A rule that opened users follow more than the baseline and the earlier hypotheses explain."""

    rule: Rule
    added_lift: float
    z: float
    coverage: float


@dataclass(frozen=True)
class Briefing:
    round: int
    """Counted from 1."""
    rounds: int
    wanted: int
    """How many hypotheses to propose."""
    seed: int
    goal: str | None
    profile: Profile
    grammar: Grammar
    leads: tuple[Lead, ...]
    """Best first. There may be fewer than `wanted`, or none."""
    earlier: tuple[Pattern, ...]
    """Every hypothesis so far, oldest first."""
