"""Every speed figure, side by side in one run. It takes about ten minutes, and wants an idle machine.

python -m benchmarks.speed [--movietweetings FOLDER] [--complete-journey FOLDER]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

from agent.terminal import progress
from benchmarks import certifier_speed, sandbox_speed
from benchmarks.large_log import HYPOTHESES, KINDS, write_log
from sandbox import Interpreter

SIZES = (5_000, 100_000, 1_000_000)
FROM_PYTHON = """
import sys, agent, pandas
frames = [pandas.read_parquet(path) for path in sys.argv[2::2][:3]]
agent.run(*frames, hypotheses=sys.argv[9:], out=sys.argv[8], quiet=True)
"""


def timed(*arguments):
    """The seconds and the peak gigabytes of one Python process."""
    began = time.perf_counter()
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            sys.exit(errors.read().decode()[-2000:])
    return time.perf_counter() - began, usage.ru_maxrss / 1e6


def shown(result):
    return f"{result[0]:.1f} s, {result[1]:.1f} GB"


class Bench:
    def __init__(self, folder):
        self.folder, self._numbers = folder, count()
        self.files = {name: folder / f"{name.replace(' ', '_')}.py" for name in HYPOTHESES}
        for name, path in self.files.items():
            path.write_text(HYPOTHESES[name])

    def out(self):
        return self.folder / f"run-{next(self._numbers)}"

    def log(self, users):
        paths = write_log(self.folder / str(users), users)
        return [part for role, path in paths.items() for part in (f"--{role}", path)]

    def search(self, data, out, *flags):
        return timed("-m", "agent.discover", "--proposer", "search", *data, "--out", out, *flags)

    def targets(self, movietweetings, complete_journey):
        yield from certifier_speed.measure()
        yield from sandbox_speed.measure()
        small, large = (
            timed("-m", "agent.certify", *self.files.values(), *self.log(users), "--out", self.out())[0]
            for users in (12_000, 120_000)
        )
        yield (
            "`certify`, 14 hypotheses, 12,000 / 120,000 users",
            f"{small:.1f} / {large:.1f} s: {large / small:.1f}×",
        )
        yield "`--help`", f"{min(timed('-m', 'agent.discover', '--help')[0] for _ in range(3)):.2f} s"
        if movietweetings:
            data = ["--events", movietweetings / "ratings.dat", "--event-header", "user,item,rating,time"]
            data += ["--items", movietweetings / "movies.dat", "--item-header", "item,title,genres"]
            two, four = (self.search(data, self.out(), "--per-round", k)[0] / 20 for k in (2, 4))
            yield (
                "MovieTweetings, all but the model, 2 / 4 hypotheses a round",
                f"{two:.2f} / {four:.2f} s a round",
            )
        if complete_journey:
            names = {"--events": "transactions", "--items": "products", "--users": "demographics"}
            data = [
                part for flag, name in names.items() for part in (flag, complete_journey / f"{name}.parquet")
            ]
            yield "Complete Journey, `discover --proposer search`", shown(self.search(data, self.out()))

    def commands(self, users):
        data, run, kinds = self.log(users), self.out(), [self.files[name] for name in KINDS]
        return {
            "`discover --proposer search`": self.search(data, run),
            "`certify`, five kinds": timed(
                "-m", "agent.certify", *kinds, *data, "--out", (own := self.out())
            ),
            "`agent.run` on frames, five kinds": timed("-c", FROM_PYTHON, *data, "--out", self.out(), *kinds),
            "`replay` of that `certify`": timed("-m", "agent.replay", own),
            "`describe`": timed("-m", "agent.describe", *data),
            "`report`": timed("-m", "agent.report", run),
            "`recommend`": timed("-m", "agent.recommend", own, "--out", self.folder / f"top-{users}.parquet"),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--movietweetings", type=Path, metavar="FOLDER")
    parser.add_argument("--complete-journey", type=Path, metavar="FOLDER")
    parser.add_argument("--sizes", type=int, nargs="*", default=SIZES)
    flags = parser.parse_args()
    Interpreter.local(progress)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        print("| What | Measured |\n| --- | --- |")
        for label, value in bench.targets(flags.movietweetings, flags.complete_journey):
            print(f"| {label} | {value} |", flush=True)
        columns = [bench.commands(users) for users in flags.sizes]
    print("\n| Users | " + " | ".join(f"{users:,}" for users in flags.sizes) + " |")
    print("| --- " * (1 + len(columns)) + "|")
    for name in columns[0] if columns else ():
        print(f"| {name} | " + " | ".join(shown(column[name]) for column in columns) + " |")


if __name__ == "__main__":
    main()
