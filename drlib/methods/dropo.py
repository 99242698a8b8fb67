"""DROPO: the distribution of parameters under which a recorded log is most likely."""

from collections.abc import Mapping
from functools import cached_property

import cma
import numpy as np
from threadpoolctl import threadpool_limits

from drlib import checks, limits
from drlib.methods.recordings import Log, Transitions, read_transitions
from drlib.methods.replay import replay_actions
from drlib.randomization.distributions import Gaussian, Uniform
from drlib.randomization.families import Range
from drlib.seeding import Stream, generator
from drlib.tasks.registry import find_task
from drlib.tasks.task import Task

STD_RANGE = (1e-4, 0.25)
"""Searched, as shares of a parameter's range."""
MAX_UNEXPLAINED = 0.5
"""A fit's mean squared error, relative to that of assuming that velocities do not change."""
MAX_BIAS = 0.25
"""The same for the square of its mean error in any one velocity."""
MAX_GAIN_OUTSIDE = 5.0
"""In log-likelihood, from moving a fit past the end of its range."""
MEMORY_PROBE_STEPS = 10
MAX_BURN_IN_STEPS = 25
"""At an episode's start, in which a task with memory forgets the unknown steps before the log."""


def dropo(
    task: str | Task,
    log: Log,
    ranges: Mapping[str, Range],
    *,
    epsilon: float = 1e-3,
    transitions: int = 100,
    samples: int | None = None,
    evaluations: int = 1000,
    seed: int = 0,
    check_fit: bool = True,
) -> dict[str, Gaussian]:
    """Fit a Gaussian to each parameter, with its mean within a (low, high) range.

    Each of `transitions` steps, picked at random from the log, is replayed under `samples`
    dynamics (by default four a parameter). `epsilon` is the variance of what they cannot explain.
    CMA-ES tries up to `evaluations` distributions. The result is a `randomize` for `train`.
    With `check_fit`, a fit that does not explain the log is a ValueError.
    """
    task, ranges = find_task(task), _checked(ranges)
    size, rng = len(ranges), generator(seed, Stream.SEARCH)
    samples = checks.count("samples", samples or 4 * size, 2 * size, limits.ROBOTS)
    evaluations = checks.count("evaluations", evaluations, 1, limits.EPISODES)
    recorded = read_transitions(log, task)
    replay, order = _Replay(task, ranges, samples), rng.permutation(len(recorded.states))
    replay.select_transitions(recorded, checks.count("transitions", transitions), order)
    epsilon, (low, high) = checks.positive("epsilon", epsilon), np.array(list(ranges.values())).T

    # The same draws serve every candidate, so that the likelihood is smooth. They are adjusted to
    # have exactly no mean and unit covariance, which lets a few stand for many.
    normal = rng.standard_normal((samples, size))
    normal = np.linalg.qr(normal - normal.mean(axis=0))[0] * np.sqrt(samples - 1)

    def moments(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares = STD_RANGE[0] * (STD_RANGE[1] / STD_RANGE[0]) ** point[size:]
        return low + (high - low) * point[:size], (high - low) * shares

    def loss(point: np.ndarray) -> float:
        mean, std = moments(point)
        return -replay.log_likelihood(mean + std * normal, epsilon)

    options = {"bounds": [0, 1], "maxfevals": evaluations, "tolx": 1e-3, "tolfun": 0.01}
    quiet = {"verbose": -9, "seed": np.nan, "randn": lambda *shape: rng.standard_normal(shape)}
    start = np.repeat([0.5, 0.75], size)  # Wide, so that the likelihood has a slope everywhere.
    with threadpool_limits(1):
        search = cma.CMAEvolutionStrategy(start, 0.2, options | quiet).optimize(loss)
    means, stds = moments(search.result.xbest)
    if check_fit:
        _check_explained(replay, means, epsilon, task.model().nq)
        _check_within_ranges(replay, ranges, np.tile(means, (samples, 1)), epsilon)
    fits = zip(ranges, means, stds, strict=True)
    return {name: Gaussian(mean, std) for name, mean, std in fits}


def _checked(ranges: Mapping[str, Range]) -> dict[str, Range]:
    if not isinstance(ranges, Mapping) or not ranges:
        raise TypeError(f"ranges must map parameter names to (low, high), not {ranges!r}.")
    return {name: checks.ends(repr(name), ranges[name]) for name in sorted(ranges)}


class _Replay:
    """Recorded steps, in a batch of robots with a set of parameters each."""

    def __init__(self, task: Task, ranges: dict[str, Range], samples: int) -> None:
        randomize = {name: Uniform(*bounds) for name, bounds in ranges.items()}
        randomization = task.in_mujoco().randomization(randomize)
        if not all(map(task.varies, randomization.parameters)):
            task = task.in_mujoco()
        if randomization.names != list(ranges):
            raise ValueError(f"Name each parameter in full: {', '.join(randomization.names)}.")
        for parameter in randomization.parameters:
            if not parameter.terms:
                raise ValueError(f"{parameter.name!r} does not show in single steps of the model.")
            if ranges[parameter.name][0] < parameter.minimum:
                raise ValueError(f"{parameter.name!r} must be at least {parameter.minimum:.4g}.")
        self._minima = [parameter.minimum for parameter in randomization.parameters]
        self._center = np.mean(list(ranges.values()), axis=1)
        self._robots = task.robots(samples, np.random.default_rng(0), randomize)
        self._segments: list[tuple[Transitions, int]] = []
        """Steps that are replayed in a row, and how many of the first are not scored."""

    def select_transitions(self, recorded: Transitions, count: int, order: np.ndarray) -> None:
        """Take the first `count` of `order`, or consecutive ones if the task has memory."""
        if not self._has_memory(recorded.select_rows(order[:MEMORY_PROBE_STEPS])):
            self._segments = [(recorded.select_rows(order[:count]), 0)]
            return
        restarts = np.flatnonzero((recorded.states[1:] != recorded.next_states[:-1]).any(axis=1))
        for rows in np.split(np.arange(len(recorded.states)), restarts + 1):
            burn_in = min(MAX_BURN_IN_STEPS, len(rows) // 2)
            if count > 0:
                self._segments.append((recorded.select_rows(rows[: burn_in + count]), burn_in))
            count -= len(rows) - burn_in

    @cached_property
    def scored(self) -> Transitions:
        """The transitions that the likelihood covers."""
        parts = [segment.select_rows(slice(burn_in, None)) for segment, burn_in in self._segments]
        return Transitions(*map(np.concatenate, zip(*parts, strict=True)))

    def simulate_next_states(self, parameters: np.ndarray) -> np.ndarray:
        """Return the next states of `scored`, shape (transition_count, sample_count, nq + nv)."""
        reached = [self._replay_segment(s, parameters)[burn_in:] for s, burn_in in self._segments]
        return np.concatenate(reached)

    def log_likelihood(self, parameters: np.ndarray, epsilon: float) -> float:
        """Of the recorded next states, under a Gaussian fitted to the simulated ones."""
        reached = self.simulate_next_states(parameters)
        mean = reached.mean(axis=1)
        spread, errors = reached - mean[:, None], self.scored.next_states - mean
        covariance = spread.mT @ spread / (len(parameters) - 1) + epsilon * np.eye(mean.shape[1])
        distances = np.vecdot(errors, np.linalg.solve(covariance, errors[..., None])[..., 0])
        return -0.5 * float((distances + np.linalg.slogdet(covariance)[1]).sum())

    def _replay_segment(self, segment: Transitions, parameters: np.ndarray) -> np.ndarray:
        robots = self._robots
        robots.rng = np.random.default_rng(0)  # An environment's own noise is the same each time.
        states, actions = (np.broadcast_to(x, (robots.size, *x.shape)) for x in segment[:2])
        draws = np.maximum(parameters, self._minima)
        return np.nan_to_num(replay_actions(robots, states, actions, draws=draws).swapaxes(0, 1))

    def _has_memory(self, probe: Transitions) -> bool:
        """Whether steps depend on those before, as under latency or an actuator's dynamics."""
        forward = self._replay_segment(probe, self._center)
        backward = self._replay_segment(probe.select_rows(slice(None, None, -1)), self._center)[
            ::-1
        ]
        return not np.allclose(forward, backward, rtol=1e-5, atol=1e-5)


def _check_explained(replay: _Replay, means: np.ndarray, epsilon: float, nq: int) -> None:
    """Compare the best fit's error in each velocity with that velocity's change in a step."""
    states, _, next_states = replay.scored
    errors = (replay.simulate_next_states(means)[:, 0] - next_states)[:, nq:]
    changes = (next_states - states)[:, nq:]
    scales = (changes**2).mean(axis=0) + epsilon
    fractions, biases = (errors**2).mean(axis=0) / scales, errors.mean(axis=0) ** 2 / scales
    is_active = np.abs(np.vstack((errors, changes))).max(axis=0) > 1e-9
    unexplained = fractions[is_active].sum() / max(is_active.sum(), 1)
    if unexplained > MAX_UNEXPLAINED:
        cause = (
            f"its squared error is {unexplained:.0%} of a step's squared change in velocity, most"
            f" of all in qvel_{fractions.argmax()}, and the limit is {MAX_UNEXPLAINED:.0%}"
        )
    elif biases.max() > MAX_BIAS:
        index = biases.argmax()
        cause = f"its qvel_{index} is off by {errors[:, index].mean():+.3g} a step, on average"
    else:
        return
    raise ValueError(
        f"The best fit does not explain the log: {cause}. Check the log's units, frames, quaternion"
        " order (w, x, y, z), base height and the timing of its actions. Then give the task the"
        " robot's latency, or fit further parameters. For a noisy log, raise epsilon to the"
        " variance of its noise."
    )


def _check_within_ranges(
    replay: _Replay, ranges: dict[str, Range], samples: np.ndarray, epsilon: float
) -> None:
    """Raise if a range has cut the fit off. Each row of `samples` holds the fitted means."""
    for column, (name, (low, high)) in enumerate(ranges.items()):
        mean, width = samples[:, column].mean(), high - low
        if low + 0.01 * width < mean < high - 0.01 * width:
            continue
        shifted = samples.copy()
        shifted[:, column] += 0.05 * width * np.sign(mean - (low + high) / 2)
        gain = replay.log_likelihood(shifted, epsilon) - replay.log_likelihood(samples, epsilon)
        if gain > MAX_GAIN_OUTSIDE:
            raise ValueError(
                f"The best fit does not explain the log: {name!r} stops at {mean:.4g}, the end of"
                f" its range ({low:g}, {high:g}), and fits better beyond it. Widen that range."
            )
