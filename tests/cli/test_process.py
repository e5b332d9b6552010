"""What shows only from outside: start-up, memory, and the wheel."""

import sys
import zipfile

import pytest

from agent.data.limits import MAX_EVENTS_PER_USER
from tests.support.runs import ROOT, as_flags, completed

HEAVY = {"numpy", "scipy", "pandas", "pyarrow", "duckdb", "pydantic", "openai", "wasmtime", "matplotlib"}
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
from agent.cli.main import main
sys.exit(main())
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
