"""Tasks by id: ours, and any other that Gymnasium knows."""

import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import Any

import gymnasium

from drlib import checks
from drlib.identity import reload
from drlib.tasks.gym_task import GymTask
from drlib.tasks.hopper import Hopper
from drlib.tasks.task import Task
from drlib.tasks.walking import Walking

# Made on request, since checking a task's changes loads its model.
_TASKS: dict[str, Any] = {
    "drlib/HopperSource-v0": partial(Hopper, {"torso.added_mass": -1.0}),
    "drlib/HopperTarget-v0": partial(Hopper),
    "drlib/Go2-PhysX-v0": partial(Walking, robot="Go2"),
    "drlib/Go2-MuJoCo-v0": partial(Walking, robot="Go2", engine="mujoco", parameters="unitree"),
    "drlib/H1_2-PhysX-v0": partial(Walking, robot="H1_2"),
    "drlib/H1_2-MuJoCo-v0": partial(Walking, robot="H1_2", engine="mujoco", parameters="unitree"),
}


def find_task(task: str | Task) -> Task:
    """Return the task with this id, or the task itself, as its code and files are now."""
    if isinstance(task, Task):
        return reload(task)
    if not isinstance(task, str):
        raise TypeError(f"A task is an id, such as 'Walker2d-v5', or a task object, not {task!r}.")
    if not task.startswith("drlib/"):
        return GymTask(id=task)
    checks.choice("The task", task, _TASKS)
    return _TASKS[task]()


def changed(task: str | Task, changes: Mapping[str, float]) -> Task:
    """The same task with these fixed parameter values, which is how a gap is defined."""
    task = find_task(task)
    return dataclasses.replace(task, changes={**task.changes, **changes})


def register_environments() -> None:
    """Make every task available through `gymnasium.make`."""
    for name, make in _TASKS.items():
        gymnasium.register(
            name,
            "drlib.tasks.gymnasium_env:TaskEnv",
            max_episode_steps=make.func.horizon,
            kwargs={"task": name},
        )
