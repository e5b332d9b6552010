"""However a run is stopped, it resumes to the same result."""

import signal
import sys
import threading
from contextlib import contextmanager

import pandas as pd
import pytest

import agent
from tests.support.endpoint import Response, ScriptedEndpoint
from tests.support.runs import (
    as_flags,
    by_round,
    completed,
    events_of,
    of_model,
    patterns_of,
    round_of,
    spawn,
)

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")
FILE_LIMIT = """
import resource, sys
from agent.cli.main import main
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv.pop(1)),) * 2)
sys.exit(main())
"""


@contextmanager
def waiting_in_round_2(data, out):
    """A real process that waits for a reply. Later requests are answered."""
    waiting = threading.Event()

    def script(received):
        if round_of(received) == 2 and not waiting.is_set():
            waiting.set()
            return Response(hang=True)
        return by_round(received)

    def heed_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job starts with it ignored.

    with ScriptedEndpoint(script) as endpoint:
        flags = as_flags(data | {"model": "m", "base_url": endpoint.url, "rounds": 3, "out": out})
        with spawn("-m", "agent.discover", *flags, preexec_fn=heed_ctrl_c) as process:
            try:
                while not waiting.wait(0.1):
                    assert process.poll() is None, process.stderr.read()
                yield process, endpoint
            finally:
                process.kill()


def cut(folder, lines, torn=0):
    """Leave the first lines of a log, and some bytes of the next."""
    logged = (folder / "run.jsonl").read_bytes().splitlines(keepends=True)
    (folder / "run.jsonl").write_bytes(b"".join(logged[:lines]) + logged[lines][:torn])


@posix
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_a_stopped_process_is_the_only_writer_and_then_resumes(banked, reference, tmp_path, stop):
    with waiting_in_round_2(banked, tmp_path) as (process, endpoint):
        with pytest.raises(agent.UserError, match="Another process is writing"):
            agent.resume_run(tmp_path)
        assert len(of_model(agent.load_run(tmp_path))) == 2
        process.send_signal(getattr(signal, stop))
        _, errors = process.communicate()
        agent.resume_run(tmp_path, report=False)
    if stop == "SIGINT":
        assert process.returncode == 130
        assert errors.endswith(f"nxn discover --resume {tmp_path}\n") and "Traceback" not in errors
    assert [round_of(received) for received in endpoint.requests] == [1, 2, 2, 3]
    assert patterns_of(tmp_path) == patterns_of(reference.path)


@pytest.mark.parametrize(
    "kind", ["mined", "asked", "replied", "screened", "opening", "judged", "reviewed", "finished"]
)
def test_a_torn_line_is_dropped_and_written_again(copy, reference, kind):
    last = max(n for n, event in enumerate(reference.events) if event.event == kind)
    cut(copy, last, torn=90)
    (copy / ".patterns.json.1.partial").write_text("[")
    with ScriptedEndpoint(by_round) as endpoint:
        resumed = agent.resume_run(copy, base_url=endpoint.url, report=False)
    assert len(endpoint.requests) == sum(event.event == "replied" for event in reference.events[last:])
    assert agent.load_run(copy).seal == resumed.seal == reference.seal
    assert patterns_of(copy) == patterns_of(reference.path)
    assert not list(copy.glob("*.partial"))


def test_a_search_resumes_to_the_same_proposals(banked, tmp_path):
    whole = agent.run(**banked, proposer="search", rounds=4, out=tmp_path, report=False)
    cut(tmp_path, next(n for n, e in enumerate(whole.events) if e.event == "asked" and e.round == 3))
    assert agent.resume_run(tmp_path, report=False).seal == whole.seal


@posix
def test_a_full_disk_loses_nothing(banked, copy, reference, tmp_path):
    """A limit on file size fails a write part of the way through, as a full disk does."""
    parquet = {role: tmp_path / f"{role}.parquet" for role in banked}  # Read with no temporary copy.
    for role, path in banked.items():
        pd.read_csv(path).to_parquet(parquet[role])
    cut(copy, len(reference.events) - 3)
    room = (copy / "run.jsonl").stat().st_size + 500
    result = completed("-c", FILE_LIMIT, room, "discover", "--resume", copy, *as_flags(parquet))
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "Make room" in result.stderr and f"--resume {copy}" in result.stderr
    assert (copy / "run.jsonl").stat().st_size == room
    assert agent.resume_run(copy, report=False).seal == reference.seal


def test_out_never_overwrites(nxn, copy, small, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "run.jsonl").write_text('{"from": "another program"}')
    for out in (copy, tmp_path / "other"):
        before = {path: path.read_bytes() for path in out.iterdir()}
        result = nxn("discover", *as_flags(small), "--proposer", "search", "--out", out)
        assert result.returncode == 1 and "already holds a run" in result.stderr
        assert {path: path.read_bytes() for path in out.iterdir()} == before


def test_a_run_that_died_in_its_first_line_can_be_started_again(copy, small):
    cut(copy, 0, torn=40)
    (copy / "patterns.json").unlink()
    with pytest.raises(agent.UserError, match="Start it again"):
        agent.resume_run(copy)
    agent.run(**small, proposer="search", rounds=1, out=copy, report=False)
    assert events_of(copy)[-1]["event"] == "finished"


def test_resuming_a_finished_run_needs_no_model_and_restores_its_patterns(copy, reference):
    (copy / "patterns.json").unlink()
    assert agent.resume_run(copy, report=False).seal == reference.seal
    assert patterns_of(copy) == patterns_of(reference.path)
