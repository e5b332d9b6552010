"""All that a proposer is told. It holds aggregates, and no outcome of a sealed user."""

from dataclasses import dataclass, replace

from agent.data.profile import Profile
from agent.hypotheses.grammar import Grammar
from agent.log.events import Settings
from agent.log.patterns import Pattern
from agent.proposers.tools import Lead, ListedItem, Remainder, Tools

MAX_ITEMS = 300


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
    """For `search`, best first. There may be fewer than `wanted`. A model finds them among the `earlier`."""
    earlier: tuple[Pattern, ...]
    """Every hypothesis so far, oldest first."""
    items: tuple[ListedItem, ...] = ()
    """The most chosen, one of each name. This and the rest are for an endpoint."""
    remainders: tuple[Remainder, ...] = ()
    trials: tuple[tuple[str, str], ...] = ()
    """The code that was tried for free in earlier rounds, each with the gist of its result."""
    tool_calls: int = 0

    @classmethod
    def of(cls, round: int, settings: Settings, tools: Tools, earlier: list[Pattern]) -> Briefing:
        """For the run's own proposer."""
        if settings.proposer == "search":
            return cls.for_search(round, settings, tools, earlier)
        asked = settings.rounds, settings.per_round, settings.seed, settings.goal
        briefing = cls(round, *asked, tools.profile, tools.grammar, (), tuple(earlier))
        if settings.proposer != "endpoint":
            return briefing
        by_name: dict[str, ListedItem] = {}
        for item in [] if tools.profile.outcome else tools.find_items("", 0, 10 * MAX_ITEMS)[1]:
            by_name.setdefault(item.name or item.id, item)
        items, remainders = tuple(by_name.values())[:MAX_ITEMS], tuple(tools.remainders(earlier))
        return replace(briefing, items=items, remainders=remainders, tool_calls=settings.tool_calls)

    @classmethod
    def for_search(cls, round: int, settings: Settings, tools: Tools, earlier: list[Pattern]) -> Briefing:
        wanted = settings.mined_per_round or settings.per_round
        asked, leads = (settings.rounds, wanted, settings.seed, settings.goal), tools.leads(earlier, wanted)
        return cls(round, *asked, tools.profile, tools.grammar, tuple(leads), tuple(earlier))
