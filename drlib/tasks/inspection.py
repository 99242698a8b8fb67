"""Tables of what a task offers to randomize, and of what a randomization draws."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import pandas as pd

from drlib import checks, limits
from drlib.randomization.distributions import Distribution
from drlib.randomization.parameters import all_parameters
from drlib.seeding import Stream, generator
from drlib.tasks.gym_task import simulation_of
from drlib.tasks.gymnasium_env import TaskEnv
from drlib.tasks.registry import find_task
from drlib.tasks.task import Task


def parameters(task: str | Task | gymnasium.Env[Any, Any]) -> pd.DataFrame:
    """A row for each parameter of a task or an environment: its nominal value and its unit."""
    if isinstance(task, gymnasium.Env) and not isinstance(task.unwrapped, TaskEnv):
        offered = all_parameters(simulation_of(task).model)
    else:
        task = find_task(task.get_wrapper_attr("task") if isinstance(task, gymnasium.Env) else task)
        constants = task.randomization(None).constants
        offered = [constants.get(p.name, p) for p in all_parameters(task.model()) if task.varies(p)]
    rows = [(parameter.name, parameter.nominal, parameter.unit) for parameter in offered]
    return pd.DataFrame(rows, columns=["parameter", "nominal", "unit"]).set_index("parameter")


def draw(
    task: str | Task, randomize: Mapping[str, Distribution], size: int = 1000, seed: int = 0
) -> pd.DataFrame:
    """What a randomization really draws, after truncation: a column for each parameter."""
    randomization = find_task(task).randomization(randomize)
    size = checks.count("size", size, 1, limits.DRAWS)
    values = randomization.draw(generator(seed, Stream.EVALUATION), size)
    return pd.DataFrame(values, columns=randomization.names)
