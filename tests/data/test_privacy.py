"""No value that fewer than ten users share reaches a request, the log or the report."""

import random
import re

import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import agent
from tests.support.endpoint import ScriptedEndpoint, answer
from tests.support.logs import read

USERS, EVENTS = 240, 8
RARE = re.compile(r"(?i)zq\d+|7319\d{5}")
PRYING = [
    "raise ValueError({cell})",
    "return {{}}[{cell}]",
    "return getattr(x, str({cell}))",
    "return items.all() if {cell} == 'zq' else items.none()",
    "return items.where({column}='Ms zq')",
    "return items.where({column}={cell})",
]


def planted(seed, group, with_items):
    """Every column holds rare tokens: each belongs to `group` users, in one of the ways that people do."""
    rng, rows = random.Random(seed), []
    for user in range(USERS):
        own, basket = user // group, []
        for n in range(EVENTS):
            item = (
                rng.choice(basket)
                if basket and rng.random() < 0.5
                else rng.choice([f"s{rng.randrange(9)}", f"zq{own}{n}0"])
            )
            basket.append(item)
            mine, gift = item.startswith("zq"), rng.random() < 0.1
            rows.append(
                {
                    "user_id": f"zq{user}1",
                    "item_id": item,
                    "timestamp": 1_700_000_000 + 86_400 * (user % 50 + 20 * n),
                    "shipping_name": f"Ms zq{own}{n * gift}2 Lee",
                    "title": f"Mug for zq{own}3 family" if mine else f"Plain mug {item}",
                    "labels": [f"zq{own}4", "gift"] if mine else ["plain"],
                    "phone": 731_900_001 + 2 * own if mine else None,
                    "paid": 731_900_001 + 2 * own + 1000 * gift,
                    "note": "thanks" if rng.random() < 0.7 else f"zq{own}{n}5",
                    "extra": {f"zq{own}6": 1} if own < 20 else None,
                    "gifts": {f"zq{own}9": [{"to": 1}]} if own < 20 else None,
                }
            )
    people = [
        {
            "user_id": f"zq{u}1",
            "town": "Oslo" if u % 2 else f"zq{u // group}7",
            "clubs": f"all|zq{u // group}8",
            "score": 731_950_001 + u // group,
        }
        for u in range(USERS)
    ]
    items = pd.DataFrame({"item_id": [f"s{n}" for n in range(9)], "maker": [f"only{n}" for n in range(9)]})
    return pd.DataFrame(rows), items if with_items else None, pd.DataFrame(people)


@settings(
    max_examples=4, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(seed=st.integers(0, 999), group=st.sampled_from([1, 9, 3]), with_items=st.booleans())
def test_rare_tokens_reach_no_request_log_or_report(tmp_path_factory, seed, group, with_items):
    tables, folder = planted(seed, group, with_items), tmp_path_factory.mktemp("private")
    cells = {name: f"x.last.{name}" for name in ("item", "shipping_name", "title", "labels", "phone", "note")}
    codes = [
        body.format(cell=cell, column=name)
        for name, cell in (cells | {"town": "x.user.town"}).items()
        for body in PRYING
    ]
    replies = iter(
        answer(*(("h", f"def apply(x):\n    {code}") for code in codes[n : n + 5])) for n in range(0, 99, 5)
    )
    with ScriptedEndpoint(lambda sent: answer() if sent.is_repair else next(replies)) as endpoint:
        model = agent.run(
            *tables, model="m", base_url=endpoint.url, rounds=9, per_round=5, out=folder / "a", quiet=True
        )
    search = agent.run(*tables, proposer="search", rounds=3, out=folder / "b", quiet=True)

    lifted = {column.name for column in search.started.provenance.reading.columns if column.table == "item"}
    assert {"title", "labels"} <= lifted, "the tokens must take the path through an item column"
    prompts = "\n".join(sent.prompt for sent in endpoint.requests)
    assert "Oslo" in prompts and "Plain mug s3" in prompts and '"gift"' in prompts
    assert ("only3" in prompts) == with_items
    assert any(event.hit_items for event in model.events if event.event == "screened")
    files = [
        run.path / name for run in (model, search) for name in ("run.jsonl", "patterns.json", "report.html")
    ]
    for text in (prompts, *(path.read_text("utf-8") for path in files)):
        assert not RARE.findall(re.sub(r"\d*\.\d+|[0-9a-f]{64}", "", text))


def test_ten_users_are_enough_however_many_rows_fewer_have(tmp_path):
    rows = [
        [f"u{user}", f"i{n}", 1_700_000_000 + n, "ten" if user < 10 else "nine" if user < 19 else None]
        for user in range(30)
        for n in range(20)
    ]
    gate = read(tmp_path, [["user", "item", "time", "note"], *rows]).population.gate
    assert [gate.shows("user", "note", value) for value in ("ten", "nine")] == [True, False]
