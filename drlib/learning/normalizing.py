"""Scaling observations and rewards by running statistics."""

from collections.abc import Callable

import numpy as np

from drlib.tasks.task import Robots, Step
from drlib.tasks.vec_env import RobotsVecEnv

MIN_VARIANCE = 1e-4
"""Keeps an input that never varied in training from being magnified without limit."""
REWARD_LIMIT = 10.0


class NormalizingVecEnv(RobotsVecEnv):
    """SB3's `VecNormalize` but for clipping observations, which a linear layer could not absorb."""

    def __init__(self, robots: Robots, stagger: bool, gamma: float, history: int = 1) -> None:
        super().__init__(robots, stagger, history)
        self._gamma, self._discounted = gamma, np.zeros(robots.size)
        self.statistics = np.zeros((3, history * robots.task.spaces()[0].shape[0] + 1))
        """Count, mean and variance of each observation, then of the discounted return."""

    def reset(self) -> np.ndarray:
        observations = super().reset()
        self._discounted[:] = 0.0
        self._include(observations)
        return self._scaled(observations)

    def advance(self, actions: np.ndarray) -> tuple[Step, np.ndarray]:
        (reached, rewards, terminated, done), observations = super().advance(actions)
        self._discounted = self._gamma * self._discounted + rewards
        self._include(observations)
        self._discounted[done] = 0.0
        rewards = (rewards / self._std[-1]).clip(-REWARD_LIMIT, REWARD_LIMIT)
        return Step(self._scaled(reached), rewards, terminated, done), self._scaled(observations)

    def fold_into(self, weight: np.ndarray, bias: np.ndarray) -> None:
        """Change a first layer, in place, to take raw observations."""
        weight /= self._std[:-1]
        bias -= weight @ self.statistics[1, :-1]

    def unfold_from(self, weight: np.ndarray, bias: np.ndarray) -> None:
        """The reverse of `fold_into`."""
        bias += weight @ self.statistics[1, :-1]
        weight *= self._std[:-1]

    def gather(self, actor: Callable[[np.ndarray], np.ndarray], steps: int, worth: int) -> None:
        """Take in the statistics of a policy on raw observations. Its episodes do not count.

        They weigh as much as `worth` observations: if they moved fast, so would the policy.
        """
        scaled = self.reset()
        for _ in range(steps):
            _, scaled = self.advance(actor(scaled * self._std[:-1] + self.statistics[1, :-1]))
        self.totals[:] = 0
        self.statistics[0, :-1] = max(self.statistics[0, 0], worth)

    @property
    def _std(self) -> np.ndarray:
        return np.sqrt(self.statistics[2] + MIN_VARIANCE)

    def _scaled(self, observations: np.ndarray) -> np.ndarray:
        return (observations - self.statistics[1, :-1]) / self._std[:-1]

    def _include(self, observations: np.ndarray) -> None:
        count, mean, variance = self.statistics
        offsets = np.column_stack((observations, self._discounted)) - mean
        count += len(offsets)
        shift = offsets.sum(axis=0) / count
        mean += shift
        variance += ((offsets**2).sum(axis=0) - len(offsets) * variance) / count - shift**2
