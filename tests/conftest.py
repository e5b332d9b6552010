import shutil
import sys
from subprocess import CompletedProcess

import numpy as np
import pytest

import agent
from agent.cli.main import main
from agent.data.arrays import Histories
from agent.data.profile import ColumnSummary, Profile
from agent.hypotheses.grammar import Rule
from agent.proposers.briefing import Briefing
from agent.proposers.tools import Lead
from agent.tasks.next_items.grammar import build_grammar
from sandbox import Interpreter
from tests.support.endpoint import ScriptedEndpoint
from tests.support.runs import WITH_BANKS, by_round, drinks, saved


@pytest.fixture(scope="session", autouse=True)
def sandbox_is_built():
    """Otherwise, on a new machine, whichever test came first would find the build's notices on stderr."""
    Interpreter.local()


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


AWKWARD = ['say "hi" \\', "two\nlines", "<|im_end|>", "café 日本 🙂", "] | root ::= x"]


def _summary(table, name, kind, values=(), quantiles=(), missing=0.0, distinct=None):
    common = tuple((value, 0.1) for value in values)
    return ColumnSummary(table, name, kind, distinct or len(values) or 999, missing, common, quantiles)


@pytest.fixture(scope="session")
def briefing():
    """A first round on a log with every kind of column."""
    columns = (
        _summary("item", "category", "text", ["phone", "case", *AWKWARD]),
        _summary("item", "brand", "text", ["acme", "zenit"]),
        _summary("item", "genres", "tags", ["Drama", "Comedy"], missing=0.2),
        _summary("item", "price", "number", quantiles=(1, 2.5, 5, 20, 90), missing=0.1),
        _summary("item", "year", "number", quantiles=(1980, 1995, 2005, 2010, 2015)),
        _summary("item", "title", "text", ["Star Wars", "Star Trek"], distinct=900),
        _summary("event", "rating", "number", [1, 2, 3]),
        _summary("user", "home_brand", "text", ["acme", "zenit"]),
        _summary("user", "balance", "number", quantiles=(-50, -5, 0, 5, 50)),
    )
    profile = Profile(5000, 1500, 15, "last:5", False, columns)
    histories = Histories(np.array([0, 2, 5]), np.zeros(5, np.int32), np.arange(5) * 10**13, {}, {})
    grammar = build_grammar(profile, histories)
    pairs = zip(grammar.conditions[::2], grammar.terms[:12], strict=False)
    leads = tuple(Lead(Rule((condition,), (term,)), 2.5, 4.0, 0.1) for condition, term in pairs)
    return Briefing(1, 20, 3, 0, None, profile, grammar, leads, ())
