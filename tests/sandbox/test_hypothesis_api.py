from datetime import datetime
from math import inf

import numpy as np
import pytest

from agent.data.arrays import Histories
from sandbox import MODULES, OUT_OF_SCOPE, RAISED
from tests.support.sandbox_shop import HISTORIES, ITEM_COLUMNS, ITEM_IDS, hypothesis, results, shop

ODD = 'zé\n"n"'


def seen(expression, histories=HISTORIES, before=""):
    """The repr of an expression for each unit, carried out as a value of `where`."""
    code = hypothesis(f"{before}\nreturn items.where(brand=ascii({expression}))")
    return [min(steps[0][2]) for steps in results(code, histories)]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x.last.item", ["lamp", "7", "phone"]),
        ("x.last.brand", [ODD, None, "acme"]),
        ("x.last.genres", [("gift", "home"), None, ("tech",)]),
        ("[e.rating for e in x.history]", [[5, None, 3], [1], [2, 4]]),
        ("[e.price for e in x.basket]", [[9.5, 30], [7], [500]]),
        (
            "(x.basket[0].price, x.history[0].price, x.basket[0].price)",
            [(9.5, 500, 9.5), (7,) * 3, (500, 30, 500)],
        ),
        ("x.history[0].time", [datetime(1970, 1, 1), datetime(1970, 1, 3), datetime(1969, 12, 29)]),
        ("x.now.day", [2, 3, 5]),
        ("x.user.email", ["ann@secret", "bob_secret", None]),
        ("x.top('brand')", ["acme", None, "acme"]),
        ("x.top('item', 2)", [["lamp", "case"], ["7"], ["phone", "lamp"]]),
        ("x.top('genres', 2)", [["gift", "tech"], [], ["tech", "gift"]]),
        ("[e is x.last for e in x.history]", [[False, False, True], [True], [False, True]]),
        ("getattr(getattr(x, 'hist' + 'ory')[0], 'pri' + 'ce')", [500, 7, 30]),
        ("getattr(x, 'n' + 'ow').day", [2, 3, 5]),
        ("len(getattr(x, 'bas' + 'ket'))", [2, 1, 1]),
        ("x.top('pri' + 'ce')", [30, 7, 500]),
        ("getattr(x.last, 'absent', 0)", [0, 0, 0]),
    ],
)
def test_what_a_hypothesis_sees(expression, expected):
    assert seen(expression) == list(map(ascii, expected))


def test_times_arrive_exactly():
    time = np.random.default_rng(0).integers(-(10**16), 10**17, 300)
    histories = Histories(np.arange(301), np.zeros(300, np.int32), time, {}, {})
    assert seen("x.now", histories) == list(map(ascii, time.astype("M8[us]").tolist()))


def test_a_bare_except_does_not_hide_a_column_named_at_run_time():
    before = "try:\n    price = getattr(x.last, 'pri' + 'ce')\nexcept:\n    price = 0"
    assert seen("price", before=before) == ["30", "7", "500"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("items.all() - items.none()", ["all", "none", "minus"]),
        ("items.of(x.history)", [("of", {"phone", "case", "lamp"})]),
        ("items.of(e for e in x.history[:2])", [("of", {"phone", "case"})]),
        ("items.of([x.last, 'lamp', 7, 'unknown', None])", [("of", {"lamp", "7"})]),
        ("items.where(item=x.last.item)", [("of", {"lamp"})]),
        (
            "items.where(brand=x.last.brand, price=30)",
            [("where", "brand", {ODD}), ("where", "price", {30}), "and"],
        ),
        ("items.where(genres=[e.genres for e in x.basket])", [("where", "genres", {"gift", "tech", "home"})]),
        ("items.where(price=[None, True, float('nan'), 10**400])", [("where", "price", {1})]),
        ("items.between('price', 1, x.last.price)", [("between", "price", 1, 30)]),
        ("items.between('price', 1, None)", [("between", "price", 1, inf)]),
        ("items.between('price', None, None)", ["none"]),
        ("items.matching('brand', ['Big-Red', 'Zé'])", [("matching", "brand", {"big", "red", "zé"})]),
        ("items.matching('brand', None)", ["none"]),
        ("items.chosen_with(x.basket, 5).top(2)", [("chosen_with", {"case", "lamp"}, 5), ("top", 2)]),
        ("items.chosen_after(x.last.item, 5)", [("chosen_after", {"lamp"}, 5)]),
        ("items.of('7') | items.all() | items.of(x.last)", [("of", {"7", "lamp"}), "all", "or"]),
    ],
)
def test_expressions(expression, expected):
    assert results(hypothesis(f"return {expression}"))[0] == expected


def test_scope_failures_and_shapes_share_one_batch():
    code = """
def in_scope(x):
    return x.last.item != "7"

def apply(x):
    return items.of(x.last) if x.user.email.endswith("t") else items.all()
"""
    assert results(code) == [[("of", {"lamp"})], OUT_OF_SCOPE, RAISED]
    failure = shop().run(code, HISTORIES).failure
    assert failure.summary == "AttributeError on line 6: 'NoneType' object has no attribute 'endswith'"


def test_equal_expressions_are_numbered_once_and_group_after_group():
    code = hypothesis("return items.all() if x.last.item == '7' else items.of(x.last)")
    output = shop().run(code, HISTORIES.take(np.array([0, 1, 2, 0])))
    assert output.choice.tolist() == [0, 2, 1, 0]
    assert [group.count for group in output.groups] == [2, 1]


def test_a_loop_of_unions_over_a_long_history_stays_small():
    item = np.arange(5_000, dtype=np.int32) % 2 + 1
    histories = Histories(np.array([0, len(item)]), item, np.arange(len(item)), {}, {})
    code = hypothesis(
        "found = items.none()\n"
        "for e in x.history:\n"
        "    found |= items.where(price=e.price) | items.of(e) | items.between('price', 0, e.price)\n"
        "return found"
    )
    assert len(results(code, histories)[0]) == 7


def test_a_batch_of_many_slices_agrees_with_the_arrays():
    rng = np.random.default_rng(0)
    offsets = np.concatenate([[0], np.cumsum(rng.integers(1, 60, 1_500))])
    item = rng.integers(4, size=offsets[-1], dtype=np.int32)
    histories = Histories(offsets, item, np.arange(len(item)), {}, {})
    price = np.array(ITEM_COLUMNS["price"].values[1:])[item]
    code = hypothesis("return items.between('price', 0, sum(e.price for e in x.history)) & items.of(x.last)")
    assert results(code, histories) == [
        [("between", "price", 0, total), ("of", {ITEM_IDS[last]}), "and"]
        for total, last in zip(np.add.reduceat(price, offsets[:-1]), item[histories.last], strict=True)
    ]


def test_an_empty_batch_has_no_results():
    assert results(hypothesis("return items.of(x.history)"), HISTORIES.take(np.arange(0))) == []


def test_what_the_listed_modules_import_lazily_is_there():
    before = "import dataclasses, difflib\n@dataclasses.dataclass\nclass Pair:\n    a: int"
    expression = "(len([*difflib.unified_diff(['a'], ['b'])]), Pair.__doc__[:6], Pair(1).a)"
    assert seen(expression, before=before)[0] == "(5, 'Pair(a', 1)"


def test_the_listed_modules_and_print_work():
    before = f"import {', '.join(MODULES)}\nfrom collections.abc import Sized\nprint(r'\\d', '\\d')"
    before += "\nre.split(' ', 'a deprecated call', 1)"
    expression = "(datetime.datetime.strptime('2020', '%Y').strftime('%A'), statistics.median([1, 2]))"
    assert seen(expression, before=before)[0] == "('Wednesday', 1.5)"
