"""Running again, watching, and going on."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import agent
from agent import UserError
from agent.data.options import DataOptions, Sources
from agent.engine.ledger import schedule_for
from agent.tasks.next_items.population import load_dataset
from tests.support.months import RULES, Shop
from tests.support.runs import events_of, patterns_of

QUIET = {"quiet": True, "report": False}
STRONG = {"same_kind": 3, "regional": 4}
OTHER = {"other": 'def in_scope(x):\n    return x.user.region == "r0"\n\n\n' + RULES["same_kind"]}


def save(frame, path):
    frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """Three months and a run on them. In the two months after, only `same_kind` is left."""
    folder, shop = tmp_path_factory.mktemp("exports"), Shop(1000)
    frames = {"first": shop.months(3, **STRONG), "items": shop.items, "users": shop.users}
    frames |= {name: shop.month(same_kind=3) for name in ("april", "may")}
    frames["whole"] = pd.concat([frames["first"], frames["april"]])
    files = {name: save(frame, folder / f"{name}.csv") for name, frame in frames.items()}
    tables = files["first"], files["items"], files["users"]
    agent.run(*tables, hypotheses=RULES, holdout="basket", out=folder / "runs" / "one", **QUIET)
    return files | {"tables": tables, "run": folder / "runs" / "one"}


@pytest.fixture
def run(exports, tmp_path):
    return shutil.copytree(exports["run"], tmp_path / "runs" / "one")


def statuses(watched):
    return {finding.name: finding.status for finding in watched}


def test_certify_gives_the_same_result_at_every_seed(exports, run):
    again = agent.run(
        *exports["tables"], hypotheses=RULES, holdout="basket", seed=7, out=run.parent / "two", **QUIET
    )
    assert patterns_of(again.path) == patterns_of(run)
    assert again.compared.runs == 1


def test_a_user_keeps_their_place_when_the_log_grows_or_is_filtered(exports):
    def opened(events, **options):
        population = load_dataset(Sources(events), DataOptions(**options)).population
        first = set(population.ranked[: schedule_for(population, 1).open].tolist())
        return {user: number in first for number, user in enumerate(population.user_ids)}

    whole = opened(exports["whole"])
    for part in (opened(exports["first"]), opened(exports["whole"], where="item_id < 'i5'")):
        assert part and part.items() <= whole.items()


def test_a_second_run_keeps_new_code_out_from_under_the_guarantee(exports, run, nxn, tmp_path):
    (tmp_path / "other.py").write_text(OTHER["other"])
    flags = "--events", exports["whole"], "--items", exports["items"], "--users", exports["users"]
    said = nxn("certify", "other.py", *flags, "--out", run.parent / "two").stdout
    assert "Not fresh, and outside the 5%" in said and "run 2 on these users" in said and "--continue" in said
    assert not any(
        row["fresh"] for row in json.loads(patterns_of(run.parent / "two")) if row["name"] == "other"
    )
    assert "not fresh" in (run.parent / "two" / "report.html").read_text()
    assert "s0u" not in (run.parent / "two" / "run.jsonl").read_text()
    shutil.rmtree(run)
    assert agent.replay_run(run.parent / "two").compared


def test_other_users_with_the_same_ids_are_no_second_run(exports, run):
    shop = Shop(1000, seed=1)
    log, users = (frame.replace("^s1", "s0", regex=True) for frame in (shop.months(3, **STRONG), shop.users))
    assert not agent.run(log, shop.items, users, hypotheses=OTHER, out=run.parent / "two", **QUIET).compared


def test_watch_tells_what_holds_from_what_faded_and_recommend_follows(exports, run, nxn):
    log = (run / "run.jsonl").read_bytes()
    assert "regional" in set(agent.apply_run(run, quiet=True).members().pattern)
    first = nxn("watch", run, "--events", exports["april"], "--json")
    rows = {row["name"]: row for row in json.loads(first.stdout)}
    assert (first.returncode, rows["same_kind"]["status"], rows["regional"]["status"]) == (
        0,
        "holds",
        "faded",
    )
    assert rows["regional"]["lift_now"] < 1.3 < 2 < rows["regional"]["lift_then"]
    assert rows["same_kind"]["lift_now"] == pytest.approx(rows["same_kind"]["lift_then"], rel=0.25)
    again = nxn("watch", run, "--events", exports["whole"], "--json", "--fail-on-faded")
    assert (again.returncode, again.stdout) == (3, first.stdout) and "Nothing is new" in again.stderr
    assert set(agent.apply_run(run, quiet=True).recommendations(3).patterns) <= {"", "same_kind"}
    assert "Timeline" in (run / "report.html").read_text() and (run / "run.jsonl").read_bytes() == log


def test_the_whole_log_and_the_new_period_give_the_same(exports, run):
    twin = shutil.copytree(run, run.parent / "twin")
    assert agent.watch_run(run, exports["april"], **QUIET) == agent.watch_run(twin, exports["whole"], **QUIET)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda log: log.drop(index=100), "History was rewritten"),
        (
            lambda log: log.assign(item_id=log.item_id.where(log.index != 100, "i119")),
            "History was rewritten",
        ),
        (lambda log: log.head(9000), "Nothing is new"),
    ],
)
def test_a_changed_or_stale_log_gets_a_clear_message(exports, run, change, words):
    with pytest.raises(UserError, match=words):
        agent.continue_run(run, change(pd.read_csv(exports["whole"])), proposer="search", **QUIET)
    assert [path.name for path in run.parent.iterdir()] == ["one"]


def test_an_export_that_does_not_join_the_earlier_files_is_refused(exports, run, tmp_path):
    april = pd.read_csv(exports["april"], parse_dates=["timestamp"])
    april["timestamp"] = april.timestamp.dt.strftime("%d/%m/%Y %H:%M:%S")
    with pytest.raises(UserError, match="does not read as one log with the earlier files"):
        agent.watch_run(run, save(april, tmp_path / "april.csv"), **QUIET)


def test_a_changed_column_is_named(exports, run):
    users = pd.read_csv(exports["users"])
    for changed in (users.drop(columns="region"), users.assign(region=np.arange(len(users)) % 4 + 0.5)):
        with pytest.raises(UserError, match=r"column has changed.*region"):
            agent.watch_run(run, exports["april"], users=changed, **QUIET)


def test_one_event_with_a_mistyped_year_does_not_hide_the_next_export(exports, tmp_path):
    stray = pd.DataFrame({"user_id": ["s0u1"], "item_id": ["i1"], "timestamp": ["2042-01-01 00:00:00"]})
    first, whole = (pd.concat([pd.read_csv(exports[name]), stray]) for name in ("first", "whole"))
    tables = exports["tables"][1:]
    run = agent.run(first, *tables, hypotheses=RULES, out=tmp_path / "run", **QUIET)
    assert statuses(agent.watch_run(run, whole, *tables, **QUIET))["same_kind"] == "holds"


def test_a_study_goes_on_replays_and_resumes(exports, run, nxn):
    before, two = (run / "run.jsonl").read_bytes(), run.parent / "two"
    nxn("watch", run, "--events", exports["april"])
    said = nxn(
        "discover",
        "--continue",
        run,
        "--events",
        exports["april"],
        "--proposer",
        "search",
        "--rounds",
        1,
        "--out",
        two,
    )
    assert "Step 2 of a study" in said.stdout, said.stderr
    step = agent.replay_run(two)
    assert [finding.name for finding in step.findings_in_use] == ["same_kind"] and len(step.findings) == 2
    assert all(pattern.fresh for pattern in step.patterns) and (run / "run.jsonl").read_bytes() == before
    assert step.started.schedule.reserve <= 1000
    patterns, lines = patterns_of(two), (two / "run.jsonl").read_bytes().splitlines(keepends=True)
    (two / "run.jsonl").write_bytes(b"".join(lines[:3]))
    assert patterns_of(agent.resume_run(two, **QUIET).path) == patterns and len(events_of(two)) == len(lines)
    assert statuses(agent.watch_run(two, exports["may"], **QUIET)) == {
        "same_kind": "holds",
        "regional": "faded",
    }
    assert agent.continue_run(run, exports["whole"], hypotheses=OTHER, **QUIET).compared.first == "two"


def test_evidence_gathers_until_a_weak_rule_is_certified_and_alpha_is_spent_once(tmp_path):
    shop, rule = Shop(400, seed=3), {"same_kind": RULES["same_kind"]}
    log, tables = shop.months(2, same_kind=1.4), (shop.items, shop.users)
    run = agent.run(log, *tables, hypotheses=rule, holdout="basket", out=tmp_path / "0", **QUIET)
    assert not run.certified
    for step in range(1, 7):
        log = pd.concat([log, shop.month(same_kind=1.4)])
        false = {"false": RULES["regional"].replace("k0", f"k{step}")}
        run = agent.continue_run(run, log, *tables, hypotheses=false, out=tmp_path / str(step), **QUIET)
        assert sum(pattern.alpha_share or 0 for pattern in run.patterns) <= 1
    assert [pattern.name for pattern in run.certified] == ["same_kind"]


def customers(first, count, effect):
    rng = np.random.default_rng(first)
    plan, age = rng.integers(3, size=count), rng.integers(18, 80, size=count)
    leaves = rng.random(count) < 0.15 + effect * (plan == 0) + 0.4 * (age > 65)
    cells = {"plan": np.array(["a", "b", "c"])[plan], "age": age, "left": np.where(leaves, "yes", "no")}
    return pd.DataFrame({"customer_id": np.arange(first, first + count)} | cells)


@pytest.mark.parametrize("export", ["new rows", "appended", "shuffled"])
def test_a_table_is_watched_on_its_new_rows(tmp_path, export):
    old, new = customers(0, 1500, 0.4), customers(1500, 1500, 0)
    source = 'def in_scope(x):\n    return {}\n\n\ndef apply(x):\n    return outcomes.of("yes")\n'
    rules = {"plan": source.format('x.plan == "a"'), "age": source.format("x.age > 65")}
    run = agent.run(
        table=save(old, tmp_path / "old.csv"), outcome="left", hypotheses=rules, out=tmp_path / "one", **QUIET
    )
    both = pd.concat([old, new])
    newer = {"new rows": new, "appended": both, "shuffled": both.sample(frac=1, random_state=0)}[export]
    newer = save(newer, tmp_path / "new.csv")
    watched = agent.watch_run(run, table=newer, **QUIET)
    assert statuses(watched) == {"plan": "faded", "age": "holds"} and run.looks[0].units == 1500
    assert agent.watch_run(run, table=newer, **QUIET) == watched
    predicted = agent.apply_run(run, table=new, quiet=True).predictions()
    assert set(predicted.patterns) == {"", "age"}
    step = agent.continue_run(run, table=newer, proposer="search", rounds=1, **QUIET)
    assert agent.replay_run(step.path).started.schedule.open == 1500
    with pytest.raises(UserError, match="rewritten"):
        agent.continue_run(step, table=both.assign(left=both.left.to_numpy()[::-1]), **QUIET)


def test_a_window_outcome_waits_for_a_whole_new_window(exports, tmp_path):
    options = {"outcome": "churn:25d", "proposer": "search", "rounds": 1}
    run = agent.run(*exports["tables"], out=tmp_path / "one", **options, **QUIET)
    april = pd.read_csv(exports["april"]).sort_values("timestamp")
    with pytest.raises(UserError, match="needs 25d"):
        agent.continue_run(run, april.head(900), **QUIET)
    step = agent.continue_run(run, exports["april"], **QUIET)
    assert step.started.schedule.open == run.started.users < step.started.schedule.reserve


def test_old_rows_of_a_table_never_pass_as_new(tmp_path):
    old, new = (customers(first, 1500, 0.4).drop(columns="customer_id") for first in (0, 1500))
    run = agent.run(
        table=save(old, tmp_path / "old.csv"),
        outcome="left",
        proposer="search",
        rounds=1,
        out=tmp_path / "one",
        **QUIET,
    )
    with pytest.raises(UserError, match="seems to repeat"):
        agent.continue_run(run, table=save(old[100:], tmp_path / "less.csv"), **QUIET)
    with pytest.raises(UserError, match="Nothing is new"):
        agent.continue_run(
            run, table=save(old.astype({"age": float})[::-1], tmp_path / "floats.csv"), **QUIET
        )
    wider = save(pd.concat([new, old]).assign(town=np.resize(["x", "y"], 3000)), tmp_path / "wider.csv")
    assert agent.continue_run(run, table=wider, **QUIET).started.schedule.reserve == 1500
    with pytest.raises(UserError, match="earlier table is gone"):
        agent.watch_run(run, table=save(new, tmp_path / "old.csv"), **QUIET)


def test_an_export_that_overlaps_the_last_counts_each_event_once(exports, tmp_path):
    first, whole = (pd.read_csv(exports[name]).assign(status=name) for name in ("first", "whole"))
    run = agent.run(
        save(first, tmp_path / "a.csv"),
        *exports["tables"][1:],
        hypotheses=RULES,
        out=tmp_path / "one",
        **QUIET,
    )
    step = agent.continue_run(run, save(whole[6000:], tmp_path / "b.csv"), hypotheses=OTHER, **QUIET)
    assert (
        agent.replay_run(step.path).started.provenance.reading.losses["rows that an earlier export had"]
        == 3000
    )


def test_a_rare_nested_key_of_a_table_stays_out_of_the_log(tmp_path):
    rows = customers(0, 300, 0.4).to_dict("records")
    rows[7]["gift"] = {"Ann Lee": 1}
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    agent.run(
        table=tmp_path / "t.jsonl", outcome="left", proposer="search", rounds=1, out=tmp_path / "run", **QUIET
    )
    assert "Ann Lee" not in (tmp_path / "run" / "run.jsonl").read_text()
