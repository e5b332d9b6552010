import ast
import csv
import json

import pandas as pd
import pytest

import agent
from agent import UserError
from agent.data.shop import planted_shop
from tests.support.planted import HYPOTHESES, REAL
from tests.support.runs import proposed


@pytest.fixture(scope="module")
def applied(finished):
    return agent.apply_run(finished, quiet=True)


@pytest.fixture(scope="module")
def newer(shop):
    """A log that ends on a phone for one user, and in December for another."""
    items = shop[1]
    phone, tea = (items[items.category == category].iloc[0] for category in ("phone", "tea"))
    rows = [
        ("ann", phone.item_id, "2026-03-01"),
        ("bob", tea.item_id, "2026-12-05"),
        ("cy", tea.item_id, "2026-04-01"),
    ]
    cases = items[(items.category == "case") & (items.brand == phone.brand)]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"]), set(cases.item_id)


def test_every_user_gets_distinct_items_in_order(applied):
    frame = applied.recommendations(top=5)
    assert list(frame) == ["user_id", "item_id", "rank", "score", "patterns"]
    assert frame["rank"].tolist() == [1, 2, 3, 4, 5] * 2399
    assert not frame.duplicated(["user_id", "item_id"]).any()
    assert frame.groupby("user_id").score.diff().max() < 1e-6


def test_findings_apply_to_a_newer_log(finished, newer):
    events, cases = newer
    applied = agent.apply_run(finished, events, users="", quiet=True)
    assert applied.members().to_numpy().tolist() == [["ann", "../=cases"], ["bob", "+holiday"]]
    features = applied.features(limit=10).set_index("user_id")
    assert set(features.item_id["ann"]) == cases
    assert features.whole_set["ann"].all()
    assert features.whole_set["bob"].tolist() == [False] * 10
    ranked = applied.recommendations().set_index("user_id")
    assert set(ranked[ranked.patterns == "../=cases"].item_id["ann"]) == cases
    # For a user who is long gone, a season goes by the date of ranking.
    assert "+holiday" in set(ranked.patterns["cy"])
    spring = agent.apply_run(finished, events, users="", at="2026-05-01", quiet=True).recommendations()
    assert set(spring.user_id) == {"ann", "cy"} and set(spring.patterns[spring.user_id == "cy"]) == {""}


def test_csv_cells_are_no_formulas_and_parquet_is_exact(applied, tmp_path):
    applied.write("recommendations", tmp_path / "top.csv", 3)
    applied.write("recommendations", tmp_path / "top.parquet", 3)
    frame = applied.recommendations(3)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "top.parquet"), frame)
    rows = list(csv.reader((tmp_path / "top.csv").read_text().splitlines()))[1:]
    assert [row[0] for row in rows] == ["'" + user for user in frame.user_id]
    assert "'+holiday" in {row[4] for row in rows}
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row)


def test_a_trace_shows_a_history_and_the_outcome_that_was_hit(applied, tmp_path):
    applied.write("traces", tmp_path / "traces.jsonl")
    traces = [json.loads(line) for line in (tmp_path / "traces.jsonl").read_text().splitlines()]
    assert len(traces) == len(applied.traces())
    cases = [trace for trace in traces if trace["pattern"] == "../=cases"]
    assert len(cases) > 40
    for trace in cases:
        last = trace["history"][-1]
        assert last["category"] == "phone"
        assert {(hit["category"], hit["brand"]) for hit in trace["hits"]} == {("case", last["brand"])}
        assert {hit["item"] for hit in trace["hits"]} <= set(trace["outcome"])


def test_hypothesis_files_are_safe_and_certify_on_new_users(finished, applied, tmp_path):
    files = applied.hypothesis_files(tmp_path / "found")
    assert sorted(path.name[3:] for path in (tmp_path / "found").iterdir()) == ["cases.py", "holiday.py"]
    trees = {ast.dump(ast.parse(path.read_bytes())) for path in files}
    assert trees == {ast.dump(ast.parse(finding.code)) for finding in finished.findings}
    again = agent.run(
        *planted_shop(5, 2000), hypotheses=files, out=tmp_path / "run", quiet=True, report=False
    )
    assert [pattern.certified for pattern in proposed(again)] == [True, True]
    files[0].write_text("# edited")
    with pytest.raises(UserError, match="holds something else"):
        applied.hypothesis_files(tmp_path / "found")


def test_a_run_with_no_finding_gives_the_baseline(tmp_path):
    shop, code = planted_shop(0, 200), {"top": HYPOTHESES["bestsellers"][0]}
    run = agent.run(*shop, hypotheses=code, where="time > '2020-01-01'", out=tmp_path, quiet=True)
    assert "No finding on" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(UserError, match="Give --where again"):
        agent.apply_run(run, *shop)
    applied = agent.apply_run(run, *shop, where="", quiet=True)
    assert len(applied.recommendations()) == 2000
    assert applied.features().empty and applied.members().empty and applied.traces().empty


def test_a_missing_or_retyped_column_is_named(finished, shop, newer):
    for items in (shop[1].drop(columns="brand"), shop[1].assign(brand=7.5)):
        with pytest.raises(UserError, match=r"cases cannot run on this data.*brand"):
            agent.apply_run(finished, newer[0], items, "", quiet=True).recommendations()


def test_an_unfinished_run_is_refused(cut_short):
    with pytest.raises(UserError, match="--resume"):
        agent.apply_run(cut_short("finished"))


@pytest.mark.parametrize("name", ["../events.csv", "../items.csv", "run.jsonl", "patterns.json", "no/a.csv"])
def test_data_and_the_run_are_never_overwritten(finished, applied, name):
    with pytest.raises(UserError, match="--out"):
        applied.write("members", finished.path / name)


def test_output_may_not_join_a_glob(finished, tmp_path):
    with pytest.raises(UserError, match="would become"):
        agent.apply_run(finished, tmp_path / "*.csv").write("members", tmp_path / "members.csv")


def test_control_characters_reach_neither_the_report_nor_a_csv(tmp_path):
    odd = "\x1b[2J\x07\x9b\u202e\r"
    events, items, users = (table.to_pandas() for table in planted_shop(0, 1000))
    for frame, column in ((events, "item_id"), (items, "item_id"), (events, "user_id"), (users, "user_id")):
        frame[column] = odd + frame[column]
    items[f"title{odd}."] = odd + items["brand"]
    run = agent.run(
        events, items, users, hypotheses={odd: f"# {odd}\n" + REAL["holiday"]}, out=tmp_path, quiet=True
    )
    agent.apply_run(run, events, items, users, quiet=True).write("recommendations", tmp_path / "top.csv", 1)
    for name in ("report.html", "top.csv"):
        text = (tmp_path / name).read_bytes().decode()
        assert r"\x1b[2J" in text and not set(text) & set(odd) - set("[2J")
