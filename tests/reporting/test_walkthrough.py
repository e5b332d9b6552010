import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd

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
