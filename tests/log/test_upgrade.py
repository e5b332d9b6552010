"""Runs that release 0.1.0 wrote, on the planted shop: one finished, and one killed in its third round."""

import hashlib
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import agent
from agent.log.events import Started
from agent.log.upgrade import upgrade
from tests.support.runs import patterns_of, proposed

FORMAT_1 = Path(__file__).parent / "format1"


@pytest.fixture
def finished(tmp_path):
    return shutil.copytree(FORMAT_1 / "finished", tmp_path / "finished")


@pytest.fixture
def stopped(tmp_path):
    return shutil.copytree(FORMAT_1 / "stopped", tmp_path / "stopped")


def cut(folder, lines):
    log = folder / "run.jsonl"
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:lines]))


@pytest.mark.parametrize("name", ["finished", "stopped"])
def test_it_opens_with_its_verdicts_and_seal_as_logged(name):
    run, logged = agent.load_run(FORMAT_1 / name), json.loads(patterns_of(FORMAT_1 / name))
    opened = json.loads(run.patterns_json())[: len(logged)]  # A kill can leave the file a line behind.
    assert [{field: now[field] for field in then} for now, then in zip(opened, logged, strict=True)] == logged
    assert {p.name for p in run.findings} == {
        p["name"] for p in logged if p["verdict"] in ("glocal", "unit-specific") and p["restates"] is None
    }
    last = (FORMAT_1 / name / "run.jsonl").read_bytes().splitlines()[-1]
    assert run.seal == hashlib.sha256(last).hexdigest()
    assert run.started.provenance.reading.choices["item column brand"] == "text"


def test_report_recommend_and_export_work_and_leave_the_log_alone(nxn, finished):
    run = agent.load_run(finished)
    assert nxn("report", finished).returncode == 0
    page = (finished / "report.html").read_text("utf-8")
    assert run.seal in page and f"{len(run.findings)} findings" in page
    result = nxn("recommend", finished, "--top", 3, "--out", "top.csv")
    assert result.returncode == 0 and "fitted again" in result.stderr
    top = pd.read_csv("top.csv")
    assert len(top) == 15_000
    assert {name for names in top.patterns.dropna() for name in names.split("|")} == {
        p.name for p in run.findings
    }
    for what, out in (
        ("features", "f.csv"),
        ("members", "m.csv"),
        ("traces", "t.jsonl"),
        ("hypotheses", "h"),
    ):
        assert nxn("export", finished, what, "--out", out).returncode == 0
    weights = pd.read_csv("f.csv").groupby("pattern").log_weight.first()
    assert len(weights) == len(run.findings) and (weights > 1).all()
    assert nxn("discover", "--resume", finished).returncode == 0
    assert (finished / "run.jsonl").read_bytes() == (FORMAT_1 / "finished" / "run.jsonl").read_bytes()


def test_replay_checks_the_chain_and_claims_no_agreement(nxn, finished):
    result = nxn("replay", finished)
    assert result.returncode == 1 and "agree" not in result.stdout + result.stderr
    assert "is whole" in result.stderr and "nxn-discover 0.1.0" in result.stderr
    log = finished / "run.jsonl"
    log.write_bytes(log.read_bytes().replace(b"Lead:", b"Hint:", 1))
    assert "breaks between" in nxn("replay", finished).stderr


def test_a_stopped_run_finishes_on_the_users_that_it_had_left_sealed(stopped):
    before, log = agent.load_run(stopped), (stopped / "run.jsonl").read_bytes()
    opened = [event for event in before.events if event.event == "opening"]
    sealed = before.started.users - before.started.schedule.open - sum(event.users for event in opened)
    run = agent.resume_run(stopped, quiet=True)
    assert run.finished and len(run.findings) == 5 and len(proposed(run)) == 8
    assert (stopped / "run.jsonl").read_bytes().startswith(log)
    assert [p.code for p in run.patterns[:5]] == [p.code for p in before.patterns]
    later = [event for event in run.events if event.event == "opening"]
    assert sum(event.users for event in later) == sealed
    assert not {event.members_digest for event in later} & {event.members_digest for event in opened}
    assert max(pattern.support for pattern in run.patterns) <= sealed
    assert agent.replay_run(stopped).seal == run.seal

    cut(stopped, len(before.events) + 4)  # Stopped once more, while it takes the old replies over.
    assert agent.resume_run(stopped, quiet=True, report=False).seal == run.seal


def test_a_run_stopped_at_its_reserve_needs_no_model(finished):
    before = agent.load_run(finished)
    cut(finished, len(before.events) - 2)
    run = agent.resume_run(finished, quiet=True, report=False)
    assert run.tokens == before.tokens and run.findings
    [reserve] = [event for event in run.events if event.event == "opening"]
    assert reserve.members_digest == before.events[-3].members_digest


def test_its_data_is_read_as_it_was():
    event = json.loads((FORMAT_1 / "finished" / "run.jsonl").read_bytes().splitlines()[0])["data"]
    event["provenance"]["choices"] |= {
        "items": "9 rows: text split at ',', cp1252, a header",
        "item column brand": "number",
    }
    upgrade(event, 1)
    options = Started.model_validate(event).data_options
    assert (options.encoding_of("item"), options.encoding_of("event")) == ("cp1252", None)
    assert options.numbers == ("brand",) and "placeholders" in options.as_is
