"""An outcome that is one value for each unit: a class or a number."""

from typing import Literal

from pydantic import Field

from agent.data.records import Record


class Outcome(Record):
    name: str
    kind: Literal["class", "number"]
    source: Literal["table", "events"]
    noun: str
    """What one unit is called, such as `customer`."""
    classes: tuple[str, ...] = ()
    """Those that opened units have and that 10 units share, the commonest first."""
    focus: str | None = None
    """Of two classes, the one whose rate is spoken of."""
    cuts: tuple[int | float, ...] = ()
    """For a number: rounded quantiles of the opened units."""
    known: dict[str, str] = Field(default_factory=dict)
    """The columns that hold `recency`, `frequency` and `value`, which everyone knows to matter."""
    window_start: str | None = None
    """For events: the date at which histories end."""
    scale: float = 1.0
    """The units in all, for each one in the run. It is over 1 if a large table was sampled."""
