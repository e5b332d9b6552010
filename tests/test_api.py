"""What an editor, `help()` and a notebook make of the Python API."""

import inspect
import re
from pathlib import Path

import pytest

import agent
import certifier
from agent.data.options import DataOptions
from agent.engine.options import Resources
from agent.log.events import Settings
from tests.support.runs import SAME_KIND, completed


def test_every_option_is_a_typed_and_documented_keyword():
    options = {
        *Settings.model_fields,
        *DataOptions.model_fields,
        *Resources.model_fields,
    }
    parameters = inspect.signature(agent.run).parameters
    assert set(parameters) == options | {"events", "items", "users", "table", "hypotheses", "against", "out"}
    assert parameters["rounds"].annotation is int
    documented = re.findall(r"(?m)^    ([\w, ]+):", inspect.getdoc(agent.run))
    assert set(parameters) <= set(", ".join(documented).split(", "))


@pytest.mark.parametrize("package", [agent, certifier])
def test_public_names_have_docstrings(package):
    assert (Path(package.__file__).parent / "py.typed").exists()
    for name in package.__all__:
        public = getattr(package, name)
        assert public.__doc__, name
        if inspect.isfunction(public):
            assert "Args:" in public.__doc__ and "Returns:" in public.__doc__, name
        elif inspect.isclass(public):
            members = {
                n: m for n, m in vars(public).items() if isinstance(m, property) or inspect.isfunction(m)
            }
            assert [n for n, member in members.items() if n[0] != "_" and not member.__doc__] == []


def test_a_run_and_a_pattern_show_as_tables_with_their_text_escaped(small, tmp_path):
    hypotheses = {"<b>idle": "def apply(x):\n    return items.all()", "rule": SAME_KIND}
    run = agent.run(**small, hypotheses=hypotheses, out=tmp_path, report=False)
    table = run._repr_html_()
    assert table.count("</tr>") == 3 and table.index(">rule<") < table.index("&lt;b&gt;idle")
    assert run.findings[0].reason in run.findings[0]._repr_html_()


def test_the_certifier_s_names_need_no_other_import():
    assert completed("-c", "import certifier; certifier.paper.evaluate").returncode == 0
