"""Prompts and reply tokens that a server will not take, and answers in parts."""

from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from agent.errors import UserError
from agent.log.dialogue import Reply
from agent.log.patterns import Pattern
from agent.proposers.base import Problem
from agent.proposers.endpoint.chat import RetryPolicy
from agent.proposers.endpoint.proposer import EndpointProposer
from certifier.reasons import Reason
from tests.support.endpoint import (
    FILTERED,
    TOO_LONG,
    TOO_MANY_TOKENS,
    ScriptedEndpoint,
    answer,
    completion,
    error,
)
from tests.support.runs import SAME_KIND

GOOD = answer(("kind", SAME_KIND))
DRAFT = answer(("draft", SAME_KIND))
FIELDS = {"response_format", "seed", "max_tokens"}
EARLIER = Pattern(
    name="old", code="x = 1  # rude" * 20, claim="", round=1, verdict="invalid", why=Reason("invalid")
)


@pytest.fixture
def full(briefing):
    return replace(briefing, goal="Sell cases", earlier=(EARLIER,) * 40, wanted=5)


@pytest.fixture
def serving(full):
    @contextmanager
    def serve(script, earlier=40, **options):
        told = replace(full, earlier=(EARLIER,) * earlier)
        with (
            ScriptedEndpoint(script) as endpoint,
            closing(
                EndpointProposer("m", endpoint.url, RetryPolicy(first_wait=0.001), **options)
            ) as proposer,
        ):
            yield lambda: proposer.send(proposer.requests(told)[0], told), endpoint.requests

    return serve


@pytest.mark.parametrize(
    "content",
    [
        [{"type": "thinking", "thinking": [{"type": "text", "text": DRAFT}]}, {"type": "text", "text": GOOD}],
        [{"type": "reasoning", "text": DRAFT}, {"type": "output_text", "text": GOOD}],
        [{"text": GOOD[:9]}, None, GOOD[9:]],
        {"type": "text", "text": {"value": GOOD}},
    ],
)
def test_content_in_parts_is_joined_without_its_reasoning(serving, content):
    with serving([completion(content)]) as (ask, _):
        assert ask().text == GOOD


@pytest.mark.parametrize("word", ["rude", "acme", "Sell cases"])
@pytest.mark.parametrize("refusal", FILTERED)
def test_what_a_filter_objects_to_is_left_out_and_no_field_is_lost(serving, refusal, word):
    with serving(lambda r: FILTERED[refusal] if word in r.prompt else GOOD) as (ask, sent):
        reply = ask()
        logged = ["\n".join(message.content for message in prompt) for prompt in reply.prompts]
        assert logged == list(dict.fromkeys(received.prompt for received in sent))
        assert reply.text == ask().text == GOOD
    assert set(sent[-1].body) >= FIELDS


@pytest.mark.parametrize("refusal", TOO_LONG)
def test_a_long_prompt_is_shortened_and_stays_so(serving, refusal):
    with serving(lambda r: TOO_LONG[refusal] if len(r.prompt) > 6000 else GOOD) as (ask, sent):
        first, second = ask(), ask()
    assert (first.text, second.text, second.faults) == (GOOD, GOOD, ())
    assert sent[-1].prompt == sent[-2].prompt and set(sent[-1].body) >= FIELDS


def test_a_request_that_is_skipped_teaches_nothing(serving):
    script = [TOO_LONG["openai"]]
    with serving(lambda _: script[0]) as (ask, sent):
        assert ask().refused
        script[0] = GOOD
        assert ask().text == GOOD
    assert sent[-1].body == sent[0].body


@pytest.mark.parametrize("chosen", [None, 16_384])
@pytest.mark.parametrize("refusal", TOO_MANY_TOKENS)
def test_fewer_reply_tokens_are_asked_for_when_the_server_says_so(serving, refusal, chosen):
    def script(received):
        return TOO_MANY_TOKENS[refusal] if received.body["max_tokens"] > 600 else GOOD

    with serving(script, reply_tokens=chosen) as (ask, _):
        assert (ask().text, ask().faults) == (GOOD, ())


@pytest.mark.parametrize(
    ("refusal", "words"), [(TOO_MANY_TOKENS["openrouter"], "Add credit"), (error(400), "Check --base-url")]
)
def test_a_refusal_that_nothing_cures_stops_the_run(serving, refusal, words):
    with serving(lambda _: refusal) as (ask, _), pytest.raises(UserError, match=words):
        ask()


def test_a_rate_limit_is_waited_out_with_the_same_request(serving):
    limit = error(429, "Rate limit reached on tokens per minute: Limit 6000, Used 5034, Requested 1443.")
    with serving([limit, GOOD]) as (ask, sent):
        ask()
    assert sent[0].body == sent[1].body


def test_reply_tokens_grow_to_what_a_reasoning_model_needs_and_the_server_allows(serving):
    def script(received):
        if received.body["max_tokens"] > 6000:
            return TOO_MANY_TOKENS["openrouter"]
        return GOOD if received.body["max_tokens"] > 5400 else completion(None, "length")

    with serving(script) as (ask, _):
        assert (ask().text, ask().faults) == (GOOD, ())
    with serving(script, reply_tokens=500) as (ask, sent):
        assert "--reply-tokens" in ask().faults[-1]
    assert {received.body["max_tokens"] for received in sent} == {500}


def test_no_seed_is_repeated_after_a_bad_answer_and_every_request_fits_4096_tokens(full):
    profile = replace(full.profile, columns=full.profile.columns * 50)
    wide = replace(full, profile=profile, goal="goal " * 200)
    with (
        ScriptedEndpoint(lambda _: "No.") as endpoint,
        closing(EndpointProposer("m", endpoint.url, context=4096)) as proposer,
    ):
        [request] = proposer.requests(wide)
        proposer.send(request, wide)
        proposer.send(proposer.repair(request, Reply(text="x" * 9999), [Problem("y" * 999)] * 9, 5), wide)
    assert len({received.body["seed"] for received in endpoint.requests}) == len(endpoint.requests) == 8
    assert endpoint.requests[-1].is_repair
    for received in endpoint.requests:
        assert len(received.prompt.encode()) / 2.5 + received.body["max_tokens"] <= 4096


def cutting_at(tokens):
    """A server that reads the end of a long prompt, and says nothing."""
    return lambda sent: completion(GOOD, usage={"prompt_tokens": min(len(sent.prompt) // 3, tokens)})


@pytest.mark.parametrize("tokens", [2048, 4095, 6000, 8192])
def test_a_silent_cut_is_noticed_and_its_answer_is_not_used(serving, tokens):
    with serving(cutting_at(tokens), earlier=160) as (ask, sent):
        first, second = ask(), ask()
    assert "cut the prompt" in first.faults[0] and not second.faults
    assert [len(received.prompt) / 3 < tokens for received in sent] == [False, True, True]


def test_a_slight_cut_is_noticed_at_a_usual_size(serving):
    with serving(cutting_at(8192), earlier=80) as (ask, sent):
        ask()
    assert [len(received.prompt) / 3 / 8192 // 1 for received in sent] == [1, 0]


def test_ollama_is_never_sent_more_than_it_holds(full):
    with (
        ScriptedEndpoint(cutting_at(4096)) as endpoint,
        closing(EndpointProposer("m", endpoint.url)) as proposer,
    ):
        for loaded in ([], [{"name": "m:latest", "context_length": 32_768}]):
            endpoint.pages["/api/ps"] = {"models": loaded}
            proposer.send(proposer.requests(full)[0], full)
            endpoint.script = cutting_at(32_768)
    unloaded, loaded = (len(received.prompt) / 3 for received in endpoint.requests)
    assert unloaded < 4096 < loaded


def test_a_context_that_the_refusal_states_is_met_at_once(serving):
    refusal = error(400, "This model's maximum context length is 16385 tokens.")
    with serving(lambda r: refusal if len(r.prompt) > 16_385 * 3 else GOOD, earlier=360) as (ask, sent):
        assert ask().text == GOOD
    assert len(sent) == 2 and len(sent[1].prompt) > 12_000
