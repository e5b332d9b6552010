"""Replay agrees with an honest log, and names the first line of any other."""

import json
import shutil

import jsonschema
import pandas as pd
import pytest

import agent
from agent.hypotheses.checks import StaticChecks
from agent.log.events import Line
from agent.log.patterns import REASONS
from tests.support.runs import (
    ROOT,
    SAME_KIND,
    SET_ORDER,
    WITH_BANKS,
    as_flags,
    completed,
    drinks,
    events_of,
    rechain,
    saved,
)

EXAMPLE = ROOT / "runs" / "example"


def position(events, kind):
    """Of the first such event since the model was first asked."""
    kinds = [event["event"] for event in events]
    return kinds.index(kind, 0 if kind in ("started", "mined") else kinds.index("asked"))


def edit(kind, old, new):
    def edited(events):
        at = position(events, kind)
        text = json.dumps(events[at])
        assert old in text
        return [*events[:at], json.loads(text.replace(old, new, 1)), *events[at + 1 :]]

    return edited


def without(kind):
    return lambda events: [event for n, event in enumerate(events) if n != position(events, kind)]


def with_a_bank_twice(events):
    at = position(events, "opening")
    return events[: at + 2] + events[at:]


FORGERIES = {
    "verdict": (edit("screened", '"undecided"', '"unit-specific"'), r"screened, round 1.*standing\.verdict"),
    "reason": (edit("screened", '"registered"', '"confound"'), r"screened, round 1.*why\.code"),
    "lead": (edit("mined", "x.last.kind", "x.last.note"), r"screened, round 1.*proposal"),
    "evidence": (edit("judged", '"hits": ', '"hits": 1'), r"judged, round 1.*standing.*\.hits"),
    "reply": (edit("replied", "top(1)", "top(9)"), r"screened, round 1.*proposal\.code"),
    "code": (edit("screened", "top(1)", "top(9)"), r"screened, round 1.*proposal\.code"),
    "a bet before registration": (edit("opening", '"b1"', '"b1", "a2"'), "opening, round 1.*bettors"),
    "alpha": (edit("started", '"alpha": 0.05', '"alpha": 0.5'), "disagrees"),
    "another request": (edit("replied", '"request": 0', '"request": 1'), "next replied event"),
    "no reply": (without("replied"), "next replied event"),
    "no review": (without("reviewed"), "disagrees"),
    "a bank twice": (with_a_bank_twice, "opening, round 1"),
    "no last line": (without("finished"), "cut short"),
    "a line too many": (lambda events: [*events, events[-1]], "had finished"),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_an_edit_fails_even_with_the_chain_recomputed(copy, forgery):
    change, message = FORGERIES[forgery]
    rechain(copy, change(events_of(copy)))
    with pytest.raises(agent.UserError, match=message):
        agent.replay_run(copy)


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("screened", b'"undecided"', b'"glocal"', "line {} (screened)"),
        ("replied", b"top(1)", b"top(9)", "line {} (replied)"),
        ("screened", b"top(1)", b"top(9)", "line {} (screened)"),
        ("asked", b"Round 1", b"Round 9", "line {} (asked)"),
        ("screened", None, None, "a line was edited, removed or added"),
        ("replied", b'"reply"', b"\xff", "Line {} of"),
        ("started", b'"format":2', b'"format":3', "has format 3"),
    ],
)
def test_a_careless_edit_breaks_the_chain(nxn, copy, kind, old, new, message):
    line = position(events_of(copy), kind)
    lines = (copy / "run.jsonl").read_bytes().splitlines(keepends=True)
    lines[line] = lines[line].replace(old, new, 1) if old else b""
    (copy / "run.jsonl").write_bytes(b"".join(lines))
    result = nxn("replay", copy)
    assert result.returncode == 1 and message.format(line + 1) in result.stderr


def test_rewording_breaks_no_run(small, tmp_path, monkeypatch):
    run = agent.run(
        **small, hypotheses={"rule": SAME_KIND, "broken": "def apply(x) oops"}, out=tmp_path, report=False
    )
    monkeypatch.setitem(REASONS, "unit-specific", "other words")
    monkeypatch.setattr("agent.proposers.replies.claim_of", lambda code: "Another claim.")
    monkeypatch.setattr(StaticChecks, "problem", lambda _, code: "another error" if "oops" in code else None)
    replayed = agent.replay_run(tmp_path)
    assert (replayed.seal, replayed.patterns[0].reason) == (run.seal, "other words")


def test_an_edited_patterns_file_fails(copy):
    (copy / "patterns.json").write_bytes(b"[\xff]")
    with pytest.raises(agent.UserError, match="not what the log gives"):
        agent.replay_run(copy)


def test_another_process_with_other_hashes_and_workers_agrees_and_writes_nothing(banked, tmp_path):
    hypotheses = {"set_order": SET_ORDER, "same_kind": SAME_KIND}
    run = agent.run(**banked, hypotheses=hypotheses, workers=1, out=tmp_path, report=False)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    result = completed("-m", "agent.replay", tmp_path, "--workers", 5, env={"PYTHONHASHSEED": "77"})
    assert result.returncode == 0 and run.seal in result.stdout, result.stderr
    assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == before


def test_moved_data_can_be_named_in_any_order_of_rows(nxn, tmp_path):
    tables = drinks(100)
    agent.run(**saved(tmp_path / "old", tables), hypotheses={"h": SAME_KIND}, out="run", report=False)
    shutil.rmtree(tmp_path / "old")
    lost = nxn("replay", "run")
    assert lost.returncode == 1 and "--events" in lost.stderr
    header, *rows = tables["events"]
    moved = saved(tmp_path / "new", tables | {"events": [header, *reversed(rows)]})
    assert nxn("replay", "run", *as_flags(moved)).returncode == 0


@pytest.mark.parametrize("role", ["events", "items", "users"])
def test_one_changed_row_is_refused(reference, tmp_path, role):
    rows = drinks(WITH_BANKS)[role]
    rows[-1][-1] = "changed"
    with pytest.raises(agent.UserError, match="data is not what"):
        agent.replay_run(reference.path, **saved(tmp_path, {role: rows}))


def test_a_run_on_data_frames_replays_on_them(small, tmp_path):
    frames = {role: pd.read_csv(path) for role, path in small.items()}
    run = agent.run(**frames, hypotheses={"h": SAME_KIND}, out=tmp_path, report=False)
    with pytest.raises(agent.UserError, match="data frames"):
        agent.replay_run(tmp_path)
    assert agent.replay_run(tmp_path, **frames).seal == run.seal


def test_the_schema_is_current_and_fits_a_real_log(reference):
    schema = json.loads((ROOT / "docs" / "run-log.schema.json").read_text("utf-8"))

    def fields(schema):  # The rest of a schema's wording varies with pydantic's version.
        return {
            name: (list(part["properties"]), part.get("required")) for name, part in schema["$defs"].items()
        }

    assert fields(schema) == fields(Line.model_json_schema()), "Run `make schema`."
    validator = jsonschema.Draft202012Validator(schema)
    lines = [json.loads(line) for line in (reference.path / "run.jsonl").read_bytes().splitlines()]
    assert all(map(validator.is_valid, lines))
    assert not validator.is_valid({"previous": "", "data": {"event": "judged"}})


def test_the_example_run_opens_and_replays():
    run = agent.load_run(EXAMPLE)
    assert run.finished and run.certified
    assert list(run.table()["name"]) == [
        p["name"] for p in json.loads((EXAMPLE / "patterns.json").read_text())
    ]
    assert agent.replay_run(EXAMPLE).seal == run.seal
