"""Words for why a hypothesis is invalid. The guest only picks a cause: its own text may hold data."""

from difflib import get_close_matches
from typing import Any

from sandbox.failure import Failure, checked_line, written_in
from sandbox.guest.rules import MAX_MEMBERS, MAX_STEPS, MAX_TOTAL_STEPS, MODULES
from sandbox.inputs import Schema

FIXED = {
    "apply": "the code must define a function apply(x), and may define a function in_scope(x)",
    "fuel": "the code ran for too long; look for an endless loop or for nested loops over the history",
    "memory": "the code used too much memory",
    "crash": "the code crashed the interpreter, most likely by using too much memory",
    "recursion": "the code recursed too deeply",
    "outside": "the code tried to use something that the sandbox lacks: files, the network, randomness or "
    "the clock (use x.now)",
    "state": "the results change with the order of users; keep no state between calls",
    "steps": f"an item set is built from more than {MAX_STEPS} steps; pass a collection of values to one "
    "items.where or items.of, or use only the latest events",
    "shapes": f"the item sets differ too much in form (over {MAX_TOTAL_STEPS:,} steps in all); pass a "
    "collection of values to one items.where or items.of, or use only the latest events",
    "members": f"the item sets name too many values (over {MAX_MEMBERS:,} in one batch of users)",
    "classes": "the outcome is a class, not a number; name it with outcomes.of(...)",
    "malformed": "the code interfered with the sandbox's reply",
}
ATTRIBUTES = {
    "x": ["history", "last", "basket", "user", "now", "top"],
    "items": ["all", "none", "of", "where", "between", "matching", "like", "chosen_with", "chosen_after"],
    "outcomes": ["of", "above", "below", "at_least", "at_most", "between", "all", "none"],
    "set": ["top"],
}
RETURNED = ("NoneType", "bool", "int", "float", "str", "list", "tuple", "set", "dict", "generator", "Event")


def explain(stop: dict[str, Any], code: str, schema: Schema, started: bool) -> str:
    """The reason for a stop. `started` says that the hypothesis's own code may have run."""
    cause, name = stop["cause"], str(stop.get("name", ""))
    shown = f" '{name}'" if written_in(code, name) else ""
    columns = {
        "item column": schema.item,
        "event column": [*schema.event, "time"],
        "column to count": schema.event,
        "user column": schema.user,
        "column": schema.user,
    }
    sets = "items" if schema.task == "items" else "outcomes"
    if cause == "syntax" and not started:
        reason = f"syntax error: {name}"
    elif cause == "start":
        reason = f"the code fails before any user is seen: {Failure.checked(stop['failure'], code).summary}"
    elif cause == "import":
        package = name.partition(".")[0]
        shown = f"'{package}'" if written_in(code, package) else "that module"
        reason = f"cannot import {shown}; `{sets}` is predefined, and the modules are {', '.join(MODULES)}"
    elif cause == "return":
        found = f", not {name}" if name in RETURNED else ""
        reason = f"apply must return a set of {sets}, such as {sets}.of(...) or {sets}.none(){found}"
    elif cause in ("between", "matching"):
        needed = "a numeric" if cause == "between" else "a text"
        reason = f"items.{cause} needs {needed} column, which{shown or ' the given one'} is not"
    elif cause in columns:
        reason = f"unknown {cause}{shown}{hint(name if shown else '', list(columns[cause]))}"
    elif cause in ATTRIBUTES:
        owner = "an item set" if cause == "set" else cause
        known = ATTRIBUTES[cause] + list(schema.user) * (cause == "x" and schema.task == "events")
        reason = f"unknown attribute{shown} of {owner}{hint(name if shown else '', known)}"
    else:
        reason = FIXED[cause]
    line = checked_line(stop.get("line"), code)
    return f"line {line}: {reason}" if line else reason


def hint(name: str, known: list[str]) -> str:
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    if nearest := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"; did you mean '{by_lower_case[nearest[0]]}'?"
    more = ", ..." if len(known) > 12 else ""
    return f"; choose from {', '.join(known[:12])}{more}" if known else "; there are none"
