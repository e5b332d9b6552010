import re
import shlex
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]
# What the two commands are once the project is installed.
PRELUDE = f"""set -e
export PYTHONPATH={shlex.quote(str(ROOT))}
python() {{ {shlex.quote(sys.executable)} "$@"; }}
nxn() {{ python -m "agent.$1" "${{@:2}}"; }}
"""


def test_the_pages_commands_lead_to_a_report_and_recommendations(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/walkthrough.md").read_text("utf-8"), re.DOTALL)
    done = subprocess.run(
        ["bash", "-c", PRELUDE + "".join(blocks)], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert 'id="finding-1"' in (tmp_path / "runs/first/report.html").read_text("utf-8")
    assert len(pd.read_csv(tmp_path / "recommendations.csv")) == 20_000
    assert len(pd.read_parquet(tmp_path / "features.parquet")) > 0
    assert len(pd.read_csv(tmp_path / "members.csv")) > 0
    assert len(pd.read_json(tmp_path / "traces.jsonl", lines=True)) > 0
    assert list((tmp_path / "findings").glob("01_*.py"))


def test_the_notebook_prints_what_it_shows(tmp_path):
    def printed(notebook):
        return "".join(
            output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", ())
        )

    notebook = nbformat.read(ROOT / "docs" / "notebook.ipynb", 4)
    shown = printed(notebook)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert printed(notebook) == shown and "would without it" in shown
