import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import permutations

import httpx2
import pytest

from agent.errors import UserError
from agent.hypotheses.grammar import Grammar, Rule
from agent.proposers.embedded.proposer import EmbeddedProposer
from agent.proposers.embedded.weights import cached_file
from tests.support.endpoint import ScriptedEndpoint
from tests.support.runs import of_model
from tests.support.tables import customers, search

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PARENT = """
import pathlib, sys
from agent.proposers.embedded.server import LocalServer
server = LocalServer(pathlib.Path(sys.argv[1]))
print(server.start(), flush=True)
input()
"""


def python(code, *arguments, **environment):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(
        [sys.executable, "-c", code, *arguments], env=os.environ | environment, text=True, **pipes
    )


def every_rule(grammar):
    scopes = [
        (),
        *((c,) for c in grammar.conditions),
        *((a, b) for a in grammar.conditions for b in grammar.conditions),
    ]
    sets = [(t,) for t in grammar.terms] + [
        p for p in permutations(grammar.terms, 2) if p[0].family != p[1].family
    ]
    return {Rule(scope, terms, unseen).code for scope in scopes for terms in sets for unseen in (False, True)}


def test_the_real_model_from_first_use_to_the_death_of_its_parent(briefing, tmp_path, monkeypatch, capfd):
    """One test, so that the model is converted once however the tests are spread over workers."""
    monkeypatch.setenv("NXN_CACHE_DIR", str(tmp_path))
    notes = []
    with ThreadPoolExecutor() as pool:
        [file] = set(pool.map(lambda _: cached_file(MODEL, notes.append), range(2)))
    assert sum("Converting" in note for note in notes) == 1
    assert not list(tmp_path.rglob("*.partial"))

    capfd.readouterr()
    grammar = Grammar(briefing.grammar.conditions[4:14], briefing.grammar.terms[:16])  # The awkward values.
    small = replace(briefing, grammar=grammar, leads=briefing.leads[5:6], wanted=2)
    with closing(EmbeddedProposer(MODEL, pytest.fail)) as proposer:
        first, second = proposer.requests(small)
        texts = [proposer.send(request, small).text for request in (first, second, first)]
    assert set(texts) <= every_rule(grammar)
    assert texts[0] == texts[2]
    assert capfd.readouterr() == ("", "")

    for options, words in (({"timeout": 0.001}, "--timeout"), ({"reply_tokens": 3}, "--reply-tokens")):
        with closing(EmbeddedProposer(MODEL, pytest.fail, **options)) as proposer:
            try:
                [told] = proposer.send(first, small).faults
            except UserError as error:
                told = str(error)
        assert words in told

    options = {"proposer": "embedded", "model": MODEL, "rounds": 1, "per_round": 1}
    written = of_model(search(tmp_path / "run", table=customers(400), outcome="churn", **options))
    assert written and all("outcomes.of(" in p.code for p in written)

    with python(PARENT, str(file)) as parent:
        url = parent.stdout.readline().strip()
        with httpx2.Client(trust_env=False) as client:
            assert url.startswith("http://127.0.0.1:")
            assert client.post(f"{url}/chat/completions", json={}).status_code == 401
            assert client.get(url.removesuffix("v1")).status_code != 200
            parent.kill()
            with pytest.raises(httpx2.TransportError):
                for _ in range(100_000):
                    client.get(f"{url}/health")


def test_a_failed_download_is_one_clear_error_and_leaves_no_model(tmp_path):
    code = f"from agent.proposers.embedded.weights import cached_file; cached_file({MODEL!r}, print)"
    with ScriptedEndpoint() as hub:  # It serves no GET.
        folders = dict.fromkeys(("NXN_CACHE_DIR", "HF_HOME", "HF_HUB_CACHE"), str(tmp_path))
        _, errors = python(code, HF_ENDPOINT=hub.url, no_proxy="127.0.0.1", **folders).communicate()
    assert "UserError: Could not download" in errors and "--proposer search" in errors
    assert not list(tmp_path.rglob("*.gguf"))


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "Cannot read"), (b"<html>", "not a GGUF file"), (b"GGUF\3\0\0\0", "model failed")],
)
def test_a_bad_model_file_is_one_clear_error(briefing, tmp_path, content, message):
    file = tmp_path / "own.gguf"
    if content:
        file.write_bytes(content)
    with (
        pytest.raises(UserError, match=message),
        closing(EmbeddedProposer(str(file), pytest.fail)) as proposer,
    ):
        proposer.send(proposer.requests(briefing)[0], briefing)
