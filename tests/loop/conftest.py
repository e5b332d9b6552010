import shutil
import sys
from subprocess import CompletedProcess

import pytest

import agent
from agent.commands.main import main
from tests.support.endpoint import ScriptedEndpoint
from tests.support.runs import WITH_BANKS, by_round, drinks, saved


@pytest.fixture(autouse=True)
def no_endpoint_of_the_developer(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("small"), drinks(300))


@pytest.fixture(scope="session")
def banked(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("banked"), drinks(WITH_BANKS))


@pytest.fixture(scope="session")
def reference(banked, tmp_path_factory):
    """An uninterrupted run of three rounds, each with a bank."""
    out = tmp_path_factory.mktemp("reference")
    with ScriptedEndpoint(by_round) as endpoint:
        return agent.run(**banked, model="m", base_url=endpoint.url, rounds=3, out=out, report=False)


@pytest.fixture
def copy(reference, tmp_path):
    return shutil.copytree(reference.path, tmp_path / "copy")


@pytest.fixture
def nxn(monkeypatch, capsys, tmp_path):
    """The command, in this process and in an empty folder. An uncaught exception fails the test."""

    def command(*words):
        monkeypatch.setattr(sys, "argv", ["nxn", *map(str, words)])
        capsys.readouterr()
        try:
            code = main()
        except SystemExit as stop:
            code = stop.code
        return CompletedProcess(words, code, *capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return command
