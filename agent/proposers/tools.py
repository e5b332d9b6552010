"""Questions about opened users: the only way that data reaches a proposer."""

from dataclasses import dataclass
from typing import Protocol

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


class Tools(Protocol):
    """Each answer is an aggregate, and none depends on a sealed outcome."""

    profile: Profile
    grammar: Grammar

    def leads(self, earlier: list[Pattern], wanted: int) -> list[Lead]: ...
