import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import psutil
import pytest
from paper import within_kg

import drlib
from drlib.learning.training import run_experiment
from drlib.runs.parallel import RunsFailed
from drlib.runs.workers import Workers


def test_runs_do_not_depend_on_the_workers_and_are_trained_once(tiny, tmp_path, monkeypatch):
    experiments = [tiny(seed=seed, randomize=within_kg(2)) for seed in (0, 1, 2, 0)]
    here = [run_experiment(experiment, lambda steps: None) for experiment in experiments]
    for workers in (1, 2):
        runs = drlib.run_all(experiments, tmp_path / str(workers), workers)
        for run, expected in zip(runs, here, strict=True):
            assert run.scores.equals(expected.scores)
            np.testing.assert_equal(run.policy.weights, expected.policy.weights)
    monkeypatch.delattr(Workers, "submit")
    assert drlib.run_all(experiments, tmp_path / "2")[1].scores.equals(here[1].scores)


def test_a_run_that_raises_and_one_that_crashes_do_not_lose_the_others(tiny, tmp_path):
    tests_process = os.getpid()

    @dataclass(frozen=True)
    class Crashing(drlib.Hopper):
        def spaces(self):
            if os.getpid() != tests_process:
                os._exit(1)
            return super().spaces()

    raising = tiny(ppo=drlib.PPOSettings(learning_rate=1e30))
    good = [tiny(seed=seed) for seed in range(3)]
    with pytest.raises(RunsFailed, match=r"2 training\(s\) failed") as failure:
        drlib.run_all([tiny(Crashing()), good[0], raising, *good[1:]], tmp_path, workers=2)
    assert "Crashing" in str(failure.value)
    assert "became NaN" in str(failure.value)
    assert all(drlib.Store(tmp_path).get(experiment) for experiment in good)


def test_two_callers_share_a_store_and_a_search(tiny, tmp_path):
    search = drlib.BayRn(tiny(), {"foot.mass": drlib.Uniforms((1, 9), 0.5)}, 2, 0)
    jobs = [search, *(tiny(seed=seed) for seed in range(4))]
    with ThreadPoolExecutor() as threads:
        first, second = threads.map(lambda j: drlib.run_all(j, tmp_path, 1), [jobs, jobs[::-1]])
    assert first[0].trials.equals(second[-1].trials)
    assert [run.record for run in first[1:]] == [run.record for run in second[-2::-1]]
    assert len(drlib.Store(tmp_path).index()) == 6


def test_a_store_that_cannot_be_written_is_refused_before_training(tiny, tmp_path, monkeypatch):
    monkeypatch.delattr(Workers, "submit")
    (tmp_path / "store").symlink_to(tmp_path / "unplugged" / "disk")
    with pytest.raises(OSError, match="store"):
        drlib.run_all([tiny()], tmp_path / "store")


# With no __main__ guard, as people write scripts.
SCRIPT = """
import sys
import drlib
sizes = [2048, int(sys.argv[1])]
jobs = [drlib.Experiment("drlib/HopperSource-v0", steps=n, episodes=1) for n in sizes]
try:
    drlib.run_all(jobs, "store", workers=2)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.parametrize("how", ["ctrl-c", "kill -9"])
def test_stopping_leaves_no_process_behind_and_keeps_finished_runs(how, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    process = psutil.Popen(
        [sys.executable, "script.py", "100_000_000"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    while not (finished := list(tmp_path.glob("store/runs/*.json"))):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.1)
    children, written = process.children(recursive=True), finished[0].stat().st_mtime_ns
    assert len(children) >= 2
    if how == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)  # A terminal signals the whole group.
    else:
        process.kill()
    # The children share this pipe, so it closes only when all of them are gone.
    _, messages = process.communicate(timeout=60)
    assert process.returncode == {"ctrl-c": 130, "kill -9": -9}[how]
    assert "Traceback" not in messages
    assert "steps/s" in messages

    subprocess.run([sys.executable, "script.py", "4096"], cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob("store/runs/*.json"))) == 2
    assert finished[0].stat().st_mtime_ns == written
