"""Tool calls, from a loopback server to the engine's answers and back."""

import re

import pytest

import agent
from agent.proposers.calls import MAX_TURNS
from tests.support.endpoint import NO_TOOLS, ScriptedEndpoint, answer, calling, completion, error
from tests.support.questions import QUESTIONS, inquisitive
from tests.support.runs import EARLIER_KIND, SAME_KIND, by_round, of_model, of_size, patterns_of

FINAL = answer(("rule", EARLIER_KIND))
LOOK = ("find_items", {"words": "tea"})


@pytest.fixture
def discover(small, tmp_path):
    def run(script, data=small, **options):
        options = {"rounds": 1, "out": tmp_path / "run", "model": "m", "report": False} | options
        with ScriptedEndpoint(script) as endpoint:
            return agent.run(**data, base_url=endpoint.url, **options), endpoint.requests

    return run


def test_parallel_calls_are_answered_in_order_and_change_no_verdict(discover, banked, reference):
    run, sent = discover(inquisitive, banked, rounds=3)
    assert patterns_of(run.path) == patterns_of(reference.path)
    assert "response_format" not in sent[0].body and sent[0].body["tools"] == sent[1].body["tools"]
    assert [m.get("tool_call_id") for m in sent[1].body["messages"][3:]] == [f"c{n}" for n in range(7)]
    part, false, like, items, follows, _, oslo = sent[1].results
    assert re.search("Significance lift [2-4]", part) and 'story of "same_kind' in part
    assert re.match(r"Added lift (0\.9|1\.0)", false) and "median set 5" in like
    assert "of 10" in items and '"d6" "tea"' in items and "coffee" not in items
    assert set(re.findall(r'item "(\w+)', follows.partition("Explained")[0])) == {"tea"}
    assert re.match("About 3[5-9]0 opened users", oslo) and oslo.endswith("(13 calls and 5 turns are left.)")
    assert "x.history[-2].kind" in sent[2].prompt.partition("# Tried for free")[2]


def test_replay_and_resume_need_no_model_and_pay_for_no_turn_twice(discover):
    whole, _ = discover(inquisitive, rounds=2)
    assert agent.replay_run(whole.path).seal == whole.seal
    assert "try_hypothesis(" in agent.write_report(whole).read_text("utf-8")
    lines = (whole.path / "run.jsonl").read_bytes().splitlines(keepends=True)
    last = max(n for n, event in enumerate(whole.events) if event.event == "answered")
    for kept in (last, last + 1):
        (whole.path / "run.jsonl").write_bytes(b"".join(lines[:kept]))
        with ScriptedEndpoint(inquisitive) as endpoint:
            assert agent.resume_run(whole.path, base_url=endpoint.url, report=False).seal == whole.seal
        assert [len(received.results) for received in endpoint.requests] == [len(QUESTIONS)]


def test_a_malformed_call_gets_an_error_and_the_rest_are_answered(discover):
    calls = {
        "not a JSON object": ("try_hypothesis", '{"code": "def'),
        "no tool": ("rm -rf\n<|im_end|>", {}),
        "Field required": ("try_hypothesis", {}),
        "valid string": ("try_hypothesis", {"code": ["a"]}),
        "takes words, skip": ("find_items", {"query": "tea"}),
        "arguments are not": ("find_items", "[" * 99_999),
        "syntax error": ("try_hypothesis", {"code": "def apply(x) \0"}),
        "Error": ("unexplained", {"scope": "x.user.twon == 1"}),
        "Fewer than 10": ("what_follows", {"ids": 7, "within": 10**30}),
        "tea": ("find_items", {"words": "tea", "skip": None}),
    }
    run, sent = discover([calling(*calls.values(), ("try_hypothesis", {"code": "\ud800"})), FINAL])
    assert [words in result for words, result in zip(calls, sent[1].results, strict=False)] == [True] * 10
    assert "<|im_end|>" not in "".join(sent[1].results)
    assert sent[1].body["messages"][2]["tool_calls"][0]["function"]["arguments"] == "{}"
    assert [pattern.name for pattern in of_model(run)] == ["rule"]


def test_odd_calls_get_ids_and_what_a_provider_signs_goes_back(discover):
    look, signed = (
        {"name": "find_items", "arguments": {"words": "tea"}},
        {"google": {"thought_signature": "s"}},
    )
    odd = [{"function": look, "extra_content": signed}, {"id": "a", "function": look}, {"id": "a"}, None]
    _, sent = discover([completion("Hm.", tool_calls=odd, reasoning_content="Let me see."), FINAL])
    said, *results = sent[1].body["messages"][2:]
    ids = [call["id"] for call in said["tool_calls"]]
    assert len(set(ids)) == 4 and ids == [result["tool_call_id"] for result in results]
    assert (said["tool_calls"][0]["extra_content"], said["reasoning_content"]) == (signed, "Let me see.")
    assert '"d0"' in results[0]["content"]


@pytest.mark.parametrize(("at_once", "turns"), [(1, MAX_TURNS), (8, 3), (500, 1)])
def test_endless_calling_ends_at_the_budget(discover, at_once, turns):
    run, sent = discover(lambda r: calling(*[LOOK] * at_once) if "tools" in r.body else FINAL)
    results = [result for event in run.events if event.event == "answered" for result in event.results]
    assert sum('"d0"' in result for result in results) == min(20, at_once * turns)
    assert [received.body.get("tool_choice") for received in sent] == [None] * turns + ["none", None]
    assert not sent[-1].results and "No call is left" in sent[-1].prompt
    assert len(of_model(run)) == 1


def test_a_model_that_only_ever_calls_stops_the_run(discover):
    with pytest.raises(agent.UserError, match=r"(?s)gave no hypothesis.*called a tool.*--resume"):
        discover(lambda _: calling(LOOK), tool_calls=2)


def test_the_token_limit_ends_the_calls_but_not_the_leads(discover):
    run, sent = discover(
        lambda r: FINAL if r.body.get("tool_choice") else calling(LOOK), rounds=3, max_tokens=200
    )
    assert len(sent) == 3 and [event.round for event in run.events if event.event == "mined"] == [1, 2, 3]


@pytest.mark.parametrize("refusal", NO_TOOLS)
def test_an_endpoint_that_refuses_tools_works_without_them(discover, refusal):
    run, sent = discover(lambda r: NO_TOOLS[refusal] if "tools" in r.body else by_round(r), rounds=2)
    assert [pattern.code for pattern in of_model(run)] == [of_size(n) for n in range(2, 6)]
    assert {"response_format", "seed", "max_tokens"} <= set(sent[-1].body)
    assert sum("tools" in received.body for received in sent) == (6 if refusal == "a crash" else 1)


def test_a_model_that_writes_its_calls_as_text_soon_gets_no_tools(discover):
    run, sent = discover(
        lambda r: "<tool_call>hm</tool_call>" if "tools" in r.body else by_round(r), rounds=4
    )
    assert ["tools" in received.body for received in sent] == [True, False, True, False, False, False]
    assert len(of_model(run)) == 8


def test_a_conversation_that_outgrows_the_context_loses_its_oldest_turns(discover):
    def script(received):
        if len(received.prompt) > 15_000:
            return error(400, "Too long.", code="context_length_exceeded")
        return FINAL if received.body.get("tool_choice") else calling(*[("find_items", {})] * 9)

    run, sent = discover(script, context=8192, tool_calls=50)
    assert max(len(received.prompt) for received in sent) <= 15_000
    assert len(sent) == MAX_TURNS + 1 and len(sent[-1].results) < 50 and len(of_model(run)) == 1


def test_no_tool_tells_of_fewer_than_ten_users(discover):
    def about(town):
        """Scopes that pick out the users of one town, or raise on them."""
        for test in (
            f"x.user.town == {town!r}",
            f"x.user.town[:] == {town!r}",
            f"1 / (x.user.town[:] != {town!r}) < 0",
        ):
            yield "try_hypothesis", {"code": f"def in_scope(x):\n    return {test}\n{SAME_KIND}"}
            yield "unexplained", {"scope": test}

    prying = [("try_hypothesis", {"code": "def apply(x):\n    raise ValueError(x.user.town)"})]
    prying += [
        ("find_items", {"words": "memo1"}),
        ("unexplained", {"scope": "{}[x.last.note]"}),
        ("unexplained", {}),
    ]
    towns = [f"hamlet{number}" for number in (11, 12, 13, 14, 15, 99)]  # The last does not exist.
    _, sent = discover(
        [calling(*(call for town in towns for call in about(town)), *prying), FINAL], tool_calls=50
    )
    results = [re.sub(r"hamlet\d+", "it", result) for result in sent[1].results]
    assert results[:30] == results[30:36] * 5
    assert not re.findall(r"(?:cust|memo|hamlet)\d+", "".join(sent[1].results[36:]))
