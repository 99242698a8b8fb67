"""Normalizing, adapting the learning rate, and resuming."""

import dataclasses
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import drlib
from drlib.learning import training
from drlib.learning.history import History
from drlib.learning.normalizing import NormalizingVecEnv
from drlib.learning.ppo import Learner
from drlib.learning.settings import WALKING
from drlib.tasks.vec_env import RobotsVecEnv

SMALL = dataclasses.replace(WALKING, n_envs=8, rollout_steps=256, batch_size=64, net_arch=(32, 16))


def test_running_statistics_are_those_of_everything_seen():
    robots = drlib.Hopper().robots(5, np.random.default_rng(0), None)
    env, seen = NormalizingVecEnv(robots, stagger=False, gamma=0.9), []
    env.reset()
    for action in np.random.default_rng(0).uniform(-1, 1, (60, 5, 3)):
        seen.append(robots.observe())
        env.step(action)
    seen = np.vstack([*seen, robots.observe()])
    np.testing.assert_allclose(env.statistics[1:, :-1], [seen.mean(axis=0), seen.var(axis=0)])


def test_staggered_first_episodes_are_cut_short_and_stay_out_of_the_curve():
    env = RobotsVecEnv(drlib.Hopper().robots(256, np.random.default_rng(0), None), stagger=True)
    env.reset()
    for _ in range(50):  # A tenth of an episode, and too short to fall.
        env.step(np.zeros((256, 3)))
    assert 10 < (env.robots.lengths < 50).sum() < 45
    assert env.totals[0] == 0


@pytest.mark.parametrize(("first_rate", "rises"), [(1e-5, True), (1e-2, False)])
def test_the_learning_rate_moves_toward_the_desired_kl(first_rate, rises):
    ppo = dataclasses.replace(SMALL, learning_rate=first_rate, desired_kl=0.003)
    learner = Learner(drlib.Experiment(drlib.Hopper(), ppo=ppo), 0, {})
    for _ in range(3):
        learner.iterate()
    assert learner.state()["rate"] == pytest.approx(first_rate * 1.2 ** (3 if rises else -3))


@pytest.mark.parametrize(
    ("task", "setting"),
    [("drlib/Go2-PhysX-v0", {}), ("drlib/HopperSource-v0", {"activation": "relu"})],
    ids=["compiled, in PhysX", "SB3's own update"],
)
def test_a_resumed_run_is_the_uninterrupted_one(task, setting, tmp_path, monkeypatch):
    if "PhysX" in task and not find_spec("sapien"):
        pytest.skip("SAPIEN has no wheel here")
    monkeypatch.setattr(training, "LEG_STEPS", 1000)
    ppo = dataclasses.replace(SMALL, **setting)
    experiment = drlib.Experiment(task, steps=2500, ppo=ppo, episodes=1)
    store = drlib.Store(tmp_path)
    file = store.progress_file(experiment)
    whole = training.run_experiment(experiment, lambda steps: None)

    def interrupt(steps):
        if steps > 1500:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        training.run_experiment(experiment, interrupt, file)
    reported = []
    resumed = training.run_experiment(experiment, reported.append, file)
    assert reported[0] == 1280
    np.testing.assert_equal(resumed.policy.weights, whole.policy.weights)
    pd.testing.assert_frame_equal(resumed.curve, whole.curve)
    store.put(resumed)
    pd.testing.assert_frame_equal(store.get(experiment).scores, whole.scores)
    assert not file.exists()


def test_the_curve_leaves_out_the_false_dip_after_a_restart():
    history = History(drlib.Experiment("drlib/Go2-MuJoCo-v0", steps=4_000_000))
    history.points = [[step, 1, 100, 1000, 0] for step in range(40_000, 4_000_001, 40_000)]
    left_out = {point[0] for point in history.points} - set(history.curve(2_000_000)["step"])
    assert left_out == {2_040_000, 2_080_000, 2_120_000, 2_160_000}  # 128 robots, 1,000 steps each


@pytest.mark.parametrize("setting", [{}, {"activation": "relu"}], ids=str)
def test_a_new_leg_continues_from_the_whole_state(setting):
    experiment = drlib.Experiment(drlib.Hopper(), ppo=dataclasses.replace(SMALL, **setting))
    first = Learner(experiment, 0, {})
    step = first.iterate()
    before, after = first.state(), Learner(experiment, step, first.state()).state()
    assert all(array.any() for array in before.values())
    assert after.pop("statistics")[0, 0] == before.pop("statistics")[0, 0] + SMALL.n_envs
    np.testing.assert_equal(after, before)
