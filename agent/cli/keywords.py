"""The flags as typed keywords, so that an editor and `help()` can show them."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, get_args

from agent.data.steps import Step


class DataKeywords(TypedDict, total=False):
    """How the data is read. `agent.data.options.DataOptions` describes each."""

    user_col: str | int
    item_col: str | int
    time_col: str | int
    event_header: str
    item_header: str
    user_header: str
    row_header: str
    outcome: str | int
    group_col: str | int
    holdout: str
    target: Literal["all", "new", "repeat"]
    min_gap: str
    where: str
    derive: str | Sequence[str]
    encoding: str
    decimal: Literal["point", "comma"]
    time_format: str
    timezone: str
    numbers: str | Sequence[str]
    categories: str | Sequence[str]
    as_is: Sequence[Step]


class RunKeywords(DataKeywords, total=False):
    """The same, with the settings and the resources of a run. `agent.run` describes each."""

    proposer: Literal["embedded", "endpoint", "search"]
    model: str | Path
    rounds: int
    per_round: int
    goal: str
    tool_calls: int
    enrich: bool
    enrich_names: int
    alpha: float
    min_lift: float
    seed: int
    against: Any
    base_url: str
    context: int
    max_tokens: int
    reply_tokens: int
    timeout: float
    workers: int
    cluster: str
    quiet: bool
    report: bool


def spelt_out[F: Callable[..., Any]](function: F) -> F:
    """Show `**options: Unpack[...]` one by one in the signature, which is what notebooks complete from."""
    signature = inspect.signature(function)
    *named, options = signature.parameters.values()
    for name, kind in get_args(options.annotation)[0].__annotations__.items():
        named.append(inspect.Parameter(name, options.KEYWORD_ONLY, default=None, annotation=kind))
    vars(function)["__signature__"] = signature.replace(parameters=named)
    return function
