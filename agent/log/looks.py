"""`watch.json`: what `nxn watch` has seen. It stands beside the log, which a finished run never changes."""

from pathlib import Path

from pydantic import ValidationError

from agent.data.outcome import Outcome
from agent.data.records import Record
from agent.errors import UserError
from agent.log.events import Weights
from agent.log.study import Look
from sandbox.files import write_atomically

WATCHED = "watch.json"


class Watched(Record):
    looks: tuple[Look, ...] = ()
    refitted: tuple[Outcome, Weights] | None = None
    """For `predict`, without the findings that have faded."""


def read_watched(folder: Path) -> Watched:
    path = folder / WATCHED
    try:
        return Watched.model_validate_json(path.read_bytes()) if path.exists() else Watched()
    except ValidationError as error:
        raise UserError(
            f"{path} is damaged: {error.errors()[0]['msg']:.200}. Restore it, or delete it and watch again."
        ) from None


def write_watched(folder: Path, watched: Watched) -> None:
    write_atomically(folder / WATCHED, watched.model_dump_json().encode())
