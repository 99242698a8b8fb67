"""Samplers: methods that choose each training episode's parameters, and adapt as episodes end."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drlib.identity import Identifiable
from drlib.randomization.distributions import Distribution
from drlib.tasks.task import Robots

State = dict[str, np.ndarray]
"""All that a sampler remembers. A long run saves it."""

SPREAD = {"low": 0.05, "high": 0.95}
"""The quantiles of each parameter that a run's curve records."""


class Lesson(NamedTuple):
    """What a rollout has shown."""

    points: np.ndarray
    """Of the episodes that ended in it, (episodes, dimensions)."""
    returns: np.ndarray
    progress: float
    """The share of the training that is done."""
    policy: Callable[[], Callable[[np.ndarray], np.ndarray]]
    """Gives the current policy."""
    robots: Callable[[np.ndarray | int], Robots]
    """Gives new robots to experiment on: one at each of some points, or so many nominal ones."""
    rng: np.random.Generator


@dataclass(frozen=True)
class Sampler(Identifiable, ABC):
    """Works in the unit cube of `Randomization.at`, so `randomize` is the widest that it can go."""

    @abstractmethod
    def begin(self, nominal: np.ndarray, rng: np.random.Generator) -> State:
        """Its first state, given the point of the nominal model."""

    @abstractmethod
    def draw(self, state: State, rng: np.random.Generator, size: int) -> np.ndarray:
        """Return (size, dimensions) points, and leave the state as it is."""

    @abstractmethod
    def adapt(self, state: State, lesson: Lesson) -> None:
        """Change the state, after a rollout."""


class Sampling:
    """A sampler at work on a batch of robots."""

    def __init__(
        self,
        sampler: Sampler,
        robots: Robots,
        randomize: Mapping[str, Distribution],
        rng: np.random.Generator,
        state: State,
    ) -> None:
        self._sampler, self._robots, self._randomize, self._rng = sampler, robots, randomize, rng
        nominal = robots.randomization.nominal_point()
        self.state = state or sampler.begin(nominal, rng)
        self._points = np.empty((robots.size, len(nominal)))
        self._ended: list[np.ndarray] = []
        robots.choose = self._choose

    def end_episode(self, robot: int, total: float) -> None:
        """Note the return of a robot's episode."""
        self._ended.append(np.append(self._points[robot], total))

    def adapt(
        self, progress: float, policy: Callable[[], Callable[[np.ndarray], np.ndarray]]
    ) -> None:
        """Teach the sampler the episodes that have ended since the last call."""
        ended, self._ended = np.reshape(self._ended, (-1, self._points.shape[1] + 1)), []
        lesson = Lesson(ended[:, :-1], ended[:, -1], progress, policy, self._new_robots, self._rng)
        self._sampler.adapt(self.state, lesson)

    def spread(self) -> list[float]:
        """For each parameter in turn, the quantiles `SPREAD` of what the sampler now draws."""
        points = self._sampler.draw(self.state, np.random.default_rng(0), 1000)
        ends = np.quantile(points, list(SPREAD.values()), axis=0)
        return self._robots.randomization.at(ends).T.ravel().tolist()

    def _choose(self, ids: np.ndarray) -> np.ndarray:
        self._points[ids] = points = self._sampler.draw(self.state, self._rng, len(ids))
        return points

    def _new_robots(self, points: np.ndarray | int) -> Robots:
        if isinstance(points, int):
            return self._robots.task.robots(points, self._rng, None)
        robots = self._robots.task.robots(len(points), self._rng, self._randomize)
        robots.choose = lambda ids: points[ids]
        return robots
