"""The legged paper's conditions, its simulators, and tables of how policies fare in them."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from drlib.learning.experiment import Experiment
from drlib.randomization.distributions import Distribution, Uniform
from drlib.report.statistics import MIN_SEEDS, difference
from drlib.tasks.legged_robots import CONTROL_PERIOD, ROBOTS
from drlib.tasks.walking import Walking
from drlib.tasks.walking_rewards import TERMS

RANDOMIZATIONS: dict[str, dict[str, Distribution]] = {
    "no DR": {},
    "DR": {
        "floor.friction": Uniform(0.5, 1.5),
        "base.mass": Uniform(0.9, 1.1, relative=True),
        "base.push": Uniform(0.0, 1.0),
    },
}
SIMULATORS = {
    "physx": "PhysX\n(as trained)",
    "mujoco_matched": "MuJoCo\n(matched)",
    "mujoco_unitree": "MuJoCo\n(Unitree's)",
}
MEASURES = {
    "return": "Return of an episode",
    "fall_rate": "Share of episodes with a fall",
    "velocity_error": "Velocity error (m/s)",
}
MAX_VELOCITY_ERROR = {"Go2": 0.15, "H1_2": 0.25}
MAX_FALL_RATE, MIN_CLEARANCE = 0.05, 0.03
_TERM_MEANINGS = {
    "alive": "1, in every step of an episode",
    "linear_tracking": "exp(−4 e²), for the planar velocity error e",
    "yaw_tracking": "exp(−4 e²), for the yaw rate error e",
    "velocity_error": "planar velocity error",
    "yaw_error": "absolute yaw rate error",
    "vertical_speed": "squared vertical speed of the base",
    "tilt_rate": "squared roll and pitch rates",
    "tilt": "squared sine of the base's tilt",
    "height": "squared error of the base's height",
    "torque": "squared joint torques",
    "joint_speed": "squared joint speeds",
    "joint_acceleration": "squared joint accelerations",
    "action_rate": "squared change of the action",
    "joint_limits": "angles beyond 90% of each joint's range",
    "pose": "squared angles from the default pose",
    "twist": "squared hip yaw angles",
    "collision": "number of limb shapes on the floor",
    "foot_slip": "squared speed of feet on the floor",
    "lift": "height of one diagonal pair of feet above the other",
    "high_feet": "squared foot heights above 9 cm",
    "stuck_feet": "number of feet down for over 0.5 s or up for over 0.4 s",
    "contact_in_phase": "number of feet whose contact matches the gait clock",
    "swing_height": "squared error of foot heights from an 8 cm arc",
    "swing_pose": "squared error of the knees from their swing angle",
    "foothold": "distance of a landing foot from the capture point",
}


def simulators(robot: Any, **settings: Any) -> dict[str, Walking]:
    """A robot's task in the simulator of training, and in the two targets."""
    return {
        "physx": Walking(robot=robot, **settings),
        "mujoco_matched": Walking(robot=robot, engine="mujoco", **settings),
        "mujoco_unitree": Walking(robot=robot, engine="mujoco", parameters="unitree", **settings),
    }


def transfer(robot: str, randomization: str, **settings: Any) -> Experiment:
    """Train in PhysX and score in all three simulators. Like the paper, keep the last policy."""
    tasks, randomize = simulators(robot), RANDOMIZATIONS[randomization]
    return Experiment(tasks["physx"], randomize, selection="last", target=tasks, **settings)


def physical_parameters(task: Walking) -> dict[str, float]:
    """The numbers in which the simulators' models differ."""
    model = task.model()
    foot = model.geom(task.body.feet[0][0])
    return {
        "timestep (ms)": 1000 * model.opt.timestep,
        "mass (kg)": model.body_mass.sum(),
        "foot friction": foot.friction[0],
        "armature (kg·m²)": model.dof_armature[6],
        "damping (N·m·s)": model.dof_damping[6],
        "friction loss (N·m)": model.dof_frictionloss[6],
    }


def mean_scores(episodes: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """A row for each group of episodes, with the mean of each measure."""
    named = episodes.rename(columns={"fell": "fall_rate"})
    means = named.groupby(list(by), sort=False)[[*MEASURES, "foot_clearance", "base_height"]].mean()
    return means.reset_index()


def list_reward_terms(robots: Sequence[str]) -> pd.DataFrame:
    """Return a row for each term of the robots' rewards: its meaning, and each robot's weight."""
    weights = pd.DataFrame({robot: ROBOTS[robot].rewards for robot in robots})
    table = weights.reindex([term for term in TERMS if term in weights.index])
    table = table.map(lambda weight: "" if pd.isna(weight) else f"{weight:g}")
    return table.assign(measures=[_TERM_MEANINGS[term] for term in table.index]).rename_axis("term")


def split_returns(episodes: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Return each group's mean return, the alive bonus in it, and the rest.

    `episodes` needs the columns `robot`, `return` and `length`.
    """
    weights = episodes["robot"].map(lambda robot: ROBOTS[robot].rewards["alive"])
    bonus = weights * CONTROL_PERIOD * episodes["length"]
    parts = episodes.assign(**{"alive bonus": bonus, "net return": episodes["return"] - bonus})
    return parts.groupby(list(by), sort=False)[["return", "alive bonus", "net return"]].mean()


def walks(robot: str, scores: Mapping[str, float]) -> bool:
    """Whether mean scores meet our definition of walking."""
    return bool(
        scores["fall_rate"] < MAX_FALL_RATE
        and scores["velocity_error"] < MAX_VELOCITY_ERROR[robot]
        and scores["foot_clearance"] >= MIN_CLEARANCE
    )


def effect_of_dr(scores: pd.DataFrame, by: list[str], measure: str) -> pd.DataFrame:
    """For each group of one-row-a-seed scores: DR minus no DR, Welch's interval, and a verdict."""
    rows = {}
    for group, members in scores.groupby(by, sort=False):
        plain, randomized = (
            members[measure][members["randomization"] == r] for r in RANDOMIZATIONS
        )
        effect, low, high = difference(randomized, plain)
        decided = (low > 0 or high < 0) and min(plain.count(), randomized.count()) >= MIN_SEEDS
        better = (effect > 0) == (measure == "return")
        verdict = "undecided" if not decided else "DR helps" if better else "DR hurts"
        rows[group] = (plain.mean(), randomized.mean(), effect, low, high, verdict)
    columns = [*RANDOMIZATIONS, "difference", "low", "high", "verdict"]
    index = pd.MultiIndex.from_tuples(list(rows), names=by)
    return pd.DataFrame(list(rows.values()), index, columns)
