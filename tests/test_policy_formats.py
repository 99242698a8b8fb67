"""A policy is scored as it was trained, or refused."""

import dataclasses
import warnings

import gymnasium
import numpy as np
import onnx
import pytest
import torch
from onnx import helper, numpy_helper
from stable_baselines3 import A2C, PPO, SAC, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import drlib

TASK = "Hopper-v5"
WEIGHTS = np.random.default_rng(0).normal(0, 0.05, (11, 3)).astype(np.float16)
pytestmark = pytest.mark.filterwarnings("ignore:::torch", "ignore::DeprecationWarning")


def score_policy(policy, task=TASK, **options):
    return drlib.evaluate(policy, task, 3, **options)["return"].to_numpy()


def apply_weights(observations):
    return observations @ WEIGHTS.astype(float)


def train_sb3(algorithm, env):
    options = {"n_steps": 32, "batch_size": 32} if algorithm is PPO else {}
    if algorithm in (SAC, TD3):
        options = {"buffer_size": 100, "learning_starts": 60}
    return algorithm("MlpPolicy", env, seed=0, policy_kwargs={"net_arch": [8]}, **options).learn(64)


@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_zip_trained_under_vec_normalize_needs_its_statistics(tmp_path, algorithm):
    env = VecNormalize(make_vec_env(TASK))
    model = train_sb3(algorithm, env)
    model.save(tmp_path / "model.zip")
    env.save(tmp_path / "statistics.pkl")
    for policy in (tmp_path / "model.zip", algorithm.load(tmp_path / "model.zip")):
        with pytest.raises(ValueError, match="vec_normalize="):
            score_policy(policy)
        for statistics in (tmp_path / "statistics.pkl", env):
            np.testing.assert_allclose(
                score_policy(policy, vec_normalize=statistics), score_policy(model)
            )
    assert not np.allclose(
        score_policy(tmp_path / "model.zip", vec_normalize=False), score_policy(model)
    )


@pytest.mark.parametrize("algorithm", [SAC, TD3, A2C, PPO])
def test_zip_of_any_algorithm_scores_as_the_live_model(tmp_path, algorithm):
    env = make_vec_env(TASK)
    model = train_sb3(algorithm, VecNormalize(env, norm_obs=False) if algorithm is PPO else env)
    model.save(tmp_path / "model.zip")
    np.testing.assert_allclose(score_policy(tmp_path / "model.zip"), score_policy(model))


def test_model_trained_with_rescaled_actions_is_refused():
    env = gymnasium.wrappers.RescaleAction(gymnasium.make("InvertedPendulum-v5"), -1, 1)
    with pytest.raises(ValueError, match="trained with actions in"):
        score_policy(train_sb3(PPO, env), "InvertedPendulum-v5")


@pytest.mark.parametrize("wrapper", ["NormalizeObservation", "NormalizeReward"])
def test_environment_with_running_statistics_is_refused(wrapper):
    def make_env():
        return getattr(gymnasium.wrappers, wrapper)(gymnasium.make(TASK))

    gymnasium.register(f"{wrapper}Hopper-v0", make_env, max_episode_steps=50)
    with pytest.raises(ValueError, match=f"{wrapper}.*normalize=True"):
        drlib.Experiment(f"{wrapper}Hopper-v0")


def write_onnx(path, nodes, inputs, outputs, dtype=np.float32):
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    constants = {"weights": WEIGHTS.astype(dtype), "half": np.array(0.5, dtype)}
    graph = helper.make_graph(
        [helper.make_node(operator, sources, [target]) for operator, sources, target in nodes],
        "policy",
        [helper.make_tensor_value_info(name, kind, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info(name, kind, shape) for name, shape in outputs.items()],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7), path
    )
    return path


@pytest.mark.parametrize(
    ("batch_shape", "dtype"),
    [([], np.float32), ([1, 1], np.float32), ([16], np.float32), (["n"], float), ([1], np.float16)],
)
def test_onnx_runs_with_any_batch_shape_and_float_type(tmp_path, batch_shape, dtype):
    nodes = [("MatMul", ["x", "weights"], "y")]
    path = write_onnx(
        tmp_path / "p.onnx", nodes, {"x": [*batch_shape, 11]}, {"y": [*batch_shape, 3]}, dtype
    )
    np.testing.assert_allclose(score_policy(path), score_policy(apply_weights), rtol=1e-2)


class SmoothedPolicy:
    def reset(self):
        self.memory = 0

    def __call__(self, observations):
        actions = apply_weights(observations) + self.memory
        self.memory = actions / 2
        return actions


@pytest.mark.parametrize(
    ("state", "outputs"),
    [
        ("h", ["action", "log_std", "next_h"]),
        ("h_in", ["h_out", "value", "actions"]),
        ("input.2", ["12", "13"]),
    ],
)
def test_onnx_memory_is_paired_by_name_and_shape(tmp_path, state, outputs):
    action = next(name for name in outputs if name in ("action", "actions", "12"))
    memory = next(name for name in outputs if name in ("next_h", "h_out", "13"))
    nodes = [("MatMul", ["obs", "weights"], "linear"), ("Add", ["linear", state], action)]
    nodes += [("Mul", [action, "half"], memory)]
    nodes += [("Neg", [action], name) for name in outputs if name not in (action, memory)]
    inputs, shapes = {"obs": [1, 11], state: [1, 3]}, {name: [1, 3] for name in outputs}
    path = write_onnx(tmp_path / "p.onnx", nodes, inputs, shapes)
    np.testing.assert_allclose(score_policy(path), score_policy(SmoothedPolicy()), rtol=1e-3)


@pytest.mark.parametrize("second_output", ["log_std", "extra"])
def test_onnx_input_that_is_not_memory_is_refused(tmp_path, second_output):
    nodes = [("MatMul", ["obs", "weights"], "action"), ("Neg", ["command"], second_output)]
    inputs, outputs = {"obs": [1, 11], "command": [1, 3]}, {"action": [1, 3], second_output: [1, 3]}
    with pytest.raises(ValueError, match="input 'command'"):
        score_policy(write_onnx(tmp_path / "p.onnx", nodes, inputs, outputs))


class ActorCritic(torch.nn.Module):
    def __init__(self, dtype):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.tensor(WEIGHTS, dtype=dtype))

    def forward(self, observations):
        return observations @ self.weights, observations.sum(1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_torchscript_may_return_a_tuple(tmp_path, dtype):
    torch.jit.trace(ActorCritic(dtype), torch.zeros(1, 11, dtype=dtype)).save(tmp_path / "p.pt")
    np.testing.assert_allclose(
        score_policy(tmp_path / "p.pt"), score_policy(apply_weights), rtol=1e-3
    )


@pytest.mark.parametrize("task", [TASK, "drlib/HopperTarget-v0"])
def test_actions_are_clipped_to_the_action_space(task):
    too_large, at_limit = (
        score_policy(lambda o, a=a: np.full((len(o), 3), a), task) for a in (50.0, 1.0)
    )
    np.testing.assert_array_equal(too_large, at_limit)


@pytest.mark.parametrize("history", [1, 3])
def test_run_saves_as_torchscript(tmp_path, history):
    run = drlib.train(
        TASK, steps=64, n_envs=2, rollout_steps=64, history=history, episodes=0, progress=False
    )
    run.save(tmp_path / "policy.pt")
    with warnings.catch_warnings(action="ignore"):
        assert torch.jit.load(tmp_path / "policy.pt")(torch.zeros(5, 11)).shape == (5, 3)
    np.testing.assert_allclose(score_policy(tmp_path / "policy.pt"), score_policy(run), rtol=1e-3)


def test_run_is_refused_on_a_task_with_another_joint_order(tmp_path):
    task = drlib.Walking(robot="Go2", engine="mujoco")
    reordered = dataclasses.replace(task, joints=list(task.body.servos)[::-1])
    run = drlib.train(task, steps=64, n_envs=2, rollout_steps=768, episodes=0, progress=False)
    paths = [tmp_path / name for name in ("policy.onnx", "policy.pt", "policy.zip")]
    for path in paths:
        run.save(path)
        assert len(score_policy(path, task)) == 3
    for policy in (run, *paths):
        with pytest.raises(ValueError, match="trains with joints="):
            score_policy(policy, reordered)
    with pytest.raises(ValueError, match="trains with joints="):
        drlib.Experiment(task, target=reordered)
