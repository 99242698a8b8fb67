"""Stored walking policies, simulated afresh: footfalls, pictures, and recovery from pushes."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple, cast

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from threadpoolctl import threadpool_limits

from drlib.learning.run import Run
from drlib.seeding import Stream, generator
from drlib.tasks.camera import Camera
from drlib.tasks.walkers import Walkers
from drlib.tasks.walking import Walking

SETTLE, RECOVER = 2.0, 3.0
"""Seconds of walking before a push, and after it."""
PUSHES = 8
"""Of each size: from the left and the right in turn, 0.1 s apart, so at all parts of a stride."""


class Episode(NamedTuple):
    """Arrays with a row for each step."""

    task: Walking
    qpos: np.ndarray
    contacts: np.ndarray


def record(run: Run, task: Walking, seconds: float) -> Episode:
    """The start of the test episode with seed 0. It goes on after a fall."""
    robots = cast(Walkers, task.robots(1, generator(0, Stream.EVALUATION), None))
    policy, observations, qpos, contacts = run.require_policy(), robots.reset(), [], []
    policy.reset()
    for _ in range(round(seconds / task.control_period)):
        observations = robots.step(policy(observations)).observations
        qpos.append(robots.engine.qpos[0].copy())
        contacts.append(robots.gait.contacts[0])
    return Episode(task, np.array(qpos), np.array(contacts))


def gait_diagram(ax: Axes, episode: Episode, colour: str) -> None:
    """A bar while a foot is on the floor."""
    period, feet = episode.task.control_period, episode.task.body.feet
    for row, touching in enumerate(episode.contacts.T):
        starts, ends = np.flatnonzero(np.diff(touching, prepend=0, append=0)).reshape(-1, 2).T
        bars = list(zip(period * starts, period * (ends - starts), strict=True))
        ax.broken_barh(bars, (row - 0.35, 0.7), color=colour, linewidth=0)
    ax.set_yticks(range(len(feet)), [geoms[0].split("_")[0] for geoms in feet])
    ax.set(ylim=(len(feet) - 0.5, -0.5), xlabel="Time (s)", ylabel="Foot")
    ax.grid(False)


def film(episode: Episode, every: int) -> list[np.ndarray]:
    """A picture every so many steps. Raises `NoOpenGL` where nothing can render."""
    with closing(Camera(episode.task, 240, 200)) as camera:
        return [camera.picture(qpos) for qpos in episode.qpos[::every]]


def contact_sheet(films: Mapping[str, list[np.ndarray]], seconds_a_frame: float) -> None:
    """A figure with six evenly spaced frames of each film."""
    _, axes = plt.subplots(len(films), 6, figsize=(11, 0.3 + 1.55 * len(films)), squeeze=False)
    for row, (name, frames) in zip(axes, films.items(), strict=True):
        for ax, index in zip(row, np.linspace(0, len(frames) - 1, 6, dtype=int), strict=True):
            ax.imshow(frames[index])
            ax.set(xticks=[], yticks=[], frame_on=False, ylabel=name)
            ax.set_xlabel(f"{index * seconds_a_frame:.1f} s")
            ax.label_outer()


@threadpool_limits.wrap(1, "blas")
def push_recovery(
    run: Run, task: Walking, speeds: Sequence[float], push_count: int = PUSHES
) -> pd.DataFrame:
    """For each size of sideways push in m/s, the share of robots that do not fall."""
    sizes, turns = np.repeat(speeds, push_count), np.tile(np.arange(push_count), len(speeds))
    moments = np.round((SETTLE + 0.1 * turns) / task.control_period)
    ends = moments + round(RECOVER / task.control_period)
    robots = cast(Walkers, task.robots(len(sizes), generator(0, Stream.EVALUATION), None))
    policy, observations = run.require_policy(), robots.reset()
    policy.reset()
    standing = np.ones(len(sizes), dtype=bool)
    for step in range(int(ends.max())):
        playing = np.flatnonzero(standing & (step < ends))
        if not len(playing):
            break
        leftward = sizes * (-1) ** turns * (moments == step)
        robots.engine.qvel[:, 0] -= leftward * np.sin(robots.gait.heading)
        robots.engine.qvel[:, 1] += leftward * np.cos(robots.gait.heading)
        observations, _, fell, _ = robots.step(policy(observations), playing)
        standing[playing] = ~fell[playing]
    return pd.DataFrame(
        {"push": speeds, "stayed_up": standing.reshape(-1, push_count).mean(axis=1)}
    )


def measure_push_recovery(
    run: Run, domains: Mapping[str, Any], size: int, speeds: Sequence[float]
) -> pd.DataFrame:
    """`push_recovery` in the one task of `domains`, as an `Examination` that the store keeps."""
    (task,) = domains.values()
    return push_recovery(run, task, speeds, size)
