import base64
import os
import time
from contextlib import closing
from dataclasses import replace
from email.utils import formatdate

import pytest

from agent.errors import UserError
from agent.log.patterns import Proposal
from agent.proposers.base import Problem
from agent.proposers.endpoint.chat import RetryPolicy
from agent.proposers.endpoint.proposer import EndpointProposer
from agent.proposers.replies import parse
from tests.support.endpoint import FAULTS, FINAL, Response, ScriptedEndpoint, answer, completion, error, flaky

KEY = "sk-test/0123456789abcdef"
CODE = "def in_scope(x):\n    return True\ndef apply(x):\n    return items.of(x.history)\n"
GOOD = answer(("again", CODE, "People repeat."))
QUICK = RetryPolicy(first_wait=0.001)


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


@pytest.fixture
def ask(briefing):
    def ask(url, policy=QUICK):
        with closing(EndpointProposer("some-model", url, policy)) as proposer:
            return proposer.send(proposer.requests(briefing)[0], briefing)

    return ask


def test_the_key_and_the_url_come_from_the_environment(ask, monkeypatch):
    with ScriptedEndpoint([GOOD]) as endpoint:
        monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
        reply = ask(None)
    [sent] = endpoint.requests
    assert (reply.text, reply.prompt_tokens, reply.completion_tokens, reply.faults) == (GOOD, 100, 20, ())
    assert sent.headers["authorization"] == f"Bearer {KEY}"
    assert '{"hypotheses": [' in sent.prompt  # For endpoints that ignore response_format.
    assert "max_tokens" in sent.body and not {"temperature", "max_completion_tokens"} & set(sent.body)


def test_a_local_server_needs_no_key_and_no_usage_and_is_not_proxied(ask, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    with ScriptedEndpoint([completion(GOOD, usage=None)]) as endpoint, ScriptedEndpoint() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        assert (ask(endpoint.url).text, proxy.requests) == (GOOD, [])


@pytest.mark.parametrize(
    ("key", "url", "remedy"),
    [
        ("", None, "OPENAI_API_KEY"),
        (KEY, "localhost:1", "--base-url"),
        ("sk-é", "http://127.0.0.1:1", "Copy"),
    ],
)
def test_bad_settings_are_refused_before_any_request(monkeypatch, key, url, remedy):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    with pytest.raises(UserError, match=remedy):
        EndpointProposer("some-model", url)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried_and_recorded(ask, fault):
    with ScriptedEndpoint([FAULTS[fault], GOOD]) as endpoint:
        reply = ask(endpoint.url)
    assert (reply.text, len(reply.faults), len(endpoint.requests)) == (GOOD, 1, 2)


@pytest.mark.parametrize("fault", FINAL)
def test_a_final_error_stops_at_once_with_its_remedy(ask, fault):
    remedy = "Add credit|Set OPENAI_API_KEY|Check that the key|Check the name given to --model"
    with ScriptedEndpoint([FINAL[fault], GOOD]) as endpoint, pytest.raises(UserError, match=remedy):
        ask(endpoint.url)
    assert len(endpoint.requests) == 1


def test_a_failing_or_absent_server_is_given_up(ask):
    with ScriptedEndpoint(lambda _: error(503)) as endpoint, pytest.raises(UserError, match="HTTP 503"):
        ask(endpoint.url)
    assert len(endpoint.requests) == QUICK.tries  # The client adds no tries of its own.
    with pytest.raises(UserError, match="at try 3"):
        ask(endpoint.url)


def test_a_silent_server_is_given_up(ask):
    with (
        ScriptedEndpoint(lambda _: Response(hang=True)) as endpoint,
        pytest.raises(UserError, match=r"timed out.*--timeout"),
    ):
        ask(endpoint.url, replace(QUICK, timeout=0.05))


def test_a_model_with_no_hypothesis_does_not_end_the_run(ask):
    with ScriptedEndpoint(lambda _: "No idea.") as endpoint:
        reply = ask(endpoint.url)
    assert (reply.text, len(reply.faults), reply.prompt_tokens) == ("No idea.", 4, 400)


@pytest.mark.parametrize(
    "headers",
    [
        {"retry-after": "9000"},
        {"retry-after-ms": "9e6", "retry-after": "0"},
        {"retry-after": formatdate(time.time() + 9e4, usegmt=True)},
    ],
    ids=["seconds", "milliseconds", "date"],
)
def test_a_wait_past_all_patience_ends_the_tries(ask, headers):
    with (
        ScriptedEndpoint([error(429, headers=headers), GOOD]) as endpoint,
        pytest.raises(UserError, match="a wait of"),
    ):
        ask(endpoint.url)


def test_the_wait_that_is_asked_for_replaces_our_own(ask):
    with ScriptedEndpoint([error(429, headers={"retry-after": "0"}), GOOD]) as endpoint:
        assert ask(endpoint.url, RetryPolicy(first_wait=30, total=29)).text == GOOD


@pytest.mark.parametrize(
    ("field", "message", "kept"),
    [
        (
            "max_tokens",
            "'max_tokens' is not supported. Use 'max_completion_tokens'.",
            {"max_completion_tokens", "seed"},
        ),
        ("seed", 'Unknown name "seed"', {"max_tokens", "response_format"}),
        ("response_format", "Bad request.", {"max_tokens"}),
    ],
)
def test_a_refused_field_is_not_sent_again(briefing, field, message, kept):
    with ScriptedEndpoint(lambda sent: error(400, message) if field in sent.body else GOOD) as endpoint:
        proposer = EndpointProposer("some-model", endpoint.url, QUICK)
        texts = [proposer.send(proposer.requests(briefing)[0], briefing).text for _ in range(2)]
    assert (texts, len(endpoint.requests)) == ([GOOD, GOOD], 3)
    assert kept <= set(endpoint.requests[-1].body)


def test_echoed_credentials_are_hidden(ask):
    secrets = [KEY, "pa55word", "querysecret", base64.b64encode(b"me:pa55word").decode()]
    echo = " ".join(secrets)
    script = [error(500, echo), Response(echo), completion(None, refusal=echo), answer(("a", CODE, echo))]
    with ScriptedEndpoint([*script, error(401, f"{echo} sk-te****cdef")]) as endpoint:
        url = endpoint.url.replace("//", "//me:pa55word@") + "?key=querysecret"
        reply = ask(url)
        with pytest.raises(UserError) as refusal:
            ask(url)
    assert endpoint.requests[0].path == "/v1/chat/completions?key=querysecret"
    assert [s for s in [*secrets, "cdef"] if s in reply.model_dump_json() + str(refusal.value)] == []


def test_a_placeholder_key_leaves_code_alone(ask, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "x")
    with ScriptedEndpoint([GOOD]) as endpoint:
        assert ask(endpoint.url).text == GOOD


def test_a_large_round_is_split_and_shares_its_tool_calls(briefing):
    with ScriptedEndpoint() as endpoint:
        proposer = EndpointProposer("some-model", endpoint.url)
        assert len(proposer.requests(replace(briefing, wanted=5))) == 1
        requests = proposer.requests(replace(briefing, wanted=11, tool_calls=20))
    assert [(request.wanted, request.calls_left) for request in requests] == [(4, 7), (4, 7), (3, 6)]
    assert len({request.messages for request in requests}) == 3


def test_there_is_one_repair_turn_and_it_shows_the_error(briefing):
    with ScriptedEndpoint([answer(("fine", CODE), ("typo", "x.last.colr")), GOOD]) as endpoint:
        proposer = EndpointProposer("some-model", endpoint.url)
        [request] = proposer.requests(briefing)
        repair = proposer.repair(
            request,
            proposer.send(request, briefing),
            [Problem("no such column", Proposal(name="typo", code="x.last.colr", claim=""))],
            1,
        )
        reply = proposer.send(repair, briefing)
    assert "x.last.colr" in endpoint.requests[1].prompt and "no such column" in endpoint.requests[1].prompt
    assert proposer.repair(repair, reply, [Problem("no")], 1) is None


def test_no_hypothesis_is_lost_to_an_endpoint_that_often_fails(briefing):
    names = [f"h{number}" for number in range(20)]
    with ScriptedEndpoint(flaky([answer((name, CODE)) for name in names], 0.3)) as endpoint:
        proposer = EndpointProposer("some-model", endpoint.url, QUICK)
        [request] = proposer.requests(briefing)
        found = [p.name for _ in names for p in parse(request, proposer.send(request, briefing).text)[0]]
    assert found == names and len(endpoint.requests) > len(names)
