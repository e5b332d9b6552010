"""The append-only, hash-chained `run.jsonl`.

The loop records every event here. While logged events remain, recording one checks it against the
log instead of writing it: that is all there is to resume and replay.
"""

import hashlib
import json
import math
import os
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agent.errors import UserError
from agent.log.events import FORMAT, Event, Line, Started
from agent.log.looks import read_watched
from agent.log.state import Run
from agent.log.upgrade import upgrade
from sandbox.files import write_atomically

LOG = "run.jsonl"
PATTERNS = "patterns.json"
FIRST_BYTES = b'{"previous":"",'
TOLERANCE = 1e-9
WORDS = (".proposal.claim", ".claim_by", ".model_claim", ".why.detail", ".reason", ".note", ".headline")
"""Fields that hold sentences. They are not compared, so rewording one breaks no run."""
Watch = Callable[[Event, Run], None]


class Disagreement(UserError):
    """The log is not what the data and the logged replies give."""


class EndOfLog(Exception):
    """A replay has checked all that an unfinished run logged."""


def read_log(folder: Path) -> tuple[list[tuple[Event, str]], int]:
    """Each event with its line's hash, and the bytes that they fill. A torn last line is left out."""
    path = folder / LOG
    if not path.is_file():
        raise UserError(f"{folder} is not a run: it has no {LOG}. Name the folder that the run printed.")
    *lines, _ = path.read_bytes().split(b"\n")
    logged: list[tuple[Event, str]] = []
    format = FORMAT
    for number, text in enumerate(lines, 1):
        line, format = _parsed(text, format, f"Line {number} of {path}")
        previous = logged[-1][1] if logged else ""
        if line.previous != previous or not (logged or isinstance(line.data, Started)):
            before = f"line {number - 1} ({logged[-1][0].event})" if logged else "the start"
            raise Disagreement(
                f"The hash chain of {path} breaks between {before} and line {number} ({line.data.event}): "
                "a line was edited, removed or added."
            )
        # Git and editors on Windows may add a carriage return.
        logged.append((line.data, hashlib.sha256(text.rstrip(b"\r")).hexdigest()))
    if not logged:
        raise UserError(f"{path} holds no event: the run stopped before it began. Start it again.")
    return logged, sum(len(text) + 1 for text in lines)


def _parsed(text: bytes, format: int, place: str) -> tuple[Line, int]:
    """The line in today's format, and the format that the log has from here on."""
    try:
        raw = json.loads(text)
        if (format := raw["data"].get("format", format)) not in range(1, FORMAT + 1):
            raise UserError(f"{place} has format {format!r:.20}, newer than {FORMAT}. Upgrade nxn-discover.")
        upgrade(raw["data"], format)
        return Line.model_validate(raw), format
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        fault = error.errors()[0]["msg"] if isinstance(error, ValidationError) else repr(error)
        raise Disagreement(f"{place} is damaged: {fault:.200}.") from None


def first_event(log: Path) -> Started:
    with log.open("rb") as file:
        event = _parsed(file.readline(), FORMAT, f"Line 1 of {log}")[0].data
    if not isinstance(event, Started):
        raise Disagreement(f"{log} does not begin with a start.")
    return event


def holds_events(log: Path) -> bool:
    """False if there is no file, or only the torn first line of a process that died as it began."""
    if not log.exists():
        return False
    with log.open("rb") as file:
        first = file.readline()
    return first.endswith(b"\n") or not FIRST_BYTES.startswith(first[: len(FIRST_BYTES)])


def load_run(path: str | Path) -> Run:
    """Open a run of any release, finished or not. It needs no data.

    Args:
        path: The run's folder, or its `run.jsonl`.

    Returns:
        The run, with its verdicts as they were logged.

    Raises:
        UserError: If there is no run there, or its hash chain is broken.
    """
    folder = Path(path).expanduser()
    folder = folder.parent if folder.name == LOG else folder
    run = _run_of(folder, read_log(folder)[0])
    run.watched = read_watched(folder)
    return run


def _run_of(folder: Path, logged: list[tuple[Event, str]]) -> Run:
    run = Run(folder)
    for event, run.seal in logged:
        try:
            run.add(event)
        except KeyError as name:
            raise Disagreement(f"The log of {folder} judges {name}, which it never screened.") from None
    return run


class Journal:
    def __init__(self, folder: Path, given: int | None, writing: bool, watch: Watch) -> None:
        """The log's first `given` events are taken as they stand. With None, the log is new."""
        logged, self._size = ([], 0) if given is None else read_log(folder)
        self.run = _run_of(folder, logged[:given])
        self._pending, self._writing, self._watch = deque(logged[given:]), writing, watch

    @property
    def upcoming(self) -> Event | None:
        """The next logged event that the loop has not yet reached."""
        return self._pending[0][0] if self._pending else None

    @property
    def is_live(self) -> bool:
        """Whether the next event will be a new one."""
        return self._writing and not self._pending

    def recall[E: Event](self, kind: type[E], produce: Callable[[], E], fits: Callable[[E], bool]) -> E:
        """Take an event from outside, such as a reply, from the log if it is there."""
        if isinstance(logged := self.upcoming, kind) and fits(logged):
            return self.record(logged)
        if logged is not None:
            raise self.disagreement(f"the loop's next {kind.__name__.lower()} event should stand here")
        if not self._writing:
            raise EndOfLog
        return self.record(produce())

    def record[E: Event](self, event: E) -> E:
        if self._pending:
            logged, seal = self._pending[0]
            if difference := first_difference(logged.model_dump(mode="json"), event.model_dump(mode="json")):
                raise self.disagreement(difference)
            self._pending.popleft()
            self.run.add(logged)
            self.run.seal = seal
            if self._writing and not self._pending:
                self._write_patterns()
            return event
        if not self._writing:
            raise EndOfLog
        self._append(Line(previous=self.run.seal, data=event).model_dump_json().encode())
        self.run.add(event)
        if event.event in ("started", "compared", "judged", "reviewed", "shortlisted", "finished"):
            self._write_patterns()
        self._watch(event, self.run)
        return event

    def disagreement(self, difference: str) -> Disagreement:
        logged = self._pending[0][0]
        number = len(self.run.earlier) + len(self.run.events) + 1
        where = f"{logged.event}, round {logged.round}" if hasattr(logged, "round") else logged.event
        return Disagreement(f"Line {number} of {self.run.path / LOG} ({where}) disagrees: {difference}.")

    def _append(self, line: bytes) -> None:
        with (self.run.path / LOG).open("ab") as log:
            log.truncate(self._size)  # Drops a torn line, if the last process left one.
            log.write(line + b"\n")
            log.flush()
            os.fsync(log.fileno())
        self._size += len(line) + 1
        self.run.seal = hashlib.sha256(line).hexdigest()

    def _write_patterns(self) -> None:
        write_atomically(self.run.path / PATTERNS, self.run.patterns_json().encode())


def first_difference(logged: Any, computed: Any, path: str = "") -> str | None:
    """Floats must agree to TOLERANCE, and everything else exactly."""
    if isinstance(logged, list) and isinstance(computed, list) and len(logged) == len(computed):
        logged, computed = dict(enumerate(logged)), dict(enumerate(computed))
    if isinstance(logged, dict) and isinstance(computed, dict):
        for key in logged | computed:
            if difference := first_difference(logged.get(key), computed.get(key), f"{path}.{key}"):
                return difference
        return None
    if isinstance(logged, float) and isinstance(computed, float):
        agree = math.isclose(logged, computed, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    else:
        agree = logged == computed
    if agree or path.endswith(WORDS):
        return None
    return f"{path[1:]} is {json.dumps(logged):.120}, but recomputing gives {json.dumps(computed):.120}"
