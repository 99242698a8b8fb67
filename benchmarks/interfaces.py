"""Times each interface on small and large inputs, on one core. Run it on an idle Linux machine."""

import argparse
import dataclasses
import os
import resource
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
from loky import ProcessPoolExecutor

import drlib
from drlib.report import legged_study
from drlib.report.hopper_study import Problem

ROOT, TARGET, ROLLOUT = Path(__file__).parents[1], "drlib/HopperTarget-v0", 2048
BARE = {"selection": "last", "episodes": 0, "progress": False}


def seconds(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def stored_hopper():
    return drlib.Store(ROOT / "results").get(Problem().bounds(1)["target", 0])


def train():
    """Each with its own defaults, which are the same PPO, but that ours normalizes."""
    from stable_baselines3 import PPO

    steps = 8 * ROLLOUT
    for name in ("Walker2d-v5", "HalfCheetah-v5", "Ant-v5", "InvertedPendulum-v5"):
        model = PPO("MlpPolicy", gymnasium.make(name), seed=0)
        model.learn(1), drlib.train(name, steps=1, **BARE)
        stock, ours = seconds(model.learn, steps), seconds(drlib.train, name, steps=steps, **BARE)
        yield f"{name}: {1e6 * ours / steps:.0f} µs a step, {stock / ours:.1f}x stock SB3"


def evaluate():
    from stable_baselines3 import PPO
    from stable_baselines3.common.evaluation import evaluate_policy

    run = stored_hopper()
    with tempfile.TemporaryDirectory() as folder:
        run.save(path := Path(folder, "policy.zip"))
        model, env = PPO.load(path), gymnasium.make(TARGET)
    stock = seconds(evaluate_policy, model, env, 20, warn=False) / 20
    for name, policy, sizes in [("a run", run, (1, 10, 100)), ("an SB3 model", model, (10, 100))]:
        for episodes in sizes:
            ours = seconds(drlib.evaluate, policy, TARGET, episodes)
            yield f"{name}, {episodes} episodes: {ours:.2f} s, {stock * episodes / ours:.1f}x SB3"


def randomize():
    """Random actions, so short episodes. Draws are nominal, so that the physics is the same."""
    same, none = drlib.Uniform(1, 1, relative=True), drlib.Uniform(0, 0)
    model = {f"*.{quantity}": same for quantity in ("mass", "damping", "motor_strength")}
    steady = {"torso.push": none, "world.latency": none, "world.observation_noise": none}
    cases = {"one mass": {"torso.mass": same}, "all masses": {"*.mass": same}}
    cases |= {"masses, damping, motors": model, "push, latency, noise": steady}
    cases |= {name: {name: none} for name in steady}

    def play(env, actions):
        env.reset(seed=0)
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    for name in ("Walker2d-v5", "HalfCheetah-v5", "Humanoid-v5"):
        plain = gymnasium.make(name)
        plain.action_space.seed(0)
        actions = [plain.action_space.sample() for _ in range(400)]
        for case, distributions in cases.items():
            wrapped = drlib.Randomize(gymnasium.make(name), distributions)
            ratios = [
                seconds(play, wrapped, actions) / seconds(play, plain, actions) for _ in range(7)
            ]
            yield f"{name}, {case}: {np.median(ratios) - 1:+.1%}"


def start():
    def python(code, **environment):
        line = [sys.executable, "-c", code]
        return seconds(subprocess.run, line, env=os.environ | environment, check=True)

    yield f"import drlib: {np.median([python('import drlib') for _ in range(5)]):.2f} s"
    code = f"import drlib; drlib.train('{TARGET}', steps=1, **{BARE})"
    with tempfile.TemporaryDirectory() as cache:
        first, second = (python(code, NUMBA_CACHE_DIR=cache) for _ in range(2))
    yield f"a process that trains one rollout: {first:.1f} s after an install, then {second:.1f} s"


def store():
    run = stored_hopper()
    for size in (100, 10_000):
        jobs = [dataclasses.replace(run.experiment, seed=n, keep_policy=False) for n in range(size)]
        with tempfile.TemporaryDirectory() as folder:
            for job in jobs:
                drlib.Store(folder).put(dataclasses.replace(run, experiment=job))
            jobs = [dataclasses.replace(job) for job in jobs]  # Without their cached keys.
            one, index = (
                seconds(drlib.Store(folder).get, jobs[-1]),
                seconds(drlib.Store(folder).index),
            )
            every = seconds(drlib.run_all, jobs, folder)
        yield f"{size} runs: one {1e3 * one:.1f} ms, index {index:.2f} s, all {every:.2f} s"


def scaling():
    drlib.train("Swimmer-v5", steps=1, **BARE)
    for steps in (10 * ROLLOUT, 100 * ROLLOUT):
        took = seconds(drlib.train, "Swimmer-v5", steps=steps, **BARE)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        yield f"train Swimmer-v5, {steps} steps: {took:.1f} s, peak memory {peak:.0f} MB"
    for episodes in (200, 2000):
        took = seconds(drlib.evaluate, lambda seen: seen[:, :2], "Reacher-v5", episodes)
        yield f"evaluate Reacher-v5, {episodes} episodes: {took:.2f} s"


def tools():
    run, ranges = stored_hopper(), {"torso.mass": (1, 9), "foot.mass": (1, 9)}
    assert drlib.dropo and drlib.parameters and drlib.Logbook  # Imports are not timed.
    for name in ("InvertedPendulum-v5", "Humanoid-v5"):
        yield f"parameters of {name}: {seconds(drlib.parameters, name):.2f} s"
    for size in (1000, 1_000_000):
        took = seconds(drlib.draw, TARGET, {"*.mass": drlib.Gaussian(3, 1)}, size)
        yield f"draw {size} of each mass: {took:.2f} s"
    yield f"Robot from MJCF: {seconds(runpy.run_path, ROOT / 'examples/strider/walk.py'):.2f} s"
    yield f"record 5000 steps: {seconds(drlib.record, run, TARGET, 5000):.2f} s"
    log = drlib.record(run, TARGET, 5000)
    for transitions in (10, 100):
        took = seconds(drlib.dropo, TARGET, log, ranges, transitions=transitions)
        yield f"dropo, 2 parameters, {transitions} transitions: {took:.1f} s"
    with tempfile.TemporaryDirectory() as folder:
        space = {"foot.mass": drlib.Uniforms((1, 9), 0.5)}
        search, book = (
            drlib.BayRn(drlib.Experiment(TARGET, steps=1), space, 1),
            drlib.Logbook(folder),
        )
        for number in range(2):
            asked = seconds(book.ask, search, progress=False)
            told = seconds(book.tell, number, 100)
        yield f"ask, beyond its training: {asked:.1f} s; tell: {1e3 * told:.0f} ms"


def methods():
    """A tenth of a run, from a stored policy, so that episodes succeed and samplers adapt."""
    run, steps = stored_hopper(), 50 * ROLLOUT
    wide = {name: drlib.Uniform(0.5, 1.5, relative=True) for name in ("*.mass", "*.motor_strength")}
    options = BARE | {"parent": run, "learning_rate": 3e-5}
    drlib.train(TARGET, wide, 1, sampler=drlib.ActiveDR(), **options)
    plain = seconds(drlib.train, TARGET, wide, steps, **options)
    yield f"a warm start, plain draws: {1e6 * plain / steps:.0f} µs a step"
    for sampler in (drlib.AutomaticDR(1000, 500), drlib.Doraemon(500), drlib.ActiveDR(updates=4)):
        took = seconds(drlib.train, TARGET, wide, steps, sampler=sampler, **options)
        yield f"{type(sampler).__name__}: {took / plain - 1:+.0%}"
    one, four = (seconds(drlib.train, TARGET, steps=steps // 2, history=n, **BARE) for n in (1, 4))
    yield f"history of 4: {four / one - 1:+.0%}"
    for engine in ("physx", "mujoco"):
        flat, rough = (
            seconds(
                drlib.train,
                drlib.Walking(robot="Go2", engine=engine, terrain=h),
                {},
                30_720,
                **BARE,
            )
            for h in (0, 0.05)
        )
        yield f"Go2 on terrain in {engine}: {rough / flat - 1:+.0%}"
    go2 = drlib.Store(ROOT / "results").get(legged_study.transfer("Go2", "DR", steps=4_000_000))
    tasks = "drlib/Go2-PhysX-v0", "drlib/Go2-MuJoCo-v0"
    for starts in (10, 100):
        yield f"divergence, {starts} starts: {seconds(drlib.divergence, go2, *tasks, starts):.1f} s"
    yield f"attribute, 10 episodes: {seconds(drlib.attribute, go2, *tasks, 10):.1f} s"


def lines(section):
    return list(section())


def main():
    sections = {
        s.__name__: s for s in (train, evaluate, randomize, start, store, scaling, tools, methods)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"from {', '.join(sections)} (default: all)")
    parser.add_argument("--core", type=int, default=max(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [arguments.core])
    for name in arguments.names or sections:
        with ProcessPoolExecutor(1, env={"OMP_NUM_THREADS": "1"}) as process:
            print(name, *process.submit(lines, sections[name]).result(), sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
