"""The walking task, and its robots against Unitree's files."""

import re
from importlib.util import find_spec
from xml.etree import ElementTree

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.spatial.transform import Rotation
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3

import drlib
from drlib.engines.geometry import Geometry
from drlib.randomization.disturbances import Disturbances
from drlib.tasks.fingerprint import compute_fingerprint
from drlib.tasks.walking_rewards import TERMS


def unitrees(path):
    """Compile one of Unitree's files without its meshes, and with fixed links merged."""
    text = re.sub(r"<(visual|collision|sensor)>.*?</\1>", "", path.read_text(), flags=re.S)
    spec = mujoco.MjSpec.from_string(re.sub(r"<(mesh|geom[^>]*mesh=)[^>]*>", "", text))
    if path.suffix == ".urdf":
        spec.worldbody.first_body().add_freejoint()
    spec.compiler.fusestatic = True
    return spec.compile()


def inertia_tensors(model):
    rotations = Rotation.from_quat(model.body_iquat, scalar_first=True).as_matrix()
    return rotations * model.body_inertia[:, None] @ rotations.mT


def in_mujoco(robot="Go2", size=1, randomize=None, **settings):
    task = drlib.Walking(robot=robot, engine="mujoco", **settings)
    robots = task.robots(size, np.random.default_rng(0), randomize)
    robots.reset()
    return robots


@pytest.mark.parametrize(
    ("robot", "parameters", "file", "mass"),
    [
        ("Go2", "trained", "go2.urdf", 15.019),
        ("Go2", "unitree", "go2_mujoco.xml", 15.208),
        ("H1_2", "unitree", "h1_2_12dof_mujoco.xml", 67.368),
    ],
)
def test_our_models_match_unitrees(reference, robot, parameters, file, mass):
    ours = drlib.Walking(robot=robot, engine="mujoco", parameters=parameters).model()
    theirs = unitrees(reference / "robots" / file)
    assert ours.body_mass.sum() == pytest.approx(mass, abs=1e-3)
    assert [ours.joint(j).name for j in range(1, 13)] == [
        theirs.joint(j).name for j in range(1, 13)
    ]
    # Unitree's MJCF of Go2 leaves out the 2 g of its head.
    close = {"rtol": 4e-4, "atol": 1e-4 if file == "go2_mujoco.xml" else 1e-6}
    for field in ("body_mass", "body_ipos", "body_parentid", "jnt_axis", "jnt_pos", "jnt_range"):
        np.testing.assert_allclose(
            getattr(ours, field), getattr(theirs, field), **close, err_msg=field
        )
    np.testing.assert_allclose(ours.body_pos[2:], theirs.body_pos[2:], atol=1e-9)
    np.testing.assert_allclose(inertia_tensors(ours)[2:], inertia_tensors(theirs)[2:], atol=1e-7)
    np.testing.assert_allclose(inertia_tensors(ours)[1], inertia_tensors(theirs)[1], atol=2e-4)
    for field in ("dof_armature", "dof_damping", "dof_frictionloss"):
        np.testing.assert_allclose(
            getattr(ours, field)[6:], getattr(theirs, field)[6:], err_msg=field
        )
    torques = theirs.jnt_actfrcrange.copy()
    if file == "go2_mujoco.xml":
        torques[theirs.actuator_trnid[:, 0]] = theirs.actuator_ctrlrange
        for field in ("friction", "condim", "priority", "size", "pos"):
            foot = (getattr(m.geom(n), field) for m, n in ((ours, "FL_foot"), (theirs, "FL")))
            np.testing.assert_allclose(*foot, err_msg=field)
    np.testing.assert_allclose(ours.jnt_actfrcrange, torques)
    if parameters == "unitree":
        for option in ("timestep", "cone", "impratio"):
            assert getattr(ours.opt, option) == getattr(theirs.opt, option)


def test_h1_2_also_matches_its_urdf(reference):
    # Read as XML: MuJoCo refuses this file, whose left foot has a singular inertia.
    urdf = ElementTree.parse(reference / "robots/h1_2_12dof.urdf")
    model = drlib.Walking(robot="H1_2").model()
    total = sum(float(mass.get("value")) for mass in urdf.iter("mass"))
    assert model.body_mass.sum() == pytest.approx(total, abs=0.01)
    hinges = urdf.findall("joint[@type='revolute']")
    assert len(hinges) == 12
    for hinge in hinges:
        joint, limit = model.joint(hinge.get("name")), hinge.find("limit").attrib
        assert joint.range == pytest.approx([float(limit["lower"]), float(limit["upper"])])
        assert model.jnt_actfrcrange[joint.id, 1] == float(limit["effort"])
        place = np.array(hinge.find("origin").get("xyz").split(), float)
        assert model.body_pos[joint.bodyid[0]] == pytest.approx(place)


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")
@pytest.mark.parametrize("engine", ["PhysX", "MuJoCo"])
@pytest.mark.parametrize(("robot", "size"), [("Go2", 48), ("H1_2", 47)])
def test_environments_pass_both_checkers(robot, size, engine):
    if engine == "PhysX" and not find_spec("sapien"):
        pytest.skip("SAPIEN has no wheel here")
    env = gymnasium.make(f"drlib/{robot}-{engine}-v0")
    check_env(env.unwrapped, skip_render_check=True)
    check_env_for_sb3(env)
    assert (env.observation_space.shape, env.spec.max_episode_steps) == ((size,), 1000)


@pytest.mark.skipif(not find_spec("sapien"), reason="SAPIEN has no wheel here")
@pytest.mark.parametrize("robot", ["Go2", "H1_2"])
def test_a_seeded_episode_in_physx_does_not_depend_on_the_one_before(robot):
    env = gymnasium.make(f"drlib/{robot}-PhysX-v0").unwrapped

    def episode(seed):
        env.reset(seed=seed)
        return [env.step(a)[0] for a in np.random.default_rng(seed).uniform(-1, 1, (30, 12))]

    for seed in range(10):
        np.testing.assert_array_equal(episode(seed), episode(seed))


def test_the_observation_is_legged_gyms():
    robots = in_mujoco(command=(0.5, -0.2, 0.4))
    action = np.linspace(-1, 1, 12)
    robots.step(action[None])
    model, rng = robots.task.model(), np.random.default_rng(0)
    data, turn = mujoco.MjData(model), Rotation.random(rng=rng)
    data.qpos[3:], data.qvel = (
        np.r_[turn.as_quat(scalar_first=True), rng.normal(size=12)],
        rng.normal(size=18),
    )
    robots.set_state(data.qpos, data.qvel)
    mujoco.mj_forward(model, data)
    velocity = np.empty(6)  # Of the centre of mass, in the world's frame.
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_BODY, 1, velocity, 0)
    rest = [0.1, 0.8, -1.5, -0.1, 0.8, -1.5, 0.1, 1.0, -1.5, -0.1, 1.0, -1.5]
    spin, speed, gravity = turn.inv().apply([velocity[:3], velocity[3:], [0, 0, -1]])
    parts = [2 * speed, spin / 4, gravity, [1, -0.4, 0.1], data.qpos[7:] - rest, data.qvel[6:] / 20]
    np.testing.assert_allclose(robots.observe()[0], np.concatenate([*parts, action]), atol=1e-12)


def test_mujocos_servos_are_the_explicit_clipped_pd():
    robots = in_mujoco("H1_2")
    model, gait = robots.task.model(), robots.gait
    spec = robots.task.body.load()
    bare = spec.compile()
    bare.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    data = mujoco.MjData(bare)
    robots.engine.qpos[:, 2] = 5.0
    data.qpos, data.qvel = robots.engine.qpos[0], robots.engine.qvel[0]
    action = np.array([0.5, 6, 0, 5, -0.5, 0.3] * 2)  # Hips and knees ask for too much torque.
    robots.step(action[None])
    stiffness, damping = np.array([[200, 200, 200, 300, 40, 40] * 2, [2.5, 2.5, 2.5, 4, 2, 2] * 2])
    for _ in range(8):
        torque = stiffness * (gait.rest + action / 4 - data.qpos[7:]) - damping * data.qvel[6:]
        data.qfrc_applied[6:] = torque.clip(*model.jnt_actfrcrange[1:].T)
        mujoco.mj_step(bare, data)
    np.testing.assert_allclose(robots.engine.qpos[0], data.qpos, atol=1e-9)


def test_lowest_points_are_mujocos_distances_to_the_floor():
    model = drlib.Walking(robot="H1_2").model()
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    data.qpos[2:] = np.r_[3, Rotation.random(rng=rng).as_quat(), rng.normal(size=12)]
    mujoco.mj_kinematics(model, data)
    _, heights = Geometry(model, 1).locate(data.qpos, None)
    expected = [mujoco.mj_geomDistance(model, data, 0, g, 9, None) for g in range(1, model.ngeom)]
    np.testing.assert_allclose(heights[0, 1:], expected, atol=1e-9)


def test_a_standing_go2_neither_falls_nor_counts_as_stepping():
    task = drlib.Walking(robot="Go2", engine="mujoco", parameters="unitree", command=(0.5, 0, 0))
    episode = drlib.evaluate(lambda seen: np.zeros((len(seen), 12)), task, 4).median()
    assert (episode["length"], episode["fell"]) == (1000, 0)
    assert episode["velocity_error"] == pytest.approx(0.5, abs=0.02)
    assert episode["foot_clearance"] == 0
    assert 0.2 < episode["base_height"] < 0.33


def test_a_robot_that_sinks_upright_has_fallen():
    crouch = np.tile([0, 2.0, -4.5], 4)
    episodes = drlib.evaluate(
        lambda seen: np.tile(crouch, (len(seen), 1)), "drlib/Go2-MuJoCo-v0", 4
    )
    assert episodes["fell"].all()


def test_a_trot_earns_the_lift_a_hop_does_not_and_a_limp_earns_little():
    gait = in_mujoco(size=4).gait
    gait.lift = np.array([[0.5, 0, 0, 0.5], [0, 1, 1, 0], [1, 1, 1, 1], [0, 1, 1, 0]])
    gait.recent_lift[3] = 0, 0.9, 0.9, 0
    assert TERMS["lift"](gait) == pytest.approx([0.5, 1, 0, 0.1])


def test_commands_change_every_ten_seconds_and_steer_toward_a_heading():
    robots = in_mujoco(size=20)
    first = robots.gait.command.copy()
    assert (np.abs(first) <= 1).all()
    robots.lengths[:] = 498
    robots.step(np.zeros((20, 12)))
    np.testing.assert_array_equal(robots.gait.command[:, :2], first[:, :2])
    np.testing.assert_allclose(robots.gait.command[:, 2], first[:, 2], atol=0.02)
    robots.step(np.zeros((20, 12)))
    assert (robots.gait.command[:, 0] != first[:, 0]).mean() > 0.8


@pytest.mark.parametrize(("task", "base", "dofs"), [
    (drlib.Walking(robot="Go2", engine="mujoco"), "base", 2), (drlib.Hopper(), "torso", 1),
])  # fmt: skip
def test_pushes_are_level_of_the_drawn_size_and_come_every_five_seconds(task, base, dofs):
    randomization = drlib.changed(task, {f"{base}.push": 0.7}).randomization(None)
    qvel = np.zeros((100_000, task.model().nv))
    Disturbances(randomization, len(qvel), 1, 0.02).push(qvel, np.random.default_rng(0))
    pushed = qvel[qvel.any(axis=1)]
    assert len(pushed) == pytest.approx(100_000 * 0.02 / 5, rel=0.15)
    np.testing.assert_allclose(np.linalg.norm(pushed[:, :dofs], axis=1), 0.7)
    assert not pushed[:, dofs:].any()
    assert np.abs(pushed.mean(axis=0)).max() < 0.1


def test_hard_pushes_topple_a_standing_go2():
    def stand(seen):
        return np.zeros((len(seen), 12))

    shoves = {"base.push": drlib.Uniform(5, 5)}
    task = drlib.Walking(robot="Go2", engine="mujoco")
    assert drlib.evaluate(stand, task, 8, randomize=shoves)["fell"].mean() > 0.5


def test_training_starts_with_no_command_and_extra_rewards_and_ends_as_the_test():
    def play(steps_trained):
        robots = drlib.Walking(robot="H1_2", engine="mujoco").robots(
            8, np.random.default_rng(0), None
        )
        robots.steps_trained = steps_trained
        robots.reset()
        return robots.gait.command.copy(), robots.step(np.zeros((8, 12))).rewards

    ramp = drlib.Walking(robot="H1_2").body.ramp_steps
    (commands, rewards), (first_commands, first_rewards) = play(None), play(0)
    assert commands.any()
    assert not first_commands.any()
    assert (first_rewards > rewards + 0.1).all()
    np.testing.assert_allclose(play(ramp // 2)[0], commands / 2)
    np.testing.assert_equal(play(ramp)[0], commands)
    np.testing.assert_equal(play(2 * ramp), (commands, rewards))


def test_an_edit_that_only_training_meets_changes_the_fingerprint(monkeypatch):
    task = drlib.Walking(robot="H1_2")
    before = compute_fingerprint.__wrapped__(task, "")
    monkeypatch.setitem(task.body.coaching, "foothold", (-1.0, 100))
    assert compute_fingerprint.__wrapped__(task, "") != before
