"""Notebook 07's two tracks, and the settings that each method may have on them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from drlib.learning.experiment import Experiment
from drlib.learning.sampler import Sampler
from drlib.learning.settings import PPOSettings
from drlib.methods.active_dr import ActiveDR
from drlib.methods.automatic_dr import AutomaticDR
from drlib.methods.bayrn import BayRn
from drlib.methods.doraemon import Doraemon
from drlib.randomization.distributions import Distribution, Uniform
from drlib.randomization.families import Family, Uniforms
from drlib.report.hopper_study import Problem
from drlib.report.identifying import Identified
from drlib.runs.parallel import Job
from drlib.tasks.task import Task

Ranges = Mapping[str, Distribution]
Variant = Callable[[Problem, int], Job]
"""A method with all its settings. It gives the job for a problem and a seed."""

BODIES = ("thigh", "leg", "foot")
_LIMBS, _MOTORS = "|".join(BODIES) + ".mass", "*.motor_strength"
_PAPERS_PPO = PPOSettings()
_HISTORY = PPOSettings(history=4)
_SLOW_HISTORY = replace(_HISTORY, learning_rate=3e-4)
"""The paper's schedule starts at 3e-3, at which a policy with a history hardly learns."""


@dataclass(frozen=True)
class Track:
    """What the methods may change. No track has the torso's mass."""

    widest: Ranges
    """As far as a sampler may go. DROPO fits all of these but the pushes."""
    space: Mapping[str, Family]
    """BayRn's, with few settings, since it has few trials."""


def _within(share: float, *names: str, shared: bool = False) -> dict[str, Distribution]:
    return dict.fromkeys(names, Uniform(1 - share, 1 + share, relative=True, shared=shared))


def _everything(share: float) -> Ranges:
    pushes = {"torso.push": Uniform(0, share)}
    return _within(share, _LIMBS, _MOTORS, "*.damping", "floor.friction") | pushes


_PAPERS = Problem(bodies=BODIES).within_share(0.95)
_MASSES = Track(_PAPERS, dict.fromkeys(_PAPERS, Uniforms((-0.75, 0.75), 0.2, relative=True)))
_WIDE = Track(
    _everything(0.5),
    dict.fromkeys((_LIMBS, _MOTORS), Uniforms((0.6, 1.4), 0.1, relative=True, shared=True)),
)


def quantiles(task: Task, randomize: Ranges, shares: Sequence[float]) -> pd.DataFrame:
    """A row for each share, and a column for each parameter that is drawn."""
    randomization = task.randomization(randomize)
    points = np.outer(shares, np.ones_like(randomization.nominal_point()))
    return pd.DataFrame(randomization.at(points), columns=randomization.names)


def _training(
    ranges: Ranges,
    problem: Problem,
    seed: int,
    ppo: PPOSettings = _PAPERS_PPO,
    sampler: Sampler | None = None,
) -> Experiment:
    return problem.transfer(ranges, seed=seed, keep_policy=False, ppo=ppo, sampler=sampler)


def _dropo(track: Track, problem: Problem, seed: int, least_std: float, candidates: int) -> Job:
    ends = quantiles(problem.source, track.widest, [0, 1]).round(3)
    ranges = {str(name): tuple(v) for name, v in ends.items() if name != "torso.push"}
    effort = {"evaluations": max(1, problem.steps // 1000)}  # So that a short rerun stays short.
    final = _training({}, problem, seed)
    return Identified(
        problem.transfer(seed=seed), final, ranges, 2000, effort, least_std, candidates
    )


def _warm_bayrn(track: Track, problem: Problem, seed: int) -> Job:
    """Ten trials of one episode. The last policy of any chain has had at most `steps`."""
    first = problem.transfer(seed=seed, steps=max(1, problem.steps * 4 // 10), episodes=1)
    # A schedule would start over at its highest rate with each warm start.
    first = replace(first, ppo=replace(first.ppo, learning_rate=3e-4), keep_policy=False)
    ending: dict[str, Any] = {"retrain_seeds": 1, "retrain_episodes": problem.episodes}
    return BayRn(first, track.space, 5, 5, warm_steps=max(1, problem.steps // 10), **ending)


def _on_both_tracks(
    method: str, variants: Callable[[Track], dict[str, Variant]]
) -> dict[str, dict[str, Variant]]:
    return {f"{method}/masses": variants(_MASSES), f"{method}/wide": variants(_WIDE)}


def _samplers(method: str, samplers: dict[str, Sampler]) -> dict[str, dict[str, Variant]]:
    entries = _on_both_tracks(
        method,
        lambda track: {n: partial(_training, track.widest, sampler=s) for n, s in samplers.items()},
    )
    name, first = next(iter(samplers.items()))
    slow = partial(_training, _WIDE.widest, ppo=_SLOW_HISTORY, sampler=first)
    narrow = partial(_training, _everything(0.2), sampler=first)
    entries[f"{method}/wide"] |= {f"{name}, slow history": slow, f"{name}, 20%": narrow}
    return entries


def _fits(track: Track, candidates: int = 1) -> dict[str, Variant]:
    least = {"as fitted": 0, "widened to 5%": 0.05, "widened to 10%": 0.1}
    return {n: partial(_dropo, track, least_std=s, candidates=candidates) for n, s in least.items()}


VARIANTS: dict[str, dict[str, Variant]] = {
    "udr/masses": {"95%": partial(_training, _PAPERS)},
    "udr/wide": {
        "20%": partial(_training, _within(0.2, _LIMBS, _MOTORS)),
        "20%, history": partial(_training, _within(0.2, _LIMBS, _MOTORS), ppo=_HISTORY),
        "20%, together": partial(_training, _within(0.2, _LIMBS, _MOTORS, shared=True)),
        "20%, everything": partial(_training, _everything(0.2)),
        "35%": partial(_training, _within(0.35, _LIMBS, _MOTORS)),
    },
    **_samplers("automatic", {f"above {r}": AutomaticDR(r, r / 2) for r in (1200, 900)}),
    **_samplers("doraemon", {f"above {r}": Doraemon(r) for r in (1200, 900)}),
    **_samplers("active", {"default": ActiveDR()}),
    **_on_both_tracks("dropo", _fits),
    # As many as 5,000 target steps allow: the log, and an episode of 500 steps for each.
    **_on_both_tracks("tryout", partial(_fits, candidates=6)),
    **_on_both_tracks("warm_bayrn", lambda track: {"default": partial(_warm_bayrn, track)}),
}
"""By method/track, then by name."""
CHOSEN = {
    "udr/wide": "20%, everything",
    "automatic/masses": "above 900",
    "automatic/wide": "above 1200, 20%",
    "doraemon/masses": "above 900",
    "doraemon/wide": "above 1200, slow history",
    "active/wide": "default, 20%",
    "dropo/masses": "widened to 10%",
    "dropo/wide": "widened to 10%",
    "tryout/wide": "as fitted",  # By the `best_seed` of dropo/wide's variants.
}
"""The variants that won on the development gaps. Any other method/track uses its first."""
