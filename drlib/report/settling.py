"""H1_2's second stage of training, in which the updates shrink until the policy settles."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from drlib.learning.experiment import Experiment
from drlib.learning.history import CURVE_POINTS, unsettled_steps
from drlib.learning.parent import UNKNOWN, Parent
from drlib.learning.run import Run
from drlib.runs.parallel import Rounds
from drlib.runs.store import Store

FIRST_RATE, FINAL_KL = 5e-5, 0.002
END_OF_FIRST = "1"
"""The label of the first stage's last checkpoint. Like the interim ones, it is a share of it."""


@dataclass(frozen=True, eq=False)
class BothStages(Run):
    """The second stage's run, with the first one's curve and checkpoints before its own."""

    runs: tuple[Run, Run] = field(repr=False)


@dataclass(frozen=True)
class Settled:
    """A job for `run_all`: a training that has a `final_kl`, continued for `steps`."""

    first: Experiment
    steps: int

    def planned(self, store: Store) -> list[Experiment]:
        return [self.first, self._second(store.get(self.first) or UNKNOWN)]

    def rounds(self, store: Store) -> Rounds:
        (first,) = yield [self.first]
        (second,) = yield [self._second(first)]
        curve = pd.concat([first.curve, self._continued(second.curve)], ignore_index=True)
        earlier = first.scores.query("checkpoint != 'best'")
        earlier = earlier.replace({"checkpoint": {"last": END_OF_FIRST}})
        scores = pd.concat([earlier, second.scores], ignore_index=True)
        joined = {"curve": curve, "scores": scores, "runs": (first, second)}
        return BothStages(**vars(second) | joined)

    def _second(self, parent: Run | Parent) -> Experiment:
        ppo = self.first.ppo
        ppo = replace(ppo, learning_rate=FIRST_RATE, desired_kl=ppo.final_kl, final_kl=FINAL_KL)
        return replace(self.first, steps=self.steps, ppo=ppo, interim=(), parent=parent)

    def _continued(self, curve: pd.DataFrame) -> pd.DataFrame:
        """At the first stage's spacing, and from where more than falls can have ended."""
        spacing = self.first.steps / CURVE_POINTS
        ends = np.ceil(curve["step"].clip(upper=self.steps) / spacing) * spacing
        means = ["return", "length"]
        totals = curve.assign(step=ends.astype(int), **curve[means].mul(curve["episodes"], axis=0))
        sums = totals.groupby("step", as_index=False).sum()
        sums[means] = sums[means].div(sums["episodes"], axis=0)
        return sums[sums["step"] - spacing >= unsettled_steps(self.first)].assign(
            step=lambda kept: kept["step"] + self.first.steps
        )
