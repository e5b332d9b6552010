"""Holdouts, dropped rows, attributes, and what must not depend on held-out rows."""

import random
from datetime import datetime, timedelta

import pytest

from tests.support.logs import EVENTS, ITEMS, USERS, cells, changed, contents, everyone, read, units, visible


def log(**users):
    """`ann="a bc d"` is four events on three days."""
    rows = [
        [user, item, datetime(2024, 1, 1) + timedelta(days=day)]
        for user, days in users.items()
        for day, basket in enumerate(days.split(" "))
        for item in basket
    ]
    return [["user", "item", "time"], *rows]


@pytest.mark.parametrize(
    ("days", "options", "history", "outcome"),
    [
        ("a b c d e f g h i j k l", {}, "abcdefg", "hijkl"),
        ("a b c d e", {}, "abc", "de"),
        ("a b cde f", {"holdout": "last:2"}, "ab", "cdef"),
        ("abcde f", {}, "abcde", "f"),
        ("a b c de", {"holdout": "basket"}, "abc", "de"),
        ("a b c d", {"holdout": "after:2024-01-02"}, "a", "bcd"),
        ("a b c d", {"holdout": "after:2024-01-02T00:00-05:00"}, "ab", "cd"),
        ("a b   c d e", {"holdout": "last:1", "min_gap": "2d"}, "ab", "cde"),
        ("a b a c", {}, "ab", "ac"),
        ("a b a c", {"target": "new"}, "ab", "c"),
        ("a b a c", {"target": "repeat"}, "ab", "a"),
        ("a a b b", {}, "aa", "b"),
    ],
)
def test_holdouts(tmp_path, days, options, history, outcome):
    ((seen, held),) = units(read(tmp_path, log(ann=days), **options)).values()
    assert ("".join(sorted(seen)), "".join(held)) == (history, outcome)


def test_random_cuts_fall_anywhere(tmp_path):
    events = log(**{f"u{u}": "a b c d e" for u in range(200)})
    first = units(read(tmp_path, events, holdout="random:2"))
    cuts = ["".join([*seen, "|", *held]) for seen, held in first.values()]
    assert set(cuts) == {"a|bc", "ab|cd", "abc|de", "abcd|e"}
    assert min(map(cuts.count, set(cuts))) > 30


def test_users_who_cannot_be_split_are_counted(tmp_path):
    events = log(ann="a b a", bob="abc", cy="a b")
    population = read(tmp_path, events, target="repeat").population
    assert population.user_ids == ["ann"]
    assert population.item_ids == ["a", "b", "c"]
    assert population.reading.losses == {
        "users with only one timestamp": 1,
        "users with no repeat item held out": 1,
    }
    whole = read(tmp_path, events, loader=everyone)
    assert whole.user_ids == ["ann", "bob", "cy"]
    assert whole.histories.offsets.tolist() == [0, 3, 6, 8]
    assert whole.user_keys[0] == population.user_keys[0]


def test_order_within_a_timestamp_is_neither_file_order_nor_id_order(tmp_path):
    events = log(**{f"u{u}": "abc d" for u in range(120)})
    found = units(read(tmp_path, events))
    assert len({tuple(seen) for seen, _ in found.values()}) == 6
    assert found == units(read(tmp_path, [events[0], *events[:0:-1]]))


def test_time_zone(tmp_path):
    # The clocks go back between these two, so the later event shows the earlier time.
    times = ["2024-10-27T00:45Z", "2024-10-27T01:15Z", "2024-10-28T12:00Z"]
    events = [
        ["user", "item", "time"],
        *(["ann", item, time] for item, time in zip("abc", times, strict=True)),
    ]
    dataset = read(tmp_path, events, timezone="Europe/Paris")
    assert units(dataset) == {"ann": (["a", "b"], ["c"])}
    shown = dataset.population.histories.time.astype("datetime64[us]").tolist()
    assert shown == [datetime(2024, 10, 27, 2, 45), datetime(2024, 10, 27, 2, 15)]


def test_items_and_users_without_a_row_are_kept(tmp_path):
    population = read(tmp_path, EVENTS, [*ITEMS[:3], ["unsold", "Lamp", None, 3]], USERS[:2]).population
    assert cells(population.item_columns)["price"] == [2.5, 1234.75, None, None, None, 3]
    assert cells(population.histories.user_columns)["age"] == [20, *[None] * 5]


def invoices():
    """Like a retailer's export: item and user attributes exist only in the event rows."""
    draw = random.Random(0)
    rows = [["CustomerID", "StockCode", "InvoiceDate", "Quantity", "Price", "Country", "Email", "Buyer"]]
    for user in range(100, 140):
        for day in range(1, 13):
            item = draw.randrange(15)
            price = item + (1 if draw.random() < 0.9 else 0.5)
            about_user = ["UK" if user % 10 else "France", f"{user}@shop.example", f"{user}.0"]
            rows.append([user, f"s{item:02}", datetime(2024, 1, day), draw.randint(1, 4), price, *about_user])
    return rows


def test_attributes_move_to_their_owner_and_identifying_ones_go(tmp_path):
    population = read(tmp_path, invoices()).population
    assert cells(population.item_columns) == {"Price": list(range(1, 16))}
    assert cells(population.histories.user_columns) == {"Country": (["France"] + ["UK"] * 9) * 4}
    assert list(population.histories.event_columns) == ["Quantity"]
    assert population.reading.choices["user column Email"].startswith("left out")


def test_returns_and_incomplete_rows_are_dropped_and_counted(tmp_path):
    rows = invoices()
    extra = [
        [100, "s01", "2024-02-01", -2],
        [None, "s01", "2024-02-01", 1],
        [100, None, "2024-02-01", 1],
        [100, "s01"],
    ]
    dataset = read(tmp_path, rows + extra)
    assert contents(dataset) == contents(read(tmp_path, rows))
    assert dataset.population.reading.losses == {
        "rows with no user": 1,
        "rows with no item": 1,
        "rows with no time": 1,
        "returns or refunds, by Quantity": 1,
    }


def test_held_out_rows_leave_no_trace_in_the_population(tmp_path):
    rows = invoices()
    before = read(tmp_path, rows).population
    for position, row in enumerate(rows[1:]):
        if row[2].day > 7:
            row[1:6] = [f"s{position % 15:02}", row[2], 99, 1000 + position, f"Land {position}"]
    after = read(tmp_path, rows).population
    assert (visible(after), after.reading.choices) == (visible(before), before.reading.choices)
    assert after.digest != before.digest


def test_an_item_seen_only_in_outcomes_has_no_attributes(tmp_path):
    population = read(tmp_path, [*invoices(), [100, "zz", "2024-02-01", 1, 777]]).population
    assert population.item_ids[-1] == "zz"
    assert cells(population.item_columns)["Price"][-1] is None
    assert 777 not in population.item_columns["Price"].values


def test_the_digest_covers_every_table(tmp_path):
    tables = [
        (EVENTS, ITEMS, USERS),
        (changed(EVENTS, "amount", round), ITEMS, USERS),
        (EVENTS, ITEMS[:-1], USERS),
        (EVENTS, ITEMS, changed(USERS, "city", str.upper)),
    ]
    assert len({read(tmp_path, *three).population.digest for three in tables}) == len(tables)


def test_derive_puts_a_column_where_its_inputs_are(tmp_path):
    derive = [
        r"year=regexp_extract(title, '\((\d{4})\)', 1)",
        "decade=year // 10 * 10",
        "words=title.lower().split(' ')",
        "senior=age > 40",
        "minute=minute(timestamp) + age - age",
    ]
    population = read(tmp_path, EVENTS, ITEMS, USERS, derive=derive).population
    items, histories = cells(population.item_columns), population.histories
    assert items["decade"] == [1990, 2000, 1980, 2010, 2010]
    assert items["words"][0] == ("café", "crème", "(1999)")
    assert cells(histories.user_columns)["senior"] == ["false"] * 3 + ["true"] * 3
    assert cells(histories.event_columns)["minute"] == (histories.time // 60_000_000 % 60).tolist()


def test_derive_can_make_a_key(tmp_path):
    events = [
        ["user", "item", "Date", "Time", "amount"],
        *([u, i, t.date(), t.time(), a] for u, i, t, a in EVENTS[1:]),
    ]
    assert units(read(tmp_path, events, derive=["at=Date || ' ' || Time"], time_col="at")) == units(
        read(tmp_path)
    )


def test_where_sees_event_item_and_user_columns(tmp_path):
    where = "amount > 300 AND NOT list_contains(genres, 'War') AND age < 50 AND time >= '2024-01-10'"
    kept = [
        [user, item, time, amount]
        for user, item, time, amount in EVENTS[1:]
        if amount > 300 and item not in ("0148", "85123A") and user < 17855 and time >= datetime(2024, 1, 10)
    ]
    dataset = read(tmp_path, EVENTS, ITEMS, USERS, where=where)
    assert contents(dataset) == contents(read(tmp_path, [EVENTS[0], *kept], ITEMS, USERS))
    assert dataset.population.reading.losses["rows that fail --where"] == 36 - len(kept)
