"""Questions about opened users: the only way that data reaches a proposer."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from agent.data.profile import Profile
from agent.hypotheses.facets import FacetKind
from agent.hypotheses.grammar import Grammar, Rule
from agent.log.patterns import Pattern
from certifier.lift import Lift


@dataclass(frozen=True)
class Lead:
    """A rule that opened users follow more than the baseline and the earlier hypotheses explain."""

    rule: Rule
    added_lift: float
    z: float
    coverage: float


class Facet(NamedTuple):
    kind: FacetKind
    text: str
    """An item's label, or the code of a set."""


@dataclass(frozen=True)
class Excess:
    """Choices of 10 users or more, against what the baseline and the promising hypotheses expect."""

    users: int
    lift: float
    z: float
    chosen: Facet | None = None
    """None if the items are a hypothesis's own."""
    among: Facet | str | None = None
    """Who chose: those whose last item has this facet, or who meet this condition."""


@dataclass(frozen=True)
class Choices:
    """What a group of opened users chose next."""

    users: int
    commonest: list[Excess]
    surprising: list[Excess]


@dataclass(frozen=True)
class Remainder:
    """What a promising hypothesis leaves unexplained, among the users in its scope."""

    name: str
    missed_share: float
    """Of their choices, outside its sets."""
    instead: list[Excess]
    stronger: list[Excess]
    """The users among whom its own sets do better still."""


@dataclass(frozen=True)
class FreeTrial:
    pattern: Pattern
    """As it would be screened."""
    added: Lift | None = None
    """None if it failed, repeats an earlier one's code, or has too few hits to tell of."""
    z: float = 0
    replaces: tuple[str, ...] = ()
    """The hypotheses that it would make needless. `added` is measured without them."""
    overlaps: str | None = None
    """The hypothesis that explains it, or that tells the same story."""
    stronger: tuple[Excess, ...] = ()


@dataclass(frozen=True)
class ListedItem:
    id: str
    choosers: int
    """The histories that hold it. 0 if they are too few to tell of."""
    name: str | None
    cells: dict[str, Any]


class Tools(Protocol):
    """Each answer is an aggregate that has passed the gate, and none depends on a sealed outcome."""

    profile: Profile
    grammar: Grammar

    def leads(self, earlier: list[Pattern], wanted: int) -> list[Lead]: ...

    def remainders(self, earlier: list[Pattern]) -> list[Remainder]: ...

    def try_out(self, codes: list[str], earlier: list[Pattern]) -> list[FreeTrial]: ...

    def find_items(self, words: str, skip: int, most: int) -> tuple[int, list[ListedItem]]:
        """How many items have this id, or all of these words; and some of them, the most chosen first."""

    def what_follows(self, ids: list[str], words: str, within: int) -> Choices | None:
        """After any such item among a user's last `within` events. None if the users are too few."""

    def unexplained(self, scope: str | None) -> Choices | None:
        """`scope` is a hypothesis, of which only `in_scope` counts. Raises InvalidHypothesis."""
