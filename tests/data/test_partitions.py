"""Logs that are too large to hold. The limit is lowered, so that a small one is."""

import os
import re
import shutil
import subprocess
import sys
from collections import namedtuple
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import agent
from agent import UserError
from agent.data.load import load
from agent.data.options import DataOptions, Sources
from agent.data.places import RESERVE
from agent.data.scratch import Scratch
from agent.tasks.next_items.further import everyone_before
from tests.support.months import RULES, Shop
from tests.support.runs import completed, patterns_of

QUIET = {"quiet": True, "report": False}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr("agent.data.limits.MAX_HELD_EVENTS", 20_000)
    monkeypatch.setattr("agent.data.buckets.PIECE_ROWS", 9000)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A file for each month. One rule is too weak for the sample alone."""
    folder, shop = tmp_path_factory.mktemp("large"), Shop(6000)
    (folder / "events").mkdir()
    for number in range(5):
        shop.month(same_kind=2, regional=1.3).to_parquet(folder / "events" / f"{number}.parquet")
    shop.items.to_csv(folder / "items.csv", index=False)
    shop.users.to_csv(folder / "users.csv", index=False)
    return {"events": folder / "events", "items": folder / "items.csv", "users": folder / "users.csv"}


def certify(shop, out, **options):
    return agent.run(**shop, hypotheses=RULES, holdout="basket", out=out, **QUIET | options)


def rows_of(log):
    frame = {
        "user": pd.Index(log.user_ids).repeat(pd.Series(log.offsets).diff()[1:]),
        "time": log.events.time,
    }
    return pd.DataFrame(frame | {"item": pd.Index(log.item_ids)[log.item]})


@pytest.mark.parametrize("name", ["all.csv", "all.csv.gz", "all.jsonl", "all.parquet"])
def test_each_user_is_whole_in_one_partition_whatever_the_format(shop, tmp_path, name):
    events = (
        pd.read_parquet(shop["events"]).assign(note='two\nlines, "quoted"').sample(frac=1, random_state=0)
    )
    events["user_id"] = events.user_id.str[3:] + pd.Series([".0", ""] * (len(events) // 2), events.index)
    if name.endswith("jsonl"):
        events.to_json(tmp_path / name, orient="records", lines=True, date_format="iso")
    else:
        (events.to_parquet if name.endswith("parquet") else events.to_csv)(tmp_path / name, index=False)
    sample, whole = (load(Sources(tmp_path / name), DataOptions(as_is=steps)) for steps in ([], ["sampling"]))
    logs = [sample, *map(sample.rest.log, sample.rest.numbers)]
    assert len(logs) > 3 and len(sample.item) <= 20_000
    assert sorted(user for log in logs for user in log.user_ids) == whole.user_ids
    parts = pd.concat(map(rows_of, logs)).sort_values(["user", "time"], ignore_index=True)
    pd.testing.assert_frame_equal(parts, rows_of(whole))


def test_the_reserve_goes_on_in_the_partitions_and_everyone_gets_recommendations(shop, tmp_path):
    run = certify(shop, tmp_path / "run")
    regional = next(pattern for pattern in run.patterns if pattern.name == "regional")
    assert regional.support > run.started.users / 4 and run.findings[0].name == "same_kind"
    assert "90,000 rows read" in run.started.provenance.reading.account()[0]
    assert agent.replay_run(run.path, workers=1).seal == run.seal
    applied, users = agent.apply_run(run, quiet=True), set(pd.read_parquet(shop["events"]).user_id)
    top = applied.recommendations(1)
    assert sorted(top.user_id) == sorted(users)
    scored = applied.scores(top[["user_id", "item_id"]].iloc[::50])
    assert scored.score.tolist() == pytest.approx(top.score[::50].tolist())


def test_an_outcome_is_predicted_for_everyone(shop, tmp_path):
    run = agent.run(**shop, outcome="churn:30d", proposer="search", rounds=1, out=tmp_path / "run", **QUIET)
    predicted = agent.apply_run(run, quiet=True).predictions()
    assert sorted(predicted.user_id) == sorted(set(pd.read_parquet(shop["events"]).user_id))


def test_a_change_outside_the_sample_changes_the_hash(shop, tmp_path):
    log, events = load(Sources(shop["events"]), DataOptions()), pd.read_parquet(shop["events"])
    events.loc[events.user_id == log.rest.log(1).user_ids[0], "item_id"] = "i0"
    events.to_parquet(tmp_path / "changed.parquet")
    assert load(Sources(tmp_path / "changed.parquet"), DataOptions()).digest != log.digest


def test_a_derived_item_column_is_the_same_in_every_partition(shop):
    items = pd.read_csv(shop["items"]).assign(price=5000)
    options = DataOptions(derive=["price=price/100"], where="price >= 20")
    sample = load(Sources(shop["events"], items), options)
    logs = [sample, *map(sample.rest.log, sample.rest.numbers)]
    assert sum(len(log.item) for log in logs) == len(rows_of_whole(shop["events"]))


def rows_of_whole(source):
    return rows_of(load(Sources(source), DataOptions(as_is=["sampling"])))


@pytest.mark.parametrize("ending", ["\n", "\r"])
def test_partitions_of_a_few_rows_read_as_the_sample_does(tmp_path, monkeypatch, ending):
    """Some have no described user, no reserve, no day over 12, or a word among their numbers."""
    monkeypatch.setattr("agent.data.limits.MAX_HELD_EVENTS", 300)
    monkeypatch.setattr("agent.data.partitions.LATER_SHARE", 0.01)

    def write(odd_users):
        rows = [
            f"{user}{',0' * (n % 2)};i{(user + n) % 7};{n + (1 if user in odd_users else 13)}/03/2024;"
            + ("gratis" if user in odd_users and not n else f"{(user * n) % 5},25")
            for user in range(1000, 1130)
            for n in range(3)
        ]
        (tmp_path / "log.csv").write_text(ending.join(["user;item;time;paid", *rows]), newline="")
        return load(Sources(tmp_path / "log.csv"), DataOptions())

    held = write(()).user_ids
    write({*range(1000, 1130)} - {*map(int, held)})
    log = load(Sources(tmp_path / "log.csv", users=pd.DataFrame({"user": held, "age": 30})), DataOptions())
    assert None in [log.rest.log(number, RESERVE) for number in log.rest.numbers]
    sample, others = everyone_before(log, None)
    later = list(others())
    assert sum(len(each.user_ids) for each in (sample, *later)) == 130
    for histories in (each.histories for each in later):
        paid = histories.event_columns["paid"]
        assert np.count_nonzero(paid.codes) == 2 * len(histories) and paid.values[-1] % 1 == 0.25
        assert set(pd.to_datetime(histories.time, unit="us").month) == {3}


def test_one_file_shows_its_progress_and_an_interrupt_ends_it(shop, tmp_path):
    pd.read_parquet(shop["events"]).to_csv(tmp_path / "all.csv", index=False)
    code = f"""
import os, signal, sys, time
import agent.data.buckets, agent.data.limits, agent.terminal
agent.data.limits.MAX_HELD_EVENTS, agent.data.buckets.PIECE_ROWS = 20_000, 2000
def told(message):
    print(message)
    if message.endswith(" 20%"):
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(1)
agent.terminal.progress = told
import agent.cli.main
sys.argv[1:] = ["discover", "--proposer", "search", "--events", {str(tmp_path / "all.csv")!r}]
sys.exit(agent.cli.main.main())
"""
    (temporary := tmp_path / "tmp").mkdir()
    environment = os.environ | {"TMPDIR": str(temporary)}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 130 and "20%" in done.stdout and "40%" not in done.stdout, done
    assert not list(temporary.iterdir())


def test_an_error_in_a_later_piece_leads_to_its_line(shop, tmp_path):
    lines = pd.read_parquet(shop["events"]).to_csv(index=False).splitlines()
    lines[69_999] += ",one,too,many"
    (tmp_path / "all.csv").write_text("\n".join(lines))
    with pytest.raises(UserError) as raised:
        load(Sources(tmp_path / "all.csv"), DataOptions())
    numbers = re.findall(r"(?:Line: |Add )([\d,]+)", str(raised.value))
    assert sum(int(number.replace(",", "")) for number in numbers) == 70_000


def test_a_cluster_partitions_the_files_and_gives_the_same(shop, tmp_path):
    local = certify(shop, tmp_path / "a" / "run")
    with LocalCluster(
        n_workers=2, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as dask:
        shared = certify(shop, tmp_path / "b" / "run", cluster=dask.scheduler_address)
    assert patterns_of(shared.path) == patterns_of(local.path)
    assert not list(shared.path.glob("*spool*"))


def test_a_full_disk_is_refused_first(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    with pytest.raises(UserError, match=r"needs about .* GB .* NXN_CACHE_DIR"):
        certify(shop, tmp_path / "run")


def test_temporary_files_go_at_exit_or_at_the_next_start(tmp_path):
    code = (
        f"import os, pathlib, agent.data.scratch as s; x = s.Scratch(pathlib.Path({str(tmp_path)!r}), 'p-')"
    )
    completed("-c", code + "; (x.path / 'rows').touch(); raise SystemExit(1)")
    assert not list(tmp_path.iterdir())
    completed("-c", code + "; (x.path / 'rows').touch(); os._exit(9)")
    assert list(tmp_path.glob("*/rows"))
    with closing(Scratch(tmp_path, "p-")) as live, closing(Scratch(tmp_path, "p-")):
        assert live.path.exists() and not list(tmp_path.glob("*/rows"))
