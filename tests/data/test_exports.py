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
    frame["Receipt Number"] = None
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
        ("status", "Shipped", "Returned to seller"),
        ("is_refund", "f", "t"),
        ("return_qty", 0, 1),
        ("line_total", 4, -4),
    ],
)
def test_returns_under_any_usual_name(load, name, bought, returned):
    later = LINES[:20].assign(timestamp=LINES.timestamp + timedelta(3))
    events = pd.concat([LINES.assign(**{name: bought}), later.assign(**{name: returned})]).to_csv(index=False)
    assert units(load(events)) == units(load(LINES)) != units(load(events, as_is="returns"))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("discount_amount", [0, 0, -1]),
        ("amount", [-5, -9, -2]),
        ("customer_type", ["new", "new", "return"]),
        ("visit_type", ["new", "return"]),
        ("sales_rank", [5, 6, -2]),
        ("helpful_count", [5, 6, -2]),
        ("price", [5, 6, -1]),
        ("returned", [1, 1, 1, 1, 0]),
    ],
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
    "pattern",
    [
        "%y%m%d",
        "%Y%m%d",
        "%d%m%Y",
        "%m%d%Y",
        "%Y%j",
        "%Y%m%d%H",
        "%y%m%d%H%M",
        "%y%m%d%H%M%S",
        "1%y%j",
        "%y%j",
    ],
)
def test_date_keys_are_dates(load, pattern):
    keys = LINES.timestamp.dt.strftime(pattern)
    events = pd.concat([LINES.assign(timestamp=keys.astype(int)), LINES[:1].assign(timestamp=0)])
    assert contents(load(events)) == contents(
        load(LINES.assign(timestamp=pd.to_datetime(keys, format=pattern)))
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ([*range(240101, 240129), 240230], "240230 is none"),
        ([1022024, 2032024], "two ways"),
        ([240113, 240114, 20240115], "20240115 is none"),
        ([20240113.0930, 20240114.1745], "fraction"),
    ],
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
        lambda frame: frame.assign(timestamp=frame.timestamp.astype(int).astype("M8[s]")),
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


def test_two_stray_quotes_in_a_row_join_no_cells(load):
    rows = LINES.assign(artist=np.resize(['"Weird', "Al"], len(LINES)))
    rows = rows.assign(track=np.resize(['Mix 12"', "Song"], len(LINES)), kind="play")
    text = rows.to_csv(index=False, sep="\t", quoting=3, quotechar="'")
    assert not load(text, where="kind = 'play'").population.reading.losses


def test_hive_s_own_delimiter(load, clean):
    text = LINES.to_csv(index=False, header=False, sep="\x01")
    assert contents(load(text, event_header="user,item,time")) == clean


def test_a_first_row_of_words_is_no_header(load):
    text = LINES.assign(timestamp=LINES.timestamp.dt.strftime("%b %d %Y")).to_csv(index=False, header=False)
    with pytest.raises(UserError, match="no header"):
        load(text, user_col="0", item_col="1", time_col="2")


def test_what_is_spelt_out_is_data_unless_it_is_a_job_s_own(load, clean, tmp_path):
    parts = {"_old": LINES[:70], "new": LINES[70:], "_temporary": LINES.assign(user_id="ghost")}
    dataset = load(tuple(saved_at(tmp_path / name / "e.parquet", part) for name, part in parts.items()))
    assert contents(dataset) == clean
    assert "1 hidden or temporary" in dataset.population.reading.formats["events"]


def test_parquet_text_that_is_not_unicode_is_refused(load, tmp_path):
    notes = pa.array([b"caf\xe9"] * len(LINES)).view(pa.string())
    pq.write_table(pa.Table.from_pandas(LINES).append_column("note", notes), tmp_path / "e.parquet")
    with pytest.raises(UserError, match="UTF8"):
        load(tmp_path / "e.parquet")


def test_ga4_s_days_need_no_flag_though_their_types_differ(load, tmp_path):
    rows = [
        {
            "event_date": f"{time:%Y%m%d}",
            "event_timestamp": time,
            "user_pseudo_id": user,
            "items": [{"item_id": i, "size": [1] if order == 100 else "M"} for i in basket],
        }
        for order, user, time, basket in ORDERS
    ]
    days = [rows[:1], rows[1:], [rows[0] | {"items": []}]]
    dataset = load(tuple(records(tmp_path / f"{n}.json", day) for n, day in enumerate(days)))
    assert units(dataset) == units(load(LINES))


def test_a_key_that_is_a_record_only_at_times(load, tmp_path):
    rows = LINES.to_dict("records")
    varied = [row | {"p": [{"size": n % 7}, "bare", []][n % 3]} for n, row in enumerate(rows)]
    columns = load(records(tmp_path / "e.json", varied)).population.histories.event_columns
    assert (columns["p"].values, columns["p_size"].values) == ([None, "bare"], [None, *range(7)])
    with pytest.raises(UserError, match="'user_id' holds records"):
        load(records(tmp_path / "e.json", [*rows, rows[0] | {"user_id": {"id": "u1"}}]))


def test_rows_that_differ_in_nested_cells_are_no_duplicates(load, tmp_path):
    rows = [row | {"params": [{"page": 1}]} for row in LINES.to_dict("records")]
    rows += [rows[0] | {"params": [{"page": 2}]}] * 2 + [rows[0]]
    dataset = load(records(tmp_path / "e.json", rows))
    assert dataset.population.reading.losses == {"exact duplicates of another row": 2}


@pytest.mark.parametrize("write", [lambda b: [{"sku": i} for i in b], lambda b: dict.fromkeys(b, 1)])
def test_baskets_that_cannot_be_split_are_no_ids(load, write):
    events = BASKETS.assign(item_id=BASKETS.item_id.map(write).map(str))
    with pytest.raises(UserError, match="holds records"):
        load(events)
    assert len(load(events, as_is="baskets").population.user_ids) == 30


@pytest.mark.parametrize("write", [";".join, json.dumps, lambda parts: str(tuple(parts))])
def test_prices_are_split_with_their_items(load, write):
    prices = BASKETS.item_id.map(lambda basket: write([item[1:] for item in basket]))
    dataset = load(BASKETS.assign(item_id=BASKETS.item_id.map(write), price=prices))
    assert contents(dataset) == contents(load(LINES.assign(price=LINES.item_id.str[1:])))


def test_a_path_of_codes_is_no_basket(load):
    paths = ["10|21", "10|22|31", "11", "11|23|32|41"]
    assert load(LINES.assign(item_id=np.resize(paths, len(LINES)))).population.item_ids == paths


def test_a_status_on_an_order_s_first_line_holds_for_the_rest(load):
    is_first, refunded = ~LINES.duplicated(["user_id", "timestamp"]), LINES.user_id == "u1"
    status = refunded.map({True: "refunded", False: "paid"}).where(is_first)
    assert load(LINES.assign(status=status)).population.reading.losses == {
        "returns or refunds, by status": refunded.sum()
    }
    of_lines = load(LINES.assign(status=status.where(refunded))).population.reading
    assert of_lines.losses["returns or refunds, by status"] == 3


def test_a_refunded_amount_marks_only_rows_that_sell_nothing(load):
    total, refund = (np.resize(cells, len(LINES)) for cells in ([9, 9, 9, 0], [0, 0, 2, 9]))
    losses = load(LINES.assign(total=total, refund_amount=refund)).population.reading.losses
    assert losses["returns or refunds, by refund_amount"] == len(LINES) / 4


def test_an_items_file_may_describe_only_some_items(load):
    events = LINES.assign(item_id=np.resize([*[999] * 30, 990, 991, 992], len(LINES)))
    items = pd.DataFrame({"item_id": [990, 991], "rival_id": [999, 992], "upc": ["1.2E+11", "1.3E+11"]})
    for described in (items, items[["item_id", "upc"]].assign(item_id=[990, 5])):
        reading = load(events, described).population.reading
        assert reading.formats["id column of the items"] == "item_id"
        assert not any("placeholder" in cause for cause in reading.losses)


def test_date_keys_from_before_2006(load):
    days = LINES.timestamp.dt.floor("D") - pd.to_timedelta(np.resize([7000, 8000], len(LINES)), "D")
    keys = days.dt.strftime("%y%m%d")
    assert contents(load(LINES.assign(timestamp=keys))) == contents(load(LINES.assign(timestamp=days)))


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("topics", ["4,17,9", "3"], "tags"),
        ("genre_ids", ["12,345", "7"], "tags"),
        ("weight", ["1,5", "2"], "number"),
        ("phone", ["555 0100", "555 0101 22"], "text"),
        ("distance_to_store", [3, 4], "number"),
    ],
)
def test_digits_are_typed_by_form_and_name(load, name, values, kind):
    items = [["item_id", name], *([f"S{n}", values[n % 2]] for n in range(12))]
    assert load(LINES, items).population.item_columns[name].kind == kind


@pytest.mark.parametrize(("catalogue", "most"), [(900, 2), (10**9, 4)])
def test_baskets_from_a_large_catalogue(load, catalogue, most):
    rng = random.Random(0)
    baskets = [[f"P{rng.randrange(catalogue)}" for _ in range(1 + n % most)] for n in range(len(LINES))]
    written = LINES.assign(item_id=list(map(";".join, baskets)))
    assert contents(load(written)) == contents(load(LINES.assign(item_id=baskets)))
