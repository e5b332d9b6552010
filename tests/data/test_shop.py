import hashlib
import json

import numpy as np
import pytest

from agent.data.shop import planted_shop


@pytest.fixture(scope="module")
def shop():
    return planted_shop(0)


@pytest.fixture(scope="module")
def log(shop):
    events = shop.events.to_pandas().merge(shop.items.to_pandas()).sort_values(["user_id", "timestamp"])
    held_out = events.timestamp == events.groupby("user_id").timestamp.transform("max")
    return events[~held_out], events[held_out]


@pytest.fixture(scope="module")
def rules(shop, log):
    """For each planted rule, who is in its scope and whose whole outcome obeys it, from the tables alone."""
    history, outcome = (events.set_index("user_id") for events in log)
    users = shop.users.to_pandas().set_index("user_id")
    last = history.groupby("user_id").last()

    def favourite(column):
        return history.groupby("user_id")[column].value_counts().unstack().idxmax(axis=1)

    def all_have(column, value):
        return (
            outcome[column]
            .eq(value if isinstance(value, str) else value[outcome.index])
            .groupby("user_id")
            .all()
        )

    return {
        "complement": (
            last.category == "phone",
            all_have("category", "case") & all_have("brand", last.brand),
        ),
        "brand": (users.membership == "club", all_have("brand", favourite("brand"))),
        "category": (users.channel == "search", all_have("category", favourite("category"))),
        "holiday": (last.timestamp.dt.month == 12, all_have("category", "decorations")),
        "exposed": (users.campaign == "spring", all_have("category", "garden")),
    }


def test_sizes_are_the_paper_s(shop, log):
    history, outcome = log
    assert shop.items.to_pandas().nunique().to_dict() == {"item_id": 1500, "category": 40, "brand": 60}
    assert history.groupby("user_id").timestamp.nunique().tolist() == [15] * 5000
    assert outcome.groupby("user_id").item_id.nunique().tolist() == [6] * 5000
    assert len(shop.events) == 21 * len(shop.users)


@pytest.mark.parametrize("name", ["complement", "brand", "category", "holiday", "exposed"])
def test_a_rule_holds_nine_times_in_ten_in_its_scope_and_nowhere_else(rules, name):
    scope, obeys = rules[name]
    assert scope.mean() == pytest.approx(0.03, abs=0.008)
    assert obeys[scope].mean() == pytest.approx(0.9, abs=0.08)
    assert obeys[~scope].mean() < 0.001


def test_scopes_do_not_overlap(rules):
    assert sum(scope for scope, _ in rules.values()).max() == 1


def test_everyone_else_follows_a_zipf_law_that_neglects_the_promoted_items(log, rules):
    scopes = sum(scope for scope, _ in rules.values())
    outcome = log[1][log[1].user_id.isin(scopes.index[scopes == 0])]
    counts = outcome.item_id.value_counts().to_numpy()
    ranks = np.arange(5, 100)  # Baskets hold no item twice, which flattens the very top.
    assert np.polyfit(np.log(ranks), np.log(counts[ranks - 1]), 1)[0] == pytest.approx(-1.05, abs=0.1)
    assert outcome.category.isin(["garden", "decorations"]).mean() < 0.01


def test_a_seed_fixes_the_shop_on_every_machine():
    def digest(seed):
        tables = json.dumps([table.to_pydict() for table in planted_shop(seed, 200)], default=str)
        return hashlib.sha256(tables.encode()).hexdigest()[:16]

    # Recorded runs name the shop by its seed, so a change here stops them replaying.
    assert digest(0) == "3304dc6d8efc58e0" != digest(1)


def test_a_shop_can_be_too_small_to_fill_every_scope():
    assert len(planted_shop(0, users=1).events) == 21
