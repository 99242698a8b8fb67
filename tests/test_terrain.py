"""Uneven ground is the same in both engines, and the task measures from it."""

from importlib.util import find_spec

import mujoco
import numpy as np
import pytest

import drlib
from drlib.engines.mujoco_engine import MujocoEngine
from drlib.engines.physx_engine import PhysxEngine
from drlib.engines.terrain import Terrain, add_terrain

ENGINES = {"mujoco": MujocoEngine} | ({"physx": PhysxEngine} if find_spec("sapien") else {})
POINTS = np.random.default_rng(0).uniform(-30, 30, (40, 2))


@pytest.fixture(scope="module")
def pebble():
    spec = mujoco.MjSpec.from_string(
        """<mujoco><option timestep="0.001"/><worldbody><body pos="0 0 9"><freejoint/>
        <geom type="box" size="0.01 0.01 0.005" mass="1" conaffinity="0"/></body></worldbody>
        </mujoco>"""
    )
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname=add_terrain(spec, 0.08))
    return spec.compile()


def test_our_heights_are_where_mujocos_rays_hit(pebble):
    data = mujoco.MjData(pebble)
    mujoco.mj_forward(pebble, data)
    hits = [1 - mujoco.mj_rayHfield(pebble, data, 0, [*xy, 1], [0, 0, -1]) for xy in POINTS]
    np.testing.assert_allclose(Terrain.of(pebble).height(POINTS), hits, atol=1e-6)
    assert np.ptp(hits) > 0.05


@pytest.mark.parametrize("name", ENGINES)
def test_pebbles_come_to_rest_at_those_heights(pebble, name):
    engine, terrain = ENGINES[name](pebble, len(POINTS)), Terrain.of(pebble)
    engine.qpos[:, :3] = np.column_stack((POINTS, terrain.height(POINTS) + 0.015))
    engine.step(400)
    np.testing.assert_allclose(engine.qpos[:, 2] - terrain.height(engine.qpos), 0.005, atol=0.003)


@pytest.mark.parametrize("name", ENGINES)
def test_a_robot_stands_on_it_with_its_feet_in_contact(name):
    task = drlib.Walking(robot="Go2", engine=name, terrain=0.08)
    robots = task.robots(8, np.random.default_rng(0), None)
    robots.reset()
    for _ in range(75):
        robots.step(np.zeros((8, 12)))
    assert np.ptp(robots.gait.terrain.height(robots.engine.qpos)) > 0.02
    assert robots.gait.contacts.mean() > 0.85
    assert robots.gait.foot_heights.min() > -0.025


def test_a_height_in_centimetres_or_a_run_off_the_edge_is_refused():
    with pytest.raises(ValueError, match=r"terrain must be at most 0\.3"):
        drlib.Walking(robot="Go2", terrain=5)
    with pytest.raises(ValueError, match="run off the terrain"):
        drlib.Walking(robot="Go2", terrain=0.05, command=(3, 0, 0))
