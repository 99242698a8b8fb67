"""Choosing the checkpoint to keep, in the training domain."""

from typing import NamedTuple

import numpy as np

from drlib.learning.evaluation import play
from drlib.learning.experiment import Experiment, Selection
from drlib.learning.policy import Policy
from drlib.seeding import Stream, generator

FULL_EPISODES = 100
"""The paper's episodes for each checkpoint."""
SHORTLIST, FINALISTS = 10, 4
STEP_BUDGET = 0.1
"""Selection steps for each training step. Being cheaper, they take under a tenth of the time."""


class Checkpoint(NamedTuple):
    step: int
    policy: Policy
    training_return: float
    """Mean return of the training episodes that ended since the checkpoint before."""


def select(experiment: Experiment, checkpoints: list[Checkpoint], rule: Selection) -> Checkpoint:
    """Return the checkpoint that a rule chooses."""
    task = experiment.domains["training"]

    def total_returns(candidates: list[Checkpoint], episodes: int, stage: int) -> np.ndarray:
        totals = []
        for candidate in candidates:
            # All candidates meet the same starts and draws, so that luck decides less.
            rng = generator(experiment.seed, Stream.SELECTION, stage)
            played = play(candidate.policy, task, episodes, rng, experiment.randomize)
            totals.append(played["return"].sum())
        return np.array(totals)

    if rule == "full":
        return checkpoints[total_returns(checkpoints, FULL_EPISODES, 0).argmax()]

    # A budget in steps, not seconds, so that a seed gives the same choice on a busy machine.
    episodes_a_stage = int(STEP_BUDGET * experiment.steps / task.horizon / 2)
    # Under eight robots a batch, Python's overhead would overrun the budget.
    size = min(SHORTLIST, episodes_a_stage // 8, len(checkpoints))
    *earlier, last = checkpoints
    if rule == "last" or size < 2:
        return last
    # Under a sampler, a high training return may only mean that the draws were still easy.
    earlier.sort(key=lambda c: -(c.step if experiment.sampler else c.training_return))
    shortlist = [last, *earlier[: size - 1]]
    totals = total_returns(shortlist, episodes_a_stage // size, 0)
    leaders = np.argsort(-totals, kind="stable")[:FINALISTS]
    finalists = [shortlist[index] for index in leaders]
    totals = totals[leaders] + total_returns(finalists, episodes_a_stage // len(finalists), 1)
    return finalists[totals.argmax()]
