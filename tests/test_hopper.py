"""Our Hopper against the paper's, and as an environment."""

import gymnasium
import mujoco
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from paper import PAPER, SOURCE, TARGET, within_kg, within_share
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3

import drlib
from drlib.report import hopper_paper
from drlib.tasks.vec_env import RobotsVecEnv


def stand_still(observations):
    return np.zeros((len(observations), 3))


def test_reference_transitions_are_reproduced(reference):
    data = dict(np.load(reference / "hopper/transitions.npz"))
    env = gymnasium.make(TARGET).unwrapped
    env.reset(seed=0)
    reached, fell = [], []
    for observation, action in zip(data["observations"], data["actions"], strict=True):
        env.set_state(np.r_[0.0, observation[:5]], observation[5:])
        observation, _, terminated, _, _ = env.step(action)
        reached.append(observation)
        fell.append(terminated)
    errors = np.abs(reached - data["next_observations"]).max(axis=1)
    print(f"99th percentile of the error: {np.quantile(errors, 0.99):.1e}")
    assert np.quantile(errors, 0.99) < 1e-9
    assert not any(fell)  # The reference is twenty whole episodes.


def test_published_policies_score_their_published_returns(reference):
    weights = dict(np.load(reference / "hopper/policies.npz"))
    domains = {f"udr_p{p:.2f}": within_share(p) for p in (0.1, 0.5, 0.95)}
    domains |= {f"udr_dm{dm}": within_kg(dm) for dm in (1, 5, 10)}
    published = pd.read_csv(reference / "hopper/published_returns.csv")
    errors = []
    for row in published.itertuples():

        def policy(x, name=row.policy):
            for layer in "123":
                x = x @ weights[f"{name}/w{layer}"].T + weights[f"{name}/b{layer}"]
                x = np.clip(x, -1, 1) if layer == "3" else np.tanh(x)
            return x

        task = TARGET if row.tested_on == "target" else SOURCE
        randomize = None if row.tested_on == "target" else domains.get(row.policy)
        episodes = drlib.evaluate(policy, task, episodes=150, seed=0, randomize=randomize)
        errors.append(abs(episodes["return"].mean() / row.mean_return - 1))
    print(f"Mean error of {len(errors)} returns: {np.mean(errors):.1%}, largest {max(errors):.1%}")
    assert published["policy"].nunique() == 8
    assert np.mean(errors) < 0.03


def test_the_numbers_that_we_print_as_the_papers_are_the_published_ones(reference):
    def read(name):
        return pd.read_csv(reference / f"hopper/published_{name}.csv", dtype={"learning_rate": str})

    close = {"atol": 0.5, "rtol": 0}
    for row in read("returns").itertuples():
        name = row.policy.replace("udr_p", "p = ").replace("udr_dm", "Δm = ")
        name = name.removesuffix("0") if name.startswith("p") else name
        ours = hopper_paper.RETURNS[name, "target" if row.tested_on == "target" else "training"]
        np.testing.assert_allclose(ours, row.mean_return, **close)
    for row in read("heatmap").itertuples():
        if np.isnan(row.repeat):
            ours = hopper_paper.HEATMAP.loc[row.gamma, row.learning_rate]
        else:
            ours = hopper_paper.REPEATS[row.learning_rate][int(row.repeat)]
        np.testing.assert_allclose(ours, row.mean_return, **close)
    for name in ("uniform", "gaussian"):
        trials = read(f"bayrn_{name}").drop(columns="trial")
        series, top = (getattr(hopper_paper, f"{name.upper()}_{x}") for x in ("TRIALS", "TOP"))
        np.testing.assert_allclose(series, trials["target_mean_return"], **close)
        np.testing.assert_allclose(top, trials.nlargest(5, "target_mean_return"))


def test_source_differs_only_by_a_kilogram_of_torso():
    assert list(PAPER.masses["target"]) == pytest.approx([3.534292, 3.926991, 2.714336, 5.08938])
    assert list(PAPER.masses["source"] - PAPER.masses["target"]) == pytest.approx([-1, 0, 0, 0])
    source, target = (gymnasium.make(name).unwrapped.task.model() for name in (SOURCE, TARGET))
    np.testing.assert_array_equal(source.body_inertia, target.body_inertia)
    assert source.body_subtreemass[1] == pytest.approx(target.body_subtreemass[1] - 1)


def test_the_listed_contacts_are_those_that_mujoco_would_find(monkeypatch):
    def tumble():
        model = drlib.Hopper().load_model()
        data, rng, touched = mujoco.MjData(model), np.random.default_rng(0), set()
        model.jnt_limited[:] = False  # So that it can fold onto itself.
        for _ in range(200):
            data.ctrl = rng.uniform(-1, 1, 3)
            mujoco.mj_step(model, data, 20)
            touched |= set(map(tuple, data.contact.geom))
        return data.qpos.tolist(), touched

    listed = tumble()
    monkeypatch.setattr("drlib.tasks.hopper._list_contacts", lambda spec: None)
    assert listed == tumble()
    assert len(listed[1]) >= 6


def test_rewards_and_falls_are_gymnasiums_on_the_same_model():
    ours, theirs = gymnasium.make(TARGET).unwrapped, gymnasium.make("Hopper-v5").unwrapped
    theirs.model = ours.task.model()
    theirs.data = mujoco.MjData(theirs.model)
    rng, falls = np.random.default_rng(0), 0
    for episode in range(10):
        observation, _ = ours.reset(seed=episode)
        theirs.set_state(np.r_[0.0, observation[:5]], observation[5:])
        terminated = False
        while not terminated:
            action = rng.uniform(-1, 1, 3)
            _, reward, terminated, _, _ = ours.step(action)
            _, expected, fell, _, _ = theirs.step(action)
            assert terminated == fell
            # Version 5 withholds the point for staying up on the last step. The paper's does not.
            assert reward == pytest.approx(expected + fell)
        falls += terminated
    assert falls == 10


@pytest.mark.filterwarnings("ignore:.*infinity")  # The paper's observations are unbounded.
@pytest.mark.parametrize("name", [SOURCE, TARGET])
@pytest.mark.parametrize("randomize", [None, within_kg(5)], ids=["nominal", "randomized"])
def test_environments_pass_both_checkers(name, randomize):
    env = gymnasium.make(name, randomize=randomize)
    check_env(env.unwrapped, skip_render_check=True)
    check_env_for_sb3(env)
    assert env.spec.max_episode_steps == 500


def test_each_episode_has_its_own_draw():
    env = gymnasium.make(SOURCE, randomize={"foot.mass": drlib.Uniform(1, 9)})
    draws = [env.reset(seed=seed)[1]["parameters"]["foot.mass"] for seed in (0, None, None, 0)]
    assert len(set(draws)) == 3
    assert draws[0] == draws[3]


@pytest.mark.parametrize("velocity", [np.nan, 1e12, 1e9])
def test_a_diverged_simulation_ends_its_episode_and_is_counted(velocity, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env = RobotsVecEnv(drlib.Hopper().robots(3, np.random.default_rng(0), None))
    env.reset()
    env.robots.engine.qvel[1] = velocity
    observations, rewards, done, infos = env.step(np.zeros((3, 3)))
    assert done.tolist() == [False, True, False]
    assert rewards[1] == 0
    assert np.isfinite([*observations, infos[1]["terminal_observation"]]).all()
    assert not infos[1]["TimeLimit.truncated"]
    assert not env.step(np.zeros((3, 3)))[2].any()
    episodes, _, _, diverged = env.totals
    assert (episodes, diverged) == (1, 1)


def test_evaluation_plays_every_episode_to_its_own_end():
    episodes = drlib.evaluate(stand_still, TARGET, episodes=300, randomize=within_kg(1))
    assert len(episodes) == 300
    assert episodes["fell"].all()
    assert not episodes.duplicated("thigh.added_mass").any()
    assert episodes["length"].max() > 1.5 * episodes["length"].min()
    # Robots that have finished must not earn on while the others play.
    assert episodes[["return", "length"]].corr().iloc[0, 1] > 0.9
    assert (episodes["return"] / episodes["length"]).median() == pytest.approx(1, abs=0.15)
