"""A small log with one true rule, and ways to run commands on it and to read and edit their logs."""

import hashlib
import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

from tests.support.endpoint import answer
from tests.support.logs import save

ROOT = Path(__file__).parents[2]
KINDS = ["tea", "coffee", "cocoa", "juice", "milk", "water"]
HISTORY, OUTCOME = 5, 5
WITH_BANKS = 2520
"""Just enough users for round banks: three of them."""

SAME_KIND = "def apply(x):\n    return items.where(kind=x.last.kind)\n"
EARLIER_KIND = "def apply(x):\n    return items.where(kind=x.history[-2].kind)\n"
"""Valid, false, and outside the grammar, so that no lead repeats it."""
SET_ORDER = "def apply(x):\n    return items.where(kind=list({e.kind for e in x.history})[:2])\n"
"""Its result depends on the interpreter's string hashes."""


def of_size(number):
    """Valid rules that differ from each other, for numbers from 0 to 59."""
    return (
        f"def in_scope(x):\n    return x.last.kind == {KINDS[number % 6]!r}\n\n"
        f"def apply(x):\n    return items.where(kind=x.last.kind).top({1 + number // 6})\n"
    )


def round_of(received):
    return int(re.search(r"Round (\d+) of", received.prompt)[1])


def by_round(received):
    """A model whose answer depends on the request alone."""
    number = round_of(received)
    return answer((f"a{number}", of_size(2 * number)), (f"b{number}", of_size(2 * number + 1)))


def drinks(users):
    """Rows by role. Half of what a user chooses next is of the last item's kind."""
    rng, events = random.Random(users), [["user_id", "item_id", "timestamp", "note"]]
    for user in range(users):
        chosen = [rng.randrange(60) for _ in range(HISTORY + OUTCOME)]
        for n in range(HISTORY, HISTORY + OUTCOME):
            chosen[n] += (chosen[HISTORY - 1] % 6 - chosen[n] % 6) * (rng.random() < 0.5)
        start = 1_700_000_000 + rng.randrange(10**7)
        for n, item in enumerate(chosen):
            events.append([f"cust{user:04}", f"d{item}", start + 3600 * n, f"memo{user + n % 2}"])
    people = [[f"cust{user:04}", "Oslo" if user % 2 else f"hamlet{user // 6}"] for user in range(users)]
    return {
        "events": events,
        "items": [["item_id", "kind"], *([f"d{item}", KINDS[item % 6]] for item in range(60))],
        "users": [["user_id", "town"], *people],
    }


def saved(folder, tables):
    folder.mkdir(exist_ok=True)
    return {role: save(folder / f"{role}.csv", rows) for role, rows in tables.items()}


def as_flags(options):
    return [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", str(value))]


def spawn(*words, env=None, **popen):
    """Python in a process of its own."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": ROOT}
    return subprocess.Popen([sys.executable, *map(str, words)], env=os.environ | (env or {}), **pipes | popen)


def completed(*words, **options):
    with spawn(*words, **options) as process:
        out, err = process.communicate()
    return subprocess.CompletedProcess(words, process.returncode, out, err)


def events_of(folder):
    return [json.loads(line)["data"] for line in (folder / "run.jsonl").read_bytes().splitlines()]


def rechain(folder, events):
    """Write a log whose hash chain is whole, as a careful forger would."""
    lines, previous = [], ""
    for event in events:
        lines.append(json.dumps({"previous": previous, "data": event}).encode())
        previous = hashlib.sha256(lines[-1]).hexdigest()
    (folder / "run.jsonl").write_bytes(b"\n".join(lines) + b"\n")


def proposed(run):
    """The patterns, without the simpler and more general rules that the run made from them."""
    return [pattern for pattern in run.patterns if not pattern.derived_from]


def of_model(run):
    return [pattern for pattern in proposed(run) if pattern.proposed_by == "model"]


def first(run, kind):
    return next(event for event in run.events if event.event == kind)


def patterns_of(folder):
    return (folder / "patterns.json").read_bytes()
