"""Notebook 08's recipes for Go2, its further targets, and what it measures of each policy."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from drlib import checks
from drlib.learning.evaluation import evaluate
from drlib.learning.experiment import Experiment
from drlib.learning.run import Run
from drlib.methods.active_dr import ActiveDR
from drlib.methods.attribution import attribute
from drlib.methods.divergence import divergence
from drlib.randomization.distributions import Distribution, Uniform
from drlib.report.legged_study import RANDOMIZATIONS, mean_scores, simulators, transfer
from drlib.report.statistics import stack
from drlib.tasks.inspection import draw, parameters
from drlib.tasks.registry import changed
from drlib.tasks.task import Task

PHYSX, MATCHED, UNITREE = simulators("Go2").values()
DAMPED = changed(UNITREE, {"*.damping": 2.0})
"""The joint damping of MuJoCo Menagerie's Go2."""
BUMPS = 0.05

_PAPERS = RANDOMIZATIONS["DR"]
_ADDITIONS = {
    "noise": {"world.observation_noise": Uniform(0, 0.05)},
    "latency": {"world.latency": Uniform(0, 0.02)},
    "motors": {"*.motor_strength": Uniform(0.8, 1.2, shared=True)},
    "damping": {"*.damping": Uniform(0, 1, shared=True)},
}
_ALL = _PAPERS | {name: drawn for added in _ADDITIONS.values() for name, drawn in added.items()}
_WIDE: dict[str, Any] = {
    "randomize": _ALL | {"*.damping": Uniform(0, 2, shared=True)},
    "task": replace(PHYSX, terrain=BUMPS),
}
RECIPES: dict[str, dict[str, Any]] = {
    "friction": {"randomize": {"floor.friction": _PAPERS["floor.friction"]}},
    "mass": {"randomize": {"base.mass": _PAPERS["base.mass"]}},
    "pushes": {"randomize": {"base.push": _PAPERS["base.push"]}},
    "slippery": {"task": changed(PHYSX, {"floor.friction": 0.4})},
    **{name: {"randomize": _PAPERS | added} for name, added in _ADDITIONS.items()},
    "terrain": {"randomize": _PAPERS, "task": _WIDE["task"]},
    "wide": _WIDE,
    "active": _WIDE | {"sampler": ActiveDR()},
}
"""How each differs from the paper's training without DR."""
LEADERS = (*RANDOMIZATIONS, "wide", "active")
"""Those that conclusions rest on, which get the most seeds."""


def experiment(recipe: str, **settings: Any) -> Experiment:
    """The training of a recipe, or of one of the paper's two conditions."""
    checks.choice("A recipe", recipe, [*RANDOMIZATIONS, *RECIPES])
    if recipe in RANDOMIZATIONS:
        return transfer("Go2", recipe, **settings)
    return replace(transfer("Go2", "no DR", **settings), **RECIPES[recipe])


def hardships() -> dict[str, Task]:
    """Each addition alone, at the hard end of its own recipe's range, in both engines."""
    ends = {
        name: {p: drawn.low if name == "motors" else drawn.high for p, drawn in added.items()}
        for name, added in _ADDITIONS.items()
    }
    return {
        f"{name}, {engine}": task
        for engine, plain in {"PhysX": PHYSX, "MuJoCo": MATCHED}.items()
        for name, task in (
            {name: changed(plain, end) for name, end in ends.items()}
            | {"terrain": replace(plain, terrain=BUMPS)}
        ).items()
    }


def value_range(
    task: Task, parameter: str, randomize: Mapping[str, Distribution]
) -> tuple[float, float]:
    """The least and the most of a parameter that a randomized task has."""
    nominal = parameters(task)["nominal"][parameter]
    values = draw(task, randomize, 10_000).get(parameter, pd.Series([nominal]))
    return round(values.min(), 2), round(values.max(), 2)


def scores(run: Run, tasks: Mapping[str, Task], episodes: int) -> pd.DataFrame:
    """The mean scores in each task."""
    seed = run.experiment.seed
    played = {(name,): evaluate(run, task, episodes, seed) for name, task in tasks.items()}
    return mean_scores(stack(played, ["tested_on"]), ["tested_on"])


def losses(run: Run, tasks: Mapping[str, Task], episodes: int) -> pd.DataFrame:
    """The mean scores after each of `attribute`'s changes from the `source` to the `target`."""
    played = attribute(run, tasks["source"], tasks["target"], episodes, run.experiment.seed)
    return mean_scores(played, ["changed"])


def distances(run: Run, tasks: Mapping[str, Task], starts: int) -> pd.DataFrame:
    """How far each task parts from the first: the median over starts and legs, by kind of joint."""
    (_, source), *targets = tasks.items()
    seed = run.experiment.seed
    apart = stack(
        {(name,): divergence(run, source, task, starts, seed=seed) for name, task in targets},
        ["tested_on"],
    )
    apart["joint"] = apart["joint"].str.extract("(hip|thigh|calf)", expand=False).fillna("base")
    groups = apart.groupby(["tested_on", "surroundings", "joint", "time"], sort=False)
    return groups["position"].median().reset_index()
