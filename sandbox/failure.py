"""An exception inside a hypothesis, and how much of it may be repeated to a model."""

import builtins
import re
from dataclasses import dataclass, field
from typing import Any

from sandbox.guest.rules import MISUSE

TYPE = (
    r"(?:NoneType|bool|int|float|str|tuple|list|set|frozenset|dict|dict_keys|dict_values|dict_items|generator"
    r"|function|method|Counter|Event|Unit|User|Items|ItemSet|datetime\.(?:datetime|date|timedelta))"
)
NAME = r"(?P<name>\w+)"
# A message is repeated only if all of it is one of these, and any name in it stands in the code.
HARMLESS = [
    *map(re.escape, MISUSE.values()),
    rf"'{TYPE}' object is not (?:iterable|subscriptable|callable|reversible)",
    rf"'{TYPE}' object (?:does not support item assignment|cannot be interpreted as an integer)",
    rf"'{TYPE}' object has no attribute '{NAME}'(?: and no __dict__ for setting new attributes)?",
    rf"'{TYPE}' object attribute '{NAME}' is read-only",
    rf"property '(?:__getitem__|<lambda>|history|basket|now)' of '{TYPE}' object has no setter",
    rf"'[<>]=?' not supported between instances of '{TYPE}' and '{TYPE}'",
    rf"unsupported operand type\(s\) for (?:[-+*/%&|^]{{1,2}}=?|\*\* or pow\(\)): '{TYPE}' and '{TYPE}'",
    rf"argument of type '{TYPE}' is not (?:a container or )?iterable",
    rf"'in <string>' requires string as left operand, not {TYPE}",
    rf'can only concatenate {TYPE} \(not "{TYPE}"\) to {TYPE}',
    rf"object of type '{TYPE}' has no len\(\)",
    rf"{TYPE} indices must be integers or slices, not {TYPE}",
    rf"(?:int|float)\(\) argument must be a string(?:, a bytes-like object)? or a real number, not '{TYPE}'",
    rf"name '{NAME}' is not defined",
    rf"cannot access local variable '{NAME}' where it is not associated with a value",
    rf"(?:{TYPE}\.)?{NAME}\(\) takes \d positional arguments? but \d (?:was|were) given",
    rf"(?:{TYPE}\.)?{NAME}\(\) missing 1 required positional argument: '(?:k|x|events|column|words)'",
    rf"{TYPE}\.(?:of|top|between|matching|like|chosen_(?:with|after))\(\) got an unexpected keyword argument "
    rf"'{NAME}'",
    r"(?:tuple|list|string) index out of range",
    r"(?:max|min)\(\) iterable argument is empty",
    r"division by zero",
    r"(?:mean|fmean|variance|stdev) requires at least (?:one data point|two data points)",
    r"no median for empty data",
]


def written_in(code: str, name: str) -> bool:
    """Whether the author already knows this name, so that repeating it reveals nothing."""
    return name in re.findall(r"\w+", code)


@dataclass(frozen=True)
class Failure:
    kind: str
    """The name of a built-in exception."""
    line: int | None
    message: str
    """As raised. It may hold values from the data: for the data's owner only."""
    code: str = field(default="", repr=False, compare=False)

    @classmethod
    def checked(cls, reported: Any, code: str) -> Failure:
        kind, line, message = reported
        known = getattr(builtins, kind, None)
        if not (isinstance(known, type) and issubclass(known, BaseException)):
            kind = "Exception"
        return cls(kind, checked_line(line, code), str(message)[:300], code)

    @property
    def summary(self) -> str:
        """One line that holds no value from the data."""
        where = f"{self.kind} on line {self.line}" if self.line else self.kind
        for pattern in HARMLESS:
            if match := re.fullmatch(pattern, self.message):
                name = match.groupdict().get("name")
                if name is None or written_in(self.code, name):
                    return f"{where}: {self.message}"
        return where


def checked_line(line: object, code: str) -> int | None:
    return line if type(line) is int and 1 <= line <= code.count("\n") + 1 else None
