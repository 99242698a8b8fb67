"""`replay_actions`, and DROPO on logs that need the task's own action path or fit no model."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.mujoco.inverted_pendulum_v5 import InvertedPendulumEnv

import drlib

PENDULUM_XML = Path(gymnasium.__file__).parent / "envs/mujoco/assets/inverted_pendulum.xml"
GO2 = drlib.Walking(robot="Go2", engine="mujoco")
FAST = {"epsilon": 1e-6, "transitions": 15, "evaluations": 200}


class ScaledPendulum(InvertedPendulumEnv):
    def step(self, action):
        return super().step(0.4 * action)


class FilteredPendulum(InvertedPendulumEnv):
    def reset_model(self):
        self.filtered = np.zeros(1)
        return super().reset_model()

    def step(self, action):
        self.filtered = (self.filtered + action) / 2
        return super().step(self.filtered)


for environment in (ScaledPendulum, FilteredPendulum):
    gymnasium.register(f"{environment.__name__}-v0", environment, max_episode_steps=100)


def record_log(task, step_count=60, amplitude=0.5):
    rng, size = np.random.default_rng(0), drlib.changed(task, {}).spaces()[1].shape[0]
    return drlib.record(lambda _: amplitude * rng.uniform(-1, 1, (1, size)), task, step_count)


@pytest.fixture(scope="module")
def go2_log():
    return record_log(drlib.changed(GO2, {"base.mass": 9}), amplitude=1.0)


@pytest.mark.parametrize(
    "task", ["ScaledPendulum-v0", drlib.Hopper({"world.latency": 0.012}), GO2], ids=str
)
def test_replay_repeats_a_recorded_episode(task):
    log = record_log(task, 12, amplitude=0.1).query("episode == 0")
    states, actions = log.filter(regex="qpos|qvel").to_numpy(), log.filter(like="action").to_numpy()
    reached = drlib.replay_actions(
        task, states[None, 3], actions[None, 3:-1], previous_actions=actions[None, :3]
    )
    np.testing.assert_allclose(reached[0], states[4:], atol=1e-5)


def test_replay_names_a_wrong_shape():
    with pytest.raises(ValueError, match=r"initial_states must have shape \(2, 12\)"):
        drlib.replay_actions("drlib/HopperTarget-v0", np.zeros((2, 11)), np.zeros((2, 5, 3)))


@pytest.mark.parametrize("action_path", ["scale", "filter", "actuator state", "latency"])
def test_dropo_replays_through_the_action_path(tmp_path, action_path):
    path = tmp_path / "pendulum.xml"
    actuator = '<general dyntype="filterexact" dynprm="0.06" ctrllimited="true" ctrlrange="-3 3"'
    path.write_text(
        PENDULUM_XML.read_text().replace('<motor ctrllimited="true" ctrlrange="-3 3"', actuator)
    )
    task = {
        "scale": "ScaledPendulum-v0",
        "filter": "FilteredPendulum-v0",
        "actuator state": drlib.GymTask(id="InvertedPendulum-v5", options={"xml_file": str(path)}),
        "latency": drlib.changed("InvertedPendulum-v5", {"world.latency": 0.06}),
    }[action_path]
    log = record_log(drlib.changed(task, {"cart.mass": 3}))
    fit = drlib.dropo(task, log, {"cart.mass": (1, 20)}, **FAST)
    assert fit["cart.mass"].mean == pytest.approx(3, rel=0.02)


@pytest.mark.parametrize("rows", [slice(None, None, 2), slice(None, None, -1)], ids=str)
def test_log_at_another_rate_or_in_reverse_is_refused(rows):
    log = record_log("drlib/HopperTarget-v0", 100)[rows]
    with pytest.raises(ValueError, match="positions and velocities disagree"):
        drlib.dropo("drlib/HopperTarget-v0", log, {"leg_joint.motor_strength": (0.5, 2)}, **FAST)


@pytest.mark.parametrize("mistake", ["xyzw", "base at height 0", "actions negated"])
def test_log_that_no_fit_explains_is_refused(go2_log, mistake):
    log = {
        "xyzw": go2_log.rename(
            columns={f"qpos_{3 + n}": f"qpos_{3 + (n - 1) % 4}" for n in range(4)}
        ),
        "base at height 0": go2_log.assign(qpos_2=go2_log["qpos_2"] - go2_log["qpos_2"].mean()),
        "actions negated": go2_log.assign(**-go2_log.filter(like="action")),
    }[mistake]
    with pytest.raises(ValueError, match="best fit does not explain the log"):
        drlib.dropo(GO2, log, {"base.mass": (3, 14)}, transitions=15, evaluations=30)


def test_same_log_without_a_mistake_gives_the_mass(go2_log):
    fit = drlib.dropo(GO2, go2_log, {"base.mass": (3, 14)}, transitions=15, evaluations=100)
    assert fit["base.mass"].mean == pytest.approx(9, rel=0.05)


def test_fit_cut_off_by_its_range_is_refused():
    log = record_log(drlib.changed("InvertedPendulum-v5", {"cart.mass": 9}))
    with pytest.raises(ValueError, match="Widen that range"):
        drlib.dropo("InvertedPendulum-v5", log, {"cart.mass": (1, 7.5)}, **FAST)
