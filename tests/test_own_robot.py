"""A user's MJCF as a walking task."""

import pickle
import re
import runpy
import shutil
from pathlib import Path

import mujoco
import numpy as np
import pytest

import drlib
from drlib.engines.geometry import Geometry
from drlib.tasks.own_robot import CROUCH

EXAMPLE = Path(__file__).parents[1] / "examples/strider"
STRIDER = runpy.run_path(EXAMPLE / "walk.py")["robot"]
SETTINGS = {"pose": STRIDER.pose, "stiffness": 50, "damping": 1.2, "feet": ["*_hoof"]}


def edited(folder, old="", new="", **settings):
    path = shutil.copytree(EXAMPLE, folder / "my robot") / "strider.xml"
    path.write_text(path.read_text().replace(old, new))
    return drlib.Robot(path, **SETTINGS | settings)


def standing(robot, engine, **settings):
    robots = drlib.Walking(robot=robot, engine=engine, **settings).robots(
        4, np.random.default_rng(0), None
    )
    robots.reset()
    robots.set_state([0, 0, robot.body.height / CROUCH, 1, 0, 0, 0, *robots.gait.rest], 0)
    for _ in range(100):
        step = robots.step(np.zeros((4, 12)))
    assert not step.terminated.any()
    return robots.gait


@pytest.mark.parametrize("engine", ["mujoco", "physx"])
def test_it_stands_on_its_mesh_feet(engine):
    if engine == "physx":
        pytest.importorskip("sapien")
    gait = standing(STRIDER, engine)
    assert np.abs(gait.foot_heights).max() < 0.01
    assert not gait.limb_contacts.any()
    np.testing.assert_allclose(gait.height, STRIDER.body.height, rtol=0.15)


def test_it_keeps_the_files_mass_and_torque_limits_and_trots_on_diagonals():
    model = drlib.Walking(robot=STRIDER, engine="mujoco").model()
    assert model.body_mass.sum() == pytest.approx(26)
    assert (model.jnt_actfrcrange[1:] == (-60, 60)).all()
    assert model.opt.timestep == 0.002
    legs = [model.body(model.geom(foot).bodyid[0]).name for (foot,) in STRIDER.body.feet]
    together = {leg for leg, phase in zip(legs, STRIDER.body.foot_phases, strict=True) if phase}
    assert together == {"fore_starboard_tibia", "hind_port_tibia"}


def test_a_run_is_found_by_the_models_content_and_trains_without_its_files(tmp_path):
    def key(robot):
        return drlib.Experiment(drlib.Walking(robot=robot)).key

    moved = edited(tmp_path / "a", "\n", "\r\n")
    assert key(moved) == key(STRIDER)
    assert key(edited(tmp_path / "b", 'mass="14"', 'mass="15"')) != key(STRIDER)
    assert key(edited(tmp_path / "c", stiffness=40)) != key(STRIDER)
    shutil.rmtree(tmp_path / "a")
    task = drlib.Walking(robot=pickle.loads(pickle.dumps(moved)), engine="mujoco")
    ppo = drlib.PPOSettings(n_envs=2, rollout_steps=64)
    (run,) = drlib.run_all([drlib.Experiment(task, steps=64, ppo=ppo, episodes=1)], tmp_path)
    assert run.policy(np.zeros((1, 48))).shape == (1, 12)


def test_light_limbs_get_a_shorter_step(tmp_path):
    light = edited(tmp_path, 'armature="0.02"', 'armature="0"', damping=8)
    assert STRIDER.body.physx_timestep == 0.005
    assert light.body.physx_timestep < 0.0025
    assert np.abs(standing(light, "mujoco").joint_speeds).max() < 0.5


def test_friction_loss_is_refused_with_its_remedy(tmp_path):
    robot = edited(tmp_path, 'damping="0.05"', 'frictionloss="0.2"')
    with pytest.raises(ValueError, match=re.escape("changes={'*.friction_loss': 0}")):
        drlib.Walking(robot=robot)
    assert not drlib.Walking({"*.friction_loss": 0}, robot=robot).model().dof_frictionloss.any()


def test_unitrees_own_go2_file_loads_and_stands(reference, tmp_path):
    pose = {"*_hip_joint": 0, "*_thigh_joint": 0.9, "*_calf_joint": -1.6}
    path = Path(shutil.copy(reference / "robots/go2_mujoco.xml", tmp_path))
    (tmp_path / "assets").mkdir()
    for name in re.findall(r'file="(.*?)"', path.read_text()):  # Its meshes are only for show.
        shutil.copy(EXAMPLE / "meshes/hoof.obj", tmp_path / "assets" / name)
    robot = drlib.Robot(path, pose=pose, stiffness=30, damping=0.5, feet=["FL", "FR", "RL", "RR"])
    assert standing(robot, "mujoco").contacts.all()
    pytest.importorskip("sapien")
    assert standing(robot, "physx", changes={"*.friction_loss": 0}).contacts.all()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"pose": {"*_splay": 0}}, "no value for the joint 'fore_port_swing'"),
        ({"pose": {"*": 0, "*_kne": 1}}, "no joint fits '*_kne'"),
        ({"pose": STRIDER.pose | {"fore_port_knee": -75}}, "pose of fore_port_knee, in rad,"),
        ({"pose": STRIDER.pose | {"fore_port_knee": -2.4}}, "above the floor"),
        ({"stiffness": {"fore_*": 1, "*_splay": 2}}, "both fore_* and *_splay fit"),
        ({"damping": 500}, "unstable"),
        ({"feet": ["*_foot"]}, "The bodies: chassis"),
        ({"feet": ["*_port_hoof"]}, "2 on the left and 0 on the right"),
        ({"rewards": {"speed": 1}}, "linear_tracking"),
        ({"old": "<freejoint/>"}, "<freejoint/> base"),
        ({"old": 'meshdir="meshes"', "new": 'meshdir="lost"'}, "lost/h"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_are_named(mistake, message, tmp_path):
    with pytest.raises(ValueError, match=re.escape(message)):
        edited(tmp_path, **mistake)


@pytest.mark.parametrize(
    "shape",
    [
        'type="cylinder" size=".1 .3"',
        'type="ellipsoid" size=".1 .2 .3"',
        'type="mesh" mesh="wedge"',
    ],
)
def test_the_lowest_point_of_a_shape_is_mujocos_distance_to_the_floor(shape):
    model = mujoco.MjModel.from_xml_string(f"""<mujoco>
        <asset><mesh name="wedge" vertex="0 0 0  .3 0 0  0 .2 0  0 0 .1  .3 .2 .1"/></asset>
        <worldbody><geom type="plane" size="0 0 1"/><body><freejoint/><geom {shape}/></body>
        </worldbody></mujoco>""")
    data, turns = mujoco.MjData(model), np.random.default_rng(0).normal(size=(9, 4))
    poses = np.hstack((np.ones((9, 3)), turns / np.linalg.norm(turns, axis=1)[:, None]))
    for qpos, lowest in zip(poses, Geometry(model, 9).locate(poses, None)[1], strict=True):
        data.qpos = qpos
        mujoco.mj_kinematics(model, data)
        assert lowest[1] == pytest.approx(mujoco.mj_geomDistance(model, data, 0, 1, 9, None))
