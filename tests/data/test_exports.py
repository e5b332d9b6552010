"""Logs in the shapes that shops, trackers and warehouses export: nothing is lost or merged silently."""

import json
import random
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from agent.errors import UserError
from tests.support.logs import cells, contents, read, save, units

START = datetime(2024, 1, 13, 9, 30)
ORDERS = [
    (
        100 * user + n,
        f"u{user}",
        START + timedelta(days=9 * n + user, seconds=37 * user),
        random.Random(9 * user + n).sample([f"S{i}" for i in range(12)], 1 + (user + n) % 3),
    )
    for user in range(1, 31)
    for n in range(3)
]
LINES = pd.DataFrame(
    [(user, item, time) for _, user, time, basket in ORDERS for item in basket],
    columns=["user_id", "item_id", "timestamp"],
)
BASKETS = pd.DataFrame([(user, basket, time) for _, user, time, basket in ORDERS], columns=LINES.columns)


@pytest.fixture
def load(tmp_path):
    def loaded(events, items=None, users=None, **options):
        dataset = read(tmp_path, events, items, users, **options)
        reading = dataset.population.reading
        dropped = sum(reason.figures.get("rows", 0) for reason in reading.dropped)
        assert reading.rows["read"] == reading.rows["used"] + dropped
        return dataset

    return loaded


@pytest.fixture
def clean(load):
    return contents(load(LINES))


def records(path, rows):
    return save(path, "\n".join(json.dumps(row, default=str) for row in rows))


def saved_at(path, frame, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pandas(frame, preserve_index=False), path, **options)
    return path


@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
def test_stray_quotes_eat_no_row(load, delimiter):
    titles = ['"Open' if n == 5 else 'Mix 12"' if n == 90 else "plain" for n in range(len(LINES))]
    text = LINES.assign(title=titles).to_csv(index=False, sep=delimiter, quoting=3, quotechar="'")
    assert units(load(text)) == units(load(LINES))


def test_a_cell_may_still_hold_several_lines(load):
    notes = LINES.assign(note=[f"one, two, three, four\n{n}" for n in range(len(LINES))])
    assert (
        "one, two, three, four\n0"
        in load(notes.to_csv(index=False)).population.histories.event_columns["note"].values
    )


def test_stray_quotes_among_proper_ones_are_refused(load):
    titles = ['"a, b"', '"Open', *["plain"] * 20, 'Mix 12"', *["plain"] * (len(LINES) - 23)]
    lines = LINES.to_csv(index=False).splitlines()
    with pytest.raises(UserError, match="stray quote"):
        load("\n".join(f"{line},{title}" for line, title in zip(lines, ["title", *titles], strict=True)))


@pytest.mark.parametrize("pattern", ["", "*/*/*.parquet", "**/*.parquet"])
def test_partitions_are_columns_and_a_job_s_own_files_are_no_data(load, tmp_path, pattern):
    table = tmp_path / "run=1" / "table"
    saved_at(table / "kind=buy%20now" / "date=2024-01-01" / "part-0.parquet", LINES)
    saved_at(table / "kind=view" / "date=2024-01-01" / "part-0.parquet", LINES[:50].assign(item_id="seen"))
    saved_at(table / "_temporary" / "0" / "part-0.parquet", LINES[:9].assign(user_id="ghost"))
    (table / "_SUCCESS").touch()
    dataset = load(table / pattern, where="kind = 'buy now'")
    assert units(dataset) == units(load(LINES))
    assert set(dataset.population.histories.event_columns) == {"kind", "date"}


@pytest.mark.parametrize("named", ["", "*/*.parquet", "day=1"])
def test_a_delta_table_is_refused_by_name(load, tmp_path, named):
    for version in range(2):
        saved_at(tmp_path / "table" / "day=1" / f"part-{version}.parquet", LINES)
    (tmp_path / "table" / "_delta_log").mkdir()
    with pytest.raises(UserError, match="Delta table"):
        load(tmp_path / "table" / named)


def test_empty_parts_optional_keys_and_files_with_no_suffix(load, tmp_path):
    rows, folder = LINES.to_dict("records"), tmp_path / "days"
    folder.mkdir()
    records(folder / "events-000", [row | {"coupon": "A", "tags": ["x", "y"]} for row in rows[:60]])
    records(folder / "events-001", [row | {"tags": "x"} for row in rows[60:]])
    (folder / "events-002.csv").touch()
    dataset = load(folder, as_is="joins")
    assert units(dataset) == units(load(LINES))
    kinds = {column.name: column.kind for column in dataset.population.reading.columns}
    assert kinds == {"coupon": "text", "tags": "tags"}


def test_nested_json_whose_types_vary(load, tmp_path):
    rows = [
        {
            "customer": {"id": user},
            "item_id": item,
            "at": {"time": f"{time:%m-%d-%Y %H:%M:%S}"},
            "p": {"size": [n % 7, str(n % 7)][n % 2], "free": {f"k{n % 2}": 1, f"K{n % 2}": 1}},
        }
        for n, (user, item, time) in enumerate(LINES.itertuples(index=False))
    ]
    dataset = load(records(tmp_path / "e.jsonl", rows), time_col="at.time")
    assert units(dataset) == units(load(LINES))
    assert dataset.population.histories.event_columns["p_size"].values == [None, *range(7)]
    assert dataset.population.reading.choices["event column p.free"].startswith("left out")


@pytest.mark.parametrize(
    "write",
    [
        list,
        str,
        json.dumps,
        "|".join,
        ";".join,
        ", ".join,
        " ".join,
        lambda items: "{" + ",".join(items) + "}",
    ],
)
def test_a_list_of_items_is_a_basket(load, clean, write):
    assert contents(load(BASKETS.assign(item_id=BASKETS.item_id.map(write)))) == clean


@pytest.mark.parametrize("write", ["{0}|XL", "Story {0}, The", "[{0}] live"])
def test_an_id_with_a_separator_is_no_basket(load, write):
    assert len(load(LINES.assign(item_id=LINES.item_id.map(write.format))).population.item_ids) == 12


@pytest.mark.parametrize("item_col", [None, "items", "items.item_id"])
@pytest.mark.parametrize("form", ["JSON", "CSV"])
def test_nested_items_are_one_event_each(load, tmp_path, form, item_col):
    rows = [
        {
            "user_id": None,
            "user_pseudo_id": user,
            "event_timestamp": time,
            "items": [{"item_id": i, "price": int(i[1:])} for i in basket],
        }
        for _, user, time, basket in [*ORDERS, (0, "u1", START, [])]
    ]
    frame = pd.DataFrame(rows).assign(items=lambda frame: frame["items"].map(json.dumps))
    dataset = load(
        records(tmp_path / "e.json", rows) if form == "JSON" else frame.to_csv(index=False), item_col=item_col
    )
    assert units(dataset) == units(load(LINES))
    assert dataset.population.reading.losses == {"rows with no item": 1}
    assert sorted(dataset.population.item_columns["items_price"].values[1:]) == list(range(12))


@pytest.mark.parametrize("order", ["Name", "Order Number", None])
def test_follow_on_lines_belong_to_their_order(load, order):
    rows = [
        [f"#{n}", *([user, time, "paid"] if item == basket[0] else [None] * 3), item]
        for n, user, time, basket in ORDERS
        for item in basket
    ]
    rows += [["#guest", None, START, "paid", "S1"], ["#guest", None, None, None, "S2"]]
    frame = pd.DataFrame(rows, columns=[order or "x", "Email", "Created at", "status", "Lineitem sku"])
    dataset = load(frame.sample(frac=1, random_state=0) if order else frame.drop(columns="x"))
    assert units(dataset) == units(load(LINES))
    assert dataset.population.reading.losses == {"rows with no user": 2}
    assert set(cells(dataset.population.histories.event_columns)["status"]) == {"paid"}


def test_the_join_is_on_the_key_that_matches(load):
    items = pd.DataFrame({"id": range(12), "handle": [f"S{n}" for n in range(12)], "size": range(12)})
    assert load(LINES, items).population.reading.absent == {}
    parents = pd.DataFrame({"parent_asin": ["S0", "S1", "S2"], "size": range(3)})
    events = LINES.rename(columns={"item_id": "asin"}).assign(
        parent_asin=[f"S{int(i[1:]) % 3}" for i in LINES.item_id]
    )
    assert load(events, parents).population.item_ids == ["S0", "S1", "S2"]
    with pytest.raises(UserError, match="--item-col parent_asin"):
        load(events, parents, item_col="asin")


@pytest.mark.parametrize(
    ("name", "bought", "returned"),
    [
        ("Lineitem quantity", 1, -1),
        ("orderQty", 2, "(2)"),
        ("Menge", 1, -1),
        ("Net Sales", 9.5, -9.5),
        ("is_return", False, True),
        ("Refunded", "N", "Y"),
        ("event_name", "purchase", "refund"),
        ("Transaction Type", "Sale", "Return"),
    ],
)
def test_returns_under_any_usual_name(load, name, bought, returned):
    later = LINES[:20].assign(timestamp=LINES.timestamp + timedelta(3))
    events = pd.concat([LINES.assign(**{name: bought}), later.assign(**{name: returned})]).to_csv(index=False)
    assert units(load(events)) == units(load(LINES)) != units(load(events, as_is="returns"))


@pytest.mark.parametrize(
    ("name", "values"),
    [("discount_amount", [0, 0, -1]), ("amount", [-5, -9, -2]), ("customer_type", ["new", "new", "return"])],
)
def test_what_only_looks_like_a_return_stays(load, name, values):
    assert not load(LINES.assign(**{name: np.resize(values, len(LINES))})).population.reading.losses


@pytest.mark.parametrize(
    ("column", "value"),
    [
        *(
            ("user_id", v)
            for v in ("0", "-1", "Guest", "(not set)", "00000000-0000-0000-0000-000000000000", "till 1")
        ),
        *(("item_id", v) for v in ("(not set)", "unknown", "0")),
        *(("timestamp", datetime(y, m, d)) for y, m, d in ((1970, 1, 1), (9999, 12, 31), (1, 1, 1))),
    ],
)
def test_placeholders_are_dropped_and_counted(load, clean, column, value):
    extra = LINES[:100].assign(timestamp=LINES.timestamp + timedelta(1)).assign(**{column: str(value)})
    dataset = load(LINES.to_csv(index=False) + extra.to_csv(index=False, header=False))
    assert contents(dataset) == clean
    [(cause, count)] = dataset.population.reading.losses.items()
    assert "placeholder" in cause and count == 100


def test_zero_is_an_id_like_any_other_where_ids_count_from_it(load):
    numbered = LINES.assign(user_id=LINES.user_id.str[1:].astype(int) - 1, item_id=LINES.item_id.str[1:])
    assert not load(numbered).population.reading.losses


def test_exact_duplicates_are_dropped_and_counted(load, clean):
    twice = pd.concat([LINES, LINES[:7], LINES[:7]])
    assert contents(load(twice)) == clean != contents(load(twice, as_is=["duplicates"]))
    assert load(twice).population.reading.losses == {"exact duplicates of another row": 14}
    assert not load(twice.assign(line=range(len(twice)))).population.reading.losses


@pytest.mark.parametrize(
    "pattern", ["%y%m%d", "%Y%m%d", "%d%m%Y", "%m%d%Y", "%Y%j", "%Y%m%d%H", "%y%m%d%H%M", "%y%m%d%H%M%S"]
)
def test_date_keys_are_dates(load, pattern):
    keys = LINES.timestamp.dt.strftime(pattern)
    events = pd.concat([LINES.assign(timestamp=keys.astype(int)), LINES[:1].assign(timestamp=0)])
    assert contents(load(events)) == contents(
        load(LINES.assign(timestamp=pd.to_datetime(keys, format=pattern)))
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [([*range(240101, 240129), 240230], "240230 is none"), ([1022024, 2032024], "two ways")],
)
def test_doubtful_date_keys_are_refused(load, keys, message):
    with pytest.raises(UserError, match=f"{message}.*--time-format"):
        load(LINES.assign(timestamp=np.resize(keys, len(LINES))))


def test_a_step_counter_is_still_seconds(load):
    assert (
        load(LINES.assign(timestamp=range(len(LINES)))).population.reading.formats["times"].startswith("s ")
    )


def test_spark_s_times_follow_the_time_zone(load, tmp_path):
    path = saved_at(tmp_path / "e.parquet", LINES, use_deprecated_int96_timestamps=True, store_schema=False)
    utc, tokyo = (load(path, timezone=zone).population.histories.time for zone in ("UTC", "Asia/Tokyo"))
    assert set(tokyo - utc) == {9 * 3_600_000_000}


@pytest.mark.parametrize(
    "again",
    [
        lambda frame: frame,
        lambda frame: frame.astype({"timestamp": float}),
        lambda frame: frame.to_csv(index=False),
    ],
)
def test_times_that_float32_has_ruined_are_refused(load, again):
    seconds = LINES.timestamp.astype("M8[s]").astype(int)
    with pytest.raises(UserError, match="float32"):
        load(again(LINES.assign(timestamp=seconds.astype("float32"))))
    assert (
        len(
            load(
                again(LINES.assign(timestamp=(seconds // 86_400 * 86_400).astype(float)))
            ).population.user_ids
        )
        == 30
    )


def test_lists_of_numbers_and_numeric_codes(load):
    items = [["item_id", "genre_ids", "numpy", "category", "cat_2", "ID_MAKER", "spend_per_store", "title"]]
    items += [[f"S{n}", [6285, n], f"[{n} 7]", n % 3, n % 4, n, n, "[REC]" if n else "Up"] for n in range(12)]
    columns = load(LINES, items).population.item_columns
    assert [column.kind for column in columns.values()] == [
        "tags",
        "tags",
        "text",
        "text",
        "text",
        "number",
        "text",
    ]
    assert ("6285", "3") in columns["genre_ids"].values
    columns = load(LINES, items, numbers="category", categories=["spend_per_store"]).population.item_columns
    assert (columns["category"].kind, columns["spend_per_store"].kind) == ("number", "text")


@pytest.mark.parametrize(
    "cell",
    ["word " * 19_000, "1" * 95_000, "1,22" * 24_000, "[" + "'a" * 47_000 + "]", "-" * 95_000],
    ids=range(5),
)
def test_cells_near_the_limit_are_read(load, cell):
    """With a pattern that is quadratic in a cell's length, this would outlast the whole suite."""
    items = [["item_id", "description"], *([f"S{n}", cell[:-1] + f"{n}{cell[-1]}"] for n in range(100))]
    assert len(load(LINES, items).population.item_columns["description"].values) == 101
