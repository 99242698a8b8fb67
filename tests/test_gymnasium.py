"""Other people's environments: wrapped by Randomize, and as tasks."""

import copy
from functools import partial

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.envs.mujoco.inverted_pendulum_v5 import InvertedPendulumEnv
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import drlib
from drlib import Uniform
from drlib.seeding import Stream, generator

WALKER = "Walker2d-v5"
MASS = {"torso.mass": Uniform(2.0, 5.0)}
EVERYTHING = {
    "*.mass": Uniform(0.8, 1.2, relative=True),
    "torso.push": Uniform(0, 1),
    "world.latency": Uniform(0, 0.03),
    "world.observation_noise": Uniform(0, 0.01),
}


def sway(observations):
    return np.sin(observations[..., :6] * 5).astype(np.float32)


@pytest.mark.filterwarnings("ignore:.*(infinity|unwrapped)")
@pytest.mark.parametrize("name", [WALKER, "drlib/HopperSource-v0"])
def test_a_wrapped_environment_passes_gymnasiums_checks(name):
    check_env(drlib.Randomize(gymnasium.make(name), EVERYTHING), skip_render_check=True)


def test_each_episode_reports_the_mass_that_it_has():
    env = drlib.Randomize(gymnasium.make(WALKER, max_episode_steps=3), MASS)
    model, seen = env.unwrapped.model, set()
    density = model.body("torso").inertia / model.body("torso").mass
    for seed in (0, None, None, 0):
        _, info = env.reset(seed=seed)
        mass = info["parameters"]["torso.mass"]
        assert model.body("torso").mass == mass
        np.testing.assert_allclose(model.body("torso").inertia, mass * density)
        assert model.body_subtreemass[0] == pytest.approx(model.body_mass.sum())
        *_, last = (env.step(np.zeros(6))[4] for _ in range(3))
        assert last["parameters"] == info["parameters"]
        seen.add(mass)
    assert len(seen) == 3


def test_the_wrapper_leaves_the_environments_own_randomness_alone():
    plain, wrapped = gymnasium.make(WALKER), drlib.Randomize(gymnasium.make(WALKER), MASS)
    for seed in (7, None):
        np.testing.assert_equal(plain.reset(seed=seed)[0], wrapped.reset(seed=seed)[0])


def test_a_copy_of_a_wrapped_environment_randomizes_its_own_model():
    twin = copy.deepcopy(drlib.Randomize(gymnasium.make(WALKER), MASS))
    mass = twin.reset()[1]["parameters"]["torso.mass"]
    assert twin.unwrapped.model.body("torso").mass == mass


@pytest.mark.parametrize("parameter", ["cart.push", "world.latency", "world.observation_noise"])
def test_the_wrapper_applies_what_is_no_part_of_the_model(parameter):
    seen = []
    for size in (0.0, 0.5):
        env = gymnasium.make("InvertedPendulum-v5")
        env = drlib.Randomize(env, {parameter: Uniform(size, size)})
        env.reset(seed=1)
        seen.append([env.step(np.full(1, 0.1))[0] for _ in range(999)])
    assert np.abs(np.subtract(*seen)).max() > 0.1


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_environments_in_a_vector_draw_apart(mode):
    wrappers = [partial(drlib.Randomize, randomize=MASS)]
    options = {"context": "spawn"} if mode == "async" else {}
    envs = gymnasium.make_vec(WALKER, 2, mode, options, wrappers)
    assert len(set(envs.reset(seed=0)[1]["parameters"]["torso.mass"])) == 2
    with pytest.raises(TypeError, match="wraps one environment"):
        drlib.Randomize(envs, MASS)
    envs.close()


def test_stock_sb3_trains_on_wrapped_environments():
    envs = make_vec_env(WALKER, 2, wrapper_class=partial(drlib.Randomize, randomize=EVERYTHING))
    PPO("MlpPolicy", envs, n_steps=64, n_epochs=1).learn(128)
    first, second = (info["parameters"] for info in envs.reset_infos)
    assert first["torso.mass"] != second["torso.mass"]


def test_wrapping_twice_is_refused():
    with pytest.raises(ValueError, match="already randomized"):
        drlib.Randomize(drlib.Randomize(gymnasium.make(WALKER), MASS), MASS)


def test_an_episode_of_a_task_is_the_environments_own():
    task = drlib.changed(WALKER, {"torso.added_mass": -1})
    (ours,) = drlib.evaluate(sway, task, episodes=1, seed=3).itertuples()
    env = gymnasium.make(WALKER)
    model = env.unwrapped.model
    model.body("torso").mass -= 1
    mujoco.mj_setConst(model, mujoco.MjData(model))
    env.unwrapped.np_random = generator(3, Stream.EVALUATION)
    observation, rewards, fell = env.reset()[0], [], False
    while not fell:
        observation, reward, fell, *_ = env.step(sway(observation))
        rewards.append(reward)
    assert (ours[1], ours.length, ours.fell) == (pytest.approx(sum(rewards)), len(rewards), True)


def test_each_robot_of_a_task_has_its_own_draw():
    robots = drlib.GymTask(id=WALKER).robots(3, np.random.default_rng(0), MASS)
    robots.reset()
    masses = [env.model.body("torso").mass[0] for env in robots.engine.simulations]
    assert masses == robots.draws[:, 0].tolist()
    assert len(set(masses)) == 3


def test_a_diverged_environment_ends_its_episode(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log.
    robots = drlib.GymTask(id=WALKER).robots(2, np.random.default_rng(0), None)
    robots.reset()
    robots.engine.qvel[1][:] = 1e30
    step = robots.step(np.zeros((2, 6)))
    assert step.terminated.tolist() == robots.diverged.tolist() == [False, True]
    assert step.rewards[1] == 0


def test_a_stock_environment_is_learnt_and_exported(tmp_path):
    task = drlib.GymTask(id="InvertedPendulum-v5", options={"max_episode_steps": 200})
    run = drlib.train(task, {"*.mass": Uniform(0.8, 1.2, relative=True)}, 30_000, episodes=5)
    assert run.returns("training").mean() > 150
    run.save(tmp_path / "policy.zip")
    assert drlib.evaluate(tmp_path / "policy.zip", task, 5)["return"].mean() > 150


def test_an_environment_registered_here_trains_in_workers_and_goes_stale_when_edited(
    tiny, tmp_path
):
    for pay in (1.0, 2.0):

        class Generous(InvertedPendulumEnv):
            def step(self, action, pay=pay):
                observation, _, _, _, info = super().step(action)
                return observation, pay, False, self.data.time > 0.18, info

        gymnasium.register("Generous-v0", Generous, max_episode_steps=100)
        (run,) = drlib.run_all([tiny("Generous-v0", target=None)], tmp_path, 1)
        del gymnasium.registry["Generous-v0"]
        assert set(run.returns("training")) == set(run.curve["return"]) == {5 * pay}
        assert not run.scores["fell"].any()
