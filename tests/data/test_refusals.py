"""Input that cannot be read, or could be read in two ways, gets a message with the cause or the remedy."""

import signal
from pathlib import Path

import pandas as pd
import psutil
import pytest

from agent.data.limits import MAX_CELL_CHARACTERS, MAX_COLUMNS, MAX_EVENTS_PER_USER, MAX_LINE_BYTES
from agent.data.options import DataOptions, Sources
from agent.errors import UserError
from tests.support.logs import EVENTS, ITEMS, as_text, cells, changed, read, save, units
from tests.support.runs import spawn

EARLY_DAYS = changed(EVENTS, "timestamp", lambda t: f"{t.day % 12 + 1}/{t.month}/2024 {t:%H:%M}")
THOUSANDS = as_text(changed(EVENTS, "amount", lambda amount: f"1.{int(amount) % 900 + 100}"), ";")

REFUSALS = {
    "No file matches": {"events": Path("no-such-file.csv")},
    "it is empty": {"events": ""},
    "no rows": {"events": EVENTS[:1]},
    "--event-header user,item": {"events": EVENTS[1:]},
    "4 columns, but --event-header has 3": {"events": EVENTS[1:], "event_header": "user,item,time"},
    "'user_id', 'customer_id'.*--user-col": {"events": [[*EVENTS[0][:3], "customer_id"], *EVENTS[1:]]},
    "no column 'sku'.*'item_id'": {"item_col": "sku"},
    "must differ": {"item_col": "user_id"},
    "day-first or --time-format month-first": {"events": EARLY_DAYS},
    "'yesterday'": {"events": [*EVENTS, [1, "0037", "yesterday", 1]]},
    "'2024-02-30'": {"events": [*EVENTS, [1, "0037", "2024-02-30", 1]]},
    "mix of units": {"events": [EVENTS[0], [1, "a", 1700000000, 1], [1, "b", 1700000000000, 1]]},
    "--time-format excel": {"events": changed(EVENTS, "timestamp", lambda time: 45000 + time.day)},
    "with --time-format '%Q'": {"time_format": "%Q"},
    "--decimal comma": {"events": THOUSANDS},
    "lost digits": {"events": changed(EVENTS, "user_id", lambda user: f"{user * 1e9:.5E}")},
    "leading zeros": {"items": changed(ITEMS, "item_id", lambda item: item.lstrip("0"))},
    "No item in the events": {"items": changed(ITEMS, "item_id", "x{}".format)},
    "--item-header": {"items": "85123A,Lamp\nB2,Tea\n"},
    "Line: 38": {"events": [*EVENTS, [1, "0037", "2024-01-01", 1, "one too many"]]},
    "quote in row 37 of the data is never closed": {
        "events": as_text(EVENTS) + '1,"0037,2024-01-01,1\n' + as_text(EVENTS[1:])
    },
    "--encoding": {"items": as_text(ITEMS).encode("latin-1"), "encoding": "utf-8"},
    "continuation byte.*--encoding": {"items": as_text(ITEMS).encode() + b"0999,Caf\xe9,,\n"},
    "Unknown --encoding": {"encoding": "things=cp1252"},
    "nested too deeply|depth": {"where": "(" * 3000 + "true" + ")" * 3000},
    "zip archive": {"events": b"PK\3\4"},
    "Cannot read .*events": {"events": b"PAR1 cut short"},
    "it is a dict": {"events": {"user": [1]}},
    "No user has both": {"holdout": "after:2030-01-01"},
    "No event is left": {"where": "amount < 0"},
    "no column 'cost'": {"where": "cost > 1"},
    "true or false": {"where": "amount"},
    "Use last:N": {"holdout": "last:0"},
    "Give a unit": {"min_gap": "5"},
    "NAME=SQL": {"derive": ["amount * 2"]},
    "Europe/London": {"timezone": "Mars"},
    "1,000 columns": {"events": [row + ["x"] * MAX_COLUMNS for row in EVENTS]},
    "100,000 characters": {"items": [*ITEMS, ["a", "x" * (MAX_CELL_CHARACTERS + 1)]]},
    "line over the limit": {"events": as_text(EVENTS) + "x" * 2 * MAX_LINE_BYTES},
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(tmp_path, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, **REFUSALS[message])


def test_too_many_events_for_one_user(tmp_path):
    events = pd.DataFrame({"user": "robot", "item": "a", "time": range(MAX_EVENTS_PER_USER + 1)})
    with pytest.raises(UserError, match=r"'robot'.*--where"):
        read(tmp_path, events)


def test_files_with_other_columns_are_not_mixed(tmp_path):
    with pytest.raises(UserError, match="same columns"):
        read(tmp_path, (save(tmp_path / "a.csv", EVENTS), save(tmp_path / "b.csv", ITEMS)))


def test_the_remedies_work(tmp_path):
    day_first = read(tmp_path, EARLY_DAYS, time_format="day-first")
    assert units(day_first) == units(read(tmp_path, EARLY_DAYS, time_format="%d/%m/%Y %H:%M"))
    assert units(day_first) != units(read(tmp_path, EARLY_DAYS, time_format="month-first"))
    for decimal, low, high in (("point", 1, 2), ("comma", 1000, 2000)):
        amounts = cells(read(tmp_path, THOUSANDS, decimal=decimal).population.histories.event_columns)[
            "amount"
        ]
        assert low < min(amounts) < max(amounts) < high


@pytest.mark.parametrize(
    "sql",
    [
        "(SELECT content FROM read_text('{folder}/events.csv')) <> ''",
        "true; COPY (SELECT 1) TO '{folder}/written'",
        "true) FROM t; COPY (SELECT 1) TO '{folder}/written'; SELECT (true",
        "true FROM read_csv('{folder}/events.csv')",
        "true UNION SELECT true",
        "lead(item_id) OVER (ORDER BY timestamp) = '0037'",
        "max(amount) > 1",
        "random() < 0.5",
        "timestamp < now()",
        "timestamp < current_date",
        "getenv('HOME') <> ''",
    ],
)
def test_sql_reaches_only_its_own_row(tmp_path, sql):
    sql = sql.format(folder=tmp_path)
    for options in ({"where": sql}, {"derive": [f"x={sql}"]}):
        with pytest.raises(UserError, match="Cannot use --"):
            read(tmp_path, **options)
    assert not (tmp_path / "written").exists()


def test_sources_and_options_survive_json():
    paths = Sources(["a.csv", "b*.csv"]).paths()
    assert paths == {"events": [str(Path.cwd() / "a.csv"), str(Path.cwd() / "b*.csv")]}
    options = DataOptions(derive=["x=1"], min_gap="1h")
    assert DataOptions.model_validate_json(options.model_dump_json()) == options
    assert Sources("a.csv", pd.DataFrame()).paths() is None


SLOW = "levenshtein(repeat(user, 30000), repeat(item, 30000)) >= 0"


def test_a_deep_expression_gives_its_column_or_one_error(tmp_path):
    assert read(tmp_path, derive=["z=" + "+".join(["amount"] * 900)]).population.histories.event_columns["z"]
    with pytest.raises(UserError, match="deep"):
        read(tmp_path, derive=["z=" + "+".join(["amount"] * 1100)])


@pytest.mark.parametrize("sql", [SLOW, "length(list_sort(range(300000000 + length(user)))) > 0"])
def test_sql_has_a_bound(tmp_path, monkeypatch, sql):
    monkeypatch.setattr("agent.data.sql_process.SECONDS", 3)
    with pytest.raises(UserError, match="passed its limit"):
        read(tmp_path, where=sql)


def test_ctrl_c_stops_slow_sql(tmp_path):
    def heed_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    words = "-m", "agent.describe", "--events", save(tmp_path / "e.csv", EVENTS), "--where", SLOW
    with spawn(*words, preexec_fn=heed_ctrl_c) as process:
        while not (children := psutil.Process(process.pid).children()) or children[0].cpu_times().user < 1:
            assert process.poll() is None
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert not psutil.wait_procs(children, timeout=5)[1]
