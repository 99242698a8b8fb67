"""PhysX, the engine inside Isaac Gym, on a CPU."""

import math
from typing import Any

import mujoco
import numpy as np

from drlib.engines.physx_model import add_robot, load_sapien, make_scene
from drlib.engines.physx_support import check_supported
from drlib.engines.rotations import matrices
from drlib.engines.terrain import TILE, Terrain
from drlib.randomization.contacts import list_contacts, mix_condim, mix_friction, solid_geoms
from drlib.randomization.quantities import MotorStrength

SPACING = 3.0
"""Metres between robots in the scene. They cannot collide, but overlaps would cost time."""
TILES = 6
"""On uneven ground, robots are whole tiles apart, and at most this many from the middle."""

FIELDS = (
    "body_mass",
    "body_inertia",
    "body_ipos",
    "geom_friction",
    "dof_damping",
    "dof_armature",
    "pair_friction",
    *MotorStrength.fields,
)
"""Those of which each robot can have its own values."""


class PhysxEngine:
    """A MuJoCo model's robots in one PhysX scene. See `Engine` for the methods.

    Actuator forces are computed from the model at every substep, as MuJoCo's Euler step does.
    Robots that `step` is not asked to advance move too.
    """

    def __init__(self, model: mujoco.MjModel, robots: int) -> None:
        check_supported(model)
        self._model, self._scene = model, make_scene(model)
        self._links, self._materials = zip(
            *(add_robot(self._scene, model) for _ in range(robots)), strict=True
        )
        self._robots = [links[0].articulation for links in self._links]
        self._fields = {name: np.repeat(getattr(model, name)[None], robots, 0) for name in FIELDS}
        # Which of MuJoCo's hinges each of PhysX's is.
        self._hinges = np.array(
            [self._links[0].index(joint.child_link) - 1 for joint in self._robots[0].active_joints],
            dtype=int,
        )
        # Each solid geom has one contact, with the ground, and a material in the same order.
        contacts, (floors, _) = list_contacts(model), solid_geoms(model)
        parts = np.where(np.isin(contacts.first, floors), contacts.second, contacts.first)
        self._contacts = contacts.select_rows(np.argsort(parts))
        self._has_friction = mix_condim(model, self._contacts) > 1
        side = math.ceil(math.sqrt(robots))
        grid = np.array([(*divmod(robot, side), 0) for robot in range(robots)])
        self._origins = SPACING * (grid - grid.max(axis=0) / 2)
        if Terrain.of(model):
            self._origins = TILE * ((grid + TILES) % (2 * TILES + 1) - TILES)

        self.qpos, self.qvel, self.ctrl = (
            np.zeros((robots, width)) for width in (model.nq, model.nv, model.nu)
        )
        self._in_physx = np.full((robots, model.nq + model.nv), np.nan)
        self._servos, self._servos_vary = _Servos(model, self._fields, self._hinges), False
        self.refresh(np.arange(robots))
        self.reset(np.arange(robots))

    def __reduce__(self) -> tuple[Any, ...]:
        """A scene cannot be copied, so a copy builds its own, without the cached contacts."""
        state = self._fields, self.qpos, self.qvel, self.ctrl
        return type(self), (self._model, len(self.qpos)), state

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        fields, self.qpos[:], self.qvel[:], self.ctrl[:] = state
        for name, values in fields.items():
            self.field(name)[:] = values
        self.refresh(np.arange(len(self.qpos)))

    def step(self, substeps: int, ids: np.ndarray | None = None) -> np.ndarray | None:
        diverged = self._reset_invalid()  # PhysX would spread a NaN that is written into it.
        self._write(
            np.flatnonzero((np.hstack((self.qpos, self.qvel)) != self._in_physx).any(axis=1))
        )
        angles, speeds = self.qpos[:, 7 + self._hinges], self.qvel[:, 6 + self._hinges]
        for _ in range(substeps):
            torques = self._servos.torques(self.ctrl, angles, speeds)
            for robot, torque in zip(self._robots, torques, strict=True):
                robot.set_qf(torque)
            self._scene.physx_system.step()
            angles = np.array([robot.get_qpos() for robot in self._robots])
            speeds = np.array([robot.get_qvel() for robot in self._robots])
        self.qpos[:, 7 + self._hinges], self.qvel[:, 6 + self._hinges] = angles, speeds
        self._read_bases()
        diverged |= self._reset_invalid()
        self.reset(np.flatnonzero(diverged))
        if ids is not None:
            diverged &= np.isin(np.arange(len(diverged)), ids)
        return diverged if diverged.any() else None

    def reset(self, ids: np.ndarray) -> None:
        self.qpos[ids], self.qvel[ids], self.ctrl[ids] = self._model.qpos0, 0.0, 0.0

    def field(self, name: str) -> np.ndarray:
        self._servos_vary |= name in MotorStrength.fields
        return self._fields[name]

    def refresh(self, ids: np.ndarray) -> None:
        model, pose = self._model, load_sapien().Pose
        for robot in ids:
            masses, inertias, centres, frictions, dampings, armatures, pair_frictions, *_ = (
                self._fields[name][robot] for name in FIELDS
            )
            for body, link in enumerate(self._links[robot], start=1):
                link.mass, link.inertia = masses[body], inertias[body]
                link.cmass_local_pose = pose(centres[body], model.body_iquat[body])
            for dof, link in enumerate(self._links[robot][1:], start=6):
                link.joint.armature = armatures[dof : dof + 1]
                link.joint.set_drive_properties(0.0, dampings[dof])
            sliding = mix_friction(model, self._contacts, frictions, pair_frictions)[:, 0]
            for material, mu in zip(
                self._materials[robot], sliding * self._has_friction, strict=True
            ):
                material.static_friction = material.dynamic_friction = 2 * mu
        if self._servos_vary:
            self._servos = _Servos(model, self._fields, self._hinges)
        self._in_physx[ids] = np.nan  # It keeps the velocity of a centre of mass that has moved.

    def _reset_invalid(self) -> np.ndarray:
        state = np.hstack((self.qpos, self.qvel, self.ctrl))
        invalid = ~(np.abs(state).max(axis=1) < mujoco.mjMAXVAL)
        self.reset(np.flatnonzero(invalid))
        return invalid

    def _write(self, ids: np.ndarray) -> None:
        if not len(ids):
            return
        qpos, qvel = self.qpos[ids], self.qvel[ids]
        rotations = matrices(qpos[:, 3:7])
        spins = np.matvec(rotations, qvel[:, 3:6])
        # PhysX wants the world's frame, and the velocity of the centre of mass.
        centres = np.matvec(rotations, self._fields["body_ipos"][ids, 1])
        velocities = qvel[:, :3] + np.cross(spins, centres)
        pose = load_sapien().Pose
        for row, index in enumerate(ids):
            robot = self._robots[index]
            robot.set_root_pose(pose(qpos[row, :3] + self._origins[index], qpos[row, 3:7]))
            robot.set_qpos(qpos[row, 7 + self._hinges])
            robot.set_qvel(qvel[row, 6 + self._hinges])
            robot.set_root_linear_velocity(velocities[row])
            robot.set_root_angular_velocity(spins[row])

    def _read_bases(self) -> None:
        poses = [robot.get_root_pose() for robot in self._robots]
        self.qpos[:, :3] = np.array([pose.p for pose in poses]) - self._origins
        self.qpos[:, 3:7] = [pose.q for pose in poses]
        spins = np.array([robot.get_root_angular_velocity() for robot in self._robots])
        velocities = np.array([robot.get_root_linear_velocity() for robot in self._robots])
        rotations = matrices(self.qpos[:, 3:7])
        centres = np.matvec(rotations, self._fields["body_ipos"][:, 1])
        self.qvel[:, :3] = velocities - np.cross(spins, centres)
        self.qvel[:, 3:6] = np.vecmat(spins, rotations)
        self._in_physx = np.hstack((self.qpos, self.qvel))


class _Servos:
    """Each robot's actuators, as torques on hinges in PhysX's order."""

    def __init__(
        self, model: mujoco.MjModel, fields: dict[str, np.ndarray], hinges: np.ndarray
    ) -> None:
        def limits(ranges: np.ndarray, limited: np.ndarray) -> np.ndarray:
            return np.moveaxis(np.where(limited[:, None], ranges, (-np.inf, np.inf)), -1, 0).copy()

        gains, biases, forces, torques = (fields[name] for name in MotorStrength.fields)
        # (actuators, hinges): an actuator's length is its gear times its joint's angle.
        self._gears = (model.actuator_trnid[:, :1] == hinges + 1) * model.actuator_gear[:, :1]
        self._gain = gains[..., 0].copy()
        biased = model.actuator_biastype == mujoco.mjtBias.mjBIAS_AFFINE
        self._offset, self._by_length, self._by_speed = (biases[..., n] * biased for n in range(3))
        self._ctrl_limits = limits(model.actuator_ctrlrange, model.actuator_ctrllimited)
        self._force_limits = limits(forces, model.actuator_forcelimited)
        self._torque_limits = limits(torques[:, hinges + 1], model.jnt_actfrclimited[hinges + 1])

    def torques(self, ctrl: np.ndarray, angles: np.ndarray, speeds: np.ndarray) -> np.ndarray:
        forces = self._gain * ctrl.clip(*self._ctrl_limits) + self._offset
        forces += angles @ self._gears.T * self._by_length + speeds @ self._gears.T * self._by_speed
        torques = forces.clip(*self._force_limits) @ self._gears
        return torques.clip(*self._torque_limits).astype(np.float32)
