"""From a user's table to units."""

import numpy as np
import pandas as pd
import pytest

from agent.data.options import DataOptions
from agent.errors import UserError
from agent.tasks.rows.table import load_table
from tests.support.tables import customers

TABLE = customers(600)


def loaded(table, outcome="churn", **options):
    return load_table(table, DataOptions(outcome=outcome, **options)).population


def cells(population):
    order = np.argsort(population.user_keys)
    columns = population.histories.user_columns
    return {name.lower(): [c.values[code] for code in c.codes[order]] for name, c in columns.items()}


def titled(table, path):
    path.write_text("Customers, second quarter\n\n" + table.to_csv(index=False) + ",,,,,,\n")


FORMS = {
    "t.csv": lambda table, path: table.to_csv(path, index=False),
    "semicolons.csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "titled.csv": titled,
    "capitals.csv": lambda table, path: table.rename(columns=str.upper).to_csv(path, index=False),
    "reordered.csv": lambda table, path: table.iloc[::-1, ::-1].to_csv(path, index=False),
    "dotted.csv": lambda table, path: table.assign(
        joined=pd.to_datetime(table.joined).dt.strftime("%d.%m.%Y")
    ).to_csv(path, index=False),
    "t.tsv.gz": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "t.parquet": lambda table, path: table.assign(joined=pd.to_datetime(table.joined)).to_parquet(path),
    "t.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "t.xlsx": lambda table, path: table.to_excel(path, index=False),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_table_gives_the_same_units(tmp_path, name):
    FORMS[name](TABLE, tmp_path / name)
    assert cells(loaded(tmp_path / name)) == cells(loaded(TABLE))


def test_columns_are_categories_numbers_dates_or_text_and_an_id_is_named_and_left_out():
    population = loaded(TABLE)
    kinds = {name: column.kind for name, column in population.histories.user_columns.items()}
    assert kinds == {"plan": "text", "tenure": "number", "age": "number", "joined": "date", "note": "text"}
    assert population.reading.safeguards[0].figures == {"names": "customer_id"}
    assert (population.outcome.noun, population.outcome.focus) == ("customer", "yes")


def test_blank_outcomes_are_left_out_and_counted():
    population = loaded(TABLE.assign(churn=TABLE.churn.where(TABLE.index >= 25, " ")))
    assert len(population.user_ids) == 575
    assert population.reading.account()[0].startswith("600 rows read = 575 used + 25")


def test_classes_that_differ_only_in_case_are_one():
    table = TABLE.assign(churn=TABLE.churn.where(TABLE.index % 9 > 0, TABLE.churn.str.upper()))
    assert loaded(table).outcome.classes == ("no", "yes")


@pytest.mark.parametrize("columns", [["plan", "tenure", "age", "note"], ["plan", "tenure"]])
def test_a_table_stacked_on_itself_has_no_more_units(columns):
    table = TABLE[[*columns, "churn"]]
    assert len(loaded(pd.concat([table] * 3)).user_ids) == len(loaded(table).user_ids) > 590


@pytest.mark.parametrize(("name", "options"), [("customer_id", {}), ("home", {"group_col": "home"})])
def test_a_groups_rows_are_one_unit(name, options):
    table = TABLE.drop(columns="customer_id").assign(**{name: [f"g{n % 200}" for n in range(600)]})
    population = loaded(table, **options)
    assert len(population.user_ids) == 200 and name not in population.histories.user_columns


@pytest.mark.parametrize(
    "leak",
    [
        np.where(TABLE.churn == "yes", "closed", "open"),
        np.where(TABLE.churn == "yes", TABLE.joined, None),
        (TABLE.churn == "yes") + np.linspace(0, 0.5, 600),
    ],
)
def test_a_column_that_gives_the_outcome_away_is_named_and_left_out(leak):
    population = loaded(TABLE.assign(extra=leak))
    assert "extra" not in population.histories.user_columns
    assert [r.figures for r in population.reading.safeguards if r.code == "gives_away"] == [{"name": "extra"}]
    assert "extra" in loaded(TABLE.assign(extra=leak), as_is=["leaks"]).histories.user_columns


def test_a_large_table_is_sampled_whatever_its_order(monkeypatch):
    for module in ("rows", "row_sample"):
        monkeypatch.setattr(f"agent.data.{module}.MAX_ROWS", 300)
    population = loaded(TABLE)
    assert len(population.user_ids) == 300 and population.outcome.scale == 2
    assert cells(loaded(TABLE[::-1])) == cells(population)


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (TABLE.assign(churn="no"), {}, "is constant"),
        (TABLE.assign(churn=["yes"] * 3 + ["no"] * 597), {}, "nearly constant"),
        (TABLE.assign(churn=None), {}, "No row has an outcome"),
        (TABLE[:20], {}, "Too few customers"),
        (TABLE, {"outcome": "left"}, "columns are"),
        (TABLE, {"outcome": "note"}, "too few have 10"),
        (TABLE, {"outcome": "joined"}, "holds dates"),
        (TABLE, {"group_col": "churn"}, "names the outcome"),
        (TABLE[["customer_id", "churn"]], {}, "No column is left"),
    ],
)
def test_a_table_that_cannot_be_studied_gets_a_clear_error(table, options, words):
    with pytest.raises(UserError, match=words):
        loaded(table, **options)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--table", "t.csv"], "--outcome"),
        (["--outcome", "churn", "--table", "t.csv", "--events", "t.csv"], "--events"),
        (["--outcome", "churn", "--table", "t.csv", "--holdout", "basket"], "--holdout"),
        (["--outcome", "churn", "--table", "t.csv", "--model", "m", "--enrich"], "--enrich"),
    ],
)
def test_flags_that_do_not_go_together_are_named(nxn, flags, words):
    TABLE.to_csv("t.csv", index=False)
    done = nxn("discover", *flags)
    assert done.returncode and words in done.stderr


def test_a_word_or_value_reaches_a_prompt_only_if_ten_rows_share_it(nxn):
    table = TABLE.copy()
    for rows, word in ((table.index < 9, "zebra"), (table.index >= 570, "walrus")):
        table.loc[rows, "plan"], table.loc[rows, "churn"] = f"{word}plan", f"{word}class"
        table.loc[rows, "note"] += f" {word}word"
    table.to_csv("t.csv", index=False)
    shown = nxn("describe", "--table", "t.csv", "--outcome", "churn", "--model", "m").stdout
    prompt = shown[shown.index("--- system") :]
    assert all(f"walrus{part}" in prompt for part in ("plan", "class", "word"))
    assert "zebra" not in prompt and "c0-" not in prompt


def test_rows_that_a_join_has_repeated_are_one_unit():
    table = TABLE.drop(columns="customer_id")
    assert len(loaded(table.loc[table.index.repeat(1 + table.index % 4)]).user_ids) == 600


def test_a_word_in_another_case_is_the_same_value_and_a_stray_word_among_numbers_is_named():
    plans = TABLE.plan.where(TABLE.index % 9 > 0, TABLE.plan.str.upper())
    table = TABLE.assign(
        plan=plans, gene=["AA", "Aa", "aa"] * 200, tenure=["about 3", *map(str, TABLE.tenure[1:])]
    )
    population = loaded(table)
    assert set(cells(population)["plan"]) == set(TABLE.plan) and len(set(cells(population)["gene"])) == 3
    assert [r.figures["name"] for r in population.reading.safeguards if r.code == "stray_words"] == ["tenure"]
