"""Kill a run at random moments, and check that it resumes to the same `patterns.json` each time.

python -m benchmarks.survival [--kills 30] [--rounds 6] [flags of discover]
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DISCOVER = [sys.executable, "-m", "agent.discover", "--quiet"]


def logged_lines(folder: Path) -> int:
    log = folder / "run.jsonl"
    return log.read_bytes().count(b"\n") if log.exists() else 0


def begun(command: list[str], folder: Path) -> subprocess.Popen[bytes]:
    """A process that has made its folder. A kill before that would have nothing to break."""
    process = subprocess.Popen([*command, "--out", folder], stdout=subprocess.DEVNULL)
    while not folder.exists() and process.poll() is None:
        time.sleep(0.002)
    return process


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--rounds", default="6")
    options, flags = parser.parse_known_args()
    command = [*DISCOVER, "--proposer", "search", "--rounds", options.rounds, *flags]
    moments, kills, same = random.Random(0), 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        whole = Path(scratch, "whole")
        process, start = begun(command, whole), time.monotonic()
        if process.wait():
            return process.returncode
        duration, expected = time.monotonic() - start, (whole / "patterns.json").read_bytes()
        while kills < options.kills:
            folder = Path(tempfile.mkdtemp(dir=scratch), "run")
            process = begun(command, folder)
            try:
                process.wait(moments.uniform(0, duration))
                continue  # It finished first, which is no test.
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
            lines = logged_lines(folder)
            again = [*DISCOVER, "--resume", str(folder)] if lines else [*command, "--out", str(folder)]
            finished = subprocess.run(again, stdout=subprocess.DEVNULL).returncode == 0
            agrees = finished and (folder / "patterns.json").read_bytes() == expected
            kills, same = kills + 1, same + agrees
            print(f"killed after line {lines} of {logged_lines(whole)}: {'same' if agrees else 'DIFFERENT'}")
    print(f"{same} of {kills} killed runs resumed to the same patterns.json")
    return int(same < kills)


if __name__ == "__main__":
    raise SystemExit(main())
