"""However a log was saved, it reads as the clean file does."""

import gzip
import json
from datetime import UTC, datetime

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from agent.data.options import DataOptions, Sources
from agent.errors import UserError
from agent.tasks.next_items.population import load_dataset
from tests.support.logs import EVENTS, ITEMS, USERS, as_text, cells, changed, contents, read, save


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return read(tmp_path_factory.mktemp("clean"), EVENTS, ITEMS, USERS)


def test_the_clean_files(clean):
    population = clean.population
    assert population.user_ids == [str(17850 + u) for u in range(6)]
    assert population.item_ids == ["0037", "0074", "0111", "0148", "85123A"]
    assert cells(population.item_columns) == {
        "title": [row[1] for row in ITEMS[1:]],
        "genres": [("Action", "Comedy"), ("Drama",), ("Comedy",), ("Drama", "War"), None],
        "price": [2.5, 1234.75, 19.99, 7, None],
    }
    assert cells(population.histories.user_columns)["age"] == [20, 27, 34, 41, 48, 55]
    first = sorted(row[2:] for row in EVENTS[1:] if row[0] == 17850)[:3]
    assert population.histories.time[:3].astype("datetime64[us]").tolist() == [time for time, _ in first]
    assert cells(population.histories.event_columns)["amount"][:3] == [amount for _, amount in first]


def european(rows):
    swap = str.maketrans(",.", ".,")
    return as_text([[f"{c:,}".translate(swap) if isinstance(c, float) else c for c in r] for r in rows], ";")


TEXT_FORMS = {
    "tabs": lambda rows: as_text(rows, "\t"),
    "tabs without quoting": lambda rows: as_text(rows, "\t", quotechar=None, quoting=3),
    "colons": lambda rows: as_text(rows, "\t", quotechar=None, quoting=3).replace("\t", "::"),
    "semicolons and decimal commas": european,
    "all quoted": lambda rows: as_text(rows, quoting=1),
    "CRLF": lambda rows: as_text(rows, lineterminator="\r\n"),
    "CR": lambda rows: as_text(rows, lineterminator="\r"),
    "BOM": lambda rows: as_text(rows).encode("utf-8-sig"),
    "UTF-16 with no mark": lambda rows: as_text(rows).encode("utf-16-le"),
    "UTF-32": lambda rows: as_text(rows).encode("utf-32"),
    "escaped quotes": lambda rows: as_text(rows, quoting=1, doublequote=False, escapechar="\\"),
    "every row twice": lambda rows: [*rows, *rows[1:]],
    "UTF-16": lambda rows: as_text(rows, "\t").encode("utf-16"),
    "title": lambda rows: "Shop export\nMade on,2024-06-01\n\n" + as_text(rows),
    "empty rows": lambda rows: as_text([rows[0], [], *rows[1:3], [None] * len(rows[0]), *rows[3:], []]),
    "units and totals": lambda rows: [rows[0], [*[None] * (len(rows[0]) - 1), "$"], *rows[1:], ["Total"]],
    "short rows": lambda rows: as_text(rows).replace(",,\n", "\n"),
    "repeated header": lambda rows: [*rows[:3], rows[0], *rows[3:]],
    "rows reversed": lambda rows: [rows[0], *rows[:0:-1]],
    "columns reversed": lambda rows: [row[::-1] for row in rows],
    "a pandas index": lambda rows: [[i - 1 if i else None, *row] for i, row in enumerate(rows)],
    "padding": lambda rows: [[f" {cell} " if cell else cell for cell in row] for row in rows],
}


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_forms(tmp_path, clean, form):
    assert contents(read(tmp_path, *map(TEXT_FORMS[form], (EVENTS, ITEMS, USERS)))) == contents(clean)


def frame(rows):
    return pd.DataFrame(rows[1:], columns=rows[0])


def parquet(rows, path):
    frame(rows).sample(frac=1, random_state=0).to_parquet(path.with_suffix(".parquet"))
    return path.with_suffix(".parquet")


def json_lines(rows, path):
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    for record in records:
        if record.get("genres"):
            record["genres"] = record["genres"].split("|")
    return save(path.with_suffix(".jsonl"), "\n".join(json.dumps(r, default=str) for r in records))


def workbook(rows, path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for part in (rows[1:3], rows[3:]):
        sheet = book.create_sheet()
        for row in [["Shop export"], [], rows[0], *part]:
            sheet.append(row)
    book.save(path.with_suffix(".xlsx"))
    return path.with_suffix(".xlsx")


def two_files(rows, path):
    save(path.with_suffix(".1.csv"), rows[:3])
    save(path.with_suffix(".2.csv"), [row[::-1] for row in [rows[0], *rows[3:]]])
    return f"{path}.*.csv"


CONTAINERS = {
    "gzip": lambda rows, path: save(path.with_suffix(".csv.gz"), gzip.compress(as_text(rows).encode())),
    "glob": two_files,
    "Parquet": parquet,
    "JSON Lines": json_lines,
    "xlsx": workbook,
    "pandas": lambda rows, _: frame(rows),
    "pandas with an index": lambda rows, _: (
        frame(rows).astype({rows[0][1]: "category"}).set_index(rows[0][0])
    ),
    "Polars": lambda rows, _: pl.from_pandas(frame(rows)),
    "Arrow": lambda rows, _: pa.Table.from_pandas(frame(rows)),
}


@pytest.mark.parametrize("form", CONTAINERS)
def test_containers(tmp_path, clean, form):
    tables = {"events": EVENTS, "items": ITEMS, "users": USERS}
    sources = Sources(**{role: CONTAINERS[form](rows, tmp_path / role) for role, rows in tables.items()})
    dataset = load_dataset(sources, DataOptions())
    assert contents(dataset) == contents(clean)
    assert dataset.population.digest == clean.population.digest


def times(write):
    return changed(EVENTS, "timestamp", write)


def epoch(time):
    return int(time.replace(tzinfo=UTC).timestamp())


EVENT_FORMS = {
    "usual names": [["CustomerID", "Stock Code", "InvoiceDate", "amount"], *EVENTS[1:]],
    "camel case": [["userId", "movieId", "TIMESTAMP", "amount"], *EVENTS[1:]],
    "float ids": changed(EVENTS, "user_id", float),
    "thousands": changed(EVENTS, "amount", "${:,}".format),
    "ISO with Z": times(lambda t: f"{t:%Y-%m-%dT%H:%M:%S}.000Z"),
    "ISO with a zone": times(lambda t: pd.Timestamp(t, tz="UTC").tz_convert("Europe/Paris").isoformat()),
    "e-mail dates": times(lambda t: f"{t:%a, %d %b %Y %H:%M:%S} +0000"),
    "seconds": times(epoch),
    "milliseconds": times(lambda t: epoch(t) * 1000),
    "day first": times(lambda t: f"{t:%d.%m.%Y %H:%M}"),
    "day first, short year": times(lambda t: f"{t:%d/%m/%y %H:%M}"),
    "year first, short year": times(lambda t: f"{t:%y-%m-%d %H:%M}"),
    "month first": times(lambda t: f"{t.month}/{t.day}/{t.year} {t:%I:%M %p}"),
    "month names": times(lambda t: f"{t:%b %d, %Y %H:%M:%S}"),
    "digits only": times(lambda t: f"{t:%Y%m%d%H%M%S}"),
    "spreadsheet days": times(lambda t: (t - datetime(1899, 12, 30)).total_seconds() / 86400),
}


@pytest.mark.parametrize("form", EVENT_FORMS)
def test_event_forms(tmp_path, clean, form):
    assert contents(read(tmp_path, EVENT_FORMS[form], ITEMS, USERS)) == contents(clean)


def test_no_header(tmp_path, clean):
    headers = {"event_header": "user,item,time,amount", "item_header": "id,title,genres,price"}
    dataset = read(tmp_path, EVENTS[1:], ITEMS[1:], USERS[1:], user_header="id,city,age", **headers)
    assert contents(dataset) == contents(clean)


def test_columns_by_position(tmp_path, clean):
    dataset = read(tmp_path, EVENTS[1:], ITEMS[1:], user_col="0", item_col="1", time_col="2")
    assert contents(dataset)[1] == contents(clean)[1]
    assert list(dataset.population.item_columns) == ["item_column1", "item_column2", "item_column3"]


def test_recbole(tmp_path, clean):
    events = [["user_id:token", "item_id:token", "timestamp:float", "amount:float"], *times(epoch)[1:]]
    items = changed(ITEMS, "genres", lambda genres: genres and genres.replace("|", " "))
    items[0] = ["item_id:token", "title:token", "genres:token_seq", "price:float"]
    assert contents(read(tmp_path, as_text(events, "\t"), as_text(items, "\t"), USERS)) == contents(clean)


@pytest.mark.parametrize("blank", ["-", "n/a", "NULL", "#N/A"])
def test_missing_numbers(tmp_path, clean, blank):
    items = changed(ITEMS, "price", lambda price: price or blank)
    assert contents(read(tmp_path, EVENTS, items, USERS)) == contents(clean)


@pytest.mark.parametrize("title", ["−1", "Чайник", "緑茶", "\x1b[32mKöln"])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, title):
    dataset = read(tmp_path, EVENTS, [["item_id", "title"], ["0037", title], ["0074", "tea"]])
    assert title in dataset.population.item_columns["title"].values


@pytest.mark.parametrize(("title", "encoding"), [("Café", "cp1252"), ("电脑", "gbk"), ("Łódź", "cp1250")])
def test_an_older_encoding_is_refused_until_it_is_named(tmp_path, title, encoding):
    items = as_text([["item_id", "title"], ["0037", title]]).encode(encoding)
    with pytest.raises(UserError, match="--encoding items="):
        read(tmp_path, EVENTS, items, USERS)
    population = read(tmp_path, EVENTS, items, USERS, encoding=f"items={encoding}").population
    assert population.item_columns["title"].values[1] == title
    assert "Köln" in population.histories.user_columns["city"].values


def test_a_named_encoding(tmp_path):
    items = as_text([["item_id", "title"], ["0037", "Чайник"]]).encode("cp1251")
    assert (
        read(tmp_path, EVENTS, items, encoding="cp1251").population.item_columns["title"].values[1]
        == "Чайник"
    )


@pytest.mark.parametrize("write", [lambda rows, path: save(path, rows), json_lines])
def test_long_ids_lose_no_digit(tmp_path, write):
    events = write(changed(EVENTS, "user_id", lambda user: 10**22 + user), tmp_path / "events")
    assert read(tmp_path, events).population.user_ids == [str(10**22 + 17850 + u) for u in range(6)]


def test_awkward_headers_become_distinct_identifiers(tmp_path):
    names = ["class", "time", "Größe (cm)", "amount", "a b", "a-b", "_x", "2nd", "a b", "x'); --"]
    items = [["item_id", *names], *([row[0], *["v"] * len(names)] for row in ITEMS[1:])]
    population = read(tmp_path, EVENTS, items).population
    assert set(population.item_columns) == {
        *("class_", "time_", "Größe_cm", "amount", "a_b", "a_b_2", "a_b_3", "x", "x_2", "column_2nd")
    }
    assert list(population.histories.event_columns) == ["event_amount"]


def test_codes_are_text(tmp_path):
    items = [
        ["item_id", "shelf", "maker_id", "paid", "new", "region"],
        ["0037", "007", "12.0", 12, "TRUE", "NA"],
    ]
    items.append(["0074", "12", "13.0", 13, "False", "EU"])
    found = {
        name: column[:2]
        for name, column in cells(read(tmp_path, EVENTS, items).population.item_columns).items()
    }
    assert found == {
        "shelf": ["007", "12"],
        "maker_id": ["12", "13"],
        "paid": [12, 13],
        "new": ["true", "false"],
        "region": ["NA", "EU"],
    }
