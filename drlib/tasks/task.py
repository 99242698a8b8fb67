"""A task, and the batch of robots that plays its episodes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import mujoco
import numpy as np
from gymnasium.spaces import Box

from drlib import checks
from drlib.engines.protocol import Engine
from drlib.identity import Identifiable
from drlib.randomization.distributions import Distribution
from drlib.randomization.disturbances import Disturbances
from drlib.randomization.quantities import Parameter
from drlib.randomization.sampling import Randomization, change_model
from drlib.sources import SourceReader, hash_model


class Mirror(NamedTuple):
    """Swaps left and right in vectors, along the last axis."""

    order: np.ndarray
    signs: np.ndarray

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return vectors[..., self.order] * self.signs

    def repeated(self, times: int) -> Mirror:
        """For so many vectors in a row."""
        starts = len(self.order) * np.arange(times)[:, None]
        return Mirror((starts + self.order).ravel(), np.tile(self.signs, times))


@dataclass(frozen=True)
class Task(Identifiable, ABC):
    """A robot and its job, as a comparable value."""

    changes: Mapping[str, float] = field(default_factory=dict, hash=False)
    """Fixed parameter values that set this domain apart. Randomization starts from them."""

    def __post_init__(self) -> None:
        if not isinstance(self.changes, Mapping):
            raise TypeError(f"changes must map parameter names to values, not {self.changes!r}.")
        changes = {name: checks.number(repr(name), value) for name, value in self.changes.items()}
        checks.store(self, changes=changes)
        if changes:
            self.model()

    def model(self) -> mujoco.MjModel:
        """The nominal model, with `changes`. It is shared: copy it before editing."""
        return _nominal_model(self, self.identity.digest)

    def describe_sources(self, reader: SourceReader) -> list[Any]:
        sources = super().describe_sources(reader)
        return [*sources, hash_model(self.load_model())] if sources else []

    def randomization(self, randomize: Mapping[str, Distribution] | None) -> Randomization:
        """Check distributions against this task, and bind them to its parameters."""
        randomization = Randomization(self.model(), randomize, self.changes)
        if fixed := [p.name for p in randomization.parameters if not self.varies(p)]:
            raise ValueError(f"This task's engine cannot randomize {', '.join(fixed)}. MuJoCo can.")
        return randomization

    def varies(self, parameter: Parameter) -> bool:
        """Whether its engine can give each robot a value of its own."""
        return True

    def controls(self, actions: np.ndarray) -> np.ndarray:
        """The inputs of the model's actuators for these actions."""
        return actions

    def in_mujoco(self) -> Task:
        """The same task on MuJoCo, which is always installed."""
        return self

    def get_conventions(self) -> dict[str, Any]:
        """Return JSON values that fix the meaning of observations and actions."""
        return {}

    def practice(self) -> tuple[float, ...]:
        """The numbers that make training episodes differ from test episodes."""
        return ()

    def mirrors(self) -> tuple[Mirror, Mirror]:
        """For observations, and for actions."""
        raise ValueError(
            f"{type(self).__name__} has no known left and right, so it cannot be symmetric."
        )

    @property
    @abstractmethod
    def horizon(self) -> int:
        """Steps after which an episode is cut off."""

    @property
    @abstractmethod
    def control_period(self) -> float:
        """Seconds a step."""

    @abstractmethod
    def load_model(self) -> mujoco.MjModel:
        """A new model, without `changes`."""

    @abstractmethod
    def spaces(self) -> tuple[Box, Box]:
        """One robot's observation space and action space."""

    @abstractmethod
    def robots(
        self, size: int, rng: np.random.Generator, randomize: Mapping[str, Distribution] | None
    ) -> Robots:
        """A batch of robots, to be reset before their first step."""


def check_conventions(expected: Mapping[str, Any], task: Task) -> None:
    """Raise if a policy with these conventions would misread the task's observations."""
    actual = task.get_conventions()
    for name in expected.keys() & actual.keys():
        if expected[name] != actual[name]:
            raise ValueError(
                f"The policy trains with {name}={expected[name]}, and this task has"
                f" {name}={actual[name]}. Give the task the policy's {name}."
            )


@lru_cache(maxsize=16)
def _nominal_model(task: Task, digest: str) -> mujoco.MjModel:
    """`digest` is part of the cache's key: equal tasks differ in it after an edit of a file."""
    model = task.load_model()
    change_model(model, task.changes)
    return model


class Step(NamedTuple):
    """What a step did, with a row for each robot."""

    observations: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    """The robot fell, or its simulation diverged."""
    done: np.ndarray
    """Terminated, or out of time."""


class Robots(ABC):
    """Robots that each play their own episodes, with parameters drawn anew for each."""

    def __init__(
        self,
        task: Task,
        engine: Engine,
        rng: np.random.Generator,
        randomize: Mapping[str, Distribution] | None,
    ) -> None:
        self.task, self.engine, self.rng = task, engine, rng
        self.size = len(engine.qpos)
        self.randomization = task.randomization(randomize)
        self.disturbances = Disturbances(
            self.randomization, self.size, task.spaces()[1].shape[0], task.control_period
        )
        self.commanded_actions = np.zeros((self.size, *task.spaces()[1].shape))
        """The actions of the current step, before latency."""
        self.sensed: np.ndarray | None = None
        """Which entries of an observation noise affects, if not all."""
        self.draws = np.zeros((self.size, len(self.randomization.names)))
        self.returns = np.zeros(self.size)
        self.lengths = np.zeros(self.size, dtype=int)
        self.diverged = np.zeros(self.size, dtype=bool)
        self.deadlines = np.full(self.size, task.horizon)
        """The length at which each robot's current episode is cut off."""
        self.steps_trained: int | None = None
        """Set by a learner that plays them, so that the task can adapt its practice."""
        self.choose: Callable[[np.ndarray], np.ndarray] | None = None
        """If set, it gives these robots' next points for `Randomization.at`, in place of chance."""

    def reset(self, ids: np.ndarray | None = None, draws: np.ndarray | None = None) -> np.ndarray:
        """Start new episodes for all robots, or for `ids`. Return every robot's observation.

        `draws`, of shape (len(ids), parameters), replace the sampled parameter values.
        """
        ids = np.arange(self.size) if ids is None else ids
        if draws is not None:
            self.draws[ids] = draws
        elif self.choose:
            self.draws[ids] = self.randomization.at(self.choose(ids))
        elif self.randomization.names:
            self.draws[ids] = self.randomization.draw(self.rng, len(ids))
        if self.disturbances.active:
            self.disturbances.restart(ids, self.draws[ids])
        self.reset_engine(ids)
        self.returns[ids], self.lengths[ids], self.diverged[ids] = 0.0, 0, False
        self.deadlines[ids] = self.task.horizon
        self.begin_episodes(ids)
        return self.disturbances.blur(self.observe(), self.rng, self.sensed)

    def reset_engine(self, ids: np.ndarray) -> None:
        """Give the simulations `ids` their `draws`, and the model's initial state."""
        if self.randomization.names:
            self.randomization.write(self.engine.field, ids, self.draws[ids])
            self.engine.refresh(ids)
        self.engine.reset(ids)

    def simulate_step(
        self, actions: np.ndarray, ids: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Pass actions through the latency and `advance`, with no push and no bookkeeping."""
        self.commanded_actions = actions
        return self.advance(self.disturbances.apply_latency(actions), ids)

    def step(self, actions: np.ndarray, ids: np.ndarray | None = None) -> Step:
        """Advance all robots, or only `ids`, in which case the other rows mean nothing."""
        if self.disturbances.active:
            self.disturbances.push(self.engine.qvel, self.rng)
        rewards, diverged = self.simulate_step(actions, ids)
        observations = self.observe()
        terminated = self.fallen(observations)
        if diverged is not None:
            rewards[diverged] = 0.0
            terminated |= diverged
            self.diverged |= diverged
        if ids is None:
            self.returns += rewards
            self.lengths += 1
        else:
            self.returns[ids] += rewards[ids]
            self.lengths[ids] += 1
        done = terminated | (self.lengths >= self.deadlines)
        observations = self.disturbances.blur(observations, self.rng, self.sensed)
        return Step(observations, rewards, terminated, done)

    def close(self) -> None:
        """Free the engine now, and make the batch unusable.

        SB3's model and callback hold it in a reference cycle, and Python's collector, which sees
        none of an engine's memory, would wait.
        """
        vars(self).clear()

    def drawn(self, robot: int) -> dict[str, float]:
        """The parameters of a robot's current episode."""
        return dict(zip(self.randomization.names, self.draws[robot].tolist(), strict=True))

    def set_state(self, qpos: np.ndarray, qvel: np.ndarray) -> None:
        """Put every robot in one state, or each in its row's."""
        self.engine.qpos[:], self.engine.qvel[:] = qpos, qvel

    def measures(self) -> dict[str, np.ndarray]:
        """What else the task reports of each robot's episode so far."""
        return {}

    @abstractmethod
    def begin_episodes(self, ids: np.ndarray) -> None:
        """Move robots from the model's initial state to the start of an episode."""

    @abstractmethod
    def advance(
        self, actions: np.ndarray, ids: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Step the engine. `actions` already have the latency. Return rewards, and who diverged."""

    @abstractmethod
    def fallen(self, observations: np.ndarray) -> np.ndarray:
        """A new mask of the robots that have fallen."""

    @abstractmethod
    def observe(self) -> np.ndarray:
        """A new (robots, observation size) array."""
