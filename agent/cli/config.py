"""`--config`: the flags in a TOML file, so that a long command is typed once."""

import difflib
import tomllib
from argparse import Action, ArgumentParser, _AppendAction
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agent.errors import UserError

PATHS = ("events", "items", "users", "table", "against", "pairs")
SHARED_NOWHERE = ("out",)
"""Resources another thing to each command, so only `discover` and `certify` take it from a file."""


def with_config(typed: dict[str, Any], command: str, parsers: Mapping[str, ArgumentParser]) -> dict[str, Any]:
    """One file serves every command: each takes the keys that it has a flag for."""
    if "config" not in typed:
        return typed
    path = Path(typed.pop("config")).expanduser()
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read --config {path}: {error}. It must be a TOML file in UTF-8.") from None
    known = {flag for parser in parsers.values() for flag in _flags(parser)}
    own, flags = _flags(parsers[command]), {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name not in known:
            near = difflib.get_close_matches(name, sorted(known), 1)
            hint = f"Did you mean {near[0]}?" if near else "Keys are the flags' names, with no [section]."
            raise UserError(f"{path}: there is no setting {key!r}. {hint}")
        if name in own and (name not in SHARED_NOWHERE or command in ("discover", "certify")):
            flags[name] = _checked(own[name], value, path)
    return flags | typed


def _flags(parser: ArgumentParser) -> dict[str, Action]:
    return {a.dest: a for a in parser._actions if a.option_strings and a.dest not in ("help", "config")}


def _checked(flag: Action, value: Any, path: Path) -> Any:
    if flag.nargs == 0:
        if not isinstance(value, bool):
            raise UserError(f"{path}: {flag.dest} cannot be {value!r:.60}. Write true or false, unquoted.")
        return value
    many = flag.nargs == "+" or isinstance(flag, _AppendAction)
    convert: Any = flag.type or str
    entries = value if isinstance(value, list) else [value]
    plain = not any(isinstance(entry, bool | dict | list) for entry in entries)
    try:
        values = [convert(str(entry)) for entry in entries] if plain else []
    except ValueError:
        values = []
    if not values or (values[1:] and not many) or (flag.choices and not set(values) <= set(flag.choices)):
        raise UserError(
            f"{path}: {flag.dest} cannot be {value!r:.60}. See --{flag.dest.replace('_', '-')} in --help."
        )
    if flag.dest in PATHS or (flag.dest == "model" and values[0].lower().endswith(".gguf")):
        values = [str(path.parent / Path(entry).expanduser()) for entry in values]
    return values if many else values[0]
