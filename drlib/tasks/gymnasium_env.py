"""One robot as a Gymnasium environment."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from drlib import checks
from drlib.randomization.distributions import Distribution
from drlib.tasks.camera import Camera
from drlib.tasks.registry import find_task
from drlib.tasks.task import Task


class TaskEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """A task with one robot. `gymnasium.make` adds the time limit."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (Gymnasium's convention)

    def __init__(
        self,
        task: str | Task,
        randomize: Mapping[str, Distribution] | None = None,
        render_mode: str | None = None,
    ) -> None:
        checks.choice("render_mode", render_mode, [None, *self.metadata["render_modes"]])
        self.task, self.render_mode = find_task(task), render_mode
        self.metadata = self.metadata | {"render_fps": round(1 / self.task.control_period)}
        self.observation_space, self.action_space = self.task.spaces()
        self.randomize(randomize)
        self._camera: Camera | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_camera": None}  # An OpenGL context cannot be copied.

    def randomize(self, distributions: Mapping[str, Distribution] | None) -> None:
        """Replace the robot by one that draws from these at each reset."""
        self.robots = self.task.robots(1, self.np_random, distributions)
        self.distributions = distributions

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode. `info["parameters"]` holds its draw."""
        super().reset(seed=seed)
        if seed is not None:  # PhysX's contacts depend on its past, so a seed needs a new robot.
            self.randomize(self.distributions)
        self.robots.rng = self.np_random
        return self.robots.reset()[0], {"parameters": self.robots.drawn(0)}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if np.shape(action) != self.action_space.shape:
            raise ValueError(
                f"An action has shape {self.action_space.shape}, not {np.shape(action)}."
            )
        step = self.robots.step(np.asarray(action)[None])
        info = {"diverged": bool(self.robots.diverged[0])}
        return step.observations[0], float(step.rewards[0]), bool(step.terminated[0]), False, info

    def set_state(self, qpos: np.ndarray, qvel: np.ndarray) -> None:
        """Set positions and velocities, as in Gymnasium's MuJoCo environments."""
        self.robots.set_state(qpos, qvel)

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        self._camera = self._camera or Camera(self.task, 480, 480)
        return self._camera.picture(self.robots.engine.qpos[0])

    def close(self) -> None:
        if self._camera is not None:
            self._camera.close()
            self._camera = None
