"""Training one policy, in this process."""

import dataclasses
import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from drlib import checks
from drlib.identity import check_files_unchanged, reload
from drlib.learning.evaluation import play
from drlib.learning.experiment import Experiment, Selection
from drlib.learning.history import History
from drlib.learning.ppo import Learner
from drlib.learning.provenance import provenance
from drlib.learning.resuming import load_progress, save_progress
from drlib.learning.run import SCORE_COLUMNS, Run
from drlib.learning.sampler import Sampler
from drlib.learning.selection import Checkpoint, select
from drlib.learning.settings import PPOSettings, default_settings
from drlib.learning.stock import train_stock
from drlib.learning.threads import one_thread
from drlib.progress import progress_bar
from drlib.randomization.distributions import Distribution
from drlib.seeding import Stream, generator
from drlib.tasks.registry import find_task
from drlib.tasks.task import Task

LEG_STEPS = 2_000_000
"""A run starts new episodes this often, stopped or not, so that resuming changes nothing."""


def train(
    task: str | Task,
    randomize: Mapping[str, Distribution] | None = None,
    steps: int = 1_000_000,
    seed: int = 0,
    *,
    sampler: Sampler | None = None,
    parent: Run | None = None,
    selection: Selection = "shortlist",
    episodes: int = 50,
    progress: bool = True,
    **ppo: Any,
) -> Run:
    """Train a policy with PPO, on one core. This never looks in a store.

    A `sampler` adapts the draws within `randomize`. A `parent` is a run to start from.
    Other keyword arguments are the fields of `PPOSettings`, such as `gamma=0.9`. The chosen and
    the last checkpoint are each scored over `episodes` episodes of the training domain.
    """
    for name in ppo:
        checks.choice("A PPO setting", name, [f.name for f in dataclasses.fields(PPOSettings)])
    randomize = {} if randomize is None else randomize
    settings = dataclasses.replace(default_settings(find_task(task)), **ppo)
    further: dict[str, Any] = {"episodes": episodes, "sampler": sampler, "parent": parent}
    experiment = reload(Experiment(task, randomize, steps, seed, settings, selection, **further))
    with progress_bar(experiment.steps, show=progress) as bar:
        return run_experiment(experiment, lambda done: bar.update(done - bar.n))


def run_experiment(
    experiment: Experiment, report: Callable[[int], object], progress_file: Path | None = None
) -> Run:
    """Train, choose a checkpoint and score it. `report` is told the steps done so far.

    A long run saves its state in `progress_file` after each leg, and continues from there.
    """
    check_files_unchanged(experiment, include_code=True)
    with one_thread():
        history = History(experiment)
        state = load_progress(progress_file, history) if progress_file else {}
        started = time.process_time() - history.seconds
        if experiment.ppo.stock:
            train_stock(experiment, history, lambda step: report(min(step, experiment.steps)))
            history.seconds = time.process_time() - started
        while history.step < experiment.steps:
            learner = Learner(experiment, history.step, state)
            leg_end = min((history.step // LEG_STEPS + 1) * LEG_STEPS, experiment.steps)
            while history.step < leg_end:
                if history.add(learner.iterate(), learner.env.totals, learner.policy):
                    history.points[-1] += learner.sampling.spread() if learner.sampling else []
                    report(min(history.step, experiment.steps))
            state, history.seconds = learner.state(), time.process_time() - started
            learner.env.close()
            if progress_file and history.step < experiment.steps:
                save_progress(progress_file, history, state)
        best = select(experiment, history.checkpoints, experiment.selection)
        selected = time.process_time()
        scores = _score(experiment, best, history.checkpoints)
    check_files_unchanged(experiment, include_code=False)  # Scoring loads the model again.
    record = {
        "best_step": best.step,
        "compiled": experiment.ppo.compiled,
        "cpu_seconds": round(time.process_time() - started, 2),
        "training_seconds": round(history.seconds, 2),
        "selection_seconds": round(selected - started - history.seconds, 2),
    }
    curve = history.curve(math.inf if experiment.ppo.stock else LEG_STEPS)
    return Run(experiment, best.policy, curve, scores, record | provenance())


def _score(experiment: Experiment, best: Checkpoint, checkpoints: list[Checkpoint]) -> pd.DataFrame:
    if not experiment.episodes:
        return pd.DataFrame(columns=SCORE_COLUMNS)
    final = {"best": best, "last": checkpoints[-1]}
    if rule := experiment.second_selection:
        final[rule] = select(experiment, checkpoints, rule)
    interim = {
        f"{share:g}": next(c for c in checkpoints if c.step >= round(share * experiment.steps))
        for share in experiment.interim
    }
    played: dict[Any, pd.DataFrame] = {}
    tables = []
    for tested_on, task in experiment.domains.items():
        randomize = experiment.randomize if tested_on == "training" else {}
        for name, checkpoint in (final if tested_on == "training" else final | interim).items():
            test = (task, task.identity.digest, bool(randomize), checkpoint.step)
            if test not in played:
                rng = generator(experiment.seed, Stream.EVALUATION)
                played[test] = play(checkpoint.policy, task, experiment.episodes, rng, randomize)
            episodes = played[test].drop(columns=task.randomization(randomize).names)
            tables.append(episodes.assign(tested_on=tested_on, checkpoint=name))
    scores = pd.concat(tables, ignore_index=True).round({"return": 1}).round(4)
    return scores[SCORE_COLUMNS + sorted(scores.columns.difference(SCORE_COLUMNS))]
