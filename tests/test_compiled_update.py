"""The compiled learner against Stable-Baselines3's own code."""

import copy
import dataclasses
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EventCallback
from stable_baselines3.common.logger import Logger

import drlib
from drlib.learning import kernels
from drlib.learning.compiled_ppo import CompiledPPO
from drlib.learning.ppo import sb3_arguments
from drlib.learning.schedules import learning_rate
from drlib.learning.settings import WALKING
from drlib.learning.threads import one_thread
from drlib.tasks.vec_env import RobotsVecEnv

pytestmark = pytest.mark.filterwarnings("ignore:You have specified a mini-batch size")


class ShortHopper(drlib.Hopper):
    """Episodes so short that about half of them run out of time."""

    horizon = 18


def learners(settings, task=None):
    """Ours and a stock PPO, with equal weights and equally seeded robots."""
    task = task or drlib.Hopper()
    for kind in (CompiledPPO, PPO):
        learner = kind(
            "MlpPolicy",
            RobotsVecEnv(task.robots(settings.n_envs, np.random.default_rng(0), None)),
            lambda remaining: learning_rate(settings.learning_rate, 1 - remaining),
            seed=3,
            **sb3_arguments(settings),
        )
        learner.set_logger(Logger(None, []))
        learner._setup_learn(10_000)
        yield learner


def collect(learner):
    callback = EventCallback()
    callback.init_callback(learner)
    learner.collect_rollouts(learner.env, callback, learner.rollout_buffer, learner.n_steps)


def flat_weights(learner):
    return torch.nn.utils.parameters_to_vector(learner.policy.parameters()).detach().numpy()


@pytest.mark.parametrize(
    "settings",
    [
        drlib.PPOSettings(learning_rate=3e-4),
        drlib.PPOSettings(learning_rate="exp", n_epochs=2, rollout_steps=512),
        drlib.PPOSettings(
            learning_rate=1e-3,
            n_envs=3,
            rollout_steps=201,
            batch_size=50,  # The last minibatch has one row.
            n_epochs=3,
            net_arch=(32, 17, 8),
            ent_coef=0.05,
            vf_coef=0.01,
            clip_range=0.02,
            log_std_init=-0.7,
        ),
        drlib.PPOSettings(
            rollout_steps=256, n_epochs=2, normalize_advantage=False, max_grad_norm=1e3, net_arch=()
        ),
        dataclasses.replace(WALKING, n_envs=64, rollout_steps=1536),
    ],
    ids=["paper", "schedule", "odd sizes", "no clipping or normalizing", "shared trunk"],
)
def test_same_rollout_and_minibatch_order_give_the_same_weights(settings, monkeypatch):
    ours, stock = learners(settings)
    initial = flat_weights(stock)
    for remaining in (0.9, 0.4):  # Twice, so that Adam's state and the schedule matter.
        collect(ours)
        stock.rollout_buffer = copy.deepcopy(ours.rollout_buffer)
        monkeypatch.setattr(np.random, "permutation", copy.deepcopy(ours.rng).permutation)
        for learner in (ours, stock):
            learner._current_progress_remaining = remaining
            with one_thread():
                learner.train()
    assert np.abs(flat_weights(stock) - initial).max() > 1e-2
    print(f"Largest difference: {np.abs(flat_weights(ours) - flat_weights(stock)).max():.1e}")
    np.testing.assert_allclose(flat_weights(ours), flat_weights(stock), rtol=0, atol=1e-5)
    ours_kl, stock_kl = (x.logger.name_to_value["train/approx_kl"] for x in (ours, stock))
    assert ours_kl == pytest.approx(stock_kl, rel=1e-2)


def test_same_noise_gives_the_same_rollout_with_time_limits_bootstrapped(monkeypatch):
    ours, stock = learners(drlib.PPOSettings(n_envs=4, rollout_steps=160), ShortHopper())
    rng = copy.deepcopy(ours.rng)
    monkeypatch.setattr(
        torch.distributions.Normal,
        "rsample",
        lambda self: self.loc + self.scale * torch.tensor(rng.standard_normal((4, 3), np.float32)),
    )
    for _ in range(2):
        collect(ours)
        collect(stock)
        for name in (*kernels.Rollout._fields, "rewards", "values", "episode_starts"):
            found, expected = (getattr(x.rollout_buffer, name) for x in (ours, stock))
            np.testing.assert_allclose(found, expected, atol=2e-4, err_msg=name)
    episodes, _, steps, _ = ours.env.totals
    assert 14 < steps / episodes < ShortHopper.horizon  # Both ways to end occurred.


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([3, 16, 48, 50, 256]), st.booleans())
def test_multiply_is_the_matrix_product_and_stays_in_bounds(rows, inner, columns, transposed):
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(s, np.float32) for s in ((rows, inner), (inner, columns)))
    padded = np.full((rows + 8, columns), 7, np.float32)
    kernels.multiply(np.asfortranarray(a) if transposed else a, b, padded[4:-4])
    np.testing.assert_allclose(padded[4:-4], a.astype(float) @ b, atol=1e-4)
    assert (padded[:4] == 7).all() and (padded[-4:] == 7).all()


def test_tanh_is_accurate_to_float32():
    inputs = np.concatenate([np.linspace(-12, 12, 20_001), [1e-20, 1e30, -1e30]]).astype("f4")
    found = [kernels.tanh(x) for x in inputs]
    np.testing.assert_allclose(found, np.tanh(inputs.astype(float)), rtol=5e-7, atol=1e-30)


@pytest.mark.parametrize(
    "setting",
    [{"activation": "relu"}, {"activation": "elu"}, {"target_kl": 0.01}, {"clip_range_vf": 0.2},
     {"use_sde": True}],
    ids=str,
)  # fmt: skip
def test_uncovered_settings_train_with_sb3s_own_update(setting, monkeypatch, tmp_path):
    monkeypatch.delattr(kernels, "update")
    run = drlib.train("drlib/HopperSource-v0", steps=256, rollout_steps=128, episodes=1, **setting)
    assert run.record["compiled"] is False
    run.save(tmp_path / "policy.zip")
    observations = np.random.default_rng(0).normal(size=(8, 11))
    expected, _ = PPO.load(tmp_path / "policy.zip").predict(observations, deterministic=True)
    np.testing.assert_allclose(run.policy(observations), expected, atol=1e-6)


def test_new_and_cached_kernels_train_the_same_weights(tmp_path):
    code = (
        "import drlib; run = drlib.train('drlib/Go2-MuJoCo-v0', steps=1, episodes=0);"
        " print(run.policy.weights['action_net.weight'].tolist())"
    )
    line, environment = [sys.executable, "-c", code], os.environ | {"NUMBA_CACHE_DIR": tmp_path}
    new, cached = (subprocess.check_output(line, env=environment) for _ in range(2))
    assert new == cached
