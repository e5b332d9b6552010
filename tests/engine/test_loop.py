"""The loop with a scripted endpoint, and with a real model."""

import re
import shlex
from collections import Counter

import pytest

import agent
from tests.support.endpoint import (
    FILTERED,
    FINAL,
    Response,
    ScriptedEndpoint,
    answer,
    completion,
    error,
    flaky,
)
from tests.support.runs import SAME_KIND, as_flags, by_round, of_model, of_size, patterns_of, round_of

KEY = "sk-test-4f9c1e7b2a6d"
TOP_OF_KIND = "def apply(x):\n    return items.where(kind=x.last.kind).top(7)\n"
"""True, and no lead."""


@pytest.fixture
def discover(small, tmp_path):
    def run(endpoint, data=small, **options):
        options = {"rounds": 1, "out": tmp_path / "run", "model": "m", "report": False} | options
        return agent.run(**data, base_url=endpoint.url, **options)

    return run


def by_name(run):
    return {pattern.name: pattern for pattern in run.patterns}


def test_invalid_hypotheses_get_one_repair_turn_and_the_run_goes_on(discover):
    first = answer(
        ("syntax", "def apply(x) oops"),
        ("literal", 'def apply(x):\n    return items.where(kind="cofee")'),
        ("column", "def apply(x):\n    return items.where(knid=x.last.kind)"),
        ("good", of_size(7)),
    )
    repaired = answer(("fixed", TOP_OF_KIND), ("still_bad", "def apply(x):\n    return 3"))
    with ScriptedEndpoint([first, repaired]) as endpoint:
        patterns = by_name(discover(endpoint))
    assert [received.is_repair for received in endpoint.requests] == [False, True]
    for name, hint in (("syntax", "line 1"), ("literal", "did you mean 'coffee'"), ("column", "kind")):
        assert patterns[name].verdict == "invalid"
        assert hint in patterns[name].reason
        assert hint in endpoint.requests[1].body["messages"][-1]["content"]
    assert (patterns["fixed"].verdict, patterns["still_bad"].verdict) == ("unit-specific", "invalid")


def test_duplicates_and_extras_earn_no_second_certificate(discover):
    reply = answer(
        ("rule", TOP_OF_KIND),
        ("rule", "# The same.\n" + TOP_OF_KIND),
        ("reworded", "def apply(x):\n    return items.where(kind=[x.history[-1].kind]).top(7)"),
        ("over_budget", of_size(0)),
    )
    with ScriptedEndpoint([reply]) as endpoint:
        verdicts = {p.name: p.verdict for p in of_model(discover(endpoint, per_round=3))}
    assert verdicts == {"rule": "unit-specific", "rule_2": "duplicate", "reworded": "duplicate"}


def test_raising_on_over_one_percent_of_users_is_invalid(discover, banked):
    def raising(share):
        return f"def in_scope(x):\n    return 1 / (int(x.last.note[4:]) % {share}) > 0\n{SAME_KIND}"

    with ScriptedEndpoint([answer(("often", raising(25)), ("rarely", raising(250)))]) as endpoint:
        often, rarely = of_model(discover(endpoint, banked))
    assert often.verdict == "invalid" and "ZeroDivisionError" in often.reason
    assert rarely.verdict == "unit-specific" and 0 < rarely.raised_share <= 0.01


def test_a_prompt_carries_earlier_verdicts_with_their_reasons(reference):
    judged = next(event for event in reference.events if event.event == "judged")
    second = next(event for event in reference.events if event.event == "asked" and event.round == 2)
    prompt = second.requests[0].messages[-1].content
    for name, judgement in ((name, judged.judgements[name]) for name in ("a1", "b1")):
        assert re.search(f"{name}.: {judgement.standing.verdict}", prompt)
        assert judgement.standing.reason[:40] in prompt


def test_twenty_rounds_with_faulty_answers_lose_no_hypothesis(discover):
    with ScriptedEndpoint(flaky(by_round, 0.3)) as endpoint:
        run = discover(endpoint, rounds=20, per_round=2)
    assert len(endpoint.requests) > 23
    assert [pattern.code for pattern in of_model(run)] == [of_size(n) for n in range(2, 42)]
    assert run.finished


@pytest.mark.parametrize("fault", FINAL)
def test_a_final_error_stops_at_once_with_the_resume_command(nxn, small, fault):
    with ScriptedEndpoint([FINAL[fault]]) as endpoint:
        result = nxn("discover", *as_flags(small), "--model", "m", "--base-url", endpoint.url, "--out", "a b")
    assert (result.returncode, len(endpoint.requests), result.stderr.count("error:")) == (1, 1, 1)
    assert result.stderr.endswith("nxn discover --resume 'a b'\n")


def test_a_misspelt_model_can_be_put_right_on_resume(nxn, small):
    def script(received):
        return by_round(received) if received.body["model"] == "right" else FINAL["unknown model"]

    with ScriptedEndpoint(script) as endpoint:
        failed = nxn("discover", *as_flags(small | {"model": "wrong", "base_url": endpoint.url, "rounds": 1}))
        resume = shlex.split(failed.stderr.rpartition("with: nxn")[2])
        assert nxn(*resume, "--model", "right").returncode == 0
    assert agent.replay_run(resume[-1]).started.settings.model == "right"
    assert "cannot change" in nxn(*resume, "--model", "another").stderr


def test_a_dead_endpoint_then_a_resume_pays_for_no_reply_twice(discover, tmp_path):
    """Each round is three requests. In round 2 the first fails for good, and the others are answered."""
    paid, dead_seeds = Counter(), set()

    def script(received):
        if received.body["seed"] in dead_seeds:
            return error(503)
        paid[received.body["seed"]] += 1
        return answer(("rule", of_size(received.body["seed"] % 60)))

    with ScriptedEndpoint(script) as endpoint:
        whole = discover(endpoint, rounds=3, per_round=11, out=tmp_path / "whole")
        dead_seeds.add([e for e in whole.events if e.event == "asked"][1].requests[0].seed)
        paid.clear()
        with pytest.raises(agent.UserError, match=r"(?s)Gave up.*--resume"):
            discover(endpoint, rounds=3, per_round=11)
        dead_seeds.clear()
        resumed = agent.resume_run(tmp_path / "run", report=False)
    assert list(paid.values()) == [1] * 9
    assert patterns_of(resumed.path) == patterns_of(whole.path)
    assert agent.replay_run(resumed.path).seal == resumed.seal


def test_the_token_limit_ends_the_proposing_and_still_opens_every_bank(discover, banked):
    with ScriptedEndpoint(by_round) as endpoint:
        run = discover(endpoint, banked, rounds=6, max_tokens=200)
    assert [round_of(received) for received in endpoint.requests] == [1, 2]
    assert run.tokens == 240
    opened = sum(event.users for event in run.events if event.event == "opening")
    assert opened == run.started.users - run.started.schedule.open
    assert run.certified
    assert agent.replay_run(run.path).seal == run.seal


BARREN = {
    "holds no hypothesis": "No idea.",
    "an empty answer": completion([{"type": "thinking", "thinking": []}]),
    "cut off at 32,768": completion("", "length"),
    "content management": FILTERED["azure"],
}


@pytest.mark.parametrize("cause", BARREN)
def test_a_model_that_gives_nothing_stops_the_run_early_and_a_resume_asks_anew(discover, tmp_path, cause):
    with ScriptedEndpoint(lambda _: BARREN[cause]) as endpoint:
        with pytest.raises(agent.UserError, match=f"(?s)gave no hypothesis.*{cause}.*--resume"):
            discover(endpoint, rounds=4)
        assert max(map(round_of, endpoint.requests)) == 3
        assert not {"opening", "finished"} & {e.event for e in agent.load_run(tmp_path / "run").events}
        with pytest.raises(agent.UserError, match="events agree"):
            agent.replay_run(tmp_path / "run")
        endpoint.script = by_round
        run = agent.resume_run(tmp_path / "run", report=False)
    assert run.finished and len(of_model(run)) == 8
    assert agent.replay_run(run.path).seal == run.seal


def test_a_barren_run_takes_another_model_and_still_counts_its_tokens(discover, banked, tmp_path):
    with ScriptedEndpoint(lambda r: by_round(r) if r.body["model"] == "fit" else "No idea.") as endpoint:
        with pytest.raises(agent.UserError, match="--max-tokens is used up"):
            discover(endpoint, banked, rounds=3, max_tokens=100)
        with pytest.raises(agent.UserError, match="--max-tokens is used up"):
            agent.resume_run(tmp_path / "run", model="fit")
        assert len(endpoint.requests) == 4
        run = agent.resume_run(tmp_path / "run", max_tokens=500, reply_tokens=777, report=False)
    assert [received.body["max_tokens"] for received in endpoint.requests] == [4000, 900, 900, 900, 777]
    assert run.certified and agent.replay_run(run.path).seal == run.seal and run.lost_tokens == 480


def test_a_round_that_is_refused_in_every_form_is_skipped(discover):
    with ScriptedEndpoint(lambda r: FILTERED["openai"] if round_of(r) == 1 else by_round(r)) as endpoint:
        run = discover(endpoint, rounds=2)
    assert [pattern.name for pattern in of_model(run)] == ["a2", "b2"]
    assert [e.reply.refused for e in run.events if e.event == "replied"] == [True, False]
    assert not any(received.is_repair for received in endpoint.requests)
    assert agent.replay_run(run.path).seal == run.seal


def test_a_silent_endpoint_is_given_up_after_the_timeout_flag(discover):
    with (
        ScriptedEndpoint(lambda _: Response(hang=True)) as endpoint,
        pytest.raises(agent.UserError, match=r"after 0\.05 s.*--timeout"),
    ):
        discover(endpoint, timeout=0.05)


def test_no_key_reaches_a_file_or_a_message(nxn, small, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    script = [error(500, f"Key {KEY}"), answer((KEY, f"# {KEY}\n{SAME_KIND}")), error(401, f"Bad key {KEY}")]
    with ScriptedEndpoint(script) as endpoint:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{endpoint.url}?token=query-secret")
        stopped = nxn("discover", *as_flags(small), "--model", "m", "--rounds", 2, "--out", "run")
        resumed = nxn("discover", "--resume", "run")
    assert (stopped.returncode, resumed.returncode) == (1, 0)
    assert endpoint.requests[-1].headers["authorization"] == f"Bearer {KEY}"
    assert endpoint.requests[-1].path.endswith("query-secret")
    files = [path.read_text("latin-1") for path in (tmp_path / "run").iterdir()]
    for text in (stopped.stdout, stopped.stderr, resumed.stdout, resumed.stderr, *files):
        assert KEY not in text and "query-secret" not in text


def test_a_log_alone_cannot_send_the_key_to_another_machine(nxn, small, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ScriptedEndpoint([error(401)]) as endpoint:
        nxn("discover", *as_flags(small), "--model", "m", "--base-url", endpoint.url, "--out", "run")
        # Only the usual loopback names are trusted, so this address stands for another machine.
        log = tmp_path / "run" / "run.jsonl"
        log.write_text(log.read_text().splitlines()[0].replace("127.0.0.1", "127.0.0.2") + "\n")
        refused = nxn("discover", "--resume", "run")
    assert refused.returncode == 1
    assert "add --base-url http://127.0.0.2" in refused.stderr


def test_no_user_id_or_rare_value_reaches_a_prompt(discover):
    bodies = [
        "return {}[x.user.town]",
        "raise ValueError(x.user.town)",
        "return items.where(kind=int(x.last.note))",
        "return getattr(x.last, x.last.note)",
        "return items.where(**{x.last.note: 1})",
        "return x.user.town",
        "return items.of([x.last.note])",
        "raise type(x.last.note, (Exception,), {})()",
        "return items.all().top(x.user.town)",
        "return items.all() if x.user.town == 'hamlet' else items.none()",
        "return items.all() if x.last.note == 'memo' else items.none()",
    ]
    replies = [answer(("h", f"def apply(x):\n    {body}")) for body in bodies]
    with ScriptedEndpoint(lambda r: answer() if r.is_repair else replies[round_of(r) % 11]) as endpoint:
        run = discover(endpoint, rounds=12, per_round=1)
    assert sum(pattern.verdict == "invalid" for pattern in run.patterns) >= 10
    assert "KeyError" in of_model(run)[-2].reason and "ValueError" in of_model(run)[0].reason
    prompts = "\n".join(received.prompt for received in endpoint.requests)
    assert "Oslo" in prompts
    assert not re.findall(r"(?:cust|memo|hamlet)\d+", prompts)


def test_a_real_model_proposes_valid_rules_and_a_key_alone_selects_no_endpoint(small, tmp_path, monkeypatch):
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with ScriptedEndpoint() as endpoint:
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
        run = agent.run(**small, proposer="embedded", model=model, rounds=1, out=tmp_path, report=False)
    assert not endpoint.requests
    assert run.tokens > 0
    assert [pattern.verdict != "invalid" for pattern in of_model(run)] == [True, True]
    assert agent.replay_run(tmp_path).seal == run.seal
