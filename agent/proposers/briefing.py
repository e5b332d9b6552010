"""All that a proposer is told. It holds aggregates, and no outcome of a sealed user."""

from dataclasses import dataclass

from agent.data.profile import Profile
from agent.hypotheses.grammar import Grammar
from agent.log.events import Settings
from agent.log.patterns import Pattern
from agent.proposers.tools import Lead, Tools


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

    @classmethod
    def of(cls, round: int, settings: Settings, tools: Tools, earlier: list[Pattern]) -> "Briefing":
        leads = [] if settings.proposer == "files" else tools.leads(earlier, settings.per_round)
        asked = settings.rounds, settings.per_round, settings.seed, settings.goal
        return cls(round, *asked, tools.profile, tools.grammar, tuple(leads), tuple(earlier))
