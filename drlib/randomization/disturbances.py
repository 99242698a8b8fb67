"""The parameters that act at every step instead of in the model: pushes, latency and noise."""

import numpy as np

from drlib.randomization.quantities import Latency, ObservationNoise, Push
from drlib.randomization.sampling import Randomization

SECONDS_BETWEEN_PUSHES = 5.0
"""On average."""


class Disturbances:
    """For a batch of robots, with `actions` numbers in an action and `period` seconds a step."""

    def __init__(
        self, randomization: Randomization, robots: int, actions: int, period: float
    ) -> None:
        drawn = {p.name: p for p in randomization.parameters if not p.terms}
        parameters = randomization.constants | drawn
        self._sizes = {name: np.full((robots, 1), p.nominal) for name, p in parameters.items()}
        """Other attributes refer to these arrays and never to views, which a copy would detach."""
        self.active, self._period = bool(parameters), period
        self._columns = {name: randomization.names.index(name) for name in drawn}
        self._pushes = [
            (p.dofs, self._sizes[name], robot)
            for name, p in parameters.items()
            if isinstance(p, Push)
            for robot in range(robots)
        ]
        self._wait: int | None = None
        """Every step gives each of `_pushes` a turn. This many turns pass before one happens."""
        by_kind = {type(p): self._sizes[name] for name, p in parameters.items()}
        self._latency, self.noise = by_kind.get(Latency), by_kind.get(ObservationNoise)
        self._past = np.zeros((robots, 0, actions))
        """Each robot's latest actions, as a ring. The next goes in `_slot`."""
        self._slot = 0
        self._noises: list[np.ndarray] = []

    def restart(self, ids: np.ndarray, draws: np.ndarray) -> None:
        """Begin episodes with these draws. Until an action arrives, the motors get zeros."""
        for name, column in self._columns.items():
            self._sizes[name][ids, 0] = draws[:, column]
        # So that a seed decides them. Drawing the wait again changes no probability.
        self._wait, self._noises = None, []
        if self._latency is not None:
            steps = self._latency / self._period
            if (lacking := int(steps.max()) + 2 - self._past.shape[1]) > 0:
                self._past = np.insert(self._past, [self._slot] * lacking, 0.0, axis=1)
                slots = np.arange(self._past.shape[1])
                self._ages = (slots[:, None, None] - slots) % len(slots)
            self._past[ids] = 0.0
            self._shares = np.maximum(1 - np.abs(steps - self._ages), 0)

    def push(self, qvel: np.ndarray | list[np.ndarray], rng: np.random.Generator) -> None:
        """Shove the robots whose turn falls in the next step, in random level directions."""
        if not self._pushes:
            return
        chance = self._period / SECONDS_BETWEEN_PUSHES
        wait = rng.geometric(chance) - 1 if self._wait is None else self._wait
        while wait < len(self._pushes):
            dofs, speeds, robot = self._pushes[wait]
            direction = rng.standard_normal(len(dofs))
            qvel[robot][dofs] += speeds[robot] * direction / np.linalg.norm(direction)
            wait += rng.geometric(chance)
        self._wait = wait - len(self._pushes)

    def delay(self, actions: np.ndarray) -> np.ndarray:
        """Return the actions that `Robots.advance` was given, which already have the latency."""
        return actions

    def apply_latency(self, actions: np.ndarray) -> np.ndarray:
        """What reaches the motors in this step: two past actions, by how long each would act."""
        if self._latency is None:
            return actions
        slot, self._slot = self._slot, (self._slot + 1) % len(self._shares)
        self._past[:, slot] = actions
        return np.vecmat(self._shares[slot], self._past)

    def blur(
        self, observations: np.ndarray, rng: np.random.Generator, sensed: np.ndarray | None = None
    ) -> np.ndarray:
        """Add noise to every entry, or to those where `sensed` is true."""
        if self.noise is None:
            return observations
        if not self._noises:  # For few robots, a call costs more than its numbers.
            steps = 1 + 512 // observations.size
            scale = self.noise if sensed is None else self.noise * sensed
            self._noises = list(scale * rng.standard_normal((steps, *observations.shape)))
        return observations + self._noises.pop()
