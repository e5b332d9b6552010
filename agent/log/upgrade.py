"""Turns the events of older formats into today's as they are read. Nothing else knows of old formats."""

import re
from typing import Any, get_args

from agent.data.reading import ColumnChoice, Reading
from agent.data.steps import ReadingStep
from certifier.reasons import Reason


def upgrade(event: dict[str, Any], format: int) -> None:
    """Change the event in place. Format 1 logged sentences where format 2 has codes and typed choices."""
    if "mixture" in event.get("weights", ()):  # Another baseline's, which is fitted again.
        event["weights"] = {"findings": event["weights"]["findings"]}
    if event["event"] == "started":  # The seed used to move the users.
        event.setdefault("split", event["settings"]["seed"])
    if format != 1:
        return
    if event["event"] == "started":
        provenance = event["provenance"]
        provenance["reading"] = _reading(provenance.pop("choices"), provenance.pop("dropped"))
        event["data_options"] |= _as_it_was_read(provenance["reading"], event["data_options"]["encoding"])
        event["data_options"]["min_gap"] = event["data_options"]["min_gap"] or "0"
        provenance["versions"]["nxn-discover"] = "0.1.0"
        event |= {"format": 2, "method": 1}
    if event.pop("follows_clock", False):
        event["shape"]["clocks"] = ["date"]
    for holder in (event, *event.get("judgements", {}).values()):
        if standing := holder.get("standing"):
            standing["why"] = Reason("logged", detail=standing.pop("reason"))


def _as_it_was_read(reading: Reading, encoding: str | None) -> dict[str, Any]:
    """The options that give the same users and columns today."""
    guessed = [
        f"{t}=cp1252" for t in ("events", "items", "users") if ", cp1252" in reading.formats.get(t, "")
    ]
    return {
        "encoding": encoding or ",".join(guessed) or None,
        "numbers": [column.name for column in reading.columns if column.kind == "number"],
        "categories": [column.name for column in reading.columns if column.kind == "text"],
        "as_is": [step for step in get_args(ReadingStep) if step != "returns"],
    }


def _reading(choices: dict[str, str], dropped: dict[str, int]) -> Reading:
    reading = Reading(dropped=[Reason("logged", {"count": count}, cause) for cause, count in dropped.items()])
    for topic, words in choices.items():
        match topic.split(" ", 2):
            case [role, "column"]:
                reading.keys[role] = words
            case ["item" | "event" | "user" as table, "column", name]:
                if kept := re.fullmatch(
                    r"(text|number|tags)(?:, since ([^;]*))?(?:; called (\w+))?(?:; (.*))?", words
                ):
                    notes = [Reason("logged", detail=note) for note in kept.group(2, 4) if note]
                    fields = {"table": table, "name": name, "identifier": kept[3] or name, "kind": kept[1]}
                    reading.columns.append(ColumnChoice.model_validate(fields | {"reasons": notes}))
                else:
                    reading.leave_out(table, name, Reason("logged", detail=words.removeprefix("left out: ")))
            case [first, *_] if first not in ("where", "derived"):  # The data options hold the SQL.
                reading.formats[topic] = words
    return reading
