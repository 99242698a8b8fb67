"""How a batch of legged robots is moving, measured the same way under every engine."""

import numpy as np

from drlib.engines.geometry import Geometry
from drlib.engines.protocol import Engine
from drlib.engines.rotations import matrices
from drlib.engines.terrain import Terrain
from drlib.randomization.contacts import solid_geoms
from drlib.tasks.legged_robots import LeggedRobot
from drlib.tasks.task import Task

TOUCHING = 0.005
"""A shape within this many metres of the floor touches it."""
PERIOD = 0.8
"""Of the gait's clock, in seconds."""
LIFT, RECENT = 0.06, 0.5
"""The height in m at which a foot counts as fully lifted, and the seconds that count as recent."""
UNLIMITED = 1e6


class Gait:
    """Arrays have a row for each robot. Vectors are in the base's frame, joints in action order."""

    def __init__(self, task: Task, body: LeggedRobot, engine: Engine) -> None:
        model, size = task.model(), len(engine.qpos)
        self.body, self.period, self._engine = body, task.control_period, engine
        self.substeps = round(task.control_period / model.opt.timestep)
        joints = model.actuator_trnid[:, 0]
        servos = [body.servos[model.joint(joint).name] for joint in joints]
        self.rest, self._stiffness, self._damping = np.array(
            [(servo.rest, servo.stiffness, servo.damping) for servo in servos]
        ).T
        self.qpos_index, self._qvel_index = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        self.limits, self._torque_limits = (
            np.where(limited[joints, None], ranges[joints], (-UNLIMITED, UNLIMITED)).T
            for ranges, limited in (
                (model.jnt_range, model.jnt_limited),
                (model.jnt_actfrcrange, model.jnt_actfrclimited),
            )
        )
        self.twisting = np.abs(model.jnt_axis[joints, 2]) > 0.5
        """Which joints turn about the vertical."""
        self.swing_angles = np.array([servo.swing for servo in servos])
        places = np.array([list(body.servos).index(model.joint(joint).name) for joint in joints])
        self.legs = places * len(body.feet) // len(joints)
        """The foot that each joint moves."""
        self._centre_of_mass = model.body_ipos[1]
        self._geometry, self.terrain = Geometry(model, size), Terrain.of(model)
        self._feet = np.array([[model.geom(name).id for name in foot] for foot in body.feet])
        parts = solid_geoms(model)[1]
        self._base_geoms = parts[model.geom_bodyid[parts] == 1]
        self._limb_geoms = np.setdiff1d(parts[model.geom_bodyid[parts] > 1], self._feet)

        self.command = np.zeros((size, 3))
        self.steps = np.zeros(size, dtype=int)
        self.last_action, self.joint_speeds = np.zeros((2, size, model.nu))
        self.contacts = np.zeros((size, len(body.feet)), dtype=bool)
        self.contact_age, self.recent_lift = np.zeros((2, *self.contacts.shape))
        self._peak, self._peak_sum, self._swings = np.zeros((3, *self.contacts.shape))
        self._foot_positions = np.zeros((*self.contacts.shape, 2))

    def restart(self, ids: np.ndarray) -> None:
        """Forget the history of robots that have been reset."""
        for history in (self.steps, self.last_action, self.contact_age, self._swings):
            history[ids] = 0
        self.contacts[ids], self.recent_lift[ids], self._peak_sum[ids] = False, 0.0, 0.0
        self._peak[ids] = np.nan  # The drop at the start is not a swing.
        self._foot_positions[ids] = self._geometry.locate(self._engine.qpos, ids)[0][ids][
            :, self._feet, :2
        ].mean(axis=2)
        self.sense()

    def sense(self) -> None:
        """Read the base and the joints."""
        qpos, qvel = self._engine.qpos, self._engine.qvel
        rotations = matrices(qpos[:, 3:7])
        self.height = qpos[:, 2] - self._ground(qpos)
        self.gravity = -rotations[:, 2]
        self.heading = np.arctan2(rotations[:, 1, 0], rotations[:, 0, 0])
        self.angular_velocity = qvel[:, 3:6].copy()
        # Of the base's centre of mass, as Isaac Gym reports it.
        self.linear_velocity = np.vecmat(qvel[:, :3], rotations) + np.cross(
            self.angular_velocity, self._centre_of_mass
        )
        self.joint_angles = qpos[:, self.qpos_index] - self.rest
        self.joint_speeds = qvel[:, self._qvel_index]

    def follow(self, actions: np.ndarray, targets: np.ndarray, ids: np.ndarray | None) -> None:
        """Take in a step of the engine, made with these actions and joint targets."""
        speeds_before = self.joint_speeds
        self.sense()
        self.steps += 1
        self.action_change, self.last_action = actions - self.last_action, actions.astype(float)
        self.joint_accelerations = (self.joint_speeds - speeds_before) / self.period
        pull = self._stiffness * (targets - self.rest - self.joint_angles)
        self.torques = (pull - self._damping * self.joint_speeds).clip(*self._torque_limits)
        self.velocity_error = np.hypot(*(self.command - self.linear_velocity)[:, :2].T)

        centres, heights = self._geometry.locate(self._engine.qpos, ids)
        heights -= self._ground(centres)
        self.base_contact = (heights[:, self._base_geoms] < TOUCHING).any(axis=1)
        self.limb_contacts = (heights[:, self._limb_geoms] < TOUCHING).sum(axis=1)
        positions = centres[:, self._feet, :2].mean(axis=2)
        self.foot_velocities = (positions - self._foot_positions) / self.period
        self._foot_positions = positions
        self.foot_heights = heights[:, self._feet].min(axis=2)
        self.lift = np.clip(self.foot_heights / LIFT, 0, 1)
        self.recent_lift += (self.lift - self.recent_lift) * self.period / RECENT
        contacts = self.foot_heights < TOUCHING
        self.contact_age = np.where(contacts == self.contacts, self.contact_age + self.period, 0.0)
        landed = contacts & (self._peak > 0)
        self._peak_sum += np.where(landed, self._peak, 0.0)
        self._swings += landed
        self._peak = np.where(contacts, 0.0, np.maximum(self._peak, self.foot_heights))
        self.contacts = contacts

    def _ground(self, points: np.ndarray) -> np.ndarray | float:
        return self.terrain.height(points) if self.terrain else 0.0

    @property
    def foot_offsets(self) -> np.ndarray:
        """How far each foot is ahead of the base, and to its left: (robots, feet, 2)."""
        x, y = (self._foot_positions - self._engine.qpos[:, None, :2]).T
        cos, sin = np.cos(self.heading), np.sin(self.heading)
        return np.array([cos * x + sin * y, cos * y - sin * x]).T

    @property
    def cycle(self) -> np.ndarray:
        """The gait's clock, from 0 to 1."""
        return self.steps * self.period / PERIOD % 1

    @property
    def phase(self) -> np.ndarray:
        """The sine and cosine of the clock."""
        angle = 2 * np.pi * self.cycle
        return np.column_stack((np.sin(angle), np.cos(angle)))

    @property
    def clearance(self) -> np.ndarray:
        """The mean peak height of a swing in m, for the foot where that is least."""
        return (self._peak_sum / np.maximum(self._swings, 1)).min(axis=1)
