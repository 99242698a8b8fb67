import dataclasses

import numpy as np
import pytest

import drlib
from drlib.learning.ppo import Learner
from drlib.learning.settings import HUMANOID
from drlib.tasks.legged_robots import ROBOTS


@pytest.mark.parametrize("robot", ROBOTS)
def test_mirrored_actions_give_mirrored_observations(robot):
    joints = np.random.default_rng(0).permutation(list(ROBOTS[robot].servos)).tolist()
    task = drlib.Walking(robot=robot, engine="mujoco", joints=joints)
    observations, actions = task.mirrors()
    robots = task.robots(2, np.random.default_rng(0), None)
    robots.reset()
    robots.engine.qpos[:, robots.gait.qpos_index], robots.engine.qvel[:] = robots.gait.rest, 0
    robots.gait.steps[1] = 20  # Half a cycle on.
    robots.gait.command[:, :2], robots._headings[:] = [(0.5, 0.3), (0.5, -0.3)], (1, -1)
    action = np.random.default_rng(0).uniform(-1, 1, 12)
    for _ in range(4):
        seen, mirrored = robots.step(np.array([action, actions(action)])).observations
    # The bases are not quite symmetric.
    np.testing.assert_allclose(observations(seen), mirrored, atol=0.005)
    assert np.abs(seen - mirrored).max() > 0.5


@pytest.mark.parametrize(
    "setting", [{}, {"shared_trunk": False, "activation": "elu"}, {"normalize": False}], ids=str
)
def test_a_symmetric_policy_answers_a_mirrored_observation_with_the_mirrored_action(setting):
    task = drlib.Walking(robot="H1_2", engine="mujoco")
    ppo = dataclasses.replace(HUMANOID, n_envs=8, rollout_steps=128, batch_size=64, **setting)
    learner = Learner(drlib.Experiment(task, ppo=ppo), 0, {})
    for _ in range(3):
        learner.iterate()
    (observations, actions), policy = task.mirrors(), learner.policy()
    seen = learner.env.robots.observe()
    np.testing.assert_allclose(policy(observations(seen)), actions(policy(seen)), atol=1e-5)
    assert np.abs(policy(observations(seen)) - policy(seen)).max() > 1e-2


def test_the_hopper_cannot_be_symmetric():
    with pytest.raises(ValueError, match="Hopper has no known left and right"):
        drlib.train("drlib/HopperSource-v0", symmetric=True)
