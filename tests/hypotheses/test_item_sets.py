"""Item sets through the real sandbox, against plain Python sets."""

import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from agent.data.options import DataOptions, Sources
from agent.hypotheses import itemsets
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.neighbours import folds_of
from agent.hypotheses.restrictions import Restrictions
from sandbox import Interpreter, InvalidHypothesis, Sandbox
from tests.support.logs import everyone

ITEMS, USERS = 300, 60
WORDS = ["red", "Blue", "old", "big"]


class Log:
    def __init__(self, histories, rows):
        events = [
            (f"u{u:03}", f"i{i:03}", 1_700_000_000 + 60 * t)
            for u, h in enumerate(histories)
            for t, i in enumerate(h)
        ]
        items = pd.DataFrame([{"item_id": f"i{i:03}", **row} for i, row in enumerate(rows)])
        sources = Sources(pd.DataFrame(events, columns=["user_id", "item_id", "timestamp"]), items)
        self.histories, self.rows = histories, rows
        self.population = everyone(sources, DataOptions())
        self.catalogue = Catalogue(self.population)
        self.sandbox = Sandbox(Interpreter.local(), self.population.item_ids, self.population.item_columns)

    def restrictions(self, expression):
        output = self.sandbox.run(f"def apply(x):\n    return {expression}", self.population.histories)
        return Restrictions.from_output(self.catalogue, output, folds_of(self.population))

    def sets(self, expression):
        held = self.restrictions(expression).contains(
            np.arange(len(self.histories)), np.arange(len(self.rows))
        )
        return [set(np.flatnonzero(row).tolist()) for row in held]

    def having(self, test):
        return {item for item, row in enumerate(self.rows) if test(row)}

    def top(self, members, k):
        choosers = Counter(item for history in self.histories for item in set(history))
        return set(sorted(members, key=lambda item: (-choosers[item], item))[:k])


@pytest.fixture(scope="module")
def log():
    rng = random.Random(0)
    rows = [
        {
            "brand": rng.choice([None, "acme", "bolt", "cora", "dune"]),
            "genres": "|".join(rng.sample(["war", "drama", "crime", "music"], rng.randint(1, 3))),
            "price": rng.randint(1, 60),
            "title": " ".join(rng.sample(WORDS, 2)),
        }
        for _ in range(ITEMS)
    ]
    return Log(
        [[int(ITEMS * rng.random() ** 2) for _ in range(rng.randint(1, 12))] for _ in range(USERS)], rows
    )


def random_expression(rng, log, depth):
    """Its source, and a function from a history to the set that it should be."""
    if depth and rng.random() < 0.8:
        left, first = random_expression(rng, log, depth - 1)
        if rng.random() < 0.3:
            k = rng.choice([1, 5, 40, 1000])
            return f"{left}.top({k})", lambda h: log.top(first(h), k)
        right, second = random_expression(rng, log, depth - 1)
        sign, combine = rng.choice([("&", set.intersection), ("|", set.union), ("-", set.difference)])
        return f"({left} {sign} {right})", lambda h: combine(first(h), second(h))
    width, rows = rng.choice([0, 2, 25]), log.rows
    return rng.choice(
        [
            ("items.all()", lambda h: set(range(ITEMS))),
            ("items.none()", lambda h: set()),
            ("items.of(x.history)", set),
            (
                "(items.of(x.last) if len(x.history) % 2 else items.all())",
                lambda h: {h[-1]} if len(h) % 2 else set(range(ITEMS)),
            ),
            (
                "items.where(brand=['acme', 'dune'])",
                lambda h: log.having(lambda r: r["brand"] in ("acme", "dune")),
            ),
            (
                "items.where(brand=x.last.brand)",
                lambda h: log.having(lambda r: r["brand"] and r["brand"] == rows[h[-1]]["brand"]),
            ),
            (
                "items.where(genres=x.last.genres)",
                lambda h: log.having(
                    lambda r: set(r["genres"].split("|")) & set(rows[h[-1]]["genres"].split("|"))
                ),
            ),
            (
                f"items.between('price', x.last.price - {width}, x.last.price + {width})",
                lambda h: log.having(lambda r: abs(r["price"] - rows[h[-1]]["price"]) <= width),
            ),
            (
                "items.matching('title', 'BLUE old')",
                lambda h: log.having(lambda r: set(r["title"].split()) == {"Blue", "old"}),
            ),
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_any_expression_gives_the_set_that_plain_python_does(log, seed, monkeypatch):
    if seed % 2:  # Small enough that tables and listings are split, as they are on a large catalogue.
        monkeypatch.setattr(itemsets, "TABLE_BITS", 500)
        monkeypatch.setattr(itemsets, "BATCH_PAIRS", 200)
    rng = random.Random(seed)
    for _ in range(25):
        source, plain = random_expression(rng, log, 3)
        expected = [plain(history) for history in log.histories]
        assert log.sets(source) == expected, source
        heads = log.restrictions(source).most_popular(np.arange(USERS), 3)
        assert [set(row[row >= 0].tolist()) for row in heads] == [log.top(s, 3) for s in expected], source


def test_neighbours_come_from_other_users_only():
    shared = [[0, 1, 2] for _ in range(40)]
    log = Log([*shared, [7, 8, 9], [0]], [{"brand": "acme"}] * 10)
    *_, loner, newcomer = log.sets("items.chosen_with(x.history[0], 5)")
    assert loner == set()
    assert newcomer == {1, 2}
    assert log.sets("items.chosen_after(x.history[0], 1)")[-1] == {1}
    assert log.sets("items.chosen_with(x.history[:2], 5)")[0] == {2}


def test_the_hosts_work_on_one_result_is_bounded(log, monkeypatch):
    monkeypatch.setattr(itemsets, "MAX_LISTED", 1000)
    with pytest.raises(InvalidHypothesis, match="too costly"):
        log.restrictions("(items.all() - items.of(x.history)).top(200)")


def test_like_gives_the_most_alike_other_items_by_words_and_columns():
    titles = ["Star Wars", "Star Wars II", "Star Trek", "The Tin Drum", "The Tin Man", "The End", "Alone"]
    rows = [
        {"title": t, "genre": g} for t, g in zip(titles, ["space"] * 3 + ["drama"] * 3 + [None], strict=True)
    ]
    log = Log([[0], [3], [0, 3], [6], [1, 0]], rows)
    assert log.sets("items.like(x.last, 1)") == [{1}, {4}, {4}, set(), {1}]
    assert log.sets("items.like(x.history, 2)") == [{1, 2}, {4, 5}, {1, 4}, set(), {2}]
    assert log.sets("items.like(['i002', 'no such id'], 9)")[0] == {0, 1}
