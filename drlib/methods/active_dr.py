"""Active DR (Mehta et al., 2019): train most on the robots that differ most from the nominal."""

from dataclasses import dataclass, field

import numpy as np

from drlib import checks, limits
from drlib.learning.sampler import Lesson, Sampler, State

PROBES = 4
"""For each particle and update, in opposite pairs."""
NOISE, RATE, MAX_STEP = 0.5, 0.5, 0.2
"""In logits. In the middle of a range, the largest step is a twentieth of it."""


@dataclass(frozen=True, kw_only=True)
class ActiveDR(Sampler):
    """Particles climb a discriminator's belief that a robot is not nominal, and repel each other.

    A particle is a Gaussian over the logits of a point. The paper's is a network that proposes
    steps, which needs far more updates than a run on a CPU has.
    """

    particles: int = 10
    updates: int = 40
    """Evenly spaced over the training."""
    probe_steps: int = 100
    """An update plays five robots for each particle, for at most this many steps."""
    temperature: float = 1.0
    """In standard deviations of the particles' reward. Higher spreads them more evenly."""
    revision: int = field(default=2, repr=False, metadata={"unstated": 1})
    """Not a setting. It keeps runs whose particles moved by another rule from being reused."""

    def __post_init__(self) -> None:
        checks.store(
            self,
            particles=checks.count("particles", self.particles, 2, limits.ROBOTS // PROBES),
            updates=checks.count("updates", self.updates),
            probe_steps=checks.count("probe_steps", self.probe_steps),
            temperature=checks.positive("temperature", self.temperature),
        )

    def begin(self, nominal: np.ndarray, rng: np.random.Generator) -> State:
        # A Latin hypercube, so that a few particles cover each range.
        evenly = (np.arange(self.particles) + 0.5) / self.particles
        points = rng.permuted(np.tile(evenly, (len(nominal), 1)), axis=1).T
        return {"logits": np.log(points / (1 - points)), "updates": np.array(0)}

    def draw(self, state: State, rng: np.random.Generator, size: int) -> np.ndarray:
        return _points(rng.normal(rng.choice(state["logits"], size), NOISE))

    def adapt(self, state: State, lesson: Lesson) -> None:
        from drlib.methods.discriminator import strangeness  # It needs PyTorch.

        due = min(int(lesson.progress * (self.updates + 1)), self.updates)
        if due <= state["updates"]:
            return
        state["updates"], logits = np.array(due), state["logits"]
        half = lesson.rng.standard_normal((PROBES // 2, *logits.shape))
        noise = np.concatenate((half, -half))
        probes = lesson.robots(_points(logits + NOISE * noise).reshape(-1, logits.shape[1]))
        nominal = lesson.robots(self.particles)
        rewards = strangeness(lesson.policy(), probes, nominal, self.probe_steps, state, lesson.rng)
        rewards = (rewards - rewards.mean()) / (rewards.std() + 1e-9) / self.temperature
        gradients = (rewards.reshape(PROBES, -1, 1) * noise).mean(axis=0) / NOISE
        # The second term keeps the particles uniform where the reward is flat.
        direction = _stein_direction(logits, gradients + 1 - 2 * _points(logits))
        logits += np.clip(RATE * direction, -MAX_STEP, MAX_STEP)


def _points(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits))


def _stein_direction(particles: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """Each follows its neighbours' gradients, and is pushed away from them, by an RBF kernel.

    Each parameter has its own: under one for all, a few particles in many dimensions collapse.
    """
    offsets = particles[:, None] - particles
    pairs = offsets[np.triu_indices(len(particles), 1)]
    bandwidths = np.median(pairs**2, axis=0) / np.log(len(particles)) + 1e-12
    kernel = np.exp(-(offsets**2) / bandwidths)
    return (kernel * (gradients + 2 / bandwidths * offsets)).sum(axis=1) / kernel.sum(axis=1)
