"""A few numbers that change when a task's behaviour does."""

from functools import cache

import numpy as np

from drlib.tasks.task import Task

ROBOTS, STEPS = 4, 40
TOLERANCE = 1e-4
"""Far above the rounding differences between processors, far below any edit that matters."""


def fingerprint(task: Task) -> tuple[float, ...]:
    """Play fixed actions, from gentle to wild. Sum up the observations, rewards and falls."""
    return compute_fingerprint(task, task.identity.digest)


@cache
def compute_fingerprint(task: Task, digest: str) -> tuple[float, ...]:
    """`digest` is part of the cache's key: equal tasks differ in it after an edit of a file."""
    # Always on MuJoCo, so that runs trained in PhysX open where it is not installed.
    robots = task.in_mujoco().robots(ROBOTS, np.random.default_rng(0), None)
    robots.reset()
    width = task.spaces()[1].shape[0]
    phases = np.arange(ROBOTS * width).reshape(ROBOTS, width)
    sizes = np.geomspace(0.1, 1.0, ROBOTS)[:, None]
    steps = [robots.step(sizes * np.sin(phases + t / 10)) for t in range(STEPS)]
    observations, rewards, terminated, _ = map(np.array, zip(*steps, strict=True))
    parts = [observations.mean(axis=(0, 1)), rewards.sum(axis=0), terminated.sum(axis=0)]
    return tuple(np.round([*np.concatenate(parts), task.horizon, *task.practice()], 6).tolist())


def behaves_as(task: Task, stored: list[float]) -> bool:
    """Whether a task still does what it did when `stored` was taken."""
    current = fingerprint(task)
    return len(stored) == len(current) and np.abs(np.subtract(stored, current)).max() <= TOLERANCE
