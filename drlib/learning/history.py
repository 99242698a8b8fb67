"""What a training keeps on its way: the learning curve, and checkpoints to choose from."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from drlib.learning.experiment import CHECKPOINTS, Experiment
from drlib.learning.policy import Policy
from drlib.learning.sampler import SPREAD
from drlib.learning.selection import Checkpoint

CURVE_POINTS = 100


def unsettled_steps(experiment: Experiment) -> int:
    """After all robots restart, only falls end for this long: a dip that is not real."""
    return experiment.domains["training"].horizon * experiment.ppo.n_envs


class History:
    """Grows by one rollout at a time."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.step, self.seconds = 0, 0.0
        self.checkpoints: list[Checkpoint] = []
        self.points: list[list[float]] = []
        """Each is a step, the totals of `RobotsVecEnv` since the last, and a sampler's spread."""
        self.pending = np.zeros((2, 4))
        """Those totals since the last point, and since the last checkpoint."""

    def add(self, step: int, totals: np.ndarray, policy: Callable[[], Policy]) -> bool:
        """Empty the totals of ended episodes into the curve. Return whether it has a new point."""
        new_point, new_checkpoint = (
            step * count // self.experiment.steps > self.step * count // self.experiment.steps
            for count in (CURVE_POINTS, CHECKPOINTS)
        )
        self.step = step
        self.pending += totals
        totals[:] = 0
        if new_point:
            self.points.append([step, *self.pending[0]])
            self.pending[0] = 0
        if new_checkpoint:
            episodes, returns, *_ = self.pending[1]
            mean_return = returns / episodes if episodes else -np.inf
            self.checkpoints.append(Checkpoint(step, policy(), mean_return))
            self.pending[1] = 0
        return new_point

    def curve(self, leg_steps: float) -> pd.DataFrame:
        """The points at which episodes had ended, with their mean return and length."""
        task, sampled = self.experiment.domains["training"], self.experiment.sampler
        drawn = task.randomization(self.experiment.randomize).names if sampled else []
        spread = [f"{name}:{end}" for name in drawn for end in SPREAD]
        curve = pd.DataFrame(
            self.points, columns=["step", "episodes", "return", "length", "diverged", *spread]
        )
        begun = curve["step"].shift(fill_value=0)
        skilled = (begun >= leg_steps) | bool(self.experiment.parent)
        biased = skilled & (begun % leg_steps < unsettled_steps(self.experiment))
        biased &= curve["diverged"] == 0
        curve = curve[(curve["episodes"] > 0) & ~biased]
        curve = curve.astype({"step": int, "episodes": int, "diverged": int})
        curve[["return", "length"]] = curve[["return", "length"]].div(curve["episodes"], axis=0)
        return curve.round({"return": 1, "length": 1}).round(4).reset_index(drop=True)
