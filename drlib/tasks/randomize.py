"""Randomizing a Gymnasium environment, for any learner."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, flatdim

from drlib.randomization.distributions import Distribution
from drlib.randomization.disturbances import Disturbances
from drlib.randomization.sampling import Randomization
from drlib.seeding import Stream, generator
from drlib.tasks.gym_task import simulation_of
from drlib.tasks.gymnasium_env import TaskEnv
from drlib.tasks.parameter_writer import ParameterWriter

_ONE = np.array([0])


class Randomize(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Draws new parameters at every reset of a MuJoCo environment, or of one of ours.

    `info["parameters"]` holds the draw, at the reset and at the episode's last step. The seed of a
    reset decides the draws from there on, and leaves the environment's own random numbers alone.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], randomize: Mapping[str, Distribution]) -> None:
        if not isinstance(env, gymnasium.Env):
            raise TypeError(
                f"Randomize wraps one environment, not {env!r}. For a vector of them, give"
                " gymnasium.make_vec wrappers=[lambda env: drlib.Randomize(env, ...)]."
            )
        gymnasium.utils.RecordConstructorArgs.__init__(self, randomize=randomize)
        super().__init__(env)
        inner: Any = env.unwrapped
        # A second wrapper would take the first one's draw for the nominal model.
        if _is_randomized(env):
            raise ValueError("This environment is already randomized. Wrap a new one, once.")
        self._drawn: dict[str, float] = {}
        self._is_ours, self._disturbed = isinstance(inner, TaskEnv), False
        if self._is_ours:
            inner.randomize(randomize)
            return
        self._randomization = Randomization(simulation_of(env).model, randomize)
        self._writer = ParameterWriter(inner, {}, self._randomization)
        self._disturbances = Disturbances(
            self._randomization, 1, flatdim(env.action_space), inner.dt
        )
        is_flat = isinstance(env.observation_space, Box) and len(env.observation_space.shape) == 1
        if self._disturbances.noise is not None and not is_flat:
            raise ValueError("Observation noise needs a flat Box. Wrap FlattenObservation first.")
        self._rng = np.random.default_rng()
        inner.distributions = randomize

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self._is_ours:
            observation, info = self.env.reset(seed=seed, options=options)
            self._drawn = info["parameters"]
            return observation, info
        if seed is not None:
            self._rng = generator(seed, Stream.WRAPPER)
        draws = self._randomization.draw(self._rng, 1)
        self._disturbances.restart(_ONE, draws)
        self._drawn = dict(zip(self._randomization.names, draws[0].tolist(), strict=True))
        self._disturbed = self._disturbances.active
        observation, info = self._writer.reset(self.env, draws, seed=seed, options=options)
        return self._blurred(observation), info | {"parameters": self._drawn}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if self._disturbed:
            self._disturbances.push([self._writer.simulation.data.qvel], self._rng)
            action = self._disturbances.apply_latency(np.asarray(action)[None])[0]
        observation, reward, terminated, truncated, info = self.env.step(action)
        if not self._is_ours:
            self._writer.check_first_step()
        if terminated or truncated:
            info = info | {"parameters": self._drawn}
        if self._disturbed:
            observation = self._blurred(observation)
        return observation, reward, terminated, truncated, info

    def _blurred(self, observation: Any) -> Any:
        if self._disturbances.noise is None:
            return observation
        noisy = self._disturbances.blur(observation[None], self._rng)[0]
        return noisy.astype(observation.dtype, copy=False)


def _is_randomized(env: gymnasium.Env[Any, Any]) -> bool:
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, Randomize):
            return True
        env = env.env
    return bool(getattr(env, "distributions", None))
