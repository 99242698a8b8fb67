"""TorchScript and ONNX policies, coming in and going out."""

import dataclasses
from importlib.util import find_spec

import isaac_policy
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO

import drlib
from drlib.learning.loading import load_policy
from drlib.learning.ppo import Learner
from drlib.learning.settings import WALKING

# PyTorch deprecates the formats in which Isaac's policies come.
pytestmark = pytest.mark.filterwarnings("ignore:::torch", "ignore::DeprecationWarning")

H1_2 = drlib.Walking(robot="H1_2", engine="mujoco")


@pytest.fixture(scope="module")
def random_policy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("random")
    isaac_policy.export(folder)
    return folder


@pytest.mark.parametrize(
    ("engine", "parameters", "file"),
    [("physx", "trained", "pt"), ("mujoco", "trained", "onnx"), ("mujoco", "unitree", "pt")],
)
def test_unitrees_isaac_gym_policy_walks(reference, tmp_path, engine, parameters, file):
    if engine == "physx" and not find_spec("sapien"):
        pytest.skip("SAPIEN has no wheel here")
    isaac_policy.export(tmp_path, reference / "robots/h1_2_isaac_gym_policy.npz")
    task = drlib.Walking(robot="H1_2", engine=engine, parameters=parameters, command=(0.5, 0, 0))
    episodes = drlib.evaluate(tmp_path / f"policy.{file}", task, episodes=3)
    print(f"Mean speed: {episodes['forward_speed'].mean():.3f} m/s")
    assert (episodes["length"] == 1000).all()
    np.testing.assert_allclose(episodes["forward_speed"], 0.5, atol=0.1)
    assert (episodes["foot_clearance"] > 0.015).all()


@pytest.mark.parametrize("file", ["policy.pt", "policy.onnx"])
def test_each_robot_has_its_own_memory_and_starts_without_one(random_policy, file):
    torch.manual_seed(0)
    network, actor = isaac_policy.Recurrent(None), load_policy(random_policy / file)
    observations = torch.randn(6, 3, 47)
    expected = network.actor(network.memory(observations)[0]).detach()
    for _ in range(2):
        actor.reset()
        np.testing.assert_allclose([actor(o.numpy()) for o in observations], expected, atol=1e-5)


@pytest.mark.parametrize("file", ["policy.pt", "policy.onnx"])
def test_a_mismatch_in_size_is_named(random_policy, file):
    with pytest.raises(ValueError, match=r"policy\..*size 48"):
        drlib.evaluate(random_policy / file, "drlib/Go2-MuJoCo-v0", 1)


def test_files_that_are_no_policy_are_named(tmp_path):
    torch.save({"model_state_dict": {}}, tmp_path / "model_1500.pt")
    (tmp_path / "cut.onnx").write_bytes(b"\x08")
    with pytest.raises(ValueError, match="must be exported first"):
        drlib.evaluate(tmp_path / "model_1500.pt", H1_2)
    with pytest.raises(ValueError, match=r"cut\.onnx is not an ONNX model"):
        drlib.evaluate(tmp_path / "cut.onnx", H1_2)


def test_a_stated_joint_order_and_layout_give_the_same_episodes():
    gains = np.random.default_rng(0).normal(0, 0.3, (47, 12))
    order = np.array([0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11])  # Isaac Lab's: left, right, left, ...

    def usual(seen):
        return np.tanh(seen @ gains)

    def foreign(seen):
        phase, spin, rest, by_joint = np.split(seen, [2, 5, 11], axis=1)
        by_joint = by_joint.reshape(-1, 3, 12)[..., np.argsort(order)].reshape(-1, 36)
        return usual(np.hstack((spin / 4, rest, by_joint, phase)))[:, order]

    joints = np.array(list(H1_2.body.servos))[order].tolist()
    layout = ["phase", ("angular_velocity", 1), *H1_2.body.layout[1:-1]]
    found = drlib.evaluate(foreign, H1_2, 3, joints=joints, layout=layout)
    np.testing.assert_allclose(found["return"], drlib.evaluate(usual, H1_2, 3)["return"], 1e-6)


@pytest.mark.parametrize("setting", [{}, {"activation": "elu"}, {"net_arch": ()}], ids=str)
def test_a_saved_policy_carries_its_shared_trunk_and_its_normalization(setting, tmp_path):
    ppo = dataclasses.replace(WALKING, n_envs=8, rollout_steps=128, batch_size=64, **setting)
    experiment = drlib.Experiment(H1_2, ppo=ppo)
    learner = Learner(experiment, 0, {})
    for _ in range(3):
        learner.iterate()
    raw, scaled = learner.env.robots.observe(), learner.model._last_obs
    assert np.abs(raw - scaled).max() > 1
    expected, _ = learner.model.predict(scaled, deterministic=True)
    run = drlib.Run(experiment, learner.policy(), None, None, {})
    for name in ("policy.zip", "policy.onnx"):
        run.save(tmp_path / name)
        np.testing.assert_allclose(load_policy(tmp_path / name)(raw), expected, atol=1e-4)
    values = (
        model.policy.predict_values(torch.tensor(seen)).detach()
        for model, seen in ((PPO.load(tmp_path / "policy.zip"), raw), (learner.model, scaled))
    )
    np.testing.assert_allclose(*values, atol=1e-3)


@pytest.mark.parametrize(
    "use",
    [
        lambda policy, task: drlib.evaluate(policy, task, 1),
        lambda policy, task: drlib.record(policy, task, 2),
        lambda policy, task: drlib.divergence(policy, task, task, 1, 1),
    ],
    ids=["evaluate", "record", "divergence"],
)
def test_a_torch_policy_plays_on_one_thread(use):
    """On a busy machine, threads that wait for each other make it over ten times as slow."""
    before, during = torch.get_num_threads(), set()

    def policy(observations):
        during.add(torch.get_num_threads())
        return np.zeros((len(observations), 3))

    torch.set_num_threads(2)
    use(policy, "drlib/HopperTarget-v0")
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert (during, after) == ({1}, 2)
