"""Each finding as a file that `certify` accepts."""

import re
import textwrap
from pathlib import Path

from agent.errors import UserError
from agent.log.patterns import PLAIN_VERDICTS, Pattern
from agent.log.state import Run
from agent.terminal import printable
from sandbox.files import write_atomically

# Python takes an encoding from a comment on the first two lines, so no claim may stand there.
PREAMBLE = """\
# A finding of nxn-discover. Test it with `nxn certify`, on users that its run never saw.
# It is meant for that sandbox: do not import it or run it yourself.
"""


def write_hypotheses(run: Run, folder: Path) -> list[Path]:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder for the .py files.")
    sources = {
        folder / _file_name(number, finding.name): _source(finding, run).encode()
        for number, finding in enumerate(run.findings, 1)
    }
    for path, source in sources.items():
        if path.exists() and path.read_bytes() != source:
            raise UserError(f"{path} exists and holds something else. Move it, or name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, source in sources.items():
        write_atomically(path, source)
    return list(sources)


def _file_name(number: int, name: str) -> str:
    """The number keeps names apart, and keeps one such as `numpy` or `conftest` from being imported."""
    stem = "_".join(re.findall("[A-Za-z0-9]+", name))[:60] or "finding"
    return f"{number:02}_{stem}".replace("_test", "-test") + ".py"  # pytest imports *_test.py


def _source(finding: Pattern, run: Run) -> str:
    label = "Claim, in the model's wording" if finding.claim_by == "model" else "Claim"
    notes = [f"{label}: {finding.claim}", f"Certified as a {PLAIN_VERDICTS[finding.verdict]}."]
    notes += [f"The run had --derive {derived}" for derived in run.started.data_options.derive]
    notes += [
        f"Add the model-labelled column {c} to your items: see `nxn export RUN labels`."
        for c in finding.model_labelled
    ]
    comments = "".join(f"# {line}\n" for note in notes for line in textwrap.wrap(printable(note), 100))
    return f"{PREAMBLE}{comments}\n{finding.code}"
