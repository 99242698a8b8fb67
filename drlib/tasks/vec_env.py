"""A batch of robots as a Stable-Baselines3 `VecEnv`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.vec_env import VecEnv

from drlib.tasks.frames import Frames
from drlib.tasks.task import Robots, Step


class RobotsVecEnv(VecEnv):
    """Restarts episodes as they end, and keeps running totals of them."""

    render_mode = None

    def __init__(self, robots: Robots, stagger: bool = False, history: int = 1) -> None:
        self.robots, self._stagger, self._frames = robots, stagger, Frames(history)
        self._cuts = np.zeros(robots.size, dtype=int)
        """The length at which staggering cuts an episode short, which then does not count."""
        self.totals = np.zeros(4)
        """Sums over finished episodes: their number, returns, lengths, and how many diverged."""
        self.on_episode: Callable[[int, float], None] | None = None
        """Is told the robot and the return of each of those episodes."""
        seen, actions = robots.task.spaces()
        low, high = np.tile(seen.low, history), np.tile(seen.high, history)
        super().__init__(robots.size, Box(low, high, dtype=low.dtype.type), actions)

    def reset(self) -> np.ndarray:
        if self._seeds[0] is not None:
            self.robots.rng = np.random.default_rng(self._seeds[0])
            self._reset_seeds()
        robots = self.robots
        self._frames.clear()
        observations = self._frames.push(robots.reset())
        if self._stagger:
            robots.deadlines[:] = robots.rng.integers(1, robots.task.horizon + 1, robots.size)
            self._cuts = robots.deadlines % robots.task.horizon
        return observations

    def advance(self, actions: np.ndarray) -> tuple[Step, np.ndarray]:
        """Step without building `infos`. Return the step, and the observations after restarts."""
        robots = self.robots
        reached, *outcome = robots.step(actions)
        step = Step(self._frames.push(reached), *outcome)
        if not np.count_nonzero(step.done):
            return step, step.observations
        ids = np.flatnonzero(step.done)
        for robot in ids.tolist():
            length = robots.lengths[robot]
            if step.terminated[robot] or length != self._cuts[robot]:
                self.totals += 1, robots.returns[robot], length, robots.diverged[robot]
                if self.on_episode:
                    self.on_episode(robot, robots.returns[robot])
        self._cuts[ids] = 0
        return step, self._frames.restart(ids, robots.reset(ids))

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        step, observations = self.advance(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for robot in np.flatnonzero(step.done):
            infos[robot]["terminal_observation"] = step.observations[robot]
            infos[robot]["TimeLimit.truncated"] = not step.terminated[robot]
        return observations, step.rewards.astype(np.float32), step.done, infos

    def close(self) -> None:
        self.robots.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise NotImplementedError("The robots of a batch have no attributes of their own.")

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> list[Any]:
        raise NotImplementedError("The robots of a batch have no methods of their own.")

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
