import subprocess
import sys

import numpy as np
import pytest
from paper import SOURCE, TARGET, within_kg
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import drlib
from drlib.learning import selection
from drlib.learning.schedules import learning_rate
from drlib.learning.selection import Checkpoint
from drlib.learning.threads import one_thread
from drlib.learning.training import run_experiment
from drlib.seeding import Stream, generator


@pytest.fixture(scope="module")
def run():
    return drlib.train(SOURCE, steps=300_000, seed=0, episodes=20, progress=False)


def test_a_trained_hopper_hops(run):
    # An untrained one gets about 100, diving forward about 300, and standing still for ever 500.
    assert drlib.evaluate(run, SOURCE, episodes=20, seed=1)["return"].mean() > 700
    assert run.curve["return"].iloc[-5:].mean() > 10 * run.curve["return"].iloc[0]


def test_scores_are_what_evaluate_gives(run):
    again = drlib.evaluate(run, SOURCE, episodes=20, seed=0)
    np.testing.assert_allclose(run.returns("training"), again["return"], atol=0.051)
    assert len(run.returns("training", checkpoint="last")) == 20


def test_stock_ppo_opens_a_saved_run_without_drlib_and_acts_identically(run, tmp_path):
    run.save(tmp_path / "policy.zip")
    observations = np.random.default_rng(0).normal([1.2] + [0] * 10, 0.3, (200, 11))
    np.save(tmp_path / "observations.npy", observations)
    script = """
import sys
sys.modules["drlib"] = None  # Any import of it now fails.
import numpy as np
from stable_baselines3 import PPO
actions, _ = PPO.load("policy.zip").predict(np.load("observations.npy"), deterministic=True)
np.save("actions.npy", actions)
"""
    subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", script], cwd=tmp_path, check=True
    )
    actions = np.load(tmp_path / "actions.npy")
    assert (np.abs(actions) < 1).mean() > 0.2  # Not merely equal after clipping.
    np.testing.assert_allclose(actions, run.policy(observations), atol=1e-5)


def test_evaluate_takes_a_run_a_model_a_path_or_a_function(run, tmp_path):
    run.save(tmp_path / "policy")
    model = PPO.load(tmp_path / "policy.zip")
    forms = [run, model, tmp_path / "policy.zip", str(tmp_path / "policy"), run.policy.__call__]
    means = [drlib.evaluate(form, TARGET, episodes=10)["return"].mean() for form in forms]
    assert means == pytest.approx([means[0]] * 5, rel=0.02)


def test_evaluate_applies_a_models_observation_normalizer():
    env = VecNormalize(make_vec_env(SOURCE))
    model = PPO("MlpPolicy", env, n_steps=64, seed=0).learn(64)

    def normalized(observations):
        return model.predict(env.normalize_obs(observations), deterministic=True)[0]

    assert drlib.evaluate(model, SOURCE, 3).equals(drlib.evaluate(normalized, SOURCE, 3))


def test_a_seed_fixes_the_run_and_another_changes_it():
    first, again, other = (
        drlib.train(SOURCE, within_kg(1), steps=4096, seed=seed, episodes=2, progress=False)
        for seed in (1, 1, 2)
    )
    assert first.curve.equals(again.curve)
    assert first.scores.equals(again.scores)
    assert not first.scores.equals(other.scores)


def test_streams_of_one_seed_differ():
    assert len({generator(seed, s).random() for seed in (0, 1) for s in Stream}) == 2 * len(Stream)


def test_schedules_are_the_papers():
    def rates(name):
        return [learning_rate(name, progress) for progress in (0, 0.5, 0.99999, 1.01)]

    assert rates("exp") == pytest.approx([3e-3, 3e-4, 3e-5, 3e-5], rel=1e-2)
    assert rates("linear") == pytest.approx([3e-3, 1.515e-3, 3e-5, 3e-5], rel=1e-2)
    assert rates("step") == pytest.approx([3e-3, 3e-3 / 4, 3e-3 / 16, 3e-3 / 16])
    assert rates(1e-4) == [1e-4] * 4


@pytest.mark.parametrize(("rule", "expected"), [("shortlist", 7), ("full", 2), ("last", 39)])
def test_selection_plays_only_in_the_training_domain_and_within_its_budget(
    rule, expected, monkeypatch
):
    # Checkpoint 2 is the best but trained badly. Among the shortlist, 7 is.
    true_returns = {2: 9.0, 7: 5.0}
    checkpoints = [Checkpoint(n, n, training_return=float(5 <= n < 14)) for n in range(40)]
    played = []

    def play(policy, task, episodes, rng, randomize):
        played.append((task, randomize, episodes))
        return {"return": np.full(episodes, true_returns.get(policy, 1.0))}

    monkeypatch.setattr(selection, "play", play)
    experiment = drlib.Experiment(SOURCE, within_kg(1), target=TARGET, selection=rule)
    assert selection.select(experiment, checkpoints, rule).step == expected
    assert all(test[:2] == (experiment.task, experiment.randomize) for test in played)
    steps = 500 * sum(episodes for *_, episodes in played)
    assert steps == {"shortlist": 100_000, "full": 2_000_000, "last": 0}[rule]


def test_weights_that_become_nan_stop_the_training():
    with pytest.raises(FloatingPointError, match="NaN"):
        drlib.train(SOURCE, steps=2048, learning_rate=1e30, progress=False)


def test_an_interim_checkpoint_scores_as_a_run_that_stopped_there(tiny):
    ppo = drlib.PPOSettings(learning_rate=1e-3, rollout_steps=256, n_epochs=2)
    long = run_experiment(tiny(steps=1024, ppo=ppo, interim=[0.5]), lambda steps: None)
    short = run_experiment(tiny(steps=512, ppo=ppo), lambda steps: None)
    assert long.returns("target", "0.5").tolist() == short.returns("target", "last").tolist()
    assert long.returns("target", "0.5").tolist() != long.returns("target", "last").tolist()


def test_the_stock_control_is_sb3s_own_training():
    run = drlib.train(SOURCE, steps=1024, episodes=2, stock=True, n_envs=1, rollout_steps=256)
    env = make_vec_env(SOURCE, 1)
    seed = int(generator(0, Stream.LEARNER).integers(2**31))
    model = PPO("MlpPolicy", env, lambda left: 3e-3 * 0.01 ** (1 - left), 256, seed=seed)
    with one_thread():
        model.learn(1024)
    for name, tensor in model.policy.state_dict().items():
        np.testing.assert_allclose(run.policy.weights[name], tensor, atol=1e-5)
    assert run.curve["episodes"].sum() == len(env.envs[0].get_episode_rewards())


def test_a_second_selection_is_scored_under_its_name(tiny):
    run = run_experiment(tiny(selection="full", second_selection="last"), lambda steps: None)
    other = run_experiment(tiny(selection="last", second_selection="full"), lambda steps: None)
    assert run.returns("target", "best").tolist() == other.returns("target", "full").tolist()
    assert run.returns("target", "last").tolist() == other.returns("target", "best").tolist()
