"""What a walking task adds to a robot's model: elements that inherit none of its defaults."""

from typing import Any

import mujoco

from drlib.engines.terrain import add_terrain

FLOOR = "floor"
_TILES = "drlib's tiles"
"""A user's model may have a material named `tiles`."""
_NOT_SETTINGS = ("alt", "classname", "compiler", "frame", "id", "parent", "plugin", "signature")


def reset_to_defaults(element: Any, pristine: Any) -> None:
    """Give a new element the values of `pristine`, the same kind of element in an empty model."""
    for name in dir(pristine):
        if not name.startswith("_") and name not in _NOT_SETTINGS:
            value = getattr(pristine, name)
            if not callable(value):
                setattr(element, name, value)


def add_floor(spec: mujoco.MjSpec) -> mujoco.MjsGeom:
    """Add a level plane with MuJoCo's default contact parameters."""
    empty = mujoco.MjSpec()
    floor = spec.worldbody.add_geom()
    reset_to_defaults(floor, empty.worldbody.add_geom())
    floor.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    floor.name, floor.type, floor.size = FLOOR, mujoco.mjtGeom.mjGEOM_PLANE, (0, 0, 1)
    return floor


def add_servo(spec: mujoco.MjSpec, joint: str, stiffness: float, damping: float) -> None:
    """Add a position servo that only the joint's own torque range limits."""
    empty = mujoco.MjSpec()
    servo = spec.add_actuator()
    reset_to_defaults(servo, empty.add_actuator())
    servo.name = servo.target = joint
    servo.trntype = mujoco.mjtTrn.mjTRN_JOINT
    servo.set_to_position(kp=stiffness, kv=damping)


def add_scene(spec: mujoco.MjSpec, terrain: float) -> None:
    """Add the floor unless the model has it, and what pictures need: tiles, a sky and a light."""
    texture = {"width": 32, "height": 32, "rgb1": (0.95, 0.95, 0.95)}
    tiles, sky = mujoco.mjtTexture.mjTEXTURE_2D, mujoco.mjtTexture.mjTEXTURE_SKYBOX
    checker, flat = mujoco.mjtBuiltin.mjBUILTIN_CHECKER, mujoco.mjtBuiltin.mjBUILTIN_FLAT
    spec.add_texture(name=_TILES, type=tiles, builtin=checker, rgb2=(0.8, 0.8, 0.8), **texture)
    spec.add_texture(type=sky, builtin=flat, rgb2=texture["rgb1"], **texture)
    material = spec.add_material(name=_TILES, texuniform=True, texrepeat=(2, 2))
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = _TILES
    floor = spec.geom(FLOOR) or add_floor(spec)
    floor.material = _TILES
    if terrain:
        floor.type, floor.hfieldname = mujoco.mjtGeom.mjGEOM_HFIELD, add_terrain(spec, terrain)
    spec.worldbody.first_body().add_light(
        pos=(0, 0, 2),
        mode=mujoco.mjtCamLight.mjCAMLIGHT_TRACK,
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
    )
    spec.visual.quality.shadowsize = 1024
