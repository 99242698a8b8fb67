"""A batch of Gymnasium MuJoCo environments."""

from collections.abc import Mapping, Sequence
from typing import Any

import mujoco
import numpy as np

from drlib.engines.timers import untimed
from drlib.randomization.distributions import Distribution
from drlib.tasks.parameter_writer import ParameterWriter
from drlib.tasks.task import Robots, Task


class _Environments:
    """The state arrays and `step` of an `Engine`, over environments. `ctrl` holds actions."""

    def __init__(self, task: Task, envs: list[Any]) -> None:
        self.envs, size = envs, len(envs)
        self.simulations = [env.unwrapped for env in envs]
        observations, actions = task.spaces()
        self.ctrl = np.zeros((size, *actions.shape), actions.dtype)
        self.observations = np.zeros((size, *observations.shape))
        self.rewards = np.zeros(size)
        self.terminated, self.truncated = np.zeros((2, size), bool)

    # Lists of each environment's live state. A reset may replace its `data`.
    @property
    def qpos(self) -> list[np.ndarray]:
        return [simulation.data.qpos for simulation in self.simulations]

    @property
    def qvel(self) -> list[np.ndarray]:
        return [simulation.data.qvel for simulation in self.simulations]

    def step(self, ids: Sequence[int]) -> np.ndarray:
        """Return a mask of the environments that diverged."""
        diverged = np.zeros(len(self.envs), bool)
        observations, rewards = self.observations, self.rewards
        terminated, truncated = self.terminated, self.truncated
        with untimed():
            for n in ids:
                step = self.envs[n].step(self.ctrl[n])
                observations[n], rewards[n], terminated[n], truncated[n], _ = step
                diverged[n] = np.count_nonzero(self.simulations[n].data.warning.number)
        return diverged | ~(np.vecdot(observations, observations) + rewards**2 < mujoco.mjMAXVAL**2)


class GymRobots(Robots):
    """Each robot is an environment, whose own code gives observations and rewards."""

    engine: Any

    def __init__(
        self,
        task: Task,
        envs: list[Any],
        rng: np.random.Generator,
        randomize: Mapping[str, Distribution] | None,
    ) -> None:
        engine: Any = _Environments(task, envs)
        super().__init__(task, engine, rng, randomize)
        self._writers = [
            ParameterWriter(simulation, task.changes, self.randomization)
            for simulation in engine.simulations
        ]

    def reset_engine(self, ids: np.ndarray) -> None:
        engine = self.engine
        for robot in ids.tolist():
            engine.simulations[robot].np_random = self.rng
            draws = self.draws[robot : robot + 1]
            engine.observations[robot] = self._writers[robot].reset(engine.envs[robot], draws)[0]
            engine.simulations[robot].data.warning.number[:] = 0
        engine.rewards[ids] = 0.0
        engine.terminated[ids] = engine.truncated[ids] = False

    def begin_episodes(self, ids: np.ndarray) -> None:
        """The environments' own resets have done it."""

    def advance(
        self, actions: np.ndarray, ids: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        self.engine.ctrl[:] = actions
        active = range(self.size) if ids is None else ids.tolist()
        diverged = self.engine.step(active)
        for robot in active:
            self._writers[robot].check_first_step()
        has_diverged = np.count_nonzero(diverged)
        if has_diverged:
            self.reset_engine(np.flatnonzero(diverged))
        self.deadlines[self.engine.truncated] = 0
        return self.engine.rewards.copy(), diverged if has_diverged else None

    def fallen(self, observations: np.ndarray) -> np.ndarray:
        return self.engine.terminated.copy()

    def observe(self) -> np.ndarray:
        return self.engine.observations.copy()

    def set_state(self, qpos: np.ndarray, qvel: np.ndarray) -> None:
        positions, velocities = (
            np.broadcast_to(x, (self.size, np.shape(x)[-1])) for x in (qpos, qvel)
        )
        with untimed():
            for robot, simulation in enumerate(self.engine.simulations):
                simulation.data.qpos[:], simulation.data.qvel[:] = (
                    positions[robot],
                    velocities[robot],
                )
                mujoco.mj_forward(simulation.model, simulation.data)
