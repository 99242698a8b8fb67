"""A user's legged robot, and the walking recipe fitted to its size."""

import dataclasses
import hashlib
import io
import math
import os
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from pathlib import Path

import mujoco
import numpy as np

from drlib import checks
from drlib.randomization.contacts import solid_geoms
from drlib.randomization.parameters import matching
from drlib.tasks import mjcf
from drlib.tasks.gait import TOUCHING
from drlib.tasks.legged_robots import CONTROL_PERIOD, GO2, H1_2, LeggedRobot, Servo
from drlib.tasks.walking_rewards import TERMS

ByJoint = float | Mapping[str, float]

CROUCH = 0.92
"""The base's height while walking, as a share of that in the default pose."""
MIN_SUBSTEPS = 4
"""Of the physics, for each action. That is legged_gym's 5 ms."""


@dataclass(frozen=True)
class Robot:
    """A legged robot for `Walking`. It faces +x, and a PD controller replaces its actuators.

    Values by joint are one number, or a mapping from joint names or patterns such as `*_knee`.
    """

    mjcf: str | os.PathLike[str] = field(compare=False)
    _: KW_ONLY
    pose: ByJoint = field(hash=False)
    """The default pose in rad, in which it stands on all its feet."""
    stiffness: ByJoint = field(hash=False)
    """N·m/rad."""
    damping: ByJoint = field(hash=False)
    """N·m·s/rad."""
    feet: Sequence[str]
    """Names or patterns of geoms, or of bodies, whose lowest geoms are then the feet."""
    rewards: Mapping[str, float] = field(default_factory=dict, hash=False)
    """Weights of reward terms, to replace the recipe's."""
    content: str = field(init=False, repr=False)
    """A hash of the model and its meshes. Runs are found by this, and not by the file's place."""
    body: LeggedRobot = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        spec, driven, original = mjcf.read_robot(Path(self.mjcf).expanduser())
        model, joints = spec.compile(), [joint.name for joint in spec.joints[1:]]
        passive = {j: float(model.joint(j).qpos0[0]) for j in joints if j not in driven}
        pose = _by_joint("pose", self.pose, joints, -math.inf, defaults=passive)
        stiffness = _by_joint("stiffness", self.stiffness, driven, 0)
        damping = _by_joint("damping", self.damping, driven, 0)
        for joint, angle in pose.items():
            if model.joint(joint).limited:
                checks.number(f"The pose of {joint}, in rad,", angle, *model.joint(joint).range)
        servos = {joint: Servo(pose[joint], stiffness[joint], damping[joint]) for joint in driven}
        angles = np.array(list(pose.values()))
        feet, height = _feet(model, angles, self.feet)

        # An episode starts with driven joints at 0.5 to 1.5 times the pose, and clear of the floor.
        parts, is_driven = solid_geoms(model)[1], np.isin(joints, driven)
        starts = [np.where(is_driven, factor * angles, angles) for factor in (0.5, 1, 1.5)]
        depth = max(-mjcf.locate(model, list(start))[1][parts].min() for start in starts)
        mjcf.place_base(spec, depth + 0.02)
        stable = _stable_substeps(model, [servos.get(j, Servo(pose[j], 0, 0)) for j in joints])
        asked = math.ceil(CONTROL_PERIOD / spec.option.timestep - 1e-6)
        spec.option.timestep = CONTROL_PERIOD / max(stable, asked)
        archive = mjcf.pack(spec)
        mjcf.check_same_dynamics(original, mjcf.unpack(archive).compile())

        for name in self.rewards:
            checks.choice("A reward term", name, TERMS)
        rewards = {n: checks.number(f"The weight of {n}", w) for n, w in self.rewards.items()}
        recipe = GO2 if len(feet) > 2 else H1_2
        body = dataclasses.replace(
            recipe,
            load=partial(mjcf.unpack, archive),
            servos=servos,
            feet=feet,
            # Row by row, left then right. Each foot alternates with its neighbours.
            foot_phases=tuple((foot + foot // 2) % 2 / 2 for foot in range(len(feet))),
            height=CROUCH * height,
            rewards=_resized(recipe, model.body_mass.sum(), CROUCH * height) | rewards,
            as_deployed=None,
            passive_pose={joint: pose[joint] for joint in passive},
            physx_timestep=CONTROL_PERIOD / stable,
        )
        checks.store(self, pose=pose, stiffness=stiffness, damping=damping, rewards=rewards)
        checks.store(self, feet=tuple(foot[0] for foot in feet), content=_hash(archive), body=body)


def _by_joint(
    name: str,
    given: ByJoint,
    joints: list[str],
    low: float,
    defaults: Mapping[str, float] | None = None,
) -> dict[str, float]:
    patterns = dict(given) if isinstance(given, Mapping) else {"*": given}
    for joint, value in (defaults or {}).items():
        if not any(matching(pattern, [joint]) for pattern in patterns):
            patterns[joint] = value
    for pattern in patterns:
        if not matching(pattern, joints):
            raise ValueError(f"{name}: no joint fits {pattern!r}. The joints: {', '.join(joints)}.")
    values = {}
    for joint in joints:
        fitting = [joint] if joint in patterns else [p for p in patterns if matching(p, [joint])]
        specific = [pattern for pattern in fitting if pattern != "*"] or fitting
        found = {checks.number(f"The {name} of {joint}", patterns[p], low) for p in specific}
        if len(found) != 1:
            cause = f"both {' and '.join(specific)} fit" if found else "there is no value for"
            raise ValueError(f"{name}: {cause} the joint {joint!r}.")
        values[joint] = found.pop()
    return values


def _feet(
    model: mujoco.MjModel, angles: np.ndarray, names: Sequence[str]
) -> tuple[tuple[tuple[str, ...], ...], float]:
    """Their geoms, from the front row to the rear and left first, and the base's height."""
    centres, lowest = mjcf.locate(model, list(angles))
    parts = solid_geoms(model)[1]
    geoms = {model.geom(geom).name: [geom] for geom in parts}
    bodies = {
        model.body(body).name: list(parts[model.geom_bodyid[parts] == body])
        for body in model.geom_bodyid[parts]
    }
    # The geoms that move as one make one foot.
    rigid: dict[int, set[int]] = {}
    for pattern in [names] if isinstance(names, str) else names:
        found = [geoms[name] for name in matching(pattern, geoms)]
        found = found or [bodies[name] for name in matching(pattern, bodies)]
        if not found:
            raise ValueError(
                f"feet: no geom or body that collides with the ground fits {pattern!r}."
                f" The geoms: {', '.join(geoms)}. The bodies: {', '.join(bodies)}."
            )
        for group in found:
            soles = {geom for geom in group if lowest[geom] < lowest[group].min() + TOUCHING}
            rigid.setdefault(model.body_weldid[model.geom_bodyid[group[0]]], set()).update(soles)
    feet = sorted((sorted(foot) for foot in rigid.values()), key=lambda f: -centres[f, 0].mean())
    left, right = ([f for f in feet if side * centres[f, 1].mean() > 0] for side in (1, -1))
    if not left or not len(left) == len(right) == len(feet) / 2:
        raise ValueError(
            f"feet: there are {len(left)} on the left and {len(right)} on the right. A robot"
            " must face +x, with its feet in pairs."
        )
    height = -lowest[parts].min()
    for foot in feet:
        if (gap := lowest[foot].min() + height) > 0.2 * height:
            raise ValueError(
                f"In this pose the foot {model.geom(foot[0]).name} is {gap:.2f} m above the floor."
            )
    # Repeating a foot's geoms gives every foot the same number of them.
    size = max(map(len, feet))
    rows = [np.resize(foot, size) for pair in zip(left, right, strict=True) for foot in pair]
    return tuple(tuple(model.geom(geom).name for geom in foot) for foot in rows), float(height)


def _stable_substeps(model: mujoco.MjModel, servos: list[Servo]) -> int:
    """An explicit PD controller chatters if its step is long for a light limb."""
    data, inverse_mass = mujoco.MjData(model), np.empty((model.nv, model.nv))
    data.qpos[7:] = [servo.rest for servo in servos]
    mujoco.mj_forward(model, data)
    mujoco.mj_solveM(model, data, inverse_mass, np.eye(model.nv))
    for substeps in range(MIN_SUBSTEPS, 41):
        step = CONTROL_PERIOD / substeps
        gains = np.array([step * (s.damping + step * s.stiffness / 2) for s in servos])
        if np.abs(np.linalg.eigvals(inverse_mass[6:, 6:] * gains)).max() < 1.8:  # The limit is 2.
            return substeps
    raise ValueError(
        "With these gains the PD controller is unstable even at a step of 0.5 ms. Lower the"
        " damping, or give the joints their motors' armature."
    )


def _resized(recipe: LeggedRobot, mass: float, height: float) -> dict[str, float]:
    """So that the same share of a robot's size and weight costs the same."""
    length = recipe.height / height
    torque = length * recipe.load().compile().body_mass.sum() / mass
    factors = {"height": length**2, "torque": torque**2}
    return {name: weight * factors.get(name, 1) for name, weight in recipe.rewards.items()}


def _hash(archive: bytes) -> str:
    """Of the files, without the archive's names and times, or a text mesh's line endings."""
    contents = []
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        for name in files.namelist():
            content = files.read(name)
            is_text = name.lower().endswith(".obj")
            contents.append(content.replace(b"\r\n", b"\n") if is_text else content)
    return hashlib.sha256(b"".join(sorted(contents))).hexdigest()[:16]
