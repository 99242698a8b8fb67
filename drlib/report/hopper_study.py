"""The domains and randomizations that notebooks 01 to 05 share. The defaults are the paper's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

import pandas as pd

from drlib import checks
from drlib.learning.experiment import Experiment
from drlib.learning.settings import PPOSettings
from drlib.randomization.distributions import Distribution, Uniform
from drlib.report import hopper_paper
from drlib.tasks.inspection import parameters
from drlib.tasks.registry import changed, find_task
from drlib.tasks.task import Task

MAX_RELATIVE_HALF_WIDTH, MAX_HALF_WIDTH_KG = 2.0, 100.0


@dataclass(frozen=True)
class Problem:
    """A target, and a source that differs from it."""

    task: str = "drlib/HopperTarget-v0"
    gap: Mapping[str, float] = field(default_factory=lambda: {"torso.added_mass": -1.0})
    """The changes that make the source."""
    bodies: Sequence[str] = ()
    """Those to randomize. By default, all but those that the gap names."""
    steps: int = 1_000_000
    episodes: int = 50

    def __post_init__(self) -> None:
        if self.source == self.target:
            raise ValueError("With this gap the source would be the same as the target.")
        known, wrong = list(self.masses.index), {name.rpartition(".")[0] for name in self.gap}
        for body in self.bodies:
            checks.choice("Each of bodies", body, known)
        checks.store(self, bodies=list(self.bodies) or [b for b in known if b not in wrong])

    @cached_property
    def target(self) -> Task:
        return find_task(self.task)

    @cached_property
    def source(self) -> Task:
        return changed(self.target, self.gap)

    @cached_property
    def masses(self) -> pd.DataFrame:
        """Each body's mass in kg, in the `source` and the `target`."""
        both = {name: parameters(getattr(self, name))["nominal"] for name in ("source", "target")}
        table = pd.DataFrame(both).filter(regex=r"\.mass$", axis=0)
        return table.rename(lambda name: name.removesuffix(".mass")).rename_axis("body")

    @property
    def published(self) -> Mapping[tuple[str, str], float]:
        """The paper's returns, unless they are for another problem."""
        paper = Problem()
        same = (self.source, self.target, self.bodies) == (paper.source, paper.target, paper.bodies)
        return hopper_paper.RETURNS if same else {}

    def within_kg(self, dm: float) -> dict[str, Distribution]:
        """Each mass uniform within `dm` kg of its nominal value."""
        dm = checks.number("dm", dm, low=0)
        if dm > max(MAX_HALF_WIDTH_KG, total := self.masses["source"].sum()):
            raise ValueError(
                f"dm = {dm:g} is implausible for a robot of {total:.3g} kg. It is in kg."
            )
        return {f"{body}.added_mass": Uniform(-dm, dm) for body in self.bodies}

    def within_share(self, p: float) -> dict[str, Distribution]:
        """Each mass uniform within a share `p` of its nominal value."""
        p = checks.number("p", p, low=0)
        if p > MAX_RELATIVE_HALF_WIDTH:
            raise ValueError(
                f"p = {p:g} is implausible: it is a fraction of each mass, at most"
                f" {MAX_RELATIVE_HALF_WIDTH:g}. For {p:g}%, write {p / 100:g}."
            )
        return {f"{body}.added_mass": Uniform(-p, p, relative=True) for body in self.bodies}

    def transfer(
        self, randomize: Mapping[str, Distribution] | None = None, **settings: Any
    ) -> Experiment:
        """Train in the source with the paper's PPO, and score there and in the target."""
        usual: dict[str, Any] = {
            "task": self.source,
            "steps": self.steps,
            "episodes": self.episodes,
        }
        settings = usual | {"ppo": PPOSettings()} | settings
        return Experiment(randomize=randomize or {}, target=self.target, **settings)

    def bounds(self, seeds: int, **settings: Any) -> dict[tuple[str, int], Experiment]:
        """Training without randomization in each domain, by (condition, seed)."""
        return {
            (domain, seed): self.transfer(task=getattr(self, domain), seed=seed, **settings)
            for domain in ("source", "target")
            for seed in range(seeds)
        }


def bound_levels(runs: Mapping[tuple[str, int], Any]) -> tuple[float, float]:
    """The lower and the upper bound, as means over the seeds of `bounds` among these runs."""
    lower, upper = (
        fmean(run.returns().mean() for (condition, _), run in runs.items() if condition == bound)
        for bound in ("source", "target")
    )
    return lower, upper
