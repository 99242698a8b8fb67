"""Training with nothing but SB3's own `PPO.learn` on Gymnasium environments: a control for ours."""

from collections.abc import Callable

import numpy as np
from gymnasium.wrappers import TimeLimit
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger

from drlib.learning.experiment import Experiment
from drlib.learning.history import History
from drlib.learning.policy import Policy
from drlib.learning.ppo import plain_weights, sb3_arguments
from drlib.learning.schedules import learning_rate
from drlib.seeding import Stream, generator
from drlib.tasks.gymnasium_env import TaskEnv


def train_stock(experiment: Experiment, history: History, report: Callable[[int], object]) -> None:
    """Fill in a new history."""
    task, settings = experiment.domains["training"], experiment.ppo
    env = make_vec_env(
        lambda: TimeLimit(TaskEnv(task, experiment.randomize), task.horizon), settings.n_envs
    )
    model = PPO(
        "MlpPolicy",
        env,
        learning_rate=lambda remaining: learning_rate(settings.learning_rate, 1 - remaining),
        seed=int(generator(experiment.seed, Stream.LEARNER).integers(2**31)),
        **sb3_arguments(settings),
    )
    model.set_logger(Logger(None, []))
    model.learn(experiment.steps, _Recorder(history, report))
    for robots in env.get_attr("robots"):
        robots.close()


class _Recorder(BaseCallback):
    def __init__(self, history: History, report: Callable[[int], object]) -> None:
        super().__init__()
        self._history, self._report, self._totals = history, report, np.zeros(4)

    def _on_step(self) -> bool:
        for info in self.locals["infos"]:
            if episode := info.get("episode"):
                self._totals += 1, episode["r"], episode["l"], info["diverged"]
        return True

    def _on_rollout_start(self) -> None:
        """SB3 has no hook after an update, but the next rollout or the end follows it."""
        if self._history.add(self.model.num_timesteps, self._totals, self._policy):
            self._report(self._history.step)

    _on_training_end = _on_rollout_start

    def _policy(self) -> Policy:
        experiment = self._history.experiment
        actions = experiment.domains["training"].spaces()[1]
        return Policy(plain_weights(self.model), experiment.ppo, actions)
