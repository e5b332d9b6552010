"""The division of labour between the miner and a model."""

import random

import pandas as pd
import pytest

import agent
from agent.cli.summary import summary
from tests.support.endpoint import ScriptedEndpoint, answer
from tests.support.questions import labelling
from tests.support.runs import as_flags, first, of_model, proposed, saved

FRUIT, TOOLS = ["apple", "pear", "plum", "fig", "lime"], ["saw", "axe", "drill", "file", "vice"]
NAMES = FRUIT + TOOLS + [f"thing{n}" for n in range(50)]
PAUSED = "def in_scope(x):\n    return (x.now - x.history[-2].time).days > 5\n"
FRUIT_AFTER_A_PAUSE = f"{PAUSED}def apply(x):\n    return items.where(name={FRUIT})\n"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Fruit follows a long pause, a tool follows a tool, and the north likes green."""
    rng, events = random.Random(0), [["user_id", "item_id", "timestamp"]]
    colours = [rng.choice(["red", "green", "blue", "grey"]) for _ in range(180)]
    for user in range(2400):
        history, pause = rng.sample(range(180), 5), rng.choice([1, 2, 3, 9])
        lifts = [
            (1 + 3 * (pause > 5 and item % 60 < 5))
            * (1 + 4 * (5 <= history[-1] % 60 < 10 and 5 <= item % 60 < 10))
            * (1 + (user % 3 == 0 and colours[item] == "green"))
            for item in range(180)
        ]
        days = [0, 1, 2, 3, *range(3 + pause, 9 + pause)]
        start, chosen = 1_700_000_000 + rng.randrange(10**7), history + rng.choices(range(180), lifts, k=5)
        events += [[f"u{user}", f"p{i}", start + 86_400 * day] for i, day in zip(chosen, days, strict=True)]
    items = [[f"p{item}", NAMES[item % 60], colours[item], f"s{item % 7}"] for item in range(180)]
    users = [[f"u{user}", ["north", "south", "east"][user % 3]] for user in range(2400)]
    tables = {
        "items": [["item_id", "name", "colour", "shelf"], *items],
        "users": [["user_id", "region"], *users],
    }
    return saved(tmp_path_factory.mktemp("fruit"), tables | {"events": events})


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setattr("agent.engine.enrich.cache_folder", lambda: tmp_path / "cache")


@pytest.fixture
def discover(data, tmp_path):
    def run(script, **options):
        options = {"rounds": 1, "out": tmp_path / "run", "model": "m", "report": False} | options
        with ScriptedEndpoint(script) as endpoint:
            return agent.run(**data, base_url=endpoint.url, **options), endpoint.requests

    return run


def test_a_model_with_nothing_to_add_finds_what_search_finds(discover, data, tmp_path):
    run, sent = discover([], rounds=2)
    alone = agent.run(**data, proposer="search", rounds=2, out=tmp_path / "alone", report=False)
    assert "north_to_green" in [finding.name for finding in run.findings]
    assert {finding.code for finding in run.findings} >= {finding.code for finding in alone.findings}
    assert {pattern.proposed_by for pattern in run.patterns} == {"search"}
    for fact in ("Histories run from 2023-11-1", '" "apple" ', '"north_to_green" misses'):
        assert fact in sent[0].prompt
    assert f"0 of {len(run.findings)} finding" in summary(run)


def test_the_summary_credits_the_model_and_shows_what_its_code_does(discover):
    run, _ = discover([answer(("fruit", FRUIT_AFTER_A_PAUSE, "Fruit sells after a pause."))])
    text = " ".join(summary(run).split())
    assert "Fruit sells after a pause. (the model's wording) About " in text
    assert "came from the model: fruit. It gave 1 hypothesis, and took 120 tokens." in text
    [fruit] = of_model(run)
    assert fruit.examples and all(e.offered.split()[0] in FRUIT and e.users >= 10 for e in fruit.examples)


@pytest.mark.parametrize(
    "personal",
    [
        f"items.where(name={FRUIT}, colour=x.last.colour)",
        f"items.where(name=({FRUIT} * 2)[len(x.last.name) % 5 :][:2])",
    ],
    ids=["a part is left out", "a list is made"],
)
def test_a_rule_that_passes_significance_alone_becomes_a_segment_rule(discover, personal):
    run, _ = discover([answer(("mixed", f"{PAUSED}def apply(x):\n    return {personal}\n"))])
    [split] = [pattern for pattern in run.findings if pattern.derived_from == ("mixed",)]
    assert not of_model(run)[0].certified
    assert (split.kind, split.proposed_by) == ("segment", "model") and split.added_lift > 2
    assert any(name in split.claim for name in FRUIT) and agent.replay_run(run.path).seal == run.seal


def test_empty_sets_and_an_empty_scope_get_the_repair_turn(discover):
    empty = answer(
        ("no_item", "def apply(x):\n    return items.matching('name', 'fruit')"),
        ("nobody", FRUIT_AFTER_A_PAUSE.replace("> 5", "> 500")),
    )
    run, sent = discover([empty, answer(("fruit", FRUIT_AFTER_A_PAUSE))])
    assert "no_item: its set is empty" in sent[1].prompt and "nobody: no opened user" in sent[1].prompt
    assert [pattern.verdict for pattern in of_model(run)] == ["invalid", "invalid", "glocal"]


def sorting(received):
    return labelling(received, lambda name: "Tool" if name in TOOLS else "n/a") or answer()


def test_enrich_says_its_cost_feeds_the_miner_and_travels_with_the_run(nxn, data):
    with ScriptedEndpoint(sorting) as endpoint:
        flags = [*as_flags(data), "--model", "m", "--base-url", endpoint.url, "--rounds", 1, "--enrich"]
        assert "in 3 requests" in nxn("describe", *flags).stdout and not endpoint.requests
        paid, cached = (nxn("discover", *flags, "--out", out) for out in ("paid", "cached"))
    assert paid.stderr.index("60 names from the column name to the model, in 3 requests") < paid.stderr.index(
        "labelling"
    )
    assert len(endpoint.requests) == 3 + 1 + 1 and cached.stderr.count("labelling: cached") == 3
    assert (
        "It reads model-labelled columns: how_warm" in paid.stdout and "1 of 2 findings came" in paid.stdout
    )
    assert "how_warm (model-labelled" in endpoint.requests[-1].prompt
    run = agent.replay_run("cached")
    [finding] = [finding for finding in run.findings if finding.model_labelled]
    newer = pd.DataFrame({"user_id": ["a", "b"], "item_id": ["p5", "p0"], "timestamp": "2024-06-01"})
    applied = agent.apply_run(
        run, newer, users=pd.DataFrame({"user_id": ["a", "b"], "region": "east"}), quiet=True
    )
    ranked = applied.recommendations()
    assert set(ranked.user_id[ranked.patterns == finding.name]) == {"a"}
    assert applied.labels().how_warm.value_counts().to_dict() == {"tool": 15}


@pytest.mark.parametrize(
    "reply",
    [
        answer(),
        '{"columns": {"name": "x", "__class__": "y"}, "labels": {"1": ["a"], "2": 5, "3": [{}, [1]]}}',
    ],
)
def test_labels_that_are_of_no_use_add_no_column_and_stop_nothing(discover, reply):
    run, _ = discover(lambda received: reply if labelling(received) else answer(), enrich=True)
    assert run.findings and "--enrich added no column" in summary(run)


def test_enrich_needs_a_model_and_names(nxn, data):
    assert "needs a model" in nxn("discover", *as_flags(data), "--proposer", "search", "--enrich").stderr
    result = nxn("discover", "--events", data["events"], "--enrich", "--out", "run")
    assert result.returncode == 1 and "Add an items file" in result.stderr and "--resume" not in result.stderr


@pytest.mark.parametrize(
    ("goal", "names", "in_code"),
    [
        ("Which shelves matter? I mean the shelf.", ("shelf",), "shelf"),
        ("Who buys PLUMS next?", ("name plum",), "plum"),
        ("what the people of the east want", ("region east",), "east"),
    ],
)
def test_the_goal_steers_search(data, tmp_path, goal, names, in_code):
    run = agent.run(**data, proposer="search", rounds=3, per_round=2, goal=goal, out=tmp_path, report=False)
    assert first(run, "started").goal_names == names
    assert sum(in_code in pattern.code for pattern in proposed(run)) >= 3
    assert "north_to_green" in [finding.name for finding in run.findings]


def test_a_goal_that_names_nothing_is_said_to_have_no_effect(nxn, data):
    flags = *as_flags(data), "--proposer", "search", "--rounds", 1, "--quiet"
    assert "it has no effect" in nxn("discover", *flags, "--goal", "Make more money").stdout


def test_a_simplified_rule_says_what_it_lacks_of_the_models_words(discover):
    idle = FRUIT_AFTER_A_PAUSE.replace("> 5", "> 5 and x.user.region != 'east'")
    run, _ = discover([answer(("fruit", idle, "Fruit follows a pause, except in the east."))])
    [finding] = [finding for finding in run.findings if finding.derived_from == ("fruit",)]
    assert finding.claim.startswith("Fruit follows")
    assert finding.claim.endswith("the code no longer has `x.user.region != 'east'`.)")
    assert (finding.claim_by, finding.proposed_by) == ("model", "model") and finding.examples
