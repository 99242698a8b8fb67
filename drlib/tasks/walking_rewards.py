"""The terms of the walking reward. A robot weighs them, and the sum is a reward per second."""

from collections.abc import Callable

import numpy as np

from drlib.tasks.gait import PERIOD, Gait

TRACKING_WIDTH = 0.25
SOFT_LIMIT = 0.9
"""The share of a joint's range that is free of charge."""
SWING_HEIGHT, MAX_FOOT_HEIGHT = 0.08, 0.09
"""In m: the top of the arc that `swing_height` asks for, and where `high_feet` starts to charge."""
STANCE = 0.55
"""The share of a cycle that a foot should be down."""
MAX_STANCE, MAX_SWING = 0.5, 0.4
"""In seconds."""
FOOTHOLDS, MAX_MISS = np.array([(0.02, 0.06), (0.02, -0.06)]), 0.5
"""In m: where the left and the right foot land beside the capture point, and the most charged."""


def _squares(values: np.ndarray) -> np.ndarray:
    return np.vecdot(values, values)


def _joint_limits(gait: Gait) -> np.ndarray:
    low, high = gait.limits
    off_centre = np.abs(gait.joint_angles + gait.rest - (low + high) / 2)
    return np.maximum(off_centre - SOFT_LIMIT * (high - low) / 2, 0).sum(axis=1)


def _lift(gait: Gait) -> np.ndarray:
    """How far one group of feet, such as a diagonal pair, is above the other. Needs no clock.

    A foot that was up lately earns less. Otherwise the robot holds one pair up and hops.
    """
    sides = np.where(np.equal(gait.body.foot_phases, gait.body.foot_phases[0]), 2, -2)
    return np.abs((gait.lift * (1 - gait.recent_lift)) @ sides) / len(sides)


def _stuck_feet(gait: Gait) -> np.ndarray:
    return (gait.contact_age > np.where(gait.contacts, MAX_STANCE, MAX_SWING)).sum(axis=1)


def _foot_cycles(gait: Gait) -> np.ndarray:
    return (gait.cycle[:, None] + gait.body.foot_phases) % 1


def _swings(gait: Gait) -> np.ndarray:
    """How far through its swing each foot should be, from 0 to 1. It is 0 in stance."""
    return np.maximum(_foot_cycles(gait) - STANCE, 0) / (1 - STANCE)


def _swing_height(gait: Gait) -> np.ndarray:
    return _squares(gait.foot_heights - SWING_HEIGHT * np.sin(np.pi * _swings(gait)))


def _swing_pose(gait: Gait) -> np.ndarray:
    wanted = gait.swing_angles * np.sin(np.pi * _swings(gait))[:, gait.legs]
    return _squares((gait.joint_angles - wanted)[:, gait.swing_angles != 0])


def _foothold(gait: Gait) -> np.ndarray:
    """How far a biped's landing foot is from where an inverted pendulum would need it.

    That is the capture point, less the lead that keeps the commanded speed.
    """
    rate, step = np.sqrt(9.81 / gait.body.height), PERIOD / 2
    lead = gait.command[:, :2] * step / np.expm1(rate * step)
    wanted = (gait.linear_velocity[:, :2] / rate - lead)[:, None] + FOOTHOLDS
    misses = np.linalg.norm(gait.foot_offsets - wanted, axis=2)
    return np.vecdot(_swings(gait) ** 2, np.minimum(misses, MAX_MISS))


TERMS: dict[str, Callable[[Gait], np.ndarray | float]] = {
    "alive": lambda g: 1.0,
    # Tracking
    "linear_tracking": lambda g: np.exp(-(g.velocity_error**2) / TRACKING_WIDTH),
    "yaw_tracking": lambda g: np.exp(
        -((g.command[:, 2] - g.angular_velocity[:, 2]) ** 2) / TRACKING_WIDTH
    ),
    "velocity_error": lambda g: g.velocity_error,
    "yaw_error": lambda g: np.abs(g.command[:, 2] - g.angular_velocity[:, 2]),
    # A steady base
    "vertical_speed": lambda g: g.linear_velocity[:, 2] ** 2,
    "tilt_rate": lambda g: _squares(g.angular_velocity[:, :2]),
    "tilt": lambda g: _squares(g.gravity[:, :2]),
    "height": lambda g: (g.height - g.body.height) ** 2,
    # Effort and posture
    "torque": lambda g: _squares(g.torques),
    "joint_speed": lambda g: _squares(g.joint_speeds),
    "joint_acceleration": lambda g: _squares(g.joint_accelerations),
    "action_rate": lambda g: _squares(g.action_change),
    "joint_limits": _joint_limits,
    "pose": lambda g: _squares(g.joint_angles),
    "twist": lambda g: _squares(g.joint_angles[:, g.twisting]),
    # Contacts
    "collision": lambda g: g.limb_contacts,
    "foot_slip": lambda g: np.vecdot(_squares(g.foot_velocities), g.contacts),
    "lift": _lift,
    "high_feet": lambda g: _squares(np.maximum(g.foot_heights - MAX_FOOT_HEIGHT, 0)),
    "stuck_feet": _stuck_feet,
    "contact_in_phase": lambda g: (g.contacts == (_foot_cycles(g) < STANCE)).sum(axis=1),
    "swing_height": _swing_height,
    "swing_pose": _swing_pose,
    "foothold": _foothold,
}
