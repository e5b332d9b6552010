"""Seeded worlds with hidden rules, drift, confounds and idle columns.

A user picks each next item with a chance proportional to its popularity at the time, times the lift of
every hidden rule that holds for the pair. Thresholds and widths are drawn freely, not from the grammar.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import beyond_grammar

ITEMS = 1200
HISTORY = 12
OUTCOME = 5
DAY = 86_400
START = 1_750_000_000
JUDGED_USERS = 3000
MAX_TRIES = 1000
KINDS = (
    "segment",
    "sequence",
    "persistence",
    "favourite",
    "closeness",
    "two conditions",
    "range",
    "two attributes",
)
ITEM_COLUMNS = {"category": 16, "brand": 24, "colour": 10}
USER_COLUMNS = {"region": 8, "plan": 5, "channel": 6}


@dataclass(frozen=True)
class HiddenRule:
    text: str
    lift: float
    scope_share: float
    cover: np.ndarray
    """Whether it holds, for the first JUDGED_USERS users and every item."""
    needs: str | None
    """Arithmetic, timing or meaning, if the grammar cannot write it."""


@dataclass(frozen=True)
class HiddenWorld:
    events: pd.DataFrame
    items: pd.DataFrame
    users: pd.DataFrame
    rules: list[HiddenRule]
    popularity: np.ndarray
    history: np.ndarray
    outcome: np.ndarray
    plain_chances: np.ndarray
    """For the judged users: each item's chance, up to a factor, if there were no rule."""


def hidden_world(seed: int, users: int = 20_000, fashions: float = 0, beyond: bool = False) -> HiddenWorld:
    """With `fashions`, the log-chance of each category also swings by so much, every few weeks.

    With `beyond`, items have real names, histories have budgets and uneven pauses, and half of the rules
    lie outside the grammar.
    """
    rng = np.random.default_rng(seed)
    items, people = _items(rng), _users(rng, users)
    popularity = rng.permutation(1 / np.arange(1, ITEMS + 1) ** 0.7)
    popularity /= popularity.sum()
    day = rng.uniform(0, 365, users)
    # Drift: each item waxes and wanes on a schedule of its own.
    phase = rng.uniform(0, 2 * np.pi, ITEMS)
    log_chance = (np.log(popularity) + 0.5 * np.sin(day[:, None] / 90 + phase)).astype(np.float32)
    category = pd.factorize(items.category)[0]
    log_chance += (fashions * np.sin(day[:, None] / 4 + phase[category])).astype(np.float32)
    # A taste shapes the history, so that favourites exist. It reaches the outcome through rules only.
    taste = sum(2 * _same(items[c], rng.integers(ITEMS, size=users)) for c in ("category", "brand"))
    before = np.tile(np.arange(HISTORY)[::-1], (users, 1))
    if beyond:
        items["name"] = beyond_grammar.product_names(rng, ITEMS)
        taste = taste + beyond_grammar.budgets(rng, items.price, users)
        before = beyond_grammar.days_before_last(rng, users, HISTORY)
    days = day[:, None] + np.hstack([-before, np.tile(np.arange(1, OUTCOME + 1), (users, 1))])
    seconds, plain_chances = (days * DAY).astype(int) + START, np.exp(log_chance[:JUDGED_USERS])
    history = _draw(rng, log_chance + taste, HISTORY)

    rules: list[HiddenRule] = []
    kinds = np.resize(rng.permutation(KINDS), rng.integers(8, 13)).tolist()
    if beyond:
        kinds = beyond_grammar.some_kinds(rng, len(kinds) // 2) + kinds[: len(kinds) // 2]
    tries = 0
    while len(rules) < len(kinds):
        if (tries := tries + 1) % MAX_TRIES == 0:  # No rule of this kind fits beside the others.
            kinds[len(rules)] = "segment"
        kind = kinds[len(rules)]
        if needs := beyond_grammar.FAMILY_OF.get(kind):
            plain = _equals(rng, people, USER_COLUMNS), _equals(rng, items, ITEM_COLUMNS)
            text, scope, target = beyond_grammar.rule(
                rng, kind, items, history, seconds[:, :HISTORY] / DAY, plain
            )
        else:
            text, scope, target = _rule(rng, kind, items, people, history)
        cover = scope[:, None] & target
        judged = cover[:JUDGED_USERS].copy()
        if 0.03 <= scope.mean() <= 0.3 and all(overlap(judged, r.cover, popularity) < 0.25 for r in rules):
            lift = float(np.exp(rng.uniform(np.log(1.3), np.log(10))))
            log_chance += np.float32(np.log(lift)) * cover
            rules.append(HiddenRule(text, lift, float(scope.mean()), judged, needs))
    outcome = _draw(rng, log_chance, OUTCOME)

    events = pd.DataFrame(
        {
            "user_id": people.user_id.to_numpy().repeat(HISTORY + OUTCOME),
            "item_id": items.item_id.to_numpy()[np.hstack([history, outcome]).ravel()],
            "timestamp": pd.to_datetime(seconds.ravel(), unit="s"),
        }
    )
    return HiddenWorld(events, items, people, rules, popularity, history, outcome, plain_chances)


def overlap(first: np.ndarray, second: np.ndarray, popularity: np.ndarray) -> float:
    """The Jaccard index of two sets of (user, item) pairs, weighted by popularity."""
    either = (first | second).sum(axis=0) @ popularity
    return float((first & second).sum(axis=0) @ popularity / either) if either else 0.0


def favourite_item(column: pd.Series, history: np.ndarray) -> np.ndarray:
    """The latest history item that has the user's commonest value."""
    values = pd.factorize(column)[0][history]
    counts = (values[:, :, None] == values[:, None, :]).sum(axis=2)
    return history[np.arange(len(history)), (counts * HISTORY + np.arange(HISTORY)).argmax(axis=1)]


def _labels(rng, name, values, size):
    shares = 1 / np.arange(1, values + 1) ** 0.5
    return rng.choice([f"{name[:2]}{n}" for n in range(values)], size, p=shares / shares.sum())


def _echo(rng, name, column):
    """A confound: a column that causes nothing, but copies one that does six times in ten."""
    copied = np.where(rng.random(len(column)) < 0.6, column, rng.permutation(column))
    return [f"{name[:2]}{code}" for code in pd.factorize(copied)[0]]


def _items(rng):
    columns = {name: _labels(rng, name, values, ITEMS) for name, values in ITEM_COLUMNS.items()}
    return pd.DataFrame(
        {
            "item_id": [f"i{n:04}" for n in range(ITEMS)],
            **columns,
            "price": rng.lognormal(3, 0.9, ITEMS).round(2),
            "year": rng.integers(1970, 2026, ITEMS),
            "aisle": _echo(rng, "aisle", columns["category"]),
            "warehouse": _labels(rng, "warehouse", 7, ITEMS),
        }
    )


def _users(rng, users):
    columns = {name: _labels(rng, name, values, users) for name, values in USER_COLUMNS.items()}
    return pd.DataFrame(
        {
            "user_id": [f"u{n:07}" for n in range(users)],
            **columns,
            "age": rng.integers(18, 80, users),
            "zone": _echo(rng, "zone", columns["region"]),
            "device": _labels(rng, "device", 4, users),
        }
    )


def _draw(rng, log_chance, count):
    keys = rng.standard_exponential(log_chance.shape, np.float32) * np.exp(-log_chance, dtype=np.float32)
    # The order that argpartition leaves depends on the CPU.
    return rng.permuted(np.sort(np.argpartition(keys, count, axis=1)[:, :count]), axis=1)


def _same(column, item_of_user):
    codes = pd.factorize(column)[0]
    return codes[item_of_user, None] == codes


def _equals(rng, frame, columns):
    column = rng.choice(list(columns))
    value = rng.choice(sorted(set(frame[column])))
    return f"{column}={value}", (frame[column] == value).to_numpy()


def _rule(rng, kind, items, people, history):
    last = history[:, -1]

    equals = partial(_equals, rng)

    def both(frame, columns):
        (first, a), (second, b) = (equals(frame, [c]) for c in rng.choice(list(columns), 2, replace=False))
        return f"{first} & {second}", a & b

    who, scope = equals(people, USER_COLUMNS)
    what, target = equals(items, ITEM_COLUMNS)
    column = rng.choice(list(ITEM_COLUMNS))
    if kind == "sequence":
        who, held = equals(items, ITEM_COLUMNS)
        who, scope = f"last {who}", held[last]
    elif kind == "persistence":
        what, target = f"same {column}", _same(items[column], last)
    elif kind == "favourite":
        what, target = f"favourite {column}", _same(items[column], favourite_item(items[column], history))
    elif kind == "closeness":
        column, numbers, width = (
            ("price", np.log(items.price.to_numpy(np.float32)), rng.uniform(0.1, 0.4))
            if rng.random() < 0.5
            else ("year", items.year.to_numpy(np.float32), rng.uniform(2, 7))
        )
        what, target = f"{column} within {width:.2f}", np.abs(numbers[last, None] - numbers) <= width
    elif kind == "two conditions":
        who, scope = both(people, USER_COLUMNS)
    elif kind == "range":
        age, price = rng.integers(60, 76), items.price.quantile(rng.uniform(0.7, 0.92))
        who, scope = f"age>={age}", (people.age >= age).to_numpy()
        what, target = f"price>={price:.0f}", (items.price >= price).to_numpy()
    elif kind == "two attributes":
        year = rng.integers(1990, 2010)
        what, target = f"{what} & year>={year}", target & (items.year >= year).to_numpy()
    return f"{who} -> {what}", scope, target
