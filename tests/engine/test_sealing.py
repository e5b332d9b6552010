"""Nothing that happens before a bank opens depends on the outcomes in it."""

import random

import numpy as np
import pytest

import agent
from agent.data.options import DataOptions, Sources
from agent.data.places import open_from_the_start
from agent.proposers.calls import TOOLS
from agent.tasks.next_items.population import load_dataset
from tests.support.endpoint import ScriptedEndpoint
from tests.support.logs import save
from tests.support.questions import QUESTIONS, inquisitive
from tests.support.runs import HISTORY, KINDS, OUTCOME, WITH_BANKS, drinks, events_of, saved


def with_outcomes_shuffled(tables, users):
    """The users swap their held-out items among themselves."""
    rows = [list(row) for row in tables["events"]]
    for user, donor in zip(users, random.Random(0).sample(users, len(users)), strict=True):
        for n in range(1 + HISTORY, 1 + HISTORY + OUTCOME):
            rows[user * (HISTORY + OUTCOME) + n][1] = tables["events"][donor * (HISTORY + OUTCOME) + n][1]
    return tables | {"events": rows}


@pytest.mark.parametrize(
    ("users", "proposer", "openings"),
    [(300, "endpoint", [0]), (WITH_BANKS, "endpoint", [0, 1, 3]), (WITH_BANKS, "search", [2])],
)
def test_shuffling_sealed_outcomes_changes_nothing_before_they_open(
    tmp_path, monkeypatch, users, proposer, openings
):
    def run(name, tables):
        monkeypatch.setattr("agent.engine.enrich.cache_folder", lambda: tmp_path / name)
        with ScriptedEndpoint(inquisitive) as endpoint:
            model = {"model": "m", "base_url": endpoint.url, "enrich": True} if proposer == "endpoint" else {}
            data = saved(tmp_path / name, tables)
            agent.run(**data, **model, proposer=proposer, rounds=3, out=tmp_path / name / "run", report=False)
        started, *later = events_of(tmp_path / name / "run")
        started["provenance"] |= dict.fromkeys(("time", "sources", "base_url", "extent"))
        return data, [started | {"data_digest": None}, *later], [r.body for r in endpoint.requests]

    tables = drinks(users)
    data, events, sent = run("real", tables)
    if proposer == "endpoint":
        assert {name for name, _ in QUESTIONS} == set(TOOLS) and "how_warm" in str(sent[-1])
        results = next(event["results"] for event in events if event["event"] == "answered")
        assert not [result for result in results if result.startswith(("Error", "Invalid"))]
    ranked = np.argsort(load_dataset(Sources(**data), DataOptions()).population.user_keys).tolist()
    positions = [n for n, event in enumerate(events) if event["event"] == "opening"]
    for opening in openings:
        opened = events[0]["schedule"]["open"] + sum(events[n]["users"] for n in positions[:opening])
        _, other, other_sent = run(f"shuffled{opening}", with_outcomes_shuffled(tables, ranked[opened:]))
        judged = positions[opening] + 1
        assert other[:judged] == events[:judged]
        assert other[judged] != events[judged]
        asked = sum(event["event"] == "replied" for event in events[:judged])
        assert other_sent[:asked] == sent[:asked]


def test_items_that_only_sealed_outcomes_name_leave_no_trace_in_a_prompt(nxn, tmp_path):
    def prompt(name, rows):
        shown = nxn("describe", "--events", save(tmp_path / name, rows), "--model", "m").stdout
        return shown[shown.index("--- system") :]

    header, *events = drinks(600)["events"]
    rows = [[*header, "kind"], *([*row, KINDS[int(row[1][1:]) % 6]] for row in events)]
    keys = load_dataset(Sources(save(tmp_path / "real.csv", rows)), DataOptions()).population.user_keys
    other = [list(row) for row in rows]
    for user in np.argsort(keys)[open_from_the_start(keys) :]:
        other[(user + 1) * (HISTORY + OUTCOME)][1] = f"a{user}"
    real = prompt("real.csv", rows)
    assert "60 items" in real and "same_kind" in real
    assert prompt("other.csv", other) == real
