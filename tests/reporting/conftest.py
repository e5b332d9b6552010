from unittest.mock import patch

import pytest

import agent
from agent.data.shop import planted_shop
from tests.support.endpoint import ScriptedEndpoint, answer
from tests.support.planted import HYPOTHESES, REAL

MARKUP = '<img src="x" onerror="document.title=1"></pre><script>document.title=2</script>$\\frac{$'


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def shop():
    """The planted shop, with markup in its titles and formulas for ids."""
    events, items, users = (table.to_pandas() for table in planted_shop(0, 2400))
    items["title"] = "<b>bold</b> " + items["item_id"]
    for frame in (events, users):
        frame["user_id"] = "=" + frame["user_id"]
    for frame in (events, items):
        frame["item_id"] = "@" + frame["item_id"]
    return events, items, users


@pytest.fixture(scope="session")
def finished(shop, tmp_path_factory):
    """A run on files, whose model words things awkwardly. It has no leads, which would get there first."""
    folder = tmp_path_factory.mktemp("shop")
    paths = [folder / f"{name}.csv" for name in ("events", "items", "users")]
    for frame, path in zip(shop, paths, strict=True):
        frame.to_csv(path, index=False)
    proposals = answer(
        ("../=cases", f"# {MARKUP}\nimport math\n{REAL['complement']}", f"coding: utf-7 {MARKUP}"),
        ("+holiday", REAL["holiday"], "December\nimport os"),
        ("bestsellers", HYPOTHESES["bestsellers"][0]),
        ("broken", "def apply(x):\n    return items.where(colour=1)\n"),
    )
    with ScriptedEndpoint([proposals]) as endpoint, patch("agent.engine.loop.searched", return_value=[]):
        model = {"model": "scripted", "base_url": endpoint.url}
        return agent.run(
            *paths, out=folder / "run", rounds=1, where="user != '=u0000007'", quiet=True, **model
        )


@pytest.fixture
def cut_short(finished, tmp_path):
    """Copies the run's log, up to the first event of a kind."""

    def copy(kind):
        lines = (finished.path / "run.jsonl").read_bytes().splitlines(keepends=True)
        count = [event.event for event in finished.events].index(kind)
        (tmp_path / "run.jsonl").write_bytes(b"".join(lines[:count]))
        return tmp_path

    return copy
