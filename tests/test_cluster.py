"""A real Dask scheduler and its workers, on loopback, in folders of their own."""

import dataclasses
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import distributed
import numpy as np
import psutil
import pytest

import drlib
from drlib.learning.training import run_experiment
from drlib.report.identifying import Identified
from drlib.runs import cluster
from drlib.runs.parallel import RunsFailed
from drlib.runs.workers import Workers

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    processes, file = {}, tmp_path_factory.mktemp("dask") / "scheduler.json"

    def start(name, *arguments):
        line = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        folder = tmp_path_factory.mktemp(name)
        processes[name] = psutil.Popen(line, cwd=folder, stderr=subprocess.DEVNULL)

    try:
        start("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        address = json.loads(wait_for(lambda: file.exists() and file.read_text()))["address"]
        start("doomed", "worker", address, "--name", "doomed", "--nthreads", "1")
        start("spared", "worker", address, "--name", "spared", "--nthreads", "2")
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield address, client, processes
    finally:
        for process in processes.values():
            kill(process)


def test_a_cluster_that_loses_a_worker_gives_the_local_results(dask, tiny, tmp_path):
    address, client, processes = dask
    noisy = {"*.mass": drlib.Uniform(0.5, 2, relative=True)}
    experiments = [tiny(seed=seed, randomize=noisy, steps=2048) for seed in range(6)]
    workers = client.scheduler_info()["workers"]
    (doomed,) = (name for name, worker in workers.items() if worker["name"] == "doomed")
    with ThreadPoolExecutor() as thread:
        running = thread.submit(drlib.run_all, experiments, tmp_path, cluster=address)
        wait_for(lambda: running.done() or client.call_stack().get(doomed))
        assert not running.done(), running.exception()
        kill(processes["doomed"])
        runs = running.result()
    assert doomed not in client.scheduler_info()["workers"]
    for run, experiment in zip(runs, experiments, strict=True):
        local = run_experiment(experiment, lambda steps: None)
        assert run.scores.equals(local.scores)
        assert run.curve.equals(local.curve)
        np.testing.assert_equal(run.policy.weights, local.policy.weights)


def test_a_fit_between_two_trainings_runs_on_the_cluster_too(dask, tiny, tmp_path, monkeypatch):
    monkeypatch.delattr(Workers, "submit")
    job = Identified(tiny(), tiny(), {"foot.mass": (2, 8)}, 50, {"evaluations": 1})
    (run,) = drlib.run_all([job], tmp_path, cluster=dask[0])
    assert 2 < run.experiment.randomize["foot.mass"].mean < 8


def test_a_worker_whose_task_behaves_differently_is_refused(dask, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "fingerprint", lambda task: (1.0, 2.0))
    with pytest.raises(RunsFailed, match="differs from yours"):
        drlib.run_all([tiny()], tmp_path, cluster=dask[0])


@pytest.mark.parametrize("package", ["stable-baselines3", "torch", "sapien"])
def test_a_worker_with_another_version_is_refused(dask, tiny, tmp_path, monkeypatch, package):
    pytest.importorskip(package.replace("-", "_"))
    monkeypatch.setattr(cluster, "get_package_versions", lambda: {package: "0.1"})
    with pytest.raises(RunsFailed, match=f"The worker has {package} .* and you have 0.1"):
        drlib.run_all([tiny()], tmp_path, cluster=dask[0])


def test_a_run_whose_process_dies_is_retried(dask, tiny, tmp_path):
    marker = str(tmp_path / "has died")

    @dataclasses.dataclass(frozen=True)
    class CrashOnce(drlib.AutomaticDR):
        def begin(self, nominal, rng):
            if not Path(marker).exists():
                Path(marker).touch()
                os._exit(1)
            return super().begin(nominal, rng)

    experiment = tiny(randomize={"foot.mass": drlib.Uniform(4, 6)}, sampler=CrashOnce(2, 1))
    (run,) = drlib.run_all([experiment], tmp_path, cluster=dask[0])
    assert Path(marker).exists()
    assert len(run.returns()) == 3


def test_leaving_the_cluster_stops_the_runs_in_flight(dask, tiny, tmp_path):
    address, client, _ = dask
    pool = cluster.Cluster(address)
    pool.submit(tiny(steps=10**9), tmp_path)
    wait_for(client.call_stack)
    pool.close()
    wait_for(lambda: not any(client.run(lambda dask_worker: len(dask_worker.active_keys)).values()))


def test_an_address_that_is_none_is_named(tiny, tmp_path):
    with pytest.raises(ConnectionError, match="No Dask scheduler answers at 'tpc:"):
        drlib.run_all([tiny()], tmp_path, cluster="tpc://127.0.0.1:1")
