"""The experiments that the claims are judged on, from protocol.toml alone.

The notebooks show the same experiments in cells that a reader may edit and save. Nothing here
reads a notebook, so such an edit changes no verdict. A test keeps the two equal.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from drlib.learning.settings import PPOSettings
from drlib.methods.bayrn import BayRn
from drlib.randomization.families import Family, Gaussians, Uniforms
from drlib.report import legged_study
from drlib.report.hopper_study import Problem
from drlib.report.protocol import report_values
from drlib.report.settling import Settled
from drlib.runs.parallel import Job

Jobs = dict[tuple[str, int], Job]
"""By (condition, seed)."""


def make_registered_jobs(root: Path, overrides: Mapping[str, Any]) -> Jobs:
    """Return the jobs of notebooks 1 to 6 that claims rest on, with other values of parameters."""

    def read_values(notebook: str) -> dict[str, Any]:
        return report_values(root, notebook, overrides.get("quick", False)) | dict(overrides)

    return (
        _make_udr_jobs(read_values("03_udr"))
        | _make_constant_rate_jobs(read_values("02_tuning_heatmap"))
        | _make_search_jobs("uniform", read_values("04_bayrn_uniform"))
        | _make_search_jobs("Gaussian", read_values("05_bayrn_gaussian"))
        | _make_legged_jobs(read_values("06_legged_transfer"))
    )


def _make_problem(values: dict[str, Any]) -> Problem:
    bodies = values.get("bodies", ())
    return Problem(values["task"], values["gap"], bodies, values["steps"], values["episodes"])


def _make_udr_jobs(values: dict[str, Any]) -> Jobs:
    problem = _make_problem(values)
    ppo = PPOSettings(gamma=values["gamma"], learning_rate=values["learning_rate"])
    conditions = {f"p = {p:g}": problem.within_share(p) for p in values["p"]}
    conditions |= {f"Δm = {dm:g}": problem.within_kg(dm) for dm in values["dm"]}
    jobs: Jobs = {**problem.bounds(values["seeds"], ppo=ppo)}
    for condition, randomize in conditions.items():
        for seed in range(values["seeds"]):
            jobs[condition, seed] = problem.transfer(randomize, seed=seed, ppo=ppo)
    return jobs


def _make_constant_rate_jobs(values: dict[str, Any]) -> Jobs:
    problem, ppo = _make_problem(values), PPOSettings(learning_rate=3e-4)
    seeds = range(values["seeds"] + values["repeats"])
    return {("3e-4", s): problem.transfer(ppo=ppo, seed=s, keep_policy=False) for s in seeds}


def _make_search_jobs(variant: str, values: dict[str, Any]) -> Jobs:
    problem = _make_problem(values)
    space: dict[str, Family] = {}
    for body, mass in problem.masses["source"][problem.bodies].items():
        if variant == "uniform":
            space[f"{body}.added_mass"] = Uniforms(0, values["dm_range"])
        else:
            low, high = values["mean_range"]
            space[f"{body}.added_mass"] = Gaussians(
                (low - mass, high - mass), values["variance_range"]
            )
    names = ("initial_trials", "trials", "acquisition", "proposals", "success", "retrain_seeds")
    settings = {name: values[name] for name in names}
    return {
        (variant, seed): BayRn(problem.transfer(seed=seed, keep_policy=False), space, **settings)
        for seed in range(values["seeds"])
    }


def _make_legged_jobs(values: dict[str, Any]) -> Jobs:
    h1_2_steps = round(values["h1_2_factor"] * values["steps"])
    settling_steps = round(values["h1_2_settling"] * h1_2_steps)
    budgets: dict[str, dict[str, Any]] = {
        "Go2": {"steps": values["steps"]},
        "H1_2": {"steps": h1_2_steps, "interim": (0.1, 0.15, 0.2, 0.3, 0.5)},
    }
    jobs: Jobs = {}
    for robot in values["robots"]:
        for name in legged_study.RANDOMIZATIONS:
            for seed in range(values["seeds"]):
                settings = {"seed": seed, "episodes": values["episodes"], **budgets[robot]}
                job = legged_study.transfer(robot, name, **settings)
                settles = robot == "H1_2" and settling_steps
                jobs[f"{robot}, {name}", seed] = Settled(job, settling_steps) if settles else job
    return jobs
