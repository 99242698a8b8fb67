"""Building a MuJoCo model's robot in PhysX, through SAPIEN."""

import warnings
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import mujoco
import numpy as np

from drlib.engines.geometry import hull
from drlib.engines.terrain import Terrain
from drlib.randomization.contacts import solid_geoms

_Geom = mujoco.mjtGeom
# PhysX's capsules, planes and joints point along x, and MuJoCo's shapes along z.
_X_TO_Z = (np.sqrt(0.5), 0.0, -np.sqrt(0.5), 0.0)
_ROBOT, _FLOOR = 1, 2
SETTINGS: dict[str, Any] = {
    "contact_offset": 0.01,
    "position_iterations": 4,
    "velocity_iterations": 0,
    "bounce_threshold": 0.5,
    "max_depenetration_speed": 1.0,
}
"""legged_gym's."""
_UNSTATED: dict[str, Any] = {
    "contact_offset": 0.01,
    "position_iterations": 4,
    "velocity_iterations": 0,
    "bounce_threshold": 0.5,
    "max_depenetration_speed": 1.0,
    "sapien": "3.0.3",
}
"""What the keys of store format 1 stand for. Any other value enters a run's key."""


@cache
def load_sapien() -> Any:
    """Import SAPIEN and give it legged_gym's settings, or say why there is no PhysX here."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About Vulkan, which only rendering needs.
            import sapien
    except ImportError as error:
        raise ImportError(
            f"PhysX is not available: {error}. It comes from the package sapien, which has no"
            " wheel for Linux on Arm and needs libX11 on Linux (Debian: apt install libx11-6)."
            " MuJoCo tasks and stored runs work without it."
        ) from error
    sapien.physx.set_shape_config(contact_offset=SETTINGS["contact_offset"], rest_offset=0.0)
    sapien.physx.set_body_config(
        solver_position_iterations=SETTINGS["position_iterations"],
        solver_velocity_iterations=SETTINGS["velocity_iterations"],
        sleep_threshold=0.0,
    )
    return sapien


def list_changed_settings() -> list[tuple[str, Any]]:
    """Return the settings and version that differ from those that a key leaves unstated."""
    current = SETTINGS | {"sapien": _get_sapien_version()}
    return [(name, value) for name, value in current.items() if value != _UNSTATED.get(name)]


@cache
def _get_sapien_version() -> str:
    try:
        return version("sapien")
    except PackageNotFoundError:  # Stored runs open without it.
        return _UNSTATED["sapien"]


def make_scene(model: mujoco.MjModel) -> Any:
    """A scene with the model's gravity, timestep and ground, and no renderer."""
    sapien = load_sapien()
    physx = sapien.physx
    physx.set_scene_config(
        gravity=model.opt.gravity, bounce_threshold=SETTINGS["bounce_threshold"], cpu_workers=0
    )
    scene = sapien.Scene([physx.PhysxCpuSystem()])
    scene.timestep = model.opt.timestep
    for floor in solid_geoms(model)[0]:
        # PhysX averages two materials' friction, so the robot's shapes carry twice the contact's.
        material = physx.PhysxMaterial(0, 0, 0)
        if terrain := Terrain.of(model):
            shape = physx.PhysxCollisionShapeTriangleMesh(*terrain.mesh(), np.ones(3), material)
        else:
            shape = physx.PhysxCollisionShapePlane(material)
            shape.local_pose = sapien.Pose(model.geom_pos[floor], _X_TO_Z)
        shape.set_collision_groups([_FLOOR, _ROBOT, 0, 0])
        ground = physx.PhysxRigidStaticComponent().attach(shape)
        scene.add_entity(sapien.Entity().add_component(ground))
    return scene


def add_robot(scene: Any, model: mujoco.MjModel) -> tuple[list[Any], list[Any]]:
    """Return its links, from body 1 on, and a material for each of its solid geoms.

    Mass properties, joint properties and friction are left for the engine to set.
    """
    sapien = load_sapien()
    physx, parts, materials = sapien.physx, solid_geoms(model)[1], []
    links: list[Any] = []
    for body in range(1, model.nbody):
        link = physx.PhysxArticulationLinkComponent(
            links[model.body_parentid[body] - 1] if links else None
        )
        link.linear_damping = link.angular_damping = 0.0
        link.max_angular_velocity = link.max_linear_velocity = mujoco.mjMAXVAL
        link.max_depenetration_velocity = SETTINGS["max_depenetration_speed"]
        for geom in parts[model.geom_bodyid[parts] == body]:
            materials.append(physx.PhysxMaterial(0, 0, 0))
            link.attach(_shape(model, geom, materials[-1]))
        if links:
            _connect(link.joint, model, body)
        else:
            link.joint.type = "undefined"  # A floating base.
        links.append(link)
    for entity in [sapien.Entity().add_component(link) for link in links]:
        scene.add_entity(entity)
    return links, materials


def _shape(model: mujoco.MjModel, geom: int, material: Any) -> Any:
    sapien = load_sapien()
    physx, kind, size = sapien.physx, model.geom_type[geom], model.geom_size[geom]
    pose = sapien.Pose(model.geom_pos[geom], model.geom_quat[geom])
    if kind == _Geom.mjGEOM_SPHERE:
        shape = physx.PhysxCollisionShapeSphere(size[0], material)
    elif kind == _Geom.mjGEOM_BOX:
        shape = physx.PhysxCollisionShapeBox(size, material)
    elif kind == _Geom.mjGEOM_MESH:
        shape = physx.PhysxCollisionShapeConvexMesh(hull(model, geom), np.ones(3), material)
    else:
        round_ends = kind == _Geom.mjGEOM_CAPSULE
        make = physx.PhysxCollisionShapeCapsule if round_ends else physx.PhysxCollisionShapeCylinder
        shape, pose = make(size[0], size[1], material), pose * sapien.Pose(q=_X_TO_Z)
    shape.local_pose = pose
    shape.set_collision_groups([_ROBOT, _FLOOR, 0, 0])  # Robots share a scene and never meet.
    return shape


def _connect(joint: Any, model: mujoco.MjModel, body: int) -> None:
    pose, hinge = load_sapien().Pose, model.body_jntadr[body]
    z_to_axis = np.empty(4)
    mujoco.mju_quatZ2Vec(z_to_axis, model.jnt_axis[hinge])
    in_child = pose(model.jnt_pos[hinge], z_to_axis) * pose(q=_X_TO_Z)
    # MuJoCo places a body at the angle `ref`, and PhysX at zero.
    half_turn = -model.qpos0[model.jnt_qposadr[hinge]] / 2
    to_zero = pose(q=(np.cos(half_turn), np.sin(half_turn), 0, 0))
    joint.type = "revolute_unwrapped"
    joint.pose_in_child = in_child
    joint.pose_in_parent = pose(model.body_pos[body], model.body_quat[body]) * in_child * to_zero
    joint.limit = model.jnt_range[hinge] if model.jnt_limited[hinge] else (-np.inf, np.inf)
    joint.friction = 0.0
    joint.max_velocity = mujoco.mjMAXVAL  # PhysX's default is 100 rad/s.
