"""Playing test episodes."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from drlib import checks, limits
from drlib.learning.loading import Actor, load_policy, load_policy_for
from drlib.randomization.distributions import Distribution
from drlib.seeding import Stream, generator
from drlib.tasks.registry import find_task
from drlib.tasks.task import Robots, Step, Task
from drlib.tasks.walking import Part, Walking

MAX_ROBOTS = 256
"""Episodes played at once. More would only cost memory."""


def evaluate(
    policy: Any,
    task: str | Task,
    episodes: int = 100,
    seed: int = 0,
    randomize: Mapping[str, Distribution] | None = None,
    *,
    joints: Sequence[str] | None = None,
    layout: Sequence[Part] | None = None,
    vec_normalize: Any = None,
) -> pd.DataFrame:
    """Play episodes with a policy's deterministic actions, clipped to the action space.

    `policy` and `vec_normalize` are as for `load_policy`. For a walking policy from elsewhere,
    `joints` and `layout` state its conventions, as in `Walking`. The result has a row for each
    episode: return, length, fell, diverged, the task's own measures, and the draw of each
    randomized parameter.
    """
    task, episodes = find_task(task), checks.count("episodes", episodes, 1, limits.EPISODES)
    if joints is None and layout is None:
        actor = load_policy_for(task, policy, vec_normalize)
    elif isinstance(task, Walking):
        actor = load_policy(policy, vec_normalize)
        joints = task.joints if joints is None else joints
        layout = task.layout if layout is None else layout
        task = dataclasses.replace(task, joints=joints, layout=layout)
    else:
        raise ValueError("Only a walking task takes joints or a layout.")
    return play(actor, task, episodes, generator(seed, Stream.EVALUATION), randomize)


def play(
    actor: Actor,
    task: Task,
    episodes: int,
    rng: np.random.Generator,
    randomize: Mapping[str, Distribution] | None,
) -> pd.DataFrame:
    """Give each episode a robot of its own, so that short episodes are not favoured."""
    sizes = [min(MAX_ROBOTS, episodes - done) for done in range(0, episodes, MAX_ROBOTS)]
    tables = [_one_episode_each(actor, task.robots(size, rng, randomize)) for size in sizes]
    return pd.concat(tables, ignore_index=True)


class Move(NamedTuple):
    """A step of a batch. Only the rows of the robots that were `playing` mean anything."""

    playing: np.ndarray
    observations: np.ndarray
    actions: np.ndarray
    step: Step


def moves(actor: Actor, robots: Robots, observations: np.ndarray) -> Iterator[Move]:
    """Play each robot's episode to its end, from the observations of its reset."""
    space, playing = robots.task.spaces()[1], np.arange(robots.size)
    shape = (robots.size, *space.shape)
    if hasattr(actor, "check_action_space"):
        actor.check_action_space(space)
    if hasattr(actor, "reset"):
        actor.reset()
    with threadpool_limits(1):  # Threads only slow a policy's small products down.
        while len(playing):
            actions = np.asarray(actor(observations))
            if actions.shape != shape:
                raise ValueError(
                    f"For observations of shape {observations.shape} the policy must return actions"
                    f" of shape {shape}, not {actions.shape}."
                )
            if not np.isfinite(actions).all():
                raise ValueError("The policy returned an action that is NaN or infinite.")
            actions = actions.clip(space.low, space.high)
            step = robots.step(actions, playing)
            yield Move(playing, observations, actions, step)
            observations, playing = step.observations, playing[~step.done[playing]]


def _one_episode_each(actor: Actor, robots: Robots) -> pd.DataFrame:
    fell, observations = np.zeros(robots.size, dtype=bool), robots.reset()
    measures = robots.measures()
    for playing, _, _, step in moves(actor, robots, observations):
        fell[playing] = step.terminated[playing]
        ended = playing[step.done[playing]]
        for name, values in robots.measures().items() if len(ended) else ():
            measures[name][ended] = values[ended]
    outcome = {
        "return": robots.returns,
        "length": robots.lengths,
        "fell": fell & ~robots.diverged,
        "diverged": robots.diverged,
    }
    draws = dict(zip(robots.randomization.names, robots.draws.T, strict=True))
    return pd.DataFrame(outcome | measures | draws)
