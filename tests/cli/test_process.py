"""What shows only from outside: start-up, memory, and the wheel."""

import re
import sys
import tomllib
import zipfile
from functools import partial

import pytest

from agent.data.limits import MAX_EVENTS_PER_USER
from tests.support.endpoint import ScriptedEndpoint
from tests.support.runs import ROOT, as_flags, by_round, completed

HEAVY = {"numpy", "scipy", "pandas", "pyarrow", "duckdb", "pydantic", "openai", "wasmtime", "matplotlib"}
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
from agent.cli.main import main
sys.exit(main())
"""
SQUEEZED = """
import re, resource, sys
from contextlib import closing
from sandbox import Interpreter

def take(megabytes):
    try:
        with closing(Interpreter.local().machine().start(512 << 20)) as instance:
            instance.call(f"reply = str(len(bytearray({megabytes} << 20)))", "", 10**11)
        print("ran")
    except Exception as error:
        print(type(error).__name__)

take(300)
take(600)
field = {"AS": "VmSize", "DATA": "VmData"}[sys.argv[1]]
used = int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
resource.setrlimit(getattr(resource, "RLIMIT_" + sys.argv[1]), (used + (150 << 20),) * 2)
take(300)
"""
HEADER = b"user_id,item_id,timestamp"
OVERSIZED = {
    "1,000 columns": lambda: (
        (HEADER + b",c" * 200_000 + b"\n") + (b"u,i,1700000000" + b",1" * 200_000 + b"\n") * 50
    ),
    "100,000 characters": lambda: HEADER + b"\n" + (b"u," + b"i" * 1_500_000 + b",1700000000\n") * 20,
    "over the limit": lambda: HEADER + b"\nu,i,1700000000\nu," + b"i" * 100_000_000,
    "the limit is 250,000": lambda: HEADER + b"\n" + b"u,i,1700000000\n" * 4 * MAX_EVENTS_PER_USER,
}


def test_help_imports_nothing_heavy():
    result = completed("-X", "importtime", "-m", "agent.discover", "--help")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "--rounds" in result.stdout
    assert "argparse" in imported and not imported & HEAVY


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on data memory")
@pytest.mark.parametrize("message", OVERSIZED)
def test_input_past_a_limit_is_refused_within_a_gigabyte(tmp_path, message):
    events = tmp_path / "events.csv"
    events.write_bytes(OVERSIZED[message]())
    result = completed("-c", CAPPED, "describe", "--events", events)
    events.unlink()
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert message in result.stderr


def limited(kind, kilobytes, *words):
    import resource

    limit = partial(resource.setrlimit, getattr(resource, f"RLIMIT_{kind}"), (kilobytes << 10,) * 2)
    return completed(*words, preexec_fn=limit)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on address space")
def test_a_run_replays_under_a_limit_on_address_space(reference):
    result = limited("AS", 6_000_000, "-m", "agent.replay", reference.path)
    assert result.returncode == 0, result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on address space")
@pytest.mark.parametrize("kilobytes", [100_000, 1_000_000])
def test_too_little_address_space_is_one_line(small, kilobytes):
    result = limited("AS", kilobytes, "-m", "agent.describe", *as_flags(small))
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert result.stderr.splitlines()[-1].startswith(f"error: out of memory under ulimit -v {kilobytes}.")


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on memory")
@pytest.mark.parametrize("kind", ["AS", "DATA"])
def test_the_hosts_want_of_memory_is_no_verdict(kind):
    result = limited(kind, 6_000_000, "-c", SQUEEZED, kind)
    assert result.stdout.split() == ["ran", "InvalidHypothesis", "MemoryError"], result.stderr


def test_only_the_embedded_model_needs_xllamacpp(small, tmp_path):
    (tmp_path / "xllamacpp.py").write_text("raise ImportError('libgomp.so.1: no such file')")

    def discover(name, *flags):
        words = [*as_flags(small), "--rounds", 1, "--quiet", "--out", tmp_path / name, *flags]
        return completed("-m", "agent.discover", *words, env={"PYTHONPATH": str(tmp_path)})

    with ScriptedEndpoint(by_round) as endpoint:
        assert discover("endpoint", "--model", "m", "--base-url", endpoint.url).returncode == 0
    assert discover("search", "--proposer", "search").returncode == 0
    embedded = discover("embedded")
    assert embedded.returncode == 1 and "Traceback" not in embedded.stderr
    assert "libgomp.so.1" in embedded.stderr and "--proposer search" in embedded.stderr


def test_all_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = " ".join(project["dependencies"] + project["optional-dependencies"]["cluster"])
    own = ("agent", "certifier", "sandbox")
    sources = "\n".join(path.read_text("utf-8") for name in own for path in (ROOT / name).rglob("*.py"))
    imported = set(re.findall(r"(?m)^ *(?:import|from(?= \S+ import)) (\w+)", sources))
    outside = imported - sys.stdlib_module_names - {*own, "wit"}  # The last is made inside the sandbox.
    assert outside - set(re.findall(r"\w+", declared.replace("-", "_"))) == set()


def test_the_wheel_holds_prompts_templates_and_guest_sources(tmp_path):
    result = completed("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path)
    assert result.returncode == 0, result.stderr
    [wheel] = tmp_path.glob("*.whl")
    sources = {
        path.relative_to(ROOT).as_posix()
        for package in ("agent", "certifier", "prompts", "sandbox")
        for path in (ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {"prompts/system.jinja", "sandbox/guest/boot.py"} <= sources
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == sources


def test_files_in_the_working_folder_shadow_none_of_our_packages(small, tmp_path):
    for name in ("prompts", "sandbox", "certifier"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    result = completed("-m", "agent.describe", *as_flags(small), cwd=tmp_path, env={"PYTHONPATH": str(ROOT)})
    assert result.returncode == 0 and "You propose hypotheses" in result.stdout, result.stderr
