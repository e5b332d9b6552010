"""Whole runs on tables."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

import agent
from agent.data.options import DataOptions
from agent.engine.ledger import schedule_for
from agent.tasks.rows.table import load_table
from tests.support.endpoint import ScriptedEndpoint, answer, calling
from tests.support.runs import events_of, patterns_of
from tests.support.tables import NEW_MONTHLY, customers, finding_for, new_monthly, search

TABLE = customers()
RATIO = (
    "def in_scope(x):\n    return x.debt > 0.95 * x.income\n\ndef apply(x):\n    return outcomes.of('1')\n"
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    TABLE.to_csv(folder / "t.csv", index=False)
    return search(folder / "run", table=folder / "t.csv", outcome="churn")


def test_search_finds_a_pair_a_blank_and_a_word_and_nothing_else(run):
    rules = new_monthly(TABLE), TABLE.age.isna(), TABLE.note.str.contains("refund")
    assert all(finding_for(run, TABLE, rows) for rows in rules) and len(run.findings) == 3


def test_a_finding_reads_as_people_say_it(run):
    rows, leave = TABLE.age.isna(), TABLE.churn == "yes"
    assert finding_for(run, TABLE, rows).headline == (
        f"Customers whose age is blank: {leave[rows].mean():.0%} leave, "
        f"against {leave.mean():.0%} overall ({rows.sum()} customers)."
    )


def test_it_replays_and_resumes(run, tmp_path):
    assert agent.replay_run(run.path).seal == run.seal
    copy = shutil.copytree(run.path, tmp_path / "copy")
    lines = (copy / "run.jsonl").read_bytes().splitlines(keepends=True)
    (copy / "run.jsonl").write_bytes(b"".join(lines[: len(lines) // 2]))
    assert agent.resume_run(copy, quiet=True).seal == run.seal
    assert patterns_of(copy) == patterns_of(run.path)


def test_predictions_for_new_rows_are_calibrated_and_keep_their_order(run, nxn):
    new = customers(6000, seed=1)
    new.drop(columns="churn").to_csv("new.csv", index=False)
    assert nxn("predict", run.path, "--table", "new.csv", "--out", "p.csv").returncode == 0
    predicted = pd.read_csv("p.csv")
    assert predicted.row.tolist() == list(range(6000))
    right = (predicted.prediction == new.churn).groupby(predicted.probability)
    assert all(abs(hits.mean() - chance) < 0.1 for chance, hits in right if len(hits) > 300)


def test_members_are_listed_by_their_own_ids(run, nxn):
    assert nxn("export", run.path, "members", "--out", "m.csv").returncode == 0
    members, name = pd.read_csv("m.csv"), finding_for(run, TABLE, TABLE.age.isna()).name
    assert set(members.user_id[members.pattern == name]) == set(TABLE.customer_id[TABLE.age.isna()])


@pytest.mark.parametrize(
    ("words", "message"), [(["recommend"], "nxn predict"), (["predict", "--table", "few.csv"], "lacks")]
)
def test_what_cannot_be_applied_gets_a_clear_error(run, nxn, words, message):
    TABLE[["plan", "tenure"]].to_csv("few.csv", index=False)
    done = nxn(words[0], run.path, *words[1:])
    assert done.returncode and message in done.stderr


def test_shuffled_outcomes_give_no_finding_and_the_base_rate(tmp_path):
    table = TABLE.assign(churn=np.random.default_rng(0).permutation(TABLE.churn))
    run = search(tmp_path, table=table, outcome="churn")
    predicted = agent.apply_run(run, table=table, quiet=True).predictions()
    assert not run.findings
    assert np.allclose(predicted.probability, (table.churn == "no").mean(), atol=0.01)


def test_a_rule_that_lowers_a_rate_counts(tmp_path):
    safe = (TABLE.plan == "family") & (TABLE.tenure >= 10)
    leaves = np.random.default_rng(1).random(len(TABLE)) < np.where(safe, 0.03, 0.35)  # TABLE has seed 0.
    table = TABLE.assign(churn=np.where(leaves, "yes", "no"))
    finding = finding_for(search(tmp_path, table=table, outcome="churn"), table, safe)
    assert finding.rate < 0.1 < 0.25 < finding.overall_rate and " leave, " in finding.headline


def test_two_columns_that_matter_only_together_are_found(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice(["a", "b"], (1600, 20)), columns=[f"g{n}" for n in range(20)])
    table["ill"] = (table.g3 == table.g11) ^ (rng.random(1600) < 0.2)
    run = search(tmp_path, table=table, outcome="ill")
    assert run.findings and all(set(re.findall(r"x\.(\w+)", f.code)) == {"g3", "g11"} for f in run.findings)


def test_a_number_is_explained_and_predicted_by_its_mean(tmp_path):
    mean = np.where(new_monthly(TABLE), 80, 20)
    table = TABLE.drop(columns="churn").assign(bill=np.random.default_rng(0).gamma(4, mean / 4).round(2))
    run = search(tmp_path, table=table, outcome="bill")
    assert "with a mean of" in finding_for(run, table, new_monthly(table)).headline and len(run.findings) == 1
    predicted = agent.apply_run(run, table=table, quiet=True).predictions().prediction
    assert np.median(np.abs(predicted / mean - 1)) < 0.1 and abs(predicted[mean == 80].mean() - 80) < 8


def test_the_outcome_may_be_a_value_that_the_row_holds(tmp_path):
    rng, colours = np.random.default_rng(0), ["red", "blue", "green", "black", "white"]
    table = pd.DataFrame(rng.choice(colours, (900, 3)), columns=["hat", "shirt", "bag"])
    table["shoe"] = np.where(rng.random(900) < 0.6, table.shirt, rng.choice(colours, 900))
    [finding] = search(tmp_path, table=table, outcome="shoe").findings
    assert "outcomes.of(x.shirt)" in finding.code and finding.kind == "personal"


def test_own_hypotheses_are_certified_from_the_command(nxn, tmp_path):
    TABLE.to_csv("t.csv", index=False)
    (tmp_path / "new.py").write_text(NEW_MONTHLY)
    (tmp_path / "idle.py").write_text(
        NEW_MONTHLY.replace('x.plan == "monthly" and x.tenure < 12', 'x.joined < "2021"')
    )
    (tmp_path / "peek.py").write_text(NEW_MONTHLY.replace('x.plan == "monthly"', 'x.churn == "yes"'))
    done = nxn(
        "certify", "new.py", "idle.py", "peek.py", "--table", "t.csv", "--outcome", "churn", "--out", "r"
    )
    run = agent.load_run("r")
    assert [f.name for f in run.findings] == [p.name for p in run.certified] == ["new"]
    assert run.patterns[2].verdict == "invalid" and "leave, against" in done.stdout


def debts(rows=3000):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"income": rng.lognormal(8, 1.5, rows).round()})
    table["debt"] = (table.income * rng.uniform(0.7, 1.05, rows)).round()
    return table.assign(late=(rng.random(rows) < np.where(table.debt > 0.95 * table.income, 0.6, 0.1)) * 1)


def asking(received):
    if received.results:
        return answer(("indebted", RATIO, "People who owe about what they earn pay late."))
    return calling(
        ("try_hypothesis", {"code": RATIO}), ("unexplained", {}), ("unexplained", {"scope": "x.debt > 99"})
    )


def with_model(table, out):
    with ScriptedEndpoint(asking) as endpoint:
        model = {"model": "m", "base_url": endpoint.url, "rounds": 1, "report": False, "quiet": True}
        return agent.run(table=table, outcome="late", out=out, **model), endpoint.requests


def test_an_endpoint_uses_its_tools_and_finds_what_the_grammar_cannot_say(tmp_path):
    run, requests = with_model(debts(), tmp_path)
    assert [tool["function"]["name"] for tool in requests[0].body["tools"]] == [
        "try_hypothesis",
        "unexplained",
    ]
    assert len(requests[1].results) == 3 and not any(
        r.startswith(("Error", "Invalid")) for r in requests[1].results
    )
    [finding] = run.findings
    assert finding.name == "indebted" and finding.rate > 0.5
    assert agent.replay_run(tmp_path, table=debts()).seal == run.seal


def test_sealed_outcomes_change_nothing_before_they_open(tmp_path):
    def until_opened(table, name):
        requests = with_model(table, tmp_path / name / "run")[1]
        events = events_of(tmp_path / name / "run")
        last = [event["event"] for event in events].index("judged")
        return events[1:last], events[last], [request.body for request in requests]

    table = debts(2000)
    units = load_table(table, DataOptions(outcome="late")).population
    incomes, owed = (units.histories.user_columns[name] for name in ("income", "debt"))
    opened = {
        (incomes.values[incomes.codes[n]], owed.values[owed.codes[n]])
        for n in units.ranked[: schedule_for(units, 1).open]
    }
    sealed = np.array([pair not in opened for pair in zip(table.income, table.debt, strict=True)])
    sealed &= ~table.duplicated(["income", "debt"], keep=False)
    other = table.copy()
    other.loc[sealed, "late"] = np.random.default_rng(0).permutation(table.late[sealed])
    (before, judged, sent), (other_before, other_judged, other_sent) = (
        until_opened(*case) for case in ((table, "real"), (other, "shuffled"))
    )
    assert (before, sent) == (other_before, other_sent) and judged != other_judged
