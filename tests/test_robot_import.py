"""An imported robot against the same file in plain MuJoCo."""

import ast
import re
import shutil
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from quadruped import JOINTS, MOTOR, load_robot, make_xml

import drlib
from drlib.engines.mujoco_engine import MujocoEngine
from drlib.engines.physx_engine import PhysxEngine

PAIRS = '<contact><pair geom1="ground" geom2="{leg}_toe" friction=".35 .35"/></contact>'
TAIL = (
    '<body name="tail" pos="-.25 0 0"><joint name="tail_joint" axis="0 0 1"/>'
    '<geom type="capsule" size=".01" fromto="0 0 0 -.2 0 0" mass=".1"/></body>'
)
OPTIONS = [
    'fricmix="min"',
    'fricmix="geometric"',
    'solmix="series"',
    'cone="elliptic"',
    'gravity="0 0.5 -8"',
    'density="3" wind="1 0 0"',
    'viscosity="0.1"',
    'integrator="implicitfast"',
    'actuatorgroupdisable="3"',
    'timestep="0.001"',
]
FLAGS = ["damper", "spring", "gravity", "clampctrl", "filterparent", "frictionloss", "eulerdamp"]
GEOM_ATTRIBUTES = [
    'friction="0.3 0.02 0.003"',
    'condim="1"',
    'condim="6"',
    'priority="1"',
    'margin="0.004"',
    'gap="0.002"',
    'solref="0.01 0.8"',
    'solimp="0.8 0.9 0.002"',
    'adhesion="2"',
    'surfacevel="0.1 0 0 0 0 0"',
    'fluidshape="ellipsoid"',
]
JOINT_ATTRIBUTES = [
    'damping="0.2 0.03 0.01"',
    'stiffness="1 0 4" springref="0.3"',
    'frictionloss="0.1"',
    'actuatorfrcrange="-12 100"',
    'ref="0.2"',
    'range="-2 2" margin="0.01"',
]
ACTUATORS = [
    MOTOR,
    '<motor joint="{joint}" gear="-30" ctrlrange="-0.5 1"/>',
    '<motor jointinparent="{joint}" forcerange="-9 9"/>',
    '<motor joint="{joint}" ctrlrange="-1 1" gear="4" armature="0.002" damping="0.01 0.002"/>',
    '<position joint="{joint}" kp="50" forcerange="-15 15"/>',
    '<general joint="{joint}" gainprm="7" ctrlrange="-2 2" dyntype="filter"/>',
    '<pid joint="{joint}" kp="10" input="pos" forcerange="-6 6"/>',
    '<motor joint="{joint}" ctrlrange="-10 10"/><motor joint="{joint}" ctrlrange="-10 10"/>',
    MOTOR + '<position joint="{joint}" forcerange="-1 1" group="3"/>',
]
ACTUATOR_DEFAULTS = [
    "",
    '<general gear="3" forcerange="-4 4"/>',
    '<general group="2" armature="0.003"/>',
    '<general delay="0.01" nsample="6"/>',
]


def combine_attributes(attributes):
    """Draw XML attributes with distinct names."""
    chosen = st.lists(st.sampled_from(attributes), max_size=3, unique_by=lambda a: a.split("=")[0])
    return chosen.map(" ".join)


def build_model(robot, changes=None):
    return drlib.Walking(changes or {}, robot=robot, engine="mujoco").model()


def compute_data(model, height, velocity=0.0):
    data = mujoco.MjData(model)
    data.qpos[2], data.qpos[7:] = height, np.resize([0.5, -1.0], model.nq - 7)
    data.qvel[:] = velocity * np.sin(np.arange(model.nv) + 1)
    mujoco.mj_forward(model, data)
    return data


def measure_mass_matrix(model):
    matrix = np.empty((model.nv, model.nv))
    mujoco.mj_fullM(model, compute_data(model, 5), matrix)
    return matrix


def measure_torque_limits(model):
    limits = []
    for control in (-1e6, 1e6):
        data = compute_data(model, 5)
        data.ctrl[:], data.act[:] = control, np.sign(control) * 2
        data.history[:] = 0
        model.actuator_delay[:] = 0
        if model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_CLAMPCTRL:
            data.act[:] = control
        mujoco.mj_forward(model, data)
        limits.append(data.qfrc_actuator[6:].copy())
    return np.sort(limits, axis=0).clip(-1e4, 1e4)


def list_ground_contacts(model):
    """By the robot's geom, with the robot sunk into the ground."""
    contacts = {}
    for contact in compute_data(model, 0.0).contact:
        ground, part = sorted(contact.geom, key=lambda geom: model.geom_bodyid[geom])
        if model.geom_bodyid[ground] == 0:
            values = contact.dim, contact.includemargin, contact.adhesion
            arrays = contact.friction, contact.solref, contact.solimp
            contacts[model.geom(part).name] = np.concatenate((values, *arrays))
    return contacts


def simulate_standing(task, steps=50):
    robots = task.robots(1, np.random.default_rng(0), None)
    robots.reset()
    for _ in range(steps):
        robots.step(np.zeros((1, *task.spaces()[1].shape)))
    return robots.engine.qpos[0]


@settings(max_examples=120)
@given(
    option=combine_attributes(OPTIONS),
    flags=st.lists(st.sampled_from(FLAGS), max_size=2, unique=True),
    geom_default=combine_attributes([*GEOM_ATTRIBUTES, 'conaffinity="0"']),
    ground=combine_attributes(GEOM_ATTRIBUTES),
    toe=combine_attributes(GEOM_ATTRIBUTES),
    knee=combine_attributes(JOINT_ATTRIBUTES),
    actuator=st.sampled_from(ACTUATORS),
    actuator_default=st.sampled_from(ACTUATOR_DEFAULTS),
    per_leg=st.sampled_from(
        ["", PAIRS, '<contact><exclude body1="world" body2="{leg}_thigh"/></contact>']
    ),
)
def test_generated_models_keep_their_physics(
    tmp_path_factory,
    option,
    flags,
    geom_default,
    ground,
    toe,
    knee,
    actuator,
    actuator_default,
    per_leg,
):
    disabled = " ".join(f'{flag}="disable"' for flag in flags)
    slots = {
        "header": f"<option {option}><flag {disabled}/></option>",
        "default": f"<geom {geom_default}/>{actuator_default}",
        "ground": f'<geom name="ground" type="plane" size="0 0 1" conaffinity="1" {ground}/>',
        "toe": toe,
        "knee": knee,
        "actuator": actuator,
        "per_leg": per_leg,
    }
    plain = mujoco.MjModel.from_xml_string(make_xml(**slots))
    imported = build_model(load_robot(tmp_path_factory.mktemp("robot"), **slots))
    tolerance = {"rtol": 1e-4, "atol": 1e-5}
    np.testing.assert_allclose(
        measure_mass_matrix(imported), measure_mass_matrix(plain), **tolerance
    )
    for force in ("qfrc_passive", "qfrc_bias"):
        actual, expected = (getattr(compute_data(m, 5, 2.0), force) for m in (imported, plain))
        np.testing.assert_allclose(actual, expected, **tolerance)
    actual, expected = list_ground_contacts(imported), list_ground_contacts(plain)
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], **tolerance)
    np.testing.assert_allclose(imported.actuator_gainprm[:, 0] * imported.actuator_gear[:, 0], 30)
    assert not imported.actuator_delay.any()
    np.testing.assert_allclose(measure_torque_limits(imported), measure_torque_limits(plain))


def test_robot_stands_when_default_clears_conaffinity(tmp_path):
    ground = '<geom name="ground" type="plane" size="0 0 1" conaffinity="1"/>'
    robot = load_robot(tmp_path, default='<geom conaffinity="0"/>', ground=ground)
    assert simulate_standing(drlib.Walking(robot=robot, engine="mujoco"))[2] > 0.15


def test_gymnasium_ant_stands_on_the_floor():
    path = Path(gymnasium.__file__).parent / "envs/mujoco/assets/ant.xml"
    pose = {"hip_*": 0, "ankle_[14]": 0.9, "ankle_[23]": -0.9}
    ant = drlib.Robot(path, pose=pose, stiffness=50, damping=2, feet=["*ankle_geom"])
    assert simulate_standing(drlib.Walking(robot=ant, engine="mujoco"))[2] > 0.3


def test_servos_do_not_inherit_default_gear_or_ctrlrange(tmp_path):
    default = '<motor gear="20" ctrlrange="-.4 .4"/>'
    model = build_model(load_robot(tmp_path, default=default, actuator='<motor joint="{joint}"/>'))
    data = compute_data(model, 5)
    data.ctrl[:] = data.qpos[7:] - 0.1
    mujoco.mj_forward(model, data)
    np.testing.assert_allclose(data.qfrc_actuator[6:], -3.0)


def test_floor_has_default_parameters_if_the_file_has_no_ground(tmp_path):
    robot = load_robot(
        tmp_path, ground="", default='<geom friction="0.2" priority="2" euler="0 0.1 0"/>'
    )
    floor = build_model(robot).geom("floor")
    assert (floor.friction[0], floor.priority[0], floor.quat[0]) == (1, 0, 1)


@pytest.mark.parametrize("engine", ["mujoco", "physx"])
def test_contact_pairs_set_the_foot_friction(tmp_path, engine):
    task = drlib.Walking(robot=load_robot(tmp_path, per_leg=PAIRS), engine=engine)
    assert list_ground_contacts(task.model())["fl_toe"][3] == pytest.approx(0.35)
    if engine == "physx":
        pytest.importorskip("sapien")
        materials = task.robots(1, np.random.default_rng(0), None).engine._materials[0]
        frictions = [round(material.static_friction / 2, 4) for material in materials]
        assert frictions == [1, *[1, 1, 0.35] * 4]


@pytest.mark.parametrize(
    "slots",
    [
        {"knee": 'actuatorfrcrange="-100 100"'},
        {"actuator": '<motor joint="{joint}" ctrlrange="-10 10"/>' * 2},
        {"actuator": '<motor jointinparent="{joint}" ctrlrange="-20 20"/>'},
        {
            "actuator": '<motor tendon="{joint}_cable" ctrlrange="-10 10"/>',
            "header": "<tendon>{}</tendon>".format(
                "".join(
                    f'<fixed name="{j}_cable"><joint joint="{j}" coef="2"/></fixed>' for j in JOINTS
                )
            ),
        },
        {"header": '<option actuatorgroupdisable="0"/>'},
    ],
    ids=["joint limit", "two motors", "jointinparent", "tendon", "disabled group"],
)
def test_torque_limit_is_that_of_plain_mujoco(tmp_path, slots):
    limits = measure_torque_limits(build_model(load_robot(tmp_path, **slots)))
    np.testing.assert_allclose(limits, [[-20] * 8, [20] * 8])


def test_joint_without_actuator_stays_passive(tmp_path):
    pose = {"*_hip": 0.5, "*_knee": -1.0, "tail_joint": 0.3}
    task = drlib.Walking(robot=load_robot(tmp_path, trunk=TAIL, settings={"pose": pose}))
    assert task.spaces()[1].shape == (8,)
    robots = task.in_mujoco().robots(1, np.random.default_rng(0), None)
    robots.reset()
    assert robots.engine.qpos[0, -1] == 0.3
    assert load_robot(tmp_path, trunk=TAIL).pose["tail_joint"] == 0


@pytest.mark.parametrize("rule", ["min", "geometric", "max"])
def test_foot_friction_reaches_the_contact_under_each_mixing_rule(tmp_path, rule):
    robot = load_robot(tmp_path, header=f'<option fricmix="{rule}"/>')
    contacts = list_ground_contacts(build_model(robot, {"*_toe.friction": 0.8}))
    assert contacts["fl_toe"][3] == pytest.approx(0.8)
    assert contacts["fl_tibia"][3] == pytest.approx(1.0)


@pytest.mark.parametrize(
    ("slots", "message"),
    [
        ({"knee": 'stiffness="0 0 20"'}, "fl_knee, fr_knee, hl_knee, hr_knee: springs"),
        ({"knee": 'damping="0 1"'}, "polynomial damping"),
        ({"header": '<option><flag gravity="disable"/></option>'}, "flag gravity"),
        ({"header": '<option><flag override="enable"/></option>'}, "flag override"),
        ({"toe": 'adhesion="5"'}, "hr_toe: adhesion"),
        ({"toe": 'surfacevel="1 0 0 0 0 0"'}, "hr_toe: surfacevel"),
        ({"toe": 'margin="0.05"'}, "hr_toe: a margin"),
        ({"per_leg": PAIRS.replace(".35 .35", ".2 .9")}, "anisotropic"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_physx_refuses_unsupported_attributes(tmp_path, slots, message):
    robot = load_robot(tmp_path, **slots)
    with pytest.raises(ValueError, match=re.escape(message)):
        drlib.Walking(robot=robot)


@pytest.mark.parametrize(("condim", "velocities"), [(1, (3, 0)), (3, (0, 150))])
def test_physx_matches_mujoco_without_friction_and_at_high_speed(condim, velocities):
    pytest.importorskip("sapien")
    model = mujoco.MjModel.from_xml_string(f"""<mujoco>
    <default><geom condim="{condim}" conaffinity="0"/></default><worldbody>
    <geom type="plane" size="0 0 1" conaffinity="1"/>
    <body pos="0 0 .05"><freejoint/><geom type="box" size=".3 .3 .05"/>
      <body pos="0 0 .2"><joint axis="0 0 1"/><geom size=".05"/></body></body>
    </worldbody></mujoco>""")
    for make_engine in (MujocoEngine, PhysxEngine):
        engine = make_engine(model, 1)
        engine.qvel[0, [0, 6]] = velocities
        engine.step(100)
        np.testing.assert_allclose(engine.qvel[0, [0, 6]], velocities, rtol=0.01, atol=0.01)


@pytest.mark.parametrize("default", ['frictionloss=".1"', 'frictionloss=".1" damping=".05"'])
def test_physx_advice_for_a_free_joint_works(tmp_path, default):
    root = '<joint name="root" type="free" armature="0"/>'
    robot = load_robot(tmp_path, default=f"<joint {default}/>", root=root)
    with pytest.raises(ValueError, match="friction loss") as refusal:
        drlib.Walking(robot=robot)
    changes = ast.literal_eval(re.search(r"changes=(\{.*?\})", str(refusal.value))[1])
    assert not drlib.Walking(changes, robot=robot).model().dof_frictionloss.any()


@pytest.mark.parametrize(
    ("name", "slots"),
    [("robot.xml", {"header": '<asset><material name="tiles"/></asset>'}), ("robot.XML", {})],
)
def test_file_loads_whatever_its_names(tmp_path, name, slots):
    assert build_model(load_robot(tmp_path, name, **slots)).nu == 8


def test_base_inside_a_frame_starts_above_the_floor(tmp_path):
    xml = make_xml().replace('<body name="trunk"', '<frame pos="0 0 3"><body name="trunk"')
    (tmp_path / "framed.xml").write_text(xml.replace("</worldbody>", "</frame></worldbody>"))
    plain = load_robot(tmp_path)
    arguments = {name: getattr(plain, name) for name in ("pose", "stiffness", "damping", "feet")}
    framed = drlib.Robot(tmp_path / "framed.xml", **arguments)
    np.testing.assert_allclose(build_model(framed).qpos0, build_model(plain).qpos0)


@pytest.mark.parametrize(
    ("slots", "message"),
    [
        (
            {"header": '<actuator><general name="cup" body="fl_calf"/></actuator>'},
            "actuator cup must drive one hinge",
        ),
        (
            {"actuator": '<dcmotor name="{joint}" joint="{joint}" motorconst="1" resistance="1"/>'},
            "actuator fl_hip has no constant torque limit",
        ),
        ({"header": '<option><flag contact="disable"/></option>'}, "flag contact"),
        (
            {"header": '<equality><weld name="crane" body1="trunk"/></equality>'},
            "equality crane ties the robot to the world",
        ),
        ({"root": '<joint type="free" stiffness="100"/>'}, "another passive force"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_import_refuses_what_it_cannot_keep(tmp_path, slots, message):
    with pytest.raises(ValueError, match=message):
        load_robot(tmp_path, **slots)


def test_crlf_mesh_keeps_the_key(tmp_path):
    example = Path(__file__).parents[1] / "examples/strider"
    copy = shutil.copytree(example, tmp_path / "strider")
    for mesh in copy.glob("meshes/*.obj"):
        mesh.write_bytes(mesh.read_bytes().replace(b"\n", b"\r\n"))
    pose = {"*_splay": 0, "fore_*_swing": 0.7, "hind_*_swing": -0.7}
    pose |= {"fore_*_knee": -1.3, "hind_*_knee": 1.3}
    original, converted = (
        drlib.Robot(path / "strider.xml", pose=pose, stiffness=50, damping=1, feet=["*_hoof"])
        for path in (example, copy)
    )
    assert converted == original


def test_unitree_g1_runs_in_physx_after_the_advice(reference):
    (path,) = reference.glob("sim2sim/models/*/g1_12dof.xml")
    robot = drlib.Robot(path, pose=0, stiffness=20, damping=0.5, feet=["*_ankle_roll_link"])
    with pytest.raises(ValueError, match="friction loss") as refusal:
        drlib.Walking(robot=robot)
    changes = ast.literal_eval(re.search(r"changes=(\{.*?\})", str(refusal.value))[1])
    pytest.importorskip("sapien")
    assert simulate_standing(drlib.Walking(changes, robot=robot), steps=10)[2] > 0.5
