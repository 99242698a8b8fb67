"""Logs of a robot's states and actions: recording one in simulation, and reading a real one."""

import os
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np
import pandas as pd

from drlib import checks, limits
from drlib.learning.evaluation import moves
from drlib.learning.loading import load_policy_for
from drlib.methods.replay import read_states
from drlib.seeding import Stream, generator
from drlib.tasks.registry import find_task
from drlib.tasks.task import Task

type Log = pd.DataFrame | Mapping[str, Any] | str | os.PathLike[str]

MIN_JUMP = 0.1
"""In m or rad. Less is taken for noise."""
MIN_CORRELATION, SLOPE_RANGE = 0.7, (0.7, 1.35)
"""Of steps with velocities. Gymnasium's robots under random actions have slopes up to 1.15."""


class Transitions(NamedTuple):
    """A row for each step. A state is MuJoCo's qpos, then its qvel."""

    states: np.ndarray
    actions: np.ndarray
    next_states: np.ndarray

    def select_rows(self, rows: np.ndarray | slice) -> Transitions:
        return Transitions(*(part[rows] for part in self))


def record(policy: Any, task: str | Task, steps: int = 1000, seed: int = 0) -> pd.DataFrame:
    """Play a policy, and return a log of `steps` rows: episode, qpos_0…, qvel_0…, action_0…."""
    task, steps = find_task(task), checks.count("steps", steps, 1, limits.DRAWS)
    actor, robots = (
        load_policy_for(task, policy),
        task.robots(1, generator(seed, Stream.RECORDING), None),
    )
    rows: list[np.ndarray] = []
    episodes: list[int] = []
    while len(rows) < steps:
        episode, observations = episodes[-1] + 1 if episodes else 0, robots.reset()
        state = read_states(robots)[0]
        for move in islice(moves(actor, robots, observations), steps - len(rows)):
            rows.append(np.append(state, move.actions[0]))
            episodes.append(episode)
            state = read_states(robots)[0]
    columns = [column for names in _columns(task).values() for column in names]
    return pd.DataFrame(rows, columns=columns).assign(episode=episodes)[["episode", *columns]]


def read_transitions(log: Log, task: Task) -> Transitions:
    """Check a log against a task. Each row and the next of the same episode make a transition."""
    columns = _columns(task)
    table = (
        log.rename(columns=lambda n: str(n).strip())
        if isinstance(log, pd.DataFrame)
        else _as_table(log, columns)
    )
    needed = [column for names in columns.values() for column in names]
    sizes = ", ".join(f"{names[0]} to {names[-1]}" for names in columns.values())
    if missing := [name for name in needed if name not in table]:
        raise ValueError(f"The log has no column {', '.join(missing)}. It needs {sizes}.")
    if extra := [f"{n}_{len(c)}" for n, c in columns.items() if f"{n}_{len(c)}" in table]:
        raise ValueError(f"The log's column {extra[0]} is too many for this robot: it has {sizes}.")
    if twice := table.columns[table.columns.duplicated()].intersection(needed).tolist():
        raise ValueError(f"The log has the column {twice[0]} twice.")
    values = table[needed].apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    episodes = table["episode"] if "episode" in table else pd.Series(np.zeros(len(table)))
    for row, column in np.argwhere(np.column_stack((~np.isfinite(values), episodes.isna())))[:1]:
        name = [*needed, "episode"][column]
        raise ValueError(
            f"The log's {name} in row {row} (from 0) is {table[name].iloc[row]}, not a number."
        )
    labels = episodes.to_numpy()
    rows = np.flatnonzero(labels[:-1] == labels[1:])
    if not len(rows):
        raise ValueError("The log has no two consecutive rows of one episode.")
    states, actions = np.hsplit(values, [-len(columns["action"])])
    _check_continuous(task, states, rows)
    return Transitions(states[rows], actions[rows], states[rows + 1])


def _check_continuous(task: Task, states: np.ndarray, rows: np.ndarray) -> None:
    """One unmarked restart would outweigh every true transition in a fit."""
    model = task.model()
    qpos, qvel = (np.ascontiguousarray(part) for part in np.hsplit(states, [model.nq]))
    moved = np.empty((len(rows), model.nv))
    for row, distance in zip(rows, moved, strict=True):
        mujoco.mj_differentiatePos(model, distance, 1.0, qpos[row], qpos[row + 1])
    plausible = 3 * task.control_period * np.abs(qvel).max(axis=0) + MIN_JUMP
    for index, dof in np.argwhere(np.abs(moved) > plausible)[:1]:
        raise ValueError(
            f"After row {rows[index]} the log moves by {moved[index, dof]:.3g} along qvel_{dof},"
            f" too far for a step of {task.control_period:g} s. If the recording restarts there,"
            " mark it in `episode`. Otherwise check the units and the rate."
        )
    _check_velocities(moved, task.control_period * (qvel[rows] + qvel[rows + 1]) / 2, task)


def _check_velocities(moved: np.ndarray, expected: np.ndarray, task: Task) -> None:
    """Regress each coordinate's steps on those that its velocities predict."""
    products = (moved * expected).sum(axis=0)
    moved_norms, expected_norms = np.linalg.norm(moved, axis=0), np.linalg.norm(expected, axis=0)
    is_correlated = np.abs(products) > MIN_CORRELATION * moved_norms * expected_norms
    if not is_correlated.any():
        return
    slope = np.median(products[is_correlated] / expected_norms[is_correlated] ** 2)
    if not SLOPE_RANGE[0] < slope < SLOPE_RANGE[1]:
        raise ValueError(
            f"The log's positions and velocities disagree: from row to row it moves {slope:.2f}"
            f" times as far as its velocities imply in {task.control_period:g} s. It needs a row"
            " for every control step, oldest first, in MuJoCo's units."
        )


def _columns(task: Task) -> dict[str, list[str]]:
    model = task.model()
    widths = {"qpos": model.nq, "qvel": model.nv, "action": task.spaces()[1].shape[0]}
    return {name: [f"{name}_{n}" for n in range(width)] for name, width in widths.items()}


def _as_table(log: Any, columns: dict[str, list[str]]) -> pd.DataFrame:
    if isinstance(log, str | os.PathLike) and Path(log).suffix.lower() == ".npz":
        with np.load(Path(log).expanduser()) as arrays:
            log = dict(arrays)
    if not isinstance(log, Mapping):
        raise TypeError(f"A log is a DataFrame, arrays by name or an .npz file, not {log!r}.")
    if missing := [name for name in columns if name not in log]:
        raise ValueError(f"The log has no array {', '.join(missing)}. It has: {', '.join(log)}.")
    steps = len(np.atleast_1d(log["qpos"]))
    shapes = {name: (steps, len(names)) for name, names in columns.items()} | {"episode": (steps,)}
    for name, shape in shapes.items():
        if name in log and np.shape(log[name]) != shape:
            raise ValueError(
                f"The log's {name} must have shape {shape}, not {np.shape(log[name])}."
            )
    parts = [pd.DataFrame(np.asarray(log[name]), columns=names) for name, names in columns.items()]
    return pd.concat(parts, axis=1).assign(episode=np.asarray(log.get("episode", 0)))
