"""`recommend` and `score` as of a date, and the worth that a run reports."""

import io

import numpy as np
import pandas as pd
import pytest

import agent
from agent.cli.summary import summary
from benchmarks.validity_worlds import rule
from tests.support.logs import save
from tests.support.shops import ITEMS, KIND, regional_taste, shop

END = "2024-05-01"
REGIONAL = {"regional": rule("items.where(kind='k0')", "x.user.region == 'r0'")}


def fashions(region, day, *_):
    """Each month has five hits of its own."""
    return regional_taste(region) ** 1.5 * np.where(np.arange(ITEMS) // 5 == (day - 15) // 30 + 1, 20, 1)


@pytest.fixture(scope="module")
def tables():
    return shop(fashions, users=3000, events=16, days=130, pace=4)


@pytest.fixture(scope="module")
def run(tables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fashions")
    paths = [folder / f"{name}.csv" for name in ("events", "items", "users")]
    for frame, path in zip((tables[0][tables[0].timestamp < END], *tables[1:]), paths, strict=True):
        frame.to_csv(path, index=False)
    return agent.run(*paths, hypotheses=REGIONAL, out=folder / "run", quiet=True, report=False)


@pytest.fixture(scope="module")
def top(run):
    return agent.apply_run(run, quiet=True).recommendations()


def test_users_who_left_long_ago_are_offered_what_sells_at_the_end(tables, top):
    last_seen = tables[0].groupby("user_id").timestamp.max()
    gone = top[top.user_id.isin(last_seen.index[last_seen < "2024-03-12"])]
    number = gone.item_id.str[1:].astype(int)
    assert gone.user_id.nunique() > 50 and (number // 5 == 4).mean() > 0.3 > 10 * (number // 5 == 2).mean()


def test_a_date_gives_what_a_log_that_ends_there_would(run, tables):
    events = tables[0]
    cut = agent.apply_run(run, events[events.timestamp < "2024-03-10"], quiet=True).recommendations()
    pd.testing.assert_frame_equal(agent.apply_run(run, at="2024-03-10", quiet=True).recommendations(), cut)


def test_the_reported_worth_is_what_the_next_week_delivers(run, tables, top):
    events, worth = tables[0], run.finished.worth
    week = events[events.timestamp.between(END, "2024-05-08") & events.user_id.isin(top.user_id)]
    week = week.drop_duplicates(["user_id", "item_id"]).merge(top, how="left")
    assert worth.recall.value == pytest.approx(
        week["rank"].notna().groupby(week.user_id).mean().mean(), rel=0.2
    )
    assert worth.ndcg_gain.low > 0 and worth.ndcg.value > worth.backtest.bestsellers.ndcg.value
    assert "The findings improve recommendations" in summary(run)


def test_findings_that_add_nothing_to_the_ranker_are_said_to(tmp_path):
    """The rule is about items that are too rare to reach anyone's top ten."""
    rare = np.where(KIND == 0, 0.05, 1)
    tables = shop(lambda region, *_: rare * regional_taste(region), users=2400, days=100)
    run = agent.run(*tables, hypotheses=REGIONAL, out=tmp_path, quiet=True, report=False)
    assert run.findings and "do not clearly improve recommendations" in summary(run)


def test_scores_agree_with_recommendations_and_keep_every_row_in_order(run, top):
    sample = top.sample(300, random_state=0)
    odd = pd.DataFrame({"user_id": ["nobody", sample.user_id.iloc[0], "nobody"], "item_id": ["i0", "x", "x"]})
    pairs = pd.concat([odd[:1], sample, odd[1:], sample[:1]])[["item_id", "user_id"]]
    scored = agent.apply_run(run, quiet=True).scores(pairs)
    assert (
        scored.item_id.tolist() == pairs.item_id.tolist()
        and scored.user_id.tolist() == pairs.user_id.tolist()
    )
    assert scored.unknown.tolist() == ["user", *[""] * 300, "item", "user and item", ""]
    assert scored.score.isna().tolist() == (scored.unknown != "").tolist()
    known = scored[1:301]
    assert known.score.tolist() == pytest.approx(sample.score.tolist())
    assert known.patterns.tolist() == sample.patterns.tolist()
    assert ((known.log_weight > 1) == (known.patterns == "regional")).all() and known.log_weight.any()


def test_the_score_command_counts_what_it_does_not_know(run, nxn, tmp_path):
    pairs = save(tmp_path / "pairs.csv", [["User ID", "Item ID"], ["u1", "i0"], ["", ""], ["=1+1", "i0"]])
    result = nxn("score", run.path, "--pairs", pairs)
    assert "Scored 1 of 2 pairs. 1 have an unknown user and 0 an unknown item" in result.stderr
    assert pd.read_csv(io.StringIO(result.stdout)).user_id.tolist() == ["u1", "'=1+1"]
    for flags, message in (
        ((), "--pairs FILE"),
        (("--pairs", pairs, "--out", pairs), "part of the data"),
        (("--pairs", pairs, "--at", "soon"), "Write YYYY-MM-DD"),
        (("--pairs", pairs, "--at", "2020-01-01"), "the log begins at 2024-01-0"),
        (("--pairs", save(tmp_path / "one.csv", [["user_id", "n"], ["u1", "2"]])), "user_id and item_id"),
    ):
        result = nxn("score", run.path, *flags)
        assert result.returncode == 1 and message in result.stderr
