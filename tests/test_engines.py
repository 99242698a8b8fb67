"""PhysX and MuJoCo against each other, and against mechanics."""

import gc
import re
import subprocess
import sys
import time
from importlib.util import find_spec

import mujoco
import numpy as np
import pytest

import drlib
from drlib.engines.mujoco_engine import MujocoEngine
from drlib.engines.physx_engine import PhysxEngine
from drlib.engines.timers import untimed
from drlib.randomization.sampling import Randomization
from drlib.tasks.registry import find_task

pytestmark = pytest.mark.skipif(not find_spec("sapien"), reason="SAPIEN has no wheel here")

ENGINES = [PhysxEngine, MujocoEngine]
TILTED = np.array([0.8, 0.2, -0.4, 0.4])


def model_of(body, extra="", floor=""):
    return mujoco.MjModel.from_xml_string(f"""
    <mujoco>
      <option timestep="0.002"/>
      <default><geom conaffinity="0"/></default>
      <worldbody>
        <geom name="floor" type="plane" size="0 0 1" conaffinity="1" {floor}/>
        <body name="base" pos="0 0 0.05">
          <freejoint/><geom name="block" type="box" size="0.2 0.2 0.05"/>{body}
        </body>
      </worldbody>
      {extra}
    </mujoco>""")


@pytest.mark.parametrize("robot", ["Go2", "H1_2"])
def test_physx_holds_the_models_masses_and_inertias_and_the_drawn_ones(robot):
    task = drlib.Walking(robot=robot)
    robots = task.robots(
        2, np.random.default_rng(0), {"base.mass": drlib.Uniform(2, 3, relative=True)}
    )
    robots.reset()
    model, links = task.model(), robots.engine._links[1]
    scale = np.r_[robots.draws[1, 0] / model.body_mass[1], np.ones(12)]
    assert 2 < scale[0] < 3
    np.testing.assert_allclose([link.mass for link in links], scale * model.body_mass[1:], 1e-6)
    inertias = scale[:, None] * model.body_inertia[1:]
    np.testing.assert_allclose([link.inertia for link in links], inertias, 1e-6)
    np.testing.assert_allclose(
        [link.cmass_local_pose.p for link in links], model.body_ipos[1:], 1e-6
    )


@pytest.mark.parametrize("robot", ["Go2", "H1_2"])
def test_limbs_swing_alike_in_free_fall_and_give_the_same_observation(robot):
    seen, moved = [], []
    for engine in ("physx", "mujoco"):
        task = drlib.Walking(robot=robot, engine=engine, command=(0.5, 0, 0))
        robots = task.robots(3, np.random.default_rng(0), None)
        robots.reset()
        qpos, qvel = robots.engine.qpos.copy(), np.random.default_rng(1).normal(size=(3, 18))
        qpos[:, 2], qpos[:, 3:7] = 5.0, TILTED
        robots.set_state(qpos, qvel)
        seen.append([robots.observe()])
        for step in range(15):
            seen[-1].append(robots.step(np.sin(step / 3 + np.arange(36)).reshape(3, 12))[0])
        moved.append(robots.engine.qpos - qpos)
    np.testing.assert_array_equal(seen[0][0], seen[1][0])
    assert np.abs(moved[1][:, 7:]).max() > 0.3
    print(f"Largest difference: {np.abs(np.subtract(*moved)).max():.1e} m or rad")
    np.testing.assert_allclose(*moved, atol=1e-2)
    np.testing.assert_allclose(*seen, atol=5e-2)


def test_offset_turned_damped_and_geared_hinges_agree():
    model = model_of(
        """<body pos="0.3 0.1 0" euler="20 30 40">
             <joint name="elbow" axis="1 2 3" pos="0.05 0 0.1" ref="25"
               damping="0.5" armature="0.02"/>
             <geom type="cylinder" size="0.05 0.2" pos="0 0 -0.2"/>
           </body>""",
        '<actuator><motor joint="elbow" gear="3" ctrlrange="-1 1"/></actuator>',
    )
    engines = [make(model, 1) for make in ENGINES]
    for engine in engines:
        engine.qpos[:, 2], engine.qvel[:, 3:6], engine.ctrl[:] = 5.0, (1, -2, 0.5), 7.0
        engine.step(200)
    assert abs(engines[1].qpos[0, 7] - model.qpos0[7]) > 0.5
    np.testing.assert_allclose(engines[0].qpos, engines[1].qpos, atol=1e-2)


@pytest.mark.parametrize("make", ENGINES)
def test_a_block_slides_as_far_as_the_drawn_friction_allows(make):
    model, frictions, speed = model_of(""), np.array([0.2, 0.5, 1.5]), 3.0
    engine, ids = make(model, 3), np.arange(3)
    randomization = Randomization(model, {"floor.friction": drlib.Uniform(0, 2)})
    randomization.write(engine.field, ids, frictions[:, None])
    engine.refresh(ids)
    engine.step(100)
    engine.qvel[:, 0] = speed
    engine.step(1000)
    np.testing.assert_allclose(engine.qpos[:, 0], speed**2 / (2 * 9.81 * frictions), rtol=0.05)


@pytest.mark.parametrize(("floor", "friction"), [("", 1.0), ('priority="1"', 0.4)])
def test_physx_mixes_a_models_frictions_by_mujocos_rule(floor, friction):
    engine = PhysxEngine(model_of("", floor=f'friction="0.4" {floor}'), 1)
    engine.qvel[:, 0] = 3.0
    engine.step(1000)
    assert engine.qpos[0, 0] == pytest.approx(9 / (2 * 9.81 * friction), rel=0.05)


@pytest.mark.parametrize("make", ENGINES)
@pytest.mark.parametrize(("field", "value"), [("qvel", np.nan), ("ctrl", np.nan), ("qvel", 1e9)])
def test_divergence_is_reported_and_spares_the_others(make, field, value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    engine = make(drlib.Walking(robot="Go2").model(), 3)
    getattr(engine, field)[1] = value
    assert engine.step(4).tolist() == [False, True, False]
    assert engine.step(4) is None
    assert np.isfinite(engine.qpos).all()


ARM = '<body pos="0 0 1"><joint name="elbow" {}/><geom name="hand" size=".1 .1 .1" {}/></body>'


@pytest.mark.parametrize(
    ("body", "extra", "message"),
    [
        (ARM.format('type="ball"', ""), "", "joint elbow: only hinges"),
        (ARM.format('frictionloss="1"', ""), "", "joint elbow: PhysX has no friction loss"),
        (ARM.format('stiffness="1"', ""), "", "joint elbow: springs"),
        (ARM.format("", 'type="ellipsoid"'), "", "geom hand: not a sphere"),
        (ARM.format("", 'conaffinity="1"'), "", "geom block, hand: self-collisions"),
        ('<body name="load"><geom size="0.1"/></body>', "", "body load: a body needs exactly one"),
        (
            ARM.format("", ""),
            '<tendon><fixed name="cable"><joint joint="elbow" coef="1"/></fixed></tendon>',
            "tendon cable: not supported",
        ),
        (
            ARM.format("", ""),
            '<actuator><general name="slow" joint="elbow" dyntype="filter"/></actuator>',
            "actuator slow: only motors",
        ),
    ],
    ids=lambda value: value if ":" in value else "",
)
def test_what_physx_cannot_take_is_refused_by_name(body, extra, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        PhysxEngine(model_of(body, extra), 1)


def test_without_sapien_stored_runs_and_mujoco_work_and_physx_says_why_not(tmp_path):
    ppo = drlib.PPOSettings(n_envs=2, rollout_steps=64)
    experiment = drlib.Experiment("drlib/Go2-PhysX-v0", steps=64, ppo=ppo, episodes=0)
    drlib.run_all([experiment], tmp_path, progress=False)
    script = """
import sys
sys.modules["sapien"] = None
import drlib
ppo = drlib.PPOSettings(n_envs=2, rollout_steps=64)
(run,) = drlib.run_all([drlib.Experiment("drlib/Go2-PhysX-v0", steps=64, ppo=ppo, episodes=0)], ".")
print(len(drlib.evaluate(run, "drlib/Go2-MuJoCo-v0", 1)), "episode")
drlib.evaluate(run, "drlib/Go2-PhysX-v0")
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "1 episode\n"
    assert "PhysX is not available" in done.stderr


@pytest.mark.parametrize("name", ["drlib/HopperTarget-v0", "InvertedPendulum-v5"])
@pytest.mark.parametrize("users_clock", [None, time.perf_counter])
def test_steps_leave_mujocos_profiler_as_they_found_it(name, users_clock):
    task = find_task(name)
    robots, data = task.robots(1, np.random.default_rng(0), None), mujoco.MjData(task.model())
    robots.reset()
    mujoco.set_mjcb_time(users_clock)
    try:
        robots.step(np.zeros((1, *task.spaces()[1].shape)))
        assert mujoco.get_mjcb_time() is users_clock
        with untimed():
            mujoco.mj_step(task.model(), data)
        assert data.timer[mujoco.mjtTimer.mjTIMER_STEP].duration == 0
        mujoco.mj_step(task.model(), data)
        assert data.timer[mujoco.mjtTimer.mjTIMER_STEP].duration > 0
    finally:
        mujoco.set_mjcb_time(None)


def test_overlapping_untimed_blocks_restore_the_users_clock():
    first, second = untimed(), untimed()
    mujoco.set_mjcb_time(time.perf_counter)
    try:
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        second.__exit__(None, None, None)
        assert mujoco.get_mjcb_time() is time.perf_counter
    finally:
        mujoco.set_mjcb_time(None)


def test_evaluate_works_under_a_python_clock():
    mujoco.set_mjcb_time(lambda: time.perf_counter())
    try:
        randomize = {"base.mass": drlib.Uniform(6, 7)}
        episodes = drlib.evaluate(
            lambda _: np.ones((1, 12)), "drlib/Go2-MuJoCo-v0", 1, 0, randomize
        )
    finally:
        mujoco.set_mjcb_time(None)
    assert episodes["length"][0] > 1


def test_finished_training_frees_its_physx_engine():
    def count_engines():
        return sum(type(value) is PhysxEngine for value in gc.get_objects())

    gc.collect()
    before = count_engines()
    gc.disable()
    try:
        settings = {"n_envs": 2, "rollout_steps": 64, "batch_size": 64}
        drlib.train("drlib/Go2-PhysX-v0", steps=64, episodes=1, progress=False, **settings)
        assert count_engines() == before
    finally:
        gc.enable()
