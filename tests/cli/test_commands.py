"""The commands, as a user types them."""

import json
from pathlib import Path

import pytest

import agent
from tests.support.logs import save
from tests.support.planted import EXPECTED, HYPOTHESES
from tests.support.runs import SAME_KIND, as_flags, drinks, first, patterns_of, saved

FIELDS = "name claim code round verdict reason support lift lift_interval diversity log_e_sig log_e_mech"
SEARCH = ["discover", "--proposer", "search"]

MISTAKES = {
    "No file matches": [*SEARCH, "--events", "absent.csv"],
    "no column 'sku'": [*SEARCH, "--events", "events.csv", "--item-col", "sku"],
    "Only 10 users": [*SEARCH, "--events", "events.csv"],
    "name its events": [*SEARCH, "--items", "items.csv"],
    "--rounds cannot be 0": [*SEARCH, "--rounds", "0"],
    "--alpha cannot be 5": [*SEARCH, "--alpha", "5"],
    "--min-lift cannot be nan": [*SEARCH, "--min-lift", "nan"],
    "--seed cannot be -1": [*SEARCH, "--seed", "-1"],
    "--workers cannot be 0": [*SEARCH, "--workers", "0"],
    "Use last:N": [*SEARCH, "--holdout", "latest"],
    "uses no model": [*SEARCH, "--model", "m"],
    "is a file": [*SEARCH, "--out", "events.csv"],
    "Cannot write to events.csv/run": [*SEARCH, "--out", "events.csv/run"],
    "OPENAI_API_KEY": ["discover", "--model", "m"],
    "add --model": ["discover", "--base-url", "http://127.0.0.1/v1"],
    "not an http": ["discover", "--model", "m", "--base-url", "nonsense"],
    "absent.gguf": ["discover", "--model", "absent.gguf"],
    "absent is not a run": ["discover", "--resume", "absent"],
    "its own folder": ["discover", "--resume", "a", "--out", "b"],
    "events.csv is not a run": ["replay", "events.csv"],
    "no hypothesis to test": ["certify"],
    "No hypothesis file at absent.py": ["certify", "absent.py"],
    "UTF-8": ["certify", "latin.py"],
    "--tau belongs": ["certify", "latin.py", "--tau", "0.2"],
    "--tau cannot be": ["certify", "latin.py", "--method", "paper", "--tau", "-1"],
    "Cannot read --config": ["describe", "--config", "absent.toml"],
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_gets_one_message_and_leaves_no_run(nxn, tmp_path, message):
    saved(tmp_path, drinks(10))
    save(tmp_path / "latin.py", b"# caf\xe9\n")
    result = nxn(*MISTAKES[message])
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("error: ") and result.stderr.count("\n") == 1
    assert message in result.stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"round": 3}, "no setting 'round'"),
        ({"proposer": "gpt"}, "Choose embedded"),
        ({"hypotheses": SAME_KIND}, "dict from names"),
        ({"hypotheses": [len]}, "dict from names"),
        ({"hypotheses": {"h": len}}, "must be source code"),
        ({"hypotheses": {"h": SAME_KIND}, "rounds": 2}, "leave out rounds"),
        ({"model": Path("absent.gguf")}, "Cannot read"),
    ],
)
def test_a_mistake_in_python_is_a_user_error(options, message):
    with pytest.raises(agent.UserError, match=message):
        agent.run(**options)


def test_discover_shows_progress_then_a_table_and_where_the_run_is(nxn, small, tmp_path):
    result = nxn(*SEARCH, *as_flags(small), "--rounds", 3)
    [folder] = (tmp_path / "runs").iterdir()
    run = agent.load_run(folder)
    assert result.returncode == 0
    assert all(word in result.stderr for word in ("Round 3/3", " left", "proposed", "verdict"))
    assert all(
        word in result.stdout
        for word in (run.findings[0].name, "personal", "everyone knows", folder.name, run.seal)
    )
    assert (folder / "report.html").exists()
    assert "cannot change" in nxn("discover", "--resume", folder, "--rounds", 4).stderr


@pytest.mark.parametrize("method", ["sequential", "paper"])
def test_certify_tells_the_papers_real_rules_from_its_fakes(nxn, tmp_path, method):
    files = [save(tmp_path / f"{name}.py", code) for name, (code, _) in HYPOTHESES.items()]
    result = nxn("certify", *files, "--method", method, "--json", "--out", "run")
    patterns = json.loads(result.stdout)
    assert {pattern["name"]: pattern["verdict"] for pattern in patterns} == EXPECTED
    assert patterns == json.loads(patterns_of(tmp_path / "run"))
    assert {*FIELDS.split(), "added_lift", "restates"} <= set(patterns[0])


@pytest.mark.parametrize("method", ["sequential", "paper"])
def test_certify_catches_quiet_slips_and_keeps_names_apart(nxn, small, tmp_path, method):
    (tmp_path / "other").mkdir()
    sources = {
        "rule": SAME_KIND,
        "other/rule": "def inscope(x):\n    return False\n" + SAME_KIND,
        "number": "def in_scope(x):\n    return x.last.item == 5\n" + SAME_KIND,
    }
    files = [save(tmp_path / f"{name}.py", code) for name, code in sources.items()]
    result = nxn("certify", *files, "--method", method, "--json", *as_flags(small))
    patterns = {pattern["name"]: pattern for pattern in json.loads(result.stdout)}
    assert 0 < patterns["rule"]["hits"] <= patterns["rule"]["support"]
    assert "did you mean in_scope" in patterns["rule_2"]["reason"]
    assert "in quotes" in patterns["number"]["reason"]


@pytest.mark.parametrize("method", ["sequential", "paper"])
def test_certify_explains_bad_files_and_judges_the_rest(nxn, small, tmp_path, method):
    sources = {
        "windows": "\ufeff" + SAME_KIND.replace("\n", "\r\n"),
        "thinking": '"""</think> {"code": 1}"""\n' + SAME_KIND.replace("last", "history[0]"),
        "nobody": "def in_scope(x):\n    return False\n" + SAME_KIND,
        "nothing": "def apply(x):\n    return items.none()",
        "empty": "",
        "escape": "def apply(x):\n    raise ValueError('\x1b[2J')",
    }
    files = [save(tmp_path / f"{name}.py", code) for name, code in sources.items()]
    data = as_flags(dict(reversed(small.items())))  # The files come straight after --events.
    result = nxn("certify", "--method", method, "--out", "run", *data, *files)
    verdicts = {pattern["name"]: pattern["verdict"] for pattern in json.loads(patterns_of(tmp_path / "run"))}
    assert result.returncode == 0 and list(verdicts) == list(sources)
    assert [name for name in verdicts if verdicts[name] == "invalid"] == ["empty", "escape"]
    assert all(name in result.stdout for name in sources)
    assert "\x1b" not in result.stdout + result.stderr


def test_describe_shows_choices_losses_power_and_the_very_prompt(nxn, banked, reference, tmp_path):
    shown = nxn("describe", *as_flags(banked), "--rounds", 3, "--model", "m").stdout
    assert "user column: user_id" in shown and "smallest lift" in shown
    assert all(message.content in shown for message in first(reference, "asked").requests[0].messages)
    few = save(tmp_path / "few.csv", [*drinks(10)["events"], ["", "d1", 1_700_000_000, ""]])
    shown = nxn("describe", "--events", few).stdout
    assert "1 rows with no user" in shown and "at least 50 users" in shown


def test_one_config_serves_every_command_and_typed_flags_win(nxn, tmp_path):
    saved(tmp_path / "shop", drinks(100))
    config = save(
        tmp_path / "shop" / "nxn.toml",
        '\ufeffevents = ["ev*.csv"]\nitems = "items.csv"\nproposer = "search"\nrounds = 5\nper-round = 1\n'
        'min_lift = 2\nuser-col = 0\nderive = "loud=upper(kind)"\nquiet = true\nout = "run"\n',
    )
    result = nxn("discover", "--config", config, "--rounds", 1)
    assert (result.returncode, result.stderr) == (0, "")
    settings = agent.load_run("run").started.settings
    assert (settings.rounds, settings.per_round, settings.min_lift) == (1, 1, 2)
    assert "item loud" in nxn("describe", "--config", config).stdout
    assert nxn("replay", "run", "--config", config).returncode == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("round = 3", "Did you mean rounds"),
        ("[data]\nevents = 'a'", "no setting 'data'"),
        ("[events]\npath = 'a'", "events cannot be"),
        ("rounds = 2.5", "rounds cannot be 2.5"),
        ("rounds = [1, 2]", "rounds cannot be"),
        ("quiet = 'false'", "true or false"),
        ("target = 'old'", "target cannot be 'old'"),
        ("events = a.csv", "line 1"),
    ],
)
def test_a_bad_config_names_its_fault(nxn, tmp_path, text, message):
    result = nxn(*SEARCH, "--config", save(tmp_path / "nxn.toml", text))
    assert result.returncode == 1 and message in result.stderr


def test_discover_accounts_for_every_row(nxn, tmp_path):
    rows = drinks(100)["events"]
    rows += [
        rows[1],
        ["guest", "d1", 1_700_000_000, ""],
        ["", "d1", 1_700_000_000, ""],
        *(["once", item, 1_700_000_000, ""] for item in ("d1", "d2")),
    ]
    shown = nxn(*SEARCH, "--events", save(tmp_path / "e.csv", rows), "--rounds", 1, "--quiet").stdout
    total, *causes = shown[shown.index("1,005 rows") :].partition("\n\n")[0].splitlines()
    assert total == "1,005 rows read = 1,000 used + 5 dropped"
    assert [int(line.split()[0]) for line in causes] == [1, 1, 1, 2]
    assert causes[-1].endswith("2 rows of 1 users with only one timestamp")
