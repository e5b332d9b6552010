"""The choices that shape a run. They are logged, so a resume or a replay needs none of them again."""

from typing import Any, Literal

from pydantic import Field, ValidationError

from agent.data.records import Record
from agent.errors import UserError

ProposerKind = Literal["embedded", "endpoint", "search", "files"]
PER_ROUND = {"embedded": 2, "endpoint": 4, "search": 4}


class Settings(Record):
    proposer: ProposerKind
    model: str | None = None
    rounds: int = Field(20, ge=1, le=1000)
    per_round: int = Field(ge=1, le=1000)
    """Rounds × this is the budget of hypotheses over which false discoveries are controlled."""
    goal: str | None = Field(None, max_length=1000)
    alpha: float = Field(0.05, gt=0, lt=1)
    min_lift: float = Field(1.1, ge=1)
    seed: int = Field(0, ge=0, lt=2**32)

    @property
    def budget(self) -> int:
        return self.rounds * self.per_round


def settings_from(given: dict[str, Any]) -> Settings:
    try:
        return Settings(**given)
    except ValidationError as error:
        raise explained(error) from None


def explained(error: ValidationError) -> UserError:
    """A validation error in terms of the flags."""
    first = error.errors()[0]
    flag = "--" + str(first["loc"][0]).replace("_", "-")
    if first["type"] == "extra_forbidden":
        return UserError(f"There is no setting {first['loc'][0]!r}; `nxn discover --help` lists them.")
    return UserError(f"{flag} cannot be {first['input']!r:.60}: {first['msg'].lower()}.")
