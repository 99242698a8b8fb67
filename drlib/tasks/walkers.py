"""A batch of walking robots: their commands, observations, falls and measures."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from drlib.engines.protocol import Engine
from drlib.engines.terrain import TILE
from drlib.randomization.distributions import Distribution
from drlib.tasks.gait import Gait
from drlib.tasks.legged_robots import LeggedRobot
from drlib.tasks.task import Robots, Task
from drlib.tasks.walking_rewards import TERMS

ACTION_SCALE, ACTION_LIMIT = 0.25, 100.0
COMMAND_STEPS = 500
MIN_COMMAND = 0.2
"""Slower commands, in m/s, become zero."""
MAX_PITCH, MAX_ROLL = 1.0, 0.8
MIN_HEIGHT = 0.6
"""As a share of the walking height. Lower is a fall, which catches a robot that sinks upright."""

Scale = float | tuple[float, ...]


class Sensor(NamedTuple):
    scale: Scale
    """legged_gym's."""
    mirrored: tuple[int, ...] = ()
    """The sign of each entry in a mirror. Empty if there is an entry for each joint."""
    measured: bool = True
    """By a sensor, and so subject to noise."""


PARTS = {
    "linear_velocity": Sensor(2.0, (1, -1, 1)),
    "angular_velocity": Sensor(0.25, (-1, 1, -1)),
    "gravity": Sensor(1.0, (1, -1, 1)),
    "command": Sensor((2.0, 2.0, 0.25), (1, -1, -1), measured=False),
    "joint_angles": Sensor(1.0),
    "joint_speeds": Sensor(0.05),
    "last_action": Sensor(1.0, measured=False),
    "phase": Sensor(1.0, (-1, -1), measured=False),
}
"""What of `Gait` can be observed."""


class Walkers(Robots):
    """The robots of a `Walking` task."""

    def __init__(
        self,
        task: Task,
        engine: Engine,
        rng: np.random.Generator,
        randomize: Mapping[str, Distribution] | None,
        body: LeggedRobot,
        layout: Sequence[tuple[str, Scale]],
        command: tuple[float, float, float] | None,
    ) -> None:
        super().__init__(task, engine, rng, randomize)
        self.gait = Gait(task, body, engine)
        self._body, self._layout, self._fixed_command = body, layout, command
        self._headings = np.zeros(self.size)
        model = task.model()
        self._passive_addresses = {name: model.joint(name).qposadr[0] for name in body.passive_pose}
        widths = [len(PARTS[part].mirrored) or len(body.servos) for part, _ in layout]
        self.sensed = np.repeat([PARTS[part].measured for part, _ in layout], widths)
        self._sums = np.zeros((self.size, 3))

    def begin_episodes(self, ids: np.ndarray) -> None:
        gait, engine = self.gait, self.engine
        # Drawn in the model's order, so that the order of actions does not change the starts.
        factors = self.rng.uniform(0.5, 1.5, engine.qpos[ids].shape)
        angles = gait.rest * factors[:, gait.qpos_index]
        engine.qpos[np.ix_(ids, gait.qpos_index)] = angles.clip(*gait.limits)
        engine.qvel[ids, :6] = self._body.start_speed * self.rng.uniform(-1, 1, (len(ids), 6))
        for joint, angle in self._body.passive_pose.items():
            engine.qpos[ids, self._passive_addresses[joint]] = angle
        if gait.terrain:
            engine.qpos[ids, :2] += self.rng.uniform(-TILE / 2, TILE / 2, (len(ids), 2))
            engine.qpos[ids, 2] += gait.terrain.top
        self._sums[ids] = 0.0
        gait.restart(ids)
        self._draw_commands(ids)
        self._steer()

    def advance(
        self, actions: np.ndarray, ids: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        gait = self.gait
        commanded = np.clip(self.commanded_actions, -ACTION_LIMIT, ACTION_LIMIT)
        targets = self.task.controls(np.clip(actions, -ACTION_LIMIT, ACTION_LIMIT))
        self.engine.ctrl[:] = targets
        diverged = self.engine.step(gait.substeps, ids)
        gait.follow(np.nan_to_num(commanded), np.nan_to_num(targets), ids)
        coaching = {n: w * (1 - self._ramp(steps)) for n, (w, steps) in self._body.coaching.items()}
        rewards = sum(
            (weight + coaching.get(name, 0)) * TERMS[name](gait)
            for name, weight in self._body.rewards.items()
        )
        playing = slice(None) if ids is None else ids
        measured = np.column_stack((gait.velocity_error, gait.linear_velocity[:, 0], gait.height))
        self._sums[playing] += measured[playing]
        interval = COMMAND_STEPS if self.steps_trained is None else self._body.practice_steps
        self._draw_commands(np.flatnonzero((self.lengths + 1) % interval == 0))
        self._steer()
        return self.task.control_period * np.asarray(rewards), diverged

    def fallen(self, observations: np.ndarray) -> np.ndarray:
        gait = self.gait
        # The gravity vector is (sin pitch, -sin roll cos pitch, -cos roll cos pitch).
        return (
            gait.base_contact
            | (np.abs(gait.gravity[:, 0]) > np.sin(MAX_PITCH))
            | (np.abs(np.arctan2(gait.gravity[:, 1], -gait.gravity[:, 2])) > MAX_ROLL)
            | (gait.height < MIN_HEIGHT * self._body.height)
        )

    def observe(self) -> np.ndarray:
        return np.hstack([getattr(self.gait, part) * scale for part, scale in self._layout])

    def set_state(self, qpos: np.ndarray, qvel: np.ndarray) -> None:
        super().set_state(qpos, qvel)
        self.gait.sense()

    def measures(self) -> dict[str, np.ndarray]:
        means = self._sums.T / np.maximum(self.lengths, 1)
        named = dict(zip(("velocity_error", "forward_speed", "base_height"), means, strict=True))
        return named | {"foot_clearance": self.gait.clearance}

    def _ramp(self, steps: int) -> float:
        """Grows from 0 to 1 over the first `steps` of a training. In a test it is 1."""
        if self.steps_trained is None or self.steps_trained >= steps:
            return 1.0
        return self.steps_trained / steps

    @property
    def _demand(self) -> float:
        """The share of their full size that drawn commands have."""
        return self._ramp(self._body.ramp_steps)

    def _draw_commands(self, ids: np.ndarray) -> None:
        if self._fixed_command is not None:
            self.gait.command[ids] = self._fixed_command
        elif len(ids):
            planar = self.rng.uniform(-1, 1, (len(ids), 2))
            planar[np.hypot(*planar.T) <= MIN_COMMAND] = 0.0
            self.gait.command[ids, :2] = self._demand * planar
            self._headings[ids] = self.rng.uniform(-np.pi, np.pi, len(ids))

    def _steer(self) -> None:
        """A drawn command has a heading to turn toward, as in legged_gym."""
        if self._fixed_command is None:
            error = (self._headings - self.gait.heading + np.pi) % (2 * np.pi) - np.pi
            self.gait.command[:, 2] = self._demand * np.clip(0.5 * error, -1, 1)
