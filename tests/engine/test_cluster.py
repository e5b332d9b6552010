"""A real Dask scheduler and two worker processes on loopback."""

import os
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
from distributed import Client, LocalCluster, SchedulerPlugin

import agent
from agent.engine.cluster import Cluster
from tests.support.endpoint import ScriptedEndpoint
from tests.support.runs import by_round, patterns_of, round_of, spawn

WORKER = ["--no-nanny", "--no-dashboard", "--nthreads", 1, "--host", "127.0.0.1"]


@pytest.fixture
def cluster():
    """The scheduler, and the workers by name."""
    with ExitStack() as stack:
        scheduler = stack.enter_context(LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None))
        workers = {}
        for name in ("a", "b"):
            words = [
                "-m",
                "distributed.cli.dask_worker",
                scheduler.scheduler_address,
                "--name",
                name,
                *WORKER,
            ]
            workers[name] = stack.enter_context(spawn(*words, stderr=subprocess.DEVNULL))
            stack.callback(workers[name].kill)
        client = stack.enter_context(Client(scheduler, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield scheduler, workers


@pytest.mark.skipif(sys.platform == "win32", reason="needs file modes")
@pytest.mark.parametrize(
    ("umask", "log_mode", "folder_mode"),
    [(0o000, 0o666, 0o777), (0o077, 0o600, 0o711), (0o077, 0o644, 0o700)],
)
def test_other_accounts_can_read_a_named_slice_and_do_no_more(tmp_path, umask, log_mode, folder_mode):
    folder, before = tmp_path / "run", os.umask(umask)
    with ExitStack() as stack:
        stack.callback(os.umask, before)
        folder.mkdir()
        (folder / "run.jsonl").write_text("{}")
        (folder / "run.jsonl").chmod(log_mode)
        local = LocalCluster(
            n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
        )
        with local, closing(Cluster(local.scheduler_address, folder)) as executor:
            assert executor.map(len, [({1, 2},)]) == [2]
            [file] = folder.glob("spool-*/*")
            modes = [path.stat().st_mode & 0o777 for path in (folder, file.parent, file)]
    assert modes == [folder_mode, 0o711, 0o644]
    assert folder.stat().st_mode & 0o777 == 0o777 & ~umask


def test_losing_a_worker_changes_nothing_and_losing_the_scheduler_loses_nothing(
    cluster, banked, reference, tmp_path
):
    scheduler, workers = cluster
    killed = []

    class KillAtWork(SchedulerPlugin):
        """Kills the worker that is given the first bet, so that the task must run again."""

        def transition(self, key, start, finish, *args, **kwargs):
            if finish == "processing" and key.startswith("bet") and not killed:
                killed.append(workers[scheduler.scheduler.tasks[key].processing_on.name])
                killed[0].kill()

    scheduler.scheduler.add_plugin(KillAtWork())
    options = banked | {"model": "m", "rounds": 3, "cluster": scheduler.scheduler_address, "report": False}
    with ScriptedEndpoint(by_round) as endpoint:
        run = agent.run(**options, base_url=endpoint.url, out=tmp_path / "worker")
    assert killed[0].wait() != 0
    assert patterns_of(run.path) == patterns_of(reference.path)
    assert not list(run.path.glob("spool-*"))

    def closing_in_round_2(received):
        if round_of(received) == 2:
            scheduler.close()
        return by_round(received)

    with ScriptedEndpoint(closing_in_round_2) as endpoint:
        with pytest.raises(agent.UserError, match=r"(?s)cluster was lost.*--resume"):
            agent.run(**options, base_url=endpoint.url, out=tmp_path / "scheduler")
        run = agent.resume_run(tmp_path / "scheduler", report=False)
    assert patterns_of(run.path) == patterns_of(reference.path)
