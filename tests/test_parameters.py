"""Each quantity against a model compiled with that value, and the faults of other tools."""

import gymnasium
import mujoco
import numpy as np
import pytest

import drlib
from drlib import Uniform
from drlib.engines.mujoco_engine import MujocoEngine
from drlib.engines.physx_engine import PhysxEngine
from drlib.randomization.disturbances import Disturbances
from drlib.randomization.sampling import Randomization, change_model

WALKER = "Walker2d-v5"
ARM = """
<mujoco><option gravity="0 0 -{gravity}"/><worldbody>
  <geom name="floor" type="plane" size="0 0 1" friction="{floor}"/>
  <body name="base" pos="0 0 0.12"><freejoint/>
    <inertial pos="{com_x} {com_y} {com_z}" mass="{mass}"
      diaginertia="{inertia} {inertia} {inertia}"/>
    <geom name="pad" type="box" size="0.2 0.2 0.1" friction="{pad}"/>
    <body name="spare" pos="0 0 0.3"><joint name="idle" axis="0 0 1"/>
      <geom size="0.05" contype="0" conaffinity="0"/></body>
    <body name="arm" pos="0 0 0.2">
      <joint name="elbow" axis="0 1 0" damping="{damping}" armature="{armature}"
        frictionloss="{loss}" actuatorfrcrange="-{limit} {limit}"/>
      <geom size="0.05" pos="0.1 0 0" contype="0" conaffinity="0"/>
    </body>
  </body></worldbody>
  <actuator><position joint="idle"/><position joint="elbow" kp="{kp}" kv="{kv}"/></actuator>
</mujoco>"""
NOMINAL = {
    "gravity": 9.81,
    "floor": 1,
    "pad": 0.8,
    "com_x": 0,
    "com_y": 0,
    "com_z": 0,
    "mass": 2,
    "inertia": 0.04,
    "damping": 0,
    "armature": 0.01,
    "loss": 0,
    "kp": 2,
    "kv": 0.1,
    "limit": 1,
}
CASES = {
    "base.mass": (3, {"mass": 3, "inertia": 0.06}),
    "base.added_mass": (1, {"mass": 3}),
    "base.com_x": (0.05, {"com_x": 0.05}),
    "base.com_y": (-0.05, {"com_y": -0.05}),
    "base.com_z": (0.05, {"com_z": 0.05}),
    "floor.friction": (0.3, {"floor": 0.3, "pad": 0.3}),
    "pad.friction": (0.2, {"floor": 0.2, "pad": 0.2}),
    "elbow.damping": (0.2, {"damping": 0.2}),
    "elbow.armature": (0.1, {"armature": 0.1}),
    "elbow.friction_loss": (0.3, {"loss": 0.3}),
    "elbow.motor_strength": (0.5, {"kp": 1, "kv": 0.05, "limit": 0.5}),
    "world.gravity": (5, {"gravity": 5}),
}


def arm(**values):
    return mujoco.MjModel.from_xml_string(ARM.format(**NOMINAL | values))


def shoved(engine):
    engine.qvel[:, 0], engine.ctrl[:] = 1.5, 1.0
    engine.step(150)
    return engine.qpos[-1].copy()


def drawn(kind, name, value):
    engine, everyone = kind(arm(), 2), np.arange(2)
    randomization = Randomization(arm(), {name: Uniform(value, value)})
    for _ in range(2):  # Draws must not compound.
        randomization.write(engine.field, everyone, np.array([[value / 2], [value]]))
        engine.refresh(everyone)
    return engine


@pytest.mark.parametrize("name", CASES)
def test_a_draw_moves_like_a_model_compiled_with_it(name):
    value, written = CASES[name]
    expected = shoved(MujocoEngine(arm(**written), 1))
    assert np.abs(expected - shoved(MujocoEngine(arm(), 1))).max() > 1e-3
    np.testing.assert_allclose(shoved(drawn(MujocoEngine, name, value)), expected, atol=1e-7)
    model = arm()
    change_model(model, {name: value})
    np.testing.assert_allclose(shoved(MujocoEngine(model, 1)), expected, atol=1e-7)


@pytest.mark.parametrize("name", [n for n in CASES if not n.endswith(("loss", "gravity"))])
def test_a_draw_in_physx_moves_like_a_robot_built_with_it(name):
    pytest.importorskip("sapien")
    value, written = CASES[name]
    expected = shoved(PhysxEngine(arm(**written), 1))
    ignored = np.abs(expected - shoved(PhysxEngine(arm(), 1))).max()
    assert np.abs(shoved(drawn(PhysxEngine, name, value)) - expected).max() < ignored / 20


def test_a_centre_of_mass_moves_without_its_shapes():
    plain = gymnasium.make("Hopper-v5")
    moved = drlib.Randomize(gymnasium.make("Hopper-v5"), {"*.com_x": Uniform(0.1, 0.1)})
    plain.reset(seed=0), moved.reset(seed=0)
    before, after = plain.unwrapped.data, moved.unwrapped.data
    np.testing.assert_allclose(after.geom_xpos, before.geom_xpos, atol=1e-12)
    np.testing.assert_allclose((after.xipos - before.xipos)[1:, 0], 0.1, atol=1e-3)
    batch = drlib.Hopper().robots(1, np.random.default_rng(0), {"*.com_x": Uniform(0.1, 0.1)})
    batch.reset()
    alone = MujocoEngine(drlib.Hopper({"*.com_x": 0.1}).model(), 1)
    alone.qpos[:], alone.qvel[:] = batch.engine.qpos, batch.engine.qvel
    np.testing.assert_allclose(shoved(batch.engine), shoved(alone), atol=1e-9)


def test_a_body_that_mujoco_cannot_shift_is_left_out():
    env = drlib.Randomize(gymnasium.make("Reacher-v5"), {"*.com_x": Uniform(0.01, 0.02)})
    assert list(env.reset()[1]["parameters"]) == ["body0.com_x", "body1.com_x", "fingertip.com_x"]
    with pytest.raises(ValueError, match="no non-simple body 'target'"):
        drlib.Experiment("Reacher-v5", {"target.com_x": Uniform(0, 1)})


def contact_frictions(env):
    """Of the geoms that touch the floor, once the walker has sunk onto it."""
    model, data = env.unwrapped.model, env.unwrapped.data
    data.qpos[1] = 0.0
    mujoco.mj_forward(model, data)
    return {model.geom(c.geom2).name: c.friction[0] for c in data.contact}


def test_a_low_friction_reaches_its_contact_and_no_other():
    plain, low = gymnasium.make(WALKER), Uniform(0.2, 0.2)
    env = drlib.Randomize(gymnasium.make(WALKER), {"foot_geom.friction": low})
    plain.reset(), env.reset(), env.reset()
    assert contact_frictions(env) == contact_frictions(plain) | {"foot_geom": 0.2}
    both = {"floor.friction": Uniform(0.5, 0.5), "foot_geom.friction": low}
    env = drlib.Randomize(gymnasium.make(WALKER), both)
    env.reset()
    assert contact_frictions(env) == dict.fromkeys(contact_frictions(plain), 0.5) | {
        "foot_geom": 0.2
    }


def test_the_grounds_nominal_friction_is_that_under_the_feet():
    assert drlib.parameters("drlib/HopperTarget-v0").loc["floor.friction", "nominal"] == 2
    assert drlib.parameters("drlib/Go2-MuJoCo-v0").loc["floor.friction", "nominal"] == 0.4


def test_a_group_can_share_one_draw():
    shared = drlib.draw(WALKER, {"foot*.friction": Uniform(0.5, 1.5, shared=True)})
    apart = drlib.draw(WALKER, {"foot_geom|foot_left_geom.friction": Uniform(0.5, 1.5)})
    assert list(shared) == list(apart) == ["foot_geom.friction", "foot_left_geom.friction"]
    assert shared.corr().iloc[0, 1] == pytest.approx(1)
    assert abs(apart.corr().iloc[0, 1]) < 0.1
    factors = drlib.draw(WALKER, {"*.mass": Uniform(0.5, 2, relative=True, shared=True)})
    factors /= drlib.parameters(WALKER)["nominal"][factors.columns]
    assert factors.std(axis=1).max() < 1e-12


def test_a_full_name_overrides_a_pattern_which_spares_the_root_joints():
    draws = drlib.draw(WALKER, {"*.damping": Uniform(1, 1), "leg_joint.damping": Uniform(2, 2)}, 1)
    assert draws.loc[0].value_counts().to_dict() == {1: 5, 2: 1}
    assert not any("root" in name for name in draws)


@pytest.mark.parametrize("task", ["Ant-v5", "InvertedPendulum-v5", "drlib/Go2-MuJoCo-v0"])
def test_every_listed_parameter_at_its_nominal_value_changes_nothing(task):
    nominal = drlib.parameters(task)["nominal"].drop(["floor.friction"], errors="ignore")
    nominal = nominal[~nominal.index.str.endswith("added_mass")]
    ends = []
    for version in (drlib.changed(task, {}), drlib.changed(task, nominal.to_dict())):
        robots = version.robots(1, np.random.default_rng(0), None)
        robots.reset()
        for _ in range(15):
            robots.step(np.full((1, *version.spaces()[1].shape), 0.2))
        ends.append(robots.engine.qpos[0])
    np.testing.assert_allclose(*ends, atol=1e-9)


def test_motors_are_found_by_their_joint_whatever_their_order():
    env = drlib.Randomize(gymnasium.make("Ant-v5"), {"hip_1.motor_strength": Uniform(2, 2)})
    env.reset()
    env.step(np.full(8, 0.5))
    forces = env.unwrapped.data.qfrc_actuator[6:]
    assert (forces / forces[1]).tolist() == [2] + [1] * 7  # It is the third actuator.


def test_pushes_come_every_five_seconds_to_each_robot():
    randomization = drlib.Hopper({"torso.push": 1}).randomization(None)
    disturbances, rng = Disturbances(randomization, 3, 3, period=0.5), np.random.default_rng(0)
    shoves = np.zeros((5000, 3, 6))
    for step, qvel in enumerate(shoves):
        if step % 7 == 0:
            disturbances.restart(np.array([1]), np.empty((1, 0)))
        disturbances.push(qvel, rng)
    np.testing.assert_allclose(np.abs(shoves).mean(axis=0), [[0.1, 0, 0, 0, 0, 0]] * 3, rtol=0.12)


def test_latency_delays_actions_and_starts_each_episode_empty():
    task = drlib.Hopper({"world.latency": 1.25 * drlib.Hopper.control_period})
    robots = task.robots(1, np.random.default_rng(0), None)
    for _ in range(2):
        robots.reset()
        arrived = []
        for action in (0.4, 0.8, 0.0, 0.0):
            robots.step(np.full((1, 3), action))
            arrived.append(robots.engine.ctrl[0, 0])
        assert arrived == pytest.approx([0, 0.3, 0.7, 0.2])
        robots.step(np.ones((1, 3)))


def test_a_neighbours_longer_latency_does_not_disturb_a_robots_own():
    randomization = drlib.Hopper().randomization({"world.latency": Uniform(0, 0.9)})
    disturbances = Disturbances(randomization, 2, 1, period=0.1)
    disturbances.restart(np.arange(2), np.array([[0.2], [0.0]]))
    for step in range(20):
        if step in (5, 11):
            disturbances.restart(np.array([1]), np.array([[step / 15]]))
        assert disturbances.apply_latency(np.full((2, 1), step))[0, 0] == pytest.approx(
            max(step - 2, 0)
        )


def test_noise_blurs_the_sensors_but_not_commands_or_falls():
    task = drlib.Walking(robot="Go2", engine="mujoco")
    robots = task.robots(200, np.random.default_rng(0), {"world.observation_noise": Uniform(3, 3)})
    robots.reset()
    step = robots.step(np.zeros((200, 12)))
    noise = (step.observations - robots.observe()).std(axis=0)
    np.testing.assert_allclose(noise, [3] * 9 + [0] * 3 + [3] * 24 + [0] * 12, rtol=0.2)
    hoppers = drlib.Hopper({"world.observation_noise": 3}).robots(9, robots.rng, None)
    hoppers.reset()
    assert not hoppers.step(np.zeros((9, 3))).terminated.any()


def test_a_gap_is_where_relative_draws_start():
    gap = drlib.changed(WALKER, {"torso.mass": 8, "world.latency": 0.01})
    double = Uniform(2, 2, relative=True)
    draws = drlib.draw(gap, {"torso.mass": double, "world.latency": double}, 1)
    assert draws.loc[0].tolist() == [16, 0.02]
    assert drlib.parameters(gap)["nominal"][draws.columns].tolist() == [8, 0.01]
