"""The jobs behind tests/stores/4b2fa8b. Running this file with that commit's drlib wrote it."""

import runpy
from dataclasses import dataclass
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.envs.mujoco.inverted_pendulum_v5 import InvertedPendulumEnv

import drlib
from drlib.learning.sampler import Sampler

DIRECTORY = Path(__file__).parent / "stores/4b2fa8b"
PPO = drlib.PPOSettings(n_envs=2, rollout_steps=64, n_epochs=1, net_arch=(4,))
SMALL = {"steps": 128, "ppo": PPO, "episodes": 2}
MASS = {"cart.mass": drlib.Uniform(5, 15)}
SPACE = {"cart.mass": drlib.Uniforms(center=(6, 12), half_width=1)}


class DoubleRewardPendulum(InvertedPendulumEnv):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, 2 * reward, *rest


@dataclass(frozen=True)
class CenterSampler(Sampler):
    def begin(self, nominal, rng):
        return {"nominal": nominal}

    def draw(self, state, rng, size):
        return np.full((size, len(state["nominal"])), 0.5)

    def adapt(self, state, lesson):
        pass


gymnasium.register("ReleasedPendulum-v0", DoubleRewardPendulum, max_episode_steps=50)


def make_builtin_jobs():
    """Jobs that hold no code of the user's, by label."""
    strider = runpy.run_path(Path(__file__).parents[1] / "examples/strider/walk.py")["robot"]
    pendulum = drlib.Experiment("InvertedPendulum-v5", target="InvertedPendulum-v5", **SMALL)
    return {
        "hopper": drlib.Experiment(
            "drlib/HopperSource-v0", target="drlib/HopperTarget-v0", **SMALL
        ),
        "no weights": drlib.Experiment("drlib/HopperSource-v0", keep_policy=False, **SMALL),
        "sampler": drlib.Experiment(
            "InvertedPendulum-v5", MASS, sampler=drlib.Doraemon(5), **SMALL
        ),
        "options": drlib.Experiment(
            drlib.GymTask(id="Hopper-v5", options={"ctrl_cost_weight": 0.1}), **SMALL
        ),
        "physx": drlib.Experiment("drlib/Go2-PhysX-v0", **SMALL),
        "robot": drlib.Experiment(drlib.Walking(robot=strider, engine="mujoco"), **SMALL),
        "search": drlib.BayRn(pendulum, SPACE, 2, 1, warm_steps=64, retrain_seeds=1),
    }


def make_user_jobs():
    return {
        "environment": drlib.Experiment("ReleasedPendulum-v0", **SMALL),
        "own sampler": drlib.Experiment(
            "InvertedPendulum-v5", MASS, sampler=CenterSampler(), **SMALL
        ),
    }


def make_logbook_search():
    experiment = drlib.Experiment("ReleasedPendulum-v0", **SMALL)
    return drlib.BayRn(experiment, SPACE, initial_trials=2, trials=3, warm_steps=64)


if __name__ == "__main__":
    jobs = make_builtin_jobs() | make_user_jobs()
    parent, *_ = drlib.run_all(jobs.values(), DIRECTORY / "store", workers=1)
    child = drlib.Experiment("drlib/HopperSource-v0", parent=parent, **SMALL)
    drlib.run_all([child], DIRECTORY / "store", workers=1)
    logbook, search = drlib.Logbook(DIRECTORY / "logbook"), make_logbook_search()
    logbook.ask_all(search, workers=1)
    logbook.tell(0, [10, 12])
    logbook.tell(0, [14, 16], correct=True)
    logbook.tell(1, failed=True)
    logbook.ask(search, workers=1)
