"""Speed and memory, beside release 0.1.0. It wants an idle machine.

python -m benchmarks.speed search --old PYTHON [--movietweetings FOLDER] [--complete-journey FOLDER]
python -m benchmarks.speed certify --old PYTHON
python -m benchmarks.speed commands [--users 5000 1000000]
python -m benchmarks.speed large [--users 10000000]
python -m benchmarks.speed cluster [--users 260000 2600000]

PYTHON is that of an environment in which 0.1.0 is installed. Each command runs in a process of its own.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from itertools import count
from pathlib import Path
from typing import NamedTuple

import agent
from benchmarks import certifier_speed, rule_miners, sandbox_speed
from benchmarks.discovery import covers_of, overlaps_of, tally
from benchmarks.hidden_worlds import hidden_world
from benchmarks.large_log import HYPOTHESES, KINDS, write_log
from benchmarks.simulated_runs import print_header, print_row

MEASURED = """
import os, subprocess, sys, time
began, process = time.perf_counter(), subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(process.pid, 0)
print(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6)
sys.exit(os.waitstatus_to_exitcode(status))
"""
"""A child's peak memory starts at its parent's, so a small process stands between."""
FROM_PYTHON = """
import sys, agent, pandas
frames = [pandas.read_parquet(path) for path in sys.argv[2::2][:3]]
agent.run(*frames, hypotheses=sys.argv[9:], out=sys.argv[8], quiet=True)
"""


class Cost(NamedTuple):
    seconds: float
    cpu: float
    gigabytes: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.gigabytes:.1f} GB"


class Bench:
    def __init__(self, folder, flags):
        self.folder, self.flags, self._numbers = folder, flags, count()
        self.files = {name: folder / f"{name.replace(' ', '_')}.py" for name in HYPOTHESES}
        for name, path in self.files.items():
            path.write_text(HYPOTHESES[name])
        for python in filter(None, (sys.executable, flags.old)):  # Each builds its sandbox once.
            self.cost("-c", "from sandbox import Interpreter; Interpreter.local()", python=python)

    def cost(self, *words, python=sys.executable):
        command = [sys.executable, "-c", MEASURED, python, *words]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=self.folder)
        return (
            Cost(*map(float, done.stdout.split())) if not done.returncode else sys.exit(done.stderr[-2000:])
        )

    def out(self):
        """Apart from the others, which would count as earlier runs."""
        return self.folder / f"runs-{next(self._numbers)}" / "run"

    def log(self, users):
        return _flags(write_log(self.folder / str(users), users, by_date=users > 100_000))

    def searched(self, data, python=sys.executable):
        out = self.out()
        return self.cost(
            "-m", "agent.discover", "--proposer", "search", *data, "--out", out, python=python
        ), out

    def search(self):
        print_header(
            "CPU seconds", "0.1.0", "Now", "Ratio", "pysubgroup", "Rules found: 0.1.0", "Now", "pysubgroup"
        )
        for name, data in self._public_logs():
            then, now = (self.searched(data, python)[0].cpu for python in (self.flags.old, sys.executable))
            print_row(name, f"{then:.0f}", f"{now:.0f}", f"{now / then:.2f}", "", "", "", "")
        for seed in self.flags.seeds:
            world = hidden_world(seed)
            paths = {role: self.folder / f"{role}-{seed}.parquet" for role in ("events", "items", "users")}
            for role, path in paths.items():
                getattr(world, role).to_parquet(path)
            (then, old), (now, new) = (
                self.searched(_flags(paths), p) for p in (self.flags.old, sys.executable)
            )
            rival, overlaps = rule_miners.subgroups(world)
            own = [overlaps_of(world, covers_of(world, agent.load_run(run).findings)) for run in (old, new)]
            found = (f"{tally(each)[1]} of {len(world.rules)}" for each in (*own, overlaps))
            print_row(
                f"World {seed}",
                f"{then.cpu:.0f}",
                f"{now.cpu:.0f}",
                f"{now.cpu / then.cpu:.2f}",
                f"{rival:.0f}",
                *found,
            )

    def certify(self):
        data = [*self.files.values(), *self.log(12_000)]
        print_header("What", "Measured")
        for name, python in (("0.1.0", self.flags.old), ("now", sys.executable)):
            costs = (
                self.cost("-m", "agent.certify", *data, "--out", self.out(), python=python) for _ in range(3)
            )
            print_row(f"`certify`, 14 hypotheses, 12,000 users: {name}", min(costs))
        for row in (*certifier_speed.measure(), *sandbox_speed.measure()):
            print_row(*row)

    def commands(self):
        sizes = self.flags.users or (5000, 1_000_000)
        columns = [self._commands(users) for users in sizes]
        print_header("Users", *(f"{users:,}" for users in sizes))
        for name in columns[0]:
            print_row(name, *(column[name] for column in columns))

    def large(self):
        for users in self.flags.users or (10_000_000,):
            print_row(f"`discover --proposer search`, {users:,} users", self.searched(self.log(users))[0])

    def cluster(self):
        from distributed import LocalCluster

        print_header("Users", "Driver", "With a worker killed", "On one machine", "The same patterns")
        with LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as dask:
            for users in self.flags.users or (260_000, 2_600_000):
                words = [
                    "-m",
                    "agent.certify",
                    *(self.files[name] for name in KINDS),
                    *self.log(users),
                    "--out",
                ]
                outs, there = [self.out() for _ in range(3)], ["--cluster", dask.scheduler_address]
                costs = [self.cost(*words, outs[0], *there)]
                killer = threading.Thread(target=_kill_when_busy, args=(dask,))
                killer.start()
                costs += [self.cost(*words, outs[1], *there), self.cost(*words, outs[2])]
                killer.join()
                print_row(
                    f"{users:,}", *costs, len({(out / "patterns.json").read_bytes() for out in outs}) == 1
                )

    def _commands(self, users):
        data, run, kinds = self.log(users), self.out(), [self.files[name] for name in KINDS]
        return {
            "`certify`, five kinds": self.cost("-m", "agent.certify", *kinds, *data, "--out", run),
            "`agent.run` on frames": self.cost("-c", FROM_PYTHON, *data, "--out", self.out(), *kinds),
            "`replay`": self.cost("-m", "agent.replay", run),
            "`describe`": self.cost("-m", "agent.describe", *data),
            "`report`": self.cost("-m", "agent.report", run),
            "`recommend`": self.cost("-m", "agent.recommend", run, "--out", self.folder / f"{users}.parquet"),
        }

    def _public_logs(self):
        if movies := self.flags.movietweetings:
            data = ["--events", movies / "ratings.dat", "--event-header", "user,item,rating,time"]
            yield (
                "MovieTweetings",
                [*data, "--items", movies / "movies.dat", "--item-header", "item,title,genres"],
            )
        if groceries := self.flags.complete_journey:
            names = {"events": "transactions", "items": "products", "users": "demographics"}
            yield (
                "Complete Journey",
                _flags({role: groceries / f"{name}.parquet" for role, name in names.items()}),
            )


def _flags(paths):
    return [word for role in ("events", "items", "users") for word in (f"--{role}", paths[role])]


def _kill_when_busy(dask):
    """One of this cluster's own workers, while it partitions. Dask starts another."""
    while not (busy := [worker.name for worker in dask.scheduler.workers.values() if worker.processing]):
        time.sleep(0.05)
    os.kill(dask.workers[busy[0]].pid, 9)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["search", "certify", "commands", "large", "cluster"])
    parser.add_argument("--old", metavar="PYTHON")
    parser.add_argument("--movietweetings", type=Path, metavar="FOLDER")
    parser.add_argument("--complete-journey", type=Path, metavar="FOLDER")
    parser.add_argument("--seeds", type=int, nargs="*", default=(100, 101, 102))
    parser.add_argument("--users", type=int, nargs="+")
    flags = parser.parse_args()
    if flags.what in ("search", "certify") and not flags.old:
        parser.error("name the Python that has 0.1.0, with --old")
    with tempfile.TemporaryDirectory() as folder:
        getattr(Bench(Path(folder), flags), flags.what)()


if __name__ == "__main__":
    main()
