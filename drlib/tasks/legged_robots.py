"""Go2 and H1_2: their models, gains and feet, from Unitree's unitree_rl_gym and unitree_mujoco."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import mujoco
import numpy as np

CONTROL_PERIOD = 0.02
"""Seconds between actions."""


@dataclass(frozen=True)
class Servo:
    """A joint's PD controller."""

    rest: float
    """The angle that an action of zero asks for, in rad."""
    stiffness: float
    """N·m/rad."""
    damping: float
    """N·m·s/rad."""
    swing: float = 0.0
    """How far the reward `swing_pose` asks it to bend at the top of a swing, in rad."""


@dataclass(frozen=True)
class LeggedRobot:
    """What the walking task needs to know of a robot."""

    load: Callable[[], mujoco.MjSpec]
    """The robot alone, without a floor or actuators. Its first body is the base."""
    servos: Mapping[str, Servo]
    """By joint, in the default order of actions: leg by leg, each left one before its right."""
    feet: tuple[tuple[str, ...], ...]
    """The geoms of each foot."""
    foot_phases: tuple[float, ...]
    """Where in the gait's cycle each foot starts, from 0 to 1. Equal ones step together."""
    height: float
    """Of the base while walking, in m."""
    layout: tuple[str, ...]
    """The parts of its default observation."""
    rewards: Mapping[str, float]
    """The weight of each term in `walking_rewards.TERMS`."""
    as_deployed: Callable[[mujoco.MjSpec], None] | None
    """Changes the model to its maker's own MuJoCo parameters."""
    physx_timestep: float | None = None
    """In seconds, if not the model's."""
    passive_pose: Mapping[str, float] = field(default_factory=dict)
    """The starting angle in rad of each joint that has no motor."""
    start_speed: float = 0.0
    """The most that the base moves along and about each axis at the start, in m/s and rad/s."""
    practice_steps: int = 125
    """Between new commands while training. Most falls follow one, so it meets more than a test."""
    ramp_steps: int = 0
    """Commands grow from nothing over this many training steps, so that stepping comes first."""
    coaching: Mapping[str, tuple[float, int]] = field(default_factory=dict)
    """Further weights of reward terms, each with the training steps over which it fades out."""


def _load(name: str) -> mujoco.MjSpec:
    return mujoco.MjSpec.from_file(str(Path(__file__).parent / "robots" / name))


def _set_joints(spec: mujoco.MjSpec, armature: float, damping: float, friction: float) -> None:
    for joint in spec.joints[1:]:
        joint.armature, joint.damping[0], joint.frictionloss = armature, damping, friction


def _go2_as_deployed(spec: mujoco.MjSpec) -> None:
    spec.option.timestep = 0.002
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 100
    _set_joints(spec, armature=0.01, damping=0.1, friction=0.2)
    for leg in _GO2_LEGS:
        foot, calf = spec.geom(f"{leg}_foot"), spec.body(f"{leg}_calf")
        foot.friction, foot.condim, foot.priority, foot.margin = (0.4, 0.02, 0.01), 6, 1, 0.001
        spec.joint(f"{leg}_calf_joint").actfrcrange = (-45.43, 45.43)
        # That model's calf is also heavier than the URDF's. The right legs mirror the left.
        side = 1 if leg.endswith("L") else -1
        calf.mass, calf.ipos = 0.241352, (0.00629595, -0.000622121 * side, -0.141417)
        calf.fullinertia = _GO2_DEPLOYED_CALF * (1, 1, 1, side, 1, side)


def _h1_2_as_deployed(spec: mujoco.MjSpec) -> None:
    spec.option.timestep = 0.002
    _set_joints(spec, armature=0.01, damping=0.001, friction=0.1)


_GO2_LEGS = ("FL", "FR", "RL", "RR")
_GO2_DEPLOYED_CALF = np.array(
    [0.00146354, 0.00148999, 5.32693e-05, 2.17545e-07, 5.96681e-06, 1.22479e-05]
)
_SIDES = ("left", "right")
_SENSED = ("angular_velocity", "gravity", "command", "joint_angles", "joint_speeds", "last_action")
_SHARED_REWARDS = {
    "yaw_tracking": 1.0,
    "vertical_speed": -1.0,
    "tilt_rate": -0.05,
    "joint_acceleration": -1e-7,
    "action_rate": -0.01,
    "foot_slip": -0.2,
    "collision": -1.0,
}

GO2 = LeggedRobot(
    load=partial(_load, "go2.xml"),
    servos={
        f"{leg}_{joint}_joint": Servo(rest, 20.0, 0.5)
        for leg in _GO2_LEGS
        for joint, rest in {
            "hip": 0.1 if leg.endswith("L") else -0.1,
            "thigh": 0.8 if leg.startswith("F") else 1.0,
            "calf": -1.5,
        }.items()
    },
    feet=tuple((f"{leg}_foot",) for leg in _GO2_LEGS),
    foot_phases=(0.0, 0.5, 0.5, 0.0),
    height=0.3,
    layout=("linear_velocity", *_SENSED),
    rewards=_SHARED_REWARDS
    | {
        "alive": 4.0,
        "linear_tracking": 1.5,
        "velocity_error": -1.5,
        "torque": -2e-4,
        "joint_limits": -10.0,
        "tilt": -10.0,
        "height": -30.0,
        "pose": -0.1,
        # Without these two the robot shuffles, with a fine return and feet that barely lift.
        "lift": 3.0,
        "stuck_feet": -0.2,
        "high_feet": -100.0,
    },
    as_deployed=_go2_as_deployed,
    start_speed=0.5,
)

H1_2 = LeggedRobot(
    load=partial(_load, "h1_2.xml"),
    servos={
        f"{side}_{joint}_joint": servo
        for side in _SIDES
        for joint, servo in {
            "hip_yaw": Servo(0.0, 200.0, 2.5),
            "hip_pitch": Servo(-0.16, 200.0, 2.5),
            "hip_roll": Servo(0.0, 200.0, 2.5),
            "knee": Servo(0.36, 300.0, 4.0, swing=0.6),
            "ankle_pitch": Servo(-0.2, 40.0, 2.0),
            "ankle_roll": Servo(0.0, 40.0, 2.0),
        }.items()
    },
    feet=tuple(
        tuple(f"{side}_{part}" for part in ("heel", "toe", "sole_1", "sole_2")) for side in _SIDES
    ),
    foot_phases=(0.0, 0.5),
    height=1.0,
    layout=(*_SENSED, "phase"),
    rewards=_SHARED_REWARDS
    | {
        "alive": 13.0,
        "linear_tracking": 5.0,
        "velocity_error": -12.0,
        "yaw_error": -2.5,
        "torque": -1e-5,
        "joint_limits": -5.0,
        "tilt": -30.0,
        "height": -10.0,
        "joint_speed": -1e-3,
        "twist": -10.0,
        "contact_in_phase": 1.0,
        "swing_height": -300.0,
        "swing_pose": -3.0,
        "foothold": -7.0,
    },
    as_deployed=_h1_2_as_deployed,
    start_speed=0.2,
    practice_steps=200,
    ramp_steps=2_500_000,
    # At first, parts of a step count for more than tracking. Otherwise it shuffles.
    coaching={
        "alive": (5.0, 2_500_000),
        "velocity_error": (8.0, 5_000_000),
        "yaw_error": (1.5, 5_000_000),
        "contact_in_phase": (1.0, 2_500_000),
        "swing_height": (-1000.0, 2_500_000),
        "swing_pose": (-20.0, 2_500_000),
        "foothold": (-20.0, 2_500_000),
    },
)

ROBOTS = {"Go2": GO2, "H1_2": H1_2}
