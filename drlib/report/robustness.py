"""Stored policies on robots that they did not train on: a sweep, and sliders."""

import io
from collections.abc import Mapping
from dataclasses import dataclass

import ipywidgets
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from drlib.learning.evaluation import evaluate
from drlib.learning.run import Run
from drlib.randomization.distributions import Uniform
from drlib.report.hopper_drawing import draw_episode
from drlib.report.hopper_study import Problem
from drlib.tasks.registry import changed

SWEEP = np.linspace(-2, 2, 9)
"""In gaps, from the target's value."""
EXPLORED_EPISODES = 8


@dataclass(frozen=True)
class _Grid(Uniform):
    """Gives the robots of a batch evenly spaced values in turn, so that one batch is a sweep."""

    def sample(self, rng: np.random.Generator, size: int, minimum: float = -np.inf) -> np.ndarray:
        return np.resize(np.linspace(max(self.low, minimum), self.high, len(SWEEP)), size)


class Sweep:
    """The gap's first parameter, from two gaps below the target's value to two above."""

    def __init__(self, problem: Problem) -> None:
        (name, value), *_ = problem.gap.items()
        parameter = problem.target.randomization({name: Uniform(value, value)}).parameters[0]
        reach = SWEEP[-1] * abs(value - parameter.nominal)
        self._task, self._name = problem.target, parameter.name
        self._grid = _Grid(parameter.nominal - reach, parameter.nominal + reach)
        # An added mass reads better as the body's mass.
        self._offset = parameter.scale - parameter.nominal
        self.label = f"{parameter.name.replace('.added_mass', '.mass')} ({parameter.unit})"
        self.source, self.target = value + self._offset, parameter.nominal + self._offset

    def returns(self, run: Run, episodes: int) -> pd.DataFrame:
        """The mean `return` over so many episodes at each `value`."""
        played = evaluate(run, self._task, episodes * len(SWEEP), 0, {self._name: self._grid})
        values = (played[self._name] + self._offset).rename("value")
        return played.groupby(values)["return"].mean().reset_index()


class Explorer(ipywidgets.VBox):
    """A choice of policies and a slider for each mass, above the return and the gait."""

    def __init__(self, problem: Problem, runs: Mapping[tuple[str, int], Run]) -> None:
        self._problem, self._runs = problem, runs
        options = {f"{condition}, seed {seed}": (condition, seed) for condition, seed in runs}
        self.policy = ipywidgets.Dropdown(options=options, description="Trained on")
        self.sliders = {
            body: ipywidgets.FloatSlider(
                mass,
                min=min(mass, 0.2),
                max=3 * mass,
                step=0.01,
                description=f"{body} (kg)",
                continuous_update=False,
            )
            for body, mass in problem.masses["target"].items()
        }
        self.summary, self.picture = ipywidgets.Label(), ipywidgets.Image(format="png")
        controls = [self.policy, *self.sliders.values()]
        for control in controls:
            control.observe(self._play, "value")
        super().__init__([*controls, self.summary, self.picture])
        self._play()

    def __repr__(self) -> str:
        return "The sliders appear when this notebook runs in JupyterLab: ./run_all.sh --lab"

    def _play(self, change: object = None) -> None:
        nominal, run = self._problem.masses["target"], self._runs[self.policy.value]
        added = {f"{b}.added_mass": s.value - nominal[b] for b, s in self.sliders.items()}
        task = changed(self._problem.target, added)
        played = evaluate(run, task, EXPLORED_EPISODES)
        self.summary.value = (
            f"Mean return {played['return'].mean():.0f}, with {played['fell'].sum()} falls in"
            f" {len(played)} episodes. One episode:"
        )
        figure, png = Figure((9, 2.2)), io.BytesIO()
        draw_episode(figure.subplots(), run, task)
        figure.savefig(png, format="png", dpi=90)
        self.picture.value = png.getvalue()
