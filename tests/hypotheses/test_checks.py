"""Code that is valid is accepted whatever the host's Python, and quiet slips are not."""

import pytest

import agent
from agent.data.options import DataOptions
from agent.engine.ledger import schedule_for
from agent.engine.options import RunOptions
from agent.engine.vault import Vault
from agent.hypotheses.rivals import rivals_of
from sandbox import Interpreter
from tests.support.runs import SAME_KIND, drinks, proposed, saved

TAGGED = {
    "x.last.tags == 'tea'": "'tea' in (x.last.tags or ())",
    "'tea' != x.history[0].tags": "'tea' in (x.history[0].tags or ())",
    "x.last.tags in {'tea', 'milk'}": "'tea' in (x.last.tags or ())",
    "any(e.tags == x.last.kind for e in x.history)": "x.last.kind in (e.tags or ())",
    "x.last.tags == x.top('tags')": "x.top('tags') in (x.last.tags or ())",
    "'tea' in (x.last.tags or ())": None,
    "x.top('tags') == 'tea'": None,
    "x.last.tags == x.history[0].tags": None,
}
NEWER = {
    "quotes": 'def apply(x):\n    return items.where(kind=f"{getattr(x.last, "kind")}")',
    "generics": "type K = str\ndef same[T](v: T):\n    return v\n"
    + SAME_KIND.replace("x.last.kind", "same(x.history[0].kind)"),
    "handlers": "try:\n    b = b'\\xff'\nexcept KeyError, ValueError:\n    pass\n"
    + SAME_KIND.replace("last", "history[1]"),
}


def patterns(data, folder, hypotheses):
    return proposed(agent.run(**data, hypotheses=hypotheses, out=folder, quiet=True, report=False))


def test_a_multi_valued_cell_compared_with_one_value_is_invalid(tmp_path):
    tables = drinks(100)
    tables["items"] = [["item_id", "kind", "tags"], *([*row, f"{row[1]}|hot"] for row in tables["items"][1:])]
    codes = {test: f"def in_scope(x):\n    return {test}\n{SAME_KIND}" for test in TAGGED}
    codes["alias"] = f"def in_scope(x):\n    held = x.last.tags\n    return held == 'tea'\n{SAME_KIND}"
    found = patterns(saved(tmp_path, tables), tmp_path / "run", codes)
    for pattern, hint in zip(found, [*TAGGED.values(), "'tea' in (held or ())"], strict=True):
        assert (pattern.verdict == "invalid") == bool(hint), pattern.name
        assert not hint or pattern.reason.endswith(f"write {hint}")


def test_recent_syntax_is_valid(small, tmp_path):
    slip = "def in_scope(x):\n    return x.last.kind == 'cofee'\n" + NEWER["quotes"]
    narrowed = "def in_scope(x):\n    return x.now.minute % 2 == 0\n" + NEWER["quotes"]
    *valid, slipped, broken = patterns(
        small, tmp_path, NEWER | {"scoped": narrowed, "slip": slip, "broken": NEWER["quotes"] + ")"}
    )
    assert valid[0].is_finding and all(pattern.verdict != "invalid" for pattern in valid)
    assert "did you mean 'coffee'" in slipped.reason
    assert broken.reason.startswith("syntax error on line 2")
    assert [rival.code.count("def ") for rival in rivals_of(narrowed)] == [1]


@pytest.mark.parametrize(
    "name", ["company", "own", "history", "of", "index", "last", "top", "real", "popularity"]
)
def test_a_column_s_name_changes_no_result(tmp_path, name):
    def first_round(column):
        tables = drinks(200)
        tables["items"][0][1] = column
        options = RunOptions.of(**saved(tmp_path / column, tables), proposer="search")
        dataset = options.load()
        task = Vault(dataset, schedule_for(dataset.population, 1)).task(
            Interpreter.local(), DataOptions(), options.settings
        )
        families = [term.family for term in task.grammar.terms]
        [pattern] = patterns(
            vars(options.sources), tmp_path / column / "run", {"h": SAME_KIND.replace("kind", column)}
        )
        return (
            [families.index(family) for family in families],
            pattern.verdict,
            pattern.lift,
            pattern.added_lift,
        )

    assert first_round(name) == first_round("kind")
