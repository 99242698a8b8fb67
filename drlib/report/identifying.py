"""DROPO from start to end: train, record on the target, fit, and train on the fit."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from drlib import checks
from drlib.learning.experiment import Experiment
from drlib.learning.run import Run
from drlib.methods.dropo import dropo
from drlib.methods.recordings import record
from drlib.randomization.distributions import Gaussian
from drlib.randomization.families import Range
from drlib.runs.examinations import Examination
from drlib.runs.parallel import Rounds
from drlib.runs.store import Store
from drlib.tasks.task import Task

SEED_SPACING = 1000
"""Between the candidates of one job."""


@dataclass(frozen=True, eq=False)
class IdentifiedRun(Run):
    """The final run, and what it took to choose its randomization."""

    target_steps: int
    earlier_seconds: float
    """The CPU time of the policy that recorded the log, of the fit and of other candidates."""


@dataclass(frozen=True)
class Identified:
    """A job for `run_all`: `final`, on what DROPO fits to the motion of `recorder`'s policy."""

    recorder: Experiment
    final: Experiment
    ranges: Mapping[str, Range] = field(hash=False)
    target_steps: int
    settings: Mapping[str, float] = field(default_factory=dict, hash=False)
    """Of `dropo`."""
    least_std: float = 0
    """Narrower fits are widened to this share of their range, for what the model cannot express."""
    candidates: int = 1
    """If more, so many seeds train on the fit, and one target episode of each picks the winner."""

    def __post_init__(self) -> None:
        if self.candidates > 1:
            checks.count("With a tryout, episodes", self.final.episodes, low=2)

    def planned(self, store: Store) -> list[Experiment]:
        recorder = store.get(self.recorder)
        fit = self._fit(recorder).read(store) if recorder else None
        if fit is None:
            middles = {name: Gaussian(sum(ends) / 2, 0) for name, ends in self.ranges.items()}
            return [self.recorder, *self._on(middles)]
        return [self.recorder, *self._on(self._gaussians(fit))]

    def rounds(self, store: Store) -> Rounds:
        (recorder,) = yield [self.recorder]
        (fit,) = yield [self._fit(recorder)]
        runs = yield self._on(self._gaussians(fit))
        run, steps = _tryout(runs) if self.candidates > 1 else (runs[0], 0)
        others = [recorder, *(other for other in runs if other.experiment != run.experiment)]
        seconds = sum(other.record["cpu_seconds"] for other in others) + fit["cpu_seconds"].iloc[0]
        steps += self.target_steps
        return IdentifiedRun(**vars(run), target_steps=steps, earlier_seconds=seconds)

    def _fit(self, recorder: Run) -> Examination:
        settings = {"ranges": self.ranges, **self.settings}
        return Examination(fitted, recorder, self.final.domains, self.target_steps, settings)

    def _gaussians(self, fit: pd.DataFrame) -> dict[str, Gaussian]:
        least = {name: self.least_std * (high - low) for name, (low, high) in self.ranges.items()}
        rows = zip(fit["parameter"], fit["mean"], fit["std"], strict=True)
        return {name: Gaussian(mean, max(std, least[name])) for name, mean, std in rows}

    def _on(self, fit: Mapping[str, Gaussian]) -> list[Experiment]:
        final = replace(self.final, randomize={**self.final.randomize, **fit})
        return [replace(final, seed=final.seed + SEED_SPACING * n) for n in range(self.candidates)]


def _tryout(runs: list[Run]) -> tuple[Run, int]:
    """The run with the best first target episode, and the steps of all those episodes.

    The winner's scores lose that episode, so that what chose it does not flatter it.
    """
    firsts = [
        r.scores.query("tested_on == 'target' and checkpoint == 'best'").iloc[0] for r in runs
    ]
    run, first = max(zip(runs, firsts, strict=True), key=lambda pair: pair[1]["return"])
    steps = sum(int(episode["length"]) for episode in firsts)
    return replace(run, scores=run.scores.drop(first.name)), steps


def fitted(run: Run, domains: Mapping[str, Task], steps: int, **settings: Any) -> pd.DataFrame:
    """A row for each parameter, after `run` has played on the target for so many steps."""
    started, seed = time.process_time(), run.experiment.seed
    log = record(run, domains["target"], steps, seed)
    # No track has the parameter that is really wrong, so a poor fit is part of the experiment.
    fit = dropo(domains["training"], log, seed=seed, check_fit=False, **settings)
    rows = [{"parameter": name, "mean": g.mean, "std": g.std} for name, g in fit.items()]
    return pd.DataFrame(rows).assign(cpu_seconds=round(time.process_time() - started, 2))
