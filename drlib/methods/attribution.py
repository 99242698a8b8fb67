"""Which difference between two tasks costs a policy its return."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from drlib.learning.evaluation import evaluate
from drlib.learning.loading import load_policy_for
from drlib.methods.divergence import check_same_robot
from drlib.randomization.parameters import all_parameters, find_parameters
from drlib.tasks.registry import find_task
from drlib.tasks.task import Task

Changes = dict[str, float]

_SAME_KIND = {"added_mass": "mass"} | dict.fromkeys(("com_x", "com_y", "com_z"), "centre of mass")


def attribute(
    policy: Any, source: str | Task, target: str | Task, episodes: int = 100, seed: int = 0
) -> pd.DataFrame:
    """Test a policy in the source with one kind of parameter at a time set to the target's.

    The result is `evaluate`'s, with a first column `changed`: `nothing`; the `engine`, if the
    source's is not MuJoCo, in which all that follows runs; each quantity that differs;
    `all parameters`; and `everything`, the target itself, which adds what has no name, such as the
    solver's settings. Every test starts from the same seed.
    """
    source, target = find_task(source), find_task(target)
    actor = load_policy_for(source, policy)
    check_same_robot(source, target)
    base = source.in_mujoco()
    before, after = _by_kind(_in_full(base)), _by_kind(_wanted(base, target))
    differing = sorted(kind for kind in before | after if before.get(kind) != after.get(kind))

    def with_target(kinds: list[str]) -> Task:
        parts = before | {kind: after.get(kind, {}) for kind in kinds}
        changes = {name: value for part in parts.values() for name, value in part.items()}
        return dataclasses.replace(base, changes=changes)

    tasks = {"nothing": source} | ({"engine": base} if base != source else {})
    tasks |= {kind: with_target([kind]) for kind in differing}
    tasks |= {"all parameters": with_target(differing), "everything": target}
    tables = {name: evaluate(actor, task, episodes, seed) for name, task in tasks.items()}
    return pd.concat(tables, names=["changed"]).reset_index("changed").reset_index(drop=True)


def _in_full(task: Task) -> Changes:
    """Its changes, without patterns."""
    zeroed = [name for name, value in task.changes.items() if value == 0]
    unchanged = dataclasses.replace(task, changes={}).model()
    groups = find_parameters(unchanged, task.changes, zeroed)
    return {p.name: task.changes[name] for name, group in groups.items() for p in group}


def _wanted(source: Task, target: Task) -> Changes:
    """The changes that give the source's own model the target's parameters."""
    ours, theirs = (
        {p.name: p for p in all_parameters(dataclasses.replace(task, changes={}).model())}
        for task in (source, target)
    )
    changed = _in_full(target)
    # The ground's friction is left to the parts that touch it.
    built_in = {
        name: parameter.nominal
        for name, parameter in theirs.items()
        if name in ours and not np.isclose(parameter.nominal, ours[name].nominal)
        if parameter.in_patterns or not name.endswith(".friction")
    }
    for name, value in changed.items():
        body = name.removesuffix(".added_mass")
        if f"{body}.mass" in built_in:  # A body takes only one of the two.
            changed[name] = value + built_in.pop(f"{body}.mass") - ours[f"{body}.mass"].nominal
        elif name.endswith(".friction") and not theirs[name].in_patterns:
            built_in = {n: v for n, v in built_in.items() if not n.endswith(".friction")}
    return built_in | changed


def _by_kind(changes: Changes) -> dict[str, Changes]:
    kinds: dict[str, Changes] = {}
    for name, value in changes.items():
        quantity = name.rpartition(".")[2]
        kinds.setdefault(_SAME_KIND.get(quantity, quantity), {})[name] = value
    return kinds
