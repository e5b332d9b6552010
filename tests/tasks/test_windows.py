"""Outcomes from a later window of the events."""

import pandas as pd
import pytest

import agent
from agent.engine.options import RunOptions
from agent.errors import UserError
from tests.support.tables import orders, search

EVENTS = orders()
CUT = EVENTS.timestamp.max() - pd.Timedelta(days=90)
BEFORE, AFTER = EVENTS[EVENTS.timestamp <= CUT], EVENTS[EVENTS.timestamp > CUT]


def loaded(outcome, events=EVENTS):
    return RunOptions.of(events, outcome=outcome, proposer="search").load()


def column(population, name):
    cells = population.histories.user_columns[name]
    return [cells.values[code] for code in cells.codes]


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        ("churn:90d", lambda later: "no" if len(later) else "yes"),
        ("spend:90d", lambda later: later.sum()),
        ("count(*):90d", len),
        ("sum(price * 2)", lambda later: 2 * later.sum()),
        ("count(*) FILTER (price > 5) > 1:90d", lambda later: str((later > 5).sum() > 1).lower()),
    ],
)
def test_the_outcome_comes_from_the_window(outcome, expected):
    dataset, later = loaded(outcome), dict(list(AFTER.groupby("user_id").price))
    population = dataset.population
    wanted = [expected(later.get(user, AFTER.price[:0])) for user in population.user_ids]
    assert [
        type(w)(population.item_ids[n]) if isinstance(w, str) else float(population.item_ids[n])
        for n, w in zip(dataset.outcomes.item, wanted, strict=True)
    ] == wanted


def test_histories_and_their_summaries_end_at_the_cut():
    population = loaded("churn:90d").population
    users = BEFORE.groupby("user_id")
    assert len(population.histories.time) == len(BEFORE)
    assert column(population, "value") == users.price.sum()[population.user_ids].tolist()
    assert (
        column(population, "recency") == (CUT - users.timestamp.max()).dt.days[population.user_ids].tolist()
    )
    assert {"frequency", "recency_trend", "frequency_trend", "value_trend"} < set(
        population.histories.user_columns
    )


@pytest.mark.parametrize(
    ("outcome", "events", "words"),
    [
        ("churn:500d", EVENTS, "shorter than the window"),
        ("churn:soon", EVENTS, "churn:90d"),
        ("price:90d", EVENTS, "churn:90d"),
        ("spend:90d", EVENTS.drop(columns="price"), "prices or amounts"),
    ],
)
def test_an_outcome_that_the_log_cannot_give_gets_a_clear_error(outcome, events, words):
    with pytest.raises(UserError, match=words):
        loaded(outcome, events)


def test_churn_is_explained_beyond_recency_and_predicted_from_the_whole_log(tmp_path):
    run = search(tmp_path, events=EVENTS, outcome="churn:90d")
    new, known = run.findings[0], [finding for finding in run.findings if finding.known]
    assert "gift card" in new.headline and " leave, against " in new.headline and not new.known
    assert run.findings[-1].known and "time away in days" in known[0].headline
    assert set(run.finished.known) == {"recency", "frequency", "value"}
    assert run.finished.fit.with_findings > run.finished.fit.without_findings + 0.05
    assert agent.replay_run(tmp_path, EVENTS).seal == run.seal
    predicted = agent.apply_run(run, EVENTS, quiet=True).predictions().set_index("user_id")
    behind = predicted.index[predicted.patterns.str.contains(run.findings[0].name)]
    gifted = set(EVENTS.user_id[EVENTS.item_id == "gift card"])
    assert len(predicted) == 1500 and set(behind) in (gifted, set(predicted.index) - gifted)


def test_a_summary_of_the_history_is_no_leak_however_well_it_predicts():
    stays = set(BEFORE.groupby("user_id").item_id.nunique().loc[lambda n: n > n.median()].index)
    later = pd.DataFrame({"user_id": sorted(stays), "item_id": "x", "timestamp": EVENTS.timestamp.max()})
    population = loaded("churn:90d", pd.concat([BEFORE, later.assign(price=1.0)])).population
    assert "variety" in population.histories.user_columns


def test_findings_that_everyone_knows_are_not_said_to_add_to_that(tmp_path):
    code = 'def in_scope(x):\n    return x.recency >= 100\n\n\ndef apply(x):\n    return outcomes.of("yes")\n'
    run = agent.run(EVENTS, outcome="churn:90d", hypotheses={"away": code}, out=tmp_path, quiet=True)
    assert [finding.known for finding in run.findings] == [True]
    page = (tmp_path / "report.html").read_text()
    assert "None is news" in page and "what is known:" not in page


def test_hypotheses_keep_the_history(tmp_path):
    code = (
        'def in_scope(x):\n    return x.history[0].item == "gift card" and x.last.price > 0\n\n'
        "def apply(x):\n    return outcomes.at_most(0)\n"
    )
    run = agent.run(EVENTS, outcome="spend:90d", hypotheses={"gifted": code}, out=tmp_path, quiet=True)
    assert run.patterns[0].certified and run.findings
