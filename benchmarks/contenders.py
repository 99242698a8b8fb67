"""Ways to train the Hopper with the same PPO settings. Each returns seconds for `steps` steps.

Imports and compilation are not timed: every contender first trains for two rollouts.
"""

import time

import numpy as np

ROBOTS, ROLLOUT = 16, 2048
WARM_UP = 2 * ROLLOUT
SETTINGS = {"batch_size": 64, "n_epochs": 10, "learning_rate": 3e-4, "gamma": 0.99, "seed": 0}
TASK = "drlib/HopperSource-v0"


def timed(train, steps):
    train(WARM_UP)
    started = time.perf_counter()
    train(steps)
    return time.perf_counter() - started


def ours(steps):
    """The whole public call, set-up included."""
    import drlib

    options = {"selection": "last", "episodes": 0, "progress": False}
    return timed(lambda n: drlib.train(TASK, steps=n, **options, **SETTINGS), steps)


def bare_physics(steps):
    """`mujoco.batch` alone, on the very states and actions of our training."""
    from mujoco.batch import Batch

    import drlib
    from drlib.engines.timers import untimed

    states, step = [], Batch.step

    def record(batch, *arguments):
        states.append(batch.state.copy())
        step(batch, *arguments)

    Batch.step = record
    run = drlib.train(TASK, steps=steps, selection="last", episodes=0, progress=False, **SETTINGS)
    Batch.step = step
    batch = Batch(run.experiment.task.model(), ROBOTS, nthread=1)
    started = time.perf_counter()
    with untimed():
        for state in states:
            batch.state[:] = state
            batch.step(nstep=4)
    return time.perf_counter() - started


def sb3(steps, robots=1):
    """Stock SB3 on Gymnasium's Hopper, as the paper ran it."""
    import gymnasium
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    env = make_vec_env(lambda: gymnasium.make("Hopper-v5", max_episode_steps=500), robots, seed=0)
    return timed(PPO("MlpPolicy", env, n_steps=ROLLOUT // robots, **SETTINGS).learn, steps)


def sb3_batched(steps):
    return sb3(steps, ROBOTS)


def sbx_envpool(steps):
    """SBX, which is SB3 on JAX, with EnvPool's Hopper in C++."""
    import envpool
    from sbx import PPO
    from stable_baselines3.common.vec_env import VecEnv

    class Pool(VecEnv):
        render_mode = None
        close = set_attr = env_method = env_is_wrapped = step_async = step_wait = None

        def __init__(self):
            self.pool = envpool.make_gymnasium(
                "Hopper-v5", num_envs=ROBOTS, num_threads=1, max_episode_steps=500, seed=0
            )
            super().__init__(ROBOTS, self.pool.observation_space, self.pool.action_space)

        def get_attr(self, name, indices=None):
            return [getattr(self, name)] * ROBOTS

        def reset(self):
            return self.pool.reset()[0]

        def step(self, actions):
            observations, rewards, fell, timed_out, _ = self.pool.step(actions)
            infos = [{} for _ in range(ROBOTS)]
            ended = np.flatnonzero(fell | timed_out).astype(np.int32)
            for robot in ended:
                infos[robot]["terminal_observation"] = observations[robot].copy()
                infos[robot]["TimeLimit.truncated"] = not fell[robot]
            if len(ended):
                observations[ended] = self.pool.reset(ended)[0]
            return observations, rewards, fell | timed_out, infos

    import flax.linen

    network = {"net_arch": [64, 64], "activation_fn": flax.linen.tanh}
    model = PPO("MlpPolicy", Pool(), n_steps=ROLLOUT // ROBOTS, policy_kwargs=network, **SETTINGS)
    return timed(model.learn, steps)
