"""Where two simulators part: the same actions from the same states, in both."""

import math
from typing import Any

import mujoco
import numpy as np
import pandas as pd

from drlib import checks, limits
from drlib.learning.evaluation import moves
from drlib.learning.loading import load_policy_for
from drlib.methods.replay import read_states, replay_actions
from drlib.randomization.quantities import Latency
from drlib.seeding import Stream, generator
from drlib.tasks.registry import find_task
from drlib.tasks.task import Task, check_conventions

STARTS_AN_EPISODE = 10
CLEAR = 2.0
"""The metres that a lifted robot is still above its place at the end of its fall."""
_Joint = mujoco.mjtJoint


def divergence(
    policy: Any,
    source: str | Task,
    target: str | Task,
    starts: int = 100,
    steps: int = 10,
    seed: int = 0,
) -> pd.DataFrame:
    """Replay `steps` of a policy's actions in both tasks, from states that it meets in the source.

    Each replay is made `on the ground`, and `in the air`, where only the body and its motors can
    differ. The result has a row for each of these `surroundings`, `start`, `time` in s and `joint`:
    how far apart the two tasks' `position` and `velocity` are. For a free joint they are linear.
    """
    source, target = find_task(source), find_task(target)
    starts = checks.count("starts", starts, 1, limits.ROBOTS)
    steps = checks.count("steps", steps, 1, source.horizon)
    check_same_robot(source, target)
    model, period = source.model(), source.control_period
    rng, lead = generator(seed, Stream.RECORDING), math.ceil(Latency.maximum / period)
    states, actions = _record(policy, source, starts, steps, lead, rng)
    qpos, qvel = np.hsplit(states, [model.nq])
    surroundings = {"on the ground": qpos}
    if (up := _upward(model)).any():
        fall = np.linalg.norm(model.opt.gravity) * (steps * period) ** 2
        surroundings["in the air"] = qpos + (CLEAR + fall) * up
    distances = []
    for positions in surroundings.values():
        initial_states = np.hstack((positions, qvel))
        first, second = (
            replay_actions(
                task, initial_states, actions[:, lead:], previous_actions=actions[:, :lead]
            )
            for task in (source, target)
        )
        distances.append(_distances(model, first, second))
    levels = {
        "surroundings": list(surroundings),
        "start": range(starts),
        "time": np.round(period * np.arange(1, steps + 1), 9),
        "joint": [model.joint(joint).name or f"joint_{joint}" for joint in range(model.njnt)],
    }
    index = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
    return pd.DataFrame(
        np.reshape(distances, (-1, 2)), index, ["position", "velocity"]
    ).reset_index()


def check_same_robot(source: Task, target: Task) -> None:
    """Whether states and actions mean the same in both."""

    def conventions(task: Task) -> tuple[Any, ...]:
        model = task.model()
        joints = model.jnt_type.tolist(), model.actuator_trnid.tolist()
        return task.spaces(), task.control_period, joints

    if conventions(source) != conventions(target):
        raise ValueError(
            "The source and the target must have the same joints, observations, actions and rate."
        )
    check_conventions(source.get_conventions(), target)


def _record(
    policy: Any, task: Task, starts: int, steps: int, lead: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Random states of its episodes, each with `lead` actions before it and `steps` from it on."""
    robots = task.robots(math.ceil(starts / STARTS_AN_EPISODE), rng, None)
    played, states = (
        moves(load_policy_for(task, policy), robots, robots.reset()),
        [read_states(robots)],
    )
    actions = [np.zeros((robots.size, *task.spaces()[1].shape))] * lead
    for move in played:
        states.append(read_states(robots))
        actions.append(move.actions.copy())
    possible = np.argwhere(np.arange(len(states))[:, None] + steps <= robots.lengths)
    if not len(possible):
        raise ValueError(f"In the source, the policy's episodes are shorter than {steps} steps.")
    times, who = rng.choice(possible, starts, replace=len(possible) < starts).T
    indices = times[:, None] + np.arange(lead + steps)
    return np.array(states)[times, who], np.array(actions)[indices, who[:, None]]


def _distances(model: mujoco.MjModel, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each joint, those of the positions and of the velocities: (..., joints, 2)."""
    nq, velocities = model.nq, (second - first)[..., model.nq :]
    positions = np.empty_like(velocities)
    for at in np.ndindex(first.shape[:-1]):
        mujoco.mj_differentiatePos(model, positions[at], 1.0, first[at][:nq], second[at][:nq])
    linear = np.arange(model.nv) - model.jnt_dofadr[model.dof_jntid] < 3
    squares = np.stack((positions, velocities), axis=-1) ** 2 * linear[:, None]
    return np.sqrt(np.add.reduceat(squares, model.jnt_dofadr, axis=-2))


def _upward(model: mujoco.MjModel) -> np.ndarray:
    """The change of qpos that lifts the robot by 1 m. It is zero for one that is bolted down."""
    up = np.zeros(model.nq)
    for joint in np.flatnonzero(model.body_parentid[model.jnt_bodyid] == 0):
        if model.jnt_type[joint] == _Joint.mjJNT_FREE:
            up[model.jnt_qposadr[joint] + 2] = 1
        elif model.jnt_type[joint] == _Joint.mjJNT_SLIDE and not model.jnt_limited[joint]:
            up[model.jnt_qposadr[joint]] = model.jnt_axis[joint, 2] == 1
    return up
