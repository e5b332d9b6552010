"""A log of any size for timing: 20 events a user, 100,000 items, and a few real effects."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ITEMS = 100_000
EVENTS = 20
CATEGORIES = 50
BRANDS = 500
USERS_AT_ONCE = 500_000

_RULES = {
    "constant": ('x.user.region == "r1"', 'items.where(category="c7")'),
    "last attribute": ("True", "items.where(category=x.last.category)"),
    "history loop": ("True", "items.where(brand=[e.brand for e in x.history if e.price > 10])"),
    "own set": ("True", "items.of(x.history)"),
    "chosen_with": ("True", "items.chosen_with(x.history[-3:], 20)"),
    "idle constant": ('x.user.plan == "p0"', 'items.where(category="c3")'),
    "bestsellers": ("True", "items.all().top(100)"),
    "same brand": ('x.user.plan == "p2"', "items.where(brand=x.last.brand)"),
    "favourite category": ("True", 'items.where(category=x.top("category"))'),
    "favourite brands": ("len(x.history) > 3", 'items.where(brand=x.top("brand", 3))'),
    "near price": ("True", 'items.between("price", x.last.price * 0.8, x.last.price * 1.25)'),
    "top of category": ("True", "(items.where(category=x.last.category) - items.of(x.history)).top(20)"),
    "weekend": ("x.now.weekday() >= 5", 'items.between("price", 50, 1000)'),
    "chosen_after": ("True", "items.chosen_after(x.last, 10)"),
}
HYPOTHESES = {
    name: f"def in_scope(x):\n    return {scope}\n\n\ndef apply(x):\n    return {chosen}\n"
    for name, (scope, chosen) in _RULES.items()
}
KINDS = list(HYPOTHESES)[:5]


def write_log(folder: Path, users: int, seed: int = 0, by_date: bool = False) -> dict[str, Path]:
    """With `by_date`, the events are a folder with a file for each day."""
    rng, numbers = np.random.default_rng(seed), np.arange(ITEMS)
    paths = {name: folder / f"{name}.parquet" for name in ("events", "items", "users")}
    paths |= {"events": folder / "events"} if by_date else {}
    (paths["events"] if by_date else folder).mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        writers = {}

        def append(path, table):
            if path not in writers:
                writers[path] = stack.enter_context(pq.ParquetWriter(path, table.schema))
            writers[path].write_table(table)

        for first in range(0, users, USERS_AT_ONCE):
            events, people = _some_users(rng, np.arange(first, min(first + USERS_AT_ONCE, users)))
            append(paths["users"], people)
            if not by_date:
                append(paths["events"], events)
                continue
            day = events["timestamp"].to_numpy().astype("M8[D]")
            order = np.argsort((day - day.min()).astype(np.int16), kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(day[order].view(np.int64))) + 1):
                append(paths["events"] / f"{day[rows[0]]}.parquet", events.take(rows))
        items = {
            "item_id": numbers,
            "category": np.char.add("c", (numbers % CATEGORIES).astype(str)),
            "brand": np.char.add("b", (numbers // CATEGORIES % BRANDS).astype(str)),
            "price": rng.lognormal(3, 1, ITEMS).round(2),
        }
        append(paths["items"], pa.table(items))
    return paths


def _some_users(rng, ids):
    users = len(ids)
    ladder = np.cumsum(1 / np.arange(1, ITEMS + 1) ** 0.9)
    item = np.searchsorted(ladder, rng.random((EVENTS, users)) * ladder[-1]).astype(np.int32)
    region, plan = rng.integers(10, size=users), rng.integers(5, size=users)
    for step in range(1, EVENTS):
        # An item's category is its number modulo CATEGORIES, and its brand the next digits.
        luck, row = rng.random(users), item[step]
        shelf = row - row % CATEGORIES
        row[:] = np.where(luck < 0.1, shelf + item[step - 1] % CATEGORIES, row)
        row[:] = np.where((luck > 0.9) & (region == 1), shelf + 7, row)
        row[:] = np.where((luck > 0.4) & (luck < 0.45), item[rng.integers(step)], row)
    time = rng.integers(300 * 86_400, size=users) + np.cumsum(
        rng.integers(600, 86_400, (EVENTS, users)), axis=0
    )
    events = {
        "user_id": np.tile(ids, EVENTS),
        "item_id": item.ravel(),
        "timestamp": (time.ravel() + 1_700_000_000).astype("M8[s]"),
    }
    people = {
        "user_id": ids,
        "region": np.char.add("r", region.astype(str)),
        "plan": np.char.add("p", plan.astype(str)),
    }
    return pa.table(events), pa.table(people)
