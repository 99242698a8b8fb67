"""Setting up Stable-Baselines3's PPO for an experiment, and taking plain policies out of it."""

import dataclasses
import io
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from drlib.learning.compiled_ppo import CompiledPPO
from drlib.learning.experiment import Experiment
from drlib.learning.normalizing import NormalizingVecEnv
from drlib.learning.policy import Policy
from drlib.learning.sampler import Sampling
from drlib.learning.schedules import adapted, learning_rate
from drlib.learning.settings import ACTIVATIONS, PPOSettings
from drlib.learning.symmetry import symmetrize_networks, symmetrize_statistics
from drlib.seeding import Stream, generator
from drlib.tasks.task import Task
from drlib.tasks.vec_env import RobotsVecEnv

_ACTOR, _CRITIC = "mlp_extractor.policy_net", "mlp_extractor.value_net"
_OF_SAMPLER = "sampler:"
GATHERING_STEPS = 200
"""Of each robot, for the statistics that a warm start normalizes by."""


class Trunk(BaseFeaturesExtractor):
    """Hidden layers that actor and critic share, which SB3 takes only as a features extractor."""

    def __init__(self, space: Box, sizes: tuple[int, ...], activation: type) -> None:
        sizes = (space.shape[0], *sizes)
        super().__init__(space, sizes[-1])
        self.layers = torch.nn.Sequential(
            *(part for size in pairwise(sizes) for part in (torch.nn.Linear(*size), activation()))
        )

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(observations)


def sb3_arguments(settings: PPOSettings) -> dict[str, Any]:
    """The keyword arguments of `PPO` for these settings, but for the learning rate."""
    activation = getattr(torch.nn, ACTIVATIONS[settings.activation])
    network = {
        "net_arch": list(settings.net_arch),
        "activation_fn": activation,
        "log_std_init": settings.log_std_init,
    }
    if settings.shared_trunk:
        network |= {
            "net_arch": [],
            "features_extractor_class": Trunk,
            "features_extractor_kwargs": {"sizes": settings.net_arch, "activation": activation},
        }
    same = (
        "gamma gae_lambda batch_size n_epochs clip_range clip_range_vf ent_coef vf_coef"
        " max_grad_norm normalize_advantage target_kl use_sde"
    )
    return {name: getattr(settings, name) for name in same.split()} | {
        "n_steps": settings.rollout_steps // settings.n_envs,
        "device": "cpu",
        "policy_kwargs": network,
    }


def plain_weights(model: Any) -> dict[str, np.ndarray]:
    """Copies of an SB3 model's weights. A shared trunk is named as the actor's."""
    weights = {
        # SB3 lists a trunk three times: by itself, for the actor and for the critic.
        name.replace("pi_features_extractor.layers", _ACTOR): tensor.numpy().copy()
        for name, tensor in model.policy.state_dict().items()
        if not name.startswith(("features_extractor", "vf_features_extractor"))
    }
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise FloatingPointError(
            f"The network's weights became NaN by step {model.num_timesteps}."
            " Lower the learning rate."
        )
    return weights


class Learner:
    """PPO on new robots, from step `start` on. It is compiled if that covers the settings."""

    def __init__(self, experiment: Experiment, start: int, state: dict[str, np.ndarray]) -> None:
        self._settings = settings = experiment.ppo
        self._steps, leg = experiment.steps, (start,) if start else ()
        rng = generator(experiment.seed, Stream.TRAINING, *leg)
        robots = experiment.domains["training"].robots(settings.n_envs, rng, experiment.randomize)
        self._earlier_steps = experiment.parent.steps if experiment.parent else 0
        robots.steps_trained = self._earlier_steps + start
        self._mirrors = None
        if settings.symmetric:
            observations, actions = robots.task.mirrors()
            self._mirrors = observations.repeated(settings.history), actions
        self.env = (
            NormalizingVecEnv(robots, settings.stagger, settings.gamma, settings.history)
            if settings.normalize
            else RobotsVecEnv(robots, settings.stagger, settings.history)
        )
        self.sampling = None
        if experiment.sampler:
            kept = {n.removeprefix(_OF_SAMPLER): a for n, a in state.items() if _OF_SAMPLER in n}
            own_rng = generator(experiment.seed, Stream.SAMPLER, *leg)
            self.sampling = Sampling(
                experiment.sampler, robots, experiment.randomize, own_rng, kept
            )
        self._rate = np.array(learning_rate(settings.learning_rate, 0.0))
        self.model = (CompiledPPO if settings.compiled else PPO)(
            "MlpPolicy",
            self.env,
            learning_rate=lambda _: float(self._rate),
            seed=int(generator(experiment.seed, Stream.LEARNER, *leg).integers(2**31)),
            **sb3_arguments(settings),
        )
        self.env.seed(int(rng.integers(2**31)))  # SB3 has just given it the learner's seed.
        self.model.set_logger(Logger(None, []))  # The default one leaves a folder behind.
        self.model.num_timesteps = start
        for name, array in self._arrays().items() if state else ():
            array[...] = state[name]
        if experiment.parent and not state:
            self._inherit(experiment.parent.policy, rng)
        if self.sampling:
            self.env.on_episode = self.sampling.end_episode
        _, self._callback = self.model._setup_learn(0, reset_num_timesteps=False)
        if not state:
            self._keep_symmetric()

    def iterate(self) -> int:
        """Collect a rollout and learn from it, as `PPO.learn` does. Return the steps so far."""
        model, settings = self.model, self._settings
        model.collect_rollouts(self.env, self._callback, model.rollout_buffer, model.n_steps)
        self.env.robots.steps_trained = self._earlier_steps + model.num_timesteps
        progress = model.num_timesteps / self._steps
        if not settings.desired_kl:
            self._rate[()] = learning_rate(settings.learning_rate, progress)
        model.train()
        self._keep_symmetric()
        if settings.desired_kl:
            kl = model.logger.name_to_value["train/approx_kl"]
            ends = settings.desired_kl, settings.final_kl or settings.desired_kl
            self._rate[()] = adapted(float(self._rate), kl, np.interp(progress, (0, 1), ends))
        if self.sampling:
            self.sampling.adapt(progress, self.policy)
        return model.num_timesteps

    def state(self) -> dict[str, np.ndarray]:
        """All that a later learner needs to continue."""
        arrays = self._arrays()
        if self.sampling:
            arrays |= {_OF_SAMPLER + name: array for name, array in self.sampling.state.items()}
        return {name: array.copy() for name, array in arrays.items()}

    def policy(self) -> Policy:
        """The current policy, on raw observations."""
        weights = plain_weights(self.model)
        if isinstance(self.env, NormalizingVecEnv):
            for first in self._first_layers():
                self.env.fold_into(weights[f"{first}.weight"], weights[f"{first}.bias"])
        return Policy(weights, self._settings, self.env.robots.task.spaces()[1])

    def _first_layers(self) -> list[str]:
        if not self._settings.net_arch:
            return ["action_net", "value_net"]
        return [f"{_ACTOR}.0"] + [f"{_CRITIC}.0"] * (not self._settings.shared_trunk)

    def _inherit(self, parent: Policy | None, rng: np.random.Generator) -> None:
        if parent is None:
            raise ValueError("This experiment has only its parent's key. Give it the run itself.")
        weights = {name: array.copy() for name, array in parent.weights.items()}
        if isinstance(self.env, NormalizingVecEnv):
            # A policy has its normalization built in, and not the statistics to go on with.
            space, std = parent.action_space, np.exp(np.atleast_2d(weights["log_std"])[0])
            self.env.gather(
                lambda seen: rng.normal(parent.network(seen), std).clip(space.low, space.high),
                GATHERING_STEPS,
                self._earlier_steps,
            )
            for first in self._first_layers():
                self.env.unfold_from(weights[f"{first}.weight"], weights[f"{first}.bias"])
        for name, tensor in self.model.policy.named_parameters():
            tensor.detach().numpy()[:] = weights[name.replace("features_extractor.layers", _ACTOR)]

    def _keep_symmetric(self) -> None:
        if self._mirrors:
            observations, actions = self._mirrors
            symmetrize_networks(self.model.policy, observations, actions)
            if isinstance(self.env, NormalizingVecEnv):
                _, mean, variance = self.env.statistics[:, :-1]
                symmetrize_statistics(mean, variance, observations)

    def _arrays(self) -> dict[str, np.ndarray]:
        """Live views of the state."""
        model = self.model
        tensors = dict(model.policy.named_parameters())
        arrays = {name: tensor.detach().numpy() for name, tensor in tensors.items()}
        if isinstance(model, CompiledPPO):
            arrays |= {"moments": model.moments, "adam_steps": model.adam_steps}
        else:
            for name, tensor in tensors.items():
                fresh = {n: torch.zeros_like(tensor) for n in ("exp_avg", "exp_avg_sq")}
                adam = model.policy.optimizer.state.setdefault(
                    tensor, fresh | {"step": torch.tensor(0.0)}
                )
                arrays |= {f"{name}:{part}": value.numpy() for part, value in adam.items()}
        if isinstance(self.env, NormalizingVecEnv):
            arrays["statistics"] = self.env.statistics
        return arrays | {"rate": self._rate}


def to_zip(policy: Policy, task: Task) -> bytes:
    """What `PPO.save` writes, for a PPO that mentions nothing of ours."""
    settings = dataclasses.replace(policy.settings, shared_trunk=False)
    robots = task.in_mujoco().robots(settings.n_envs, np.random.default_rng(0), None)
    rate = learning_rate(settings.learning_rate, progress=1.0)
    env = RobotsVecEnv(robots, history=settings.history)
    model = PPO("MlpPolicy", env, learning_rate=rate, **sb3_arguments(settings))
    # SB3 saves and restores these.
    vars(model).update(observation_history=settings.history, conventions=task.get_conventions())
    # Without layers of its own, the critic gets a copy of the shared trunk.
    weights = {n.replace(_ACTOR, _CRITIC): w for n, w in policy.weights.items()} | policy.weights
    model.policy.load_state_dict({name: torch.tensor(w) for name, w in weights.items()})
    content = io.BytesIO()
    model.save(content)
    return content.getvalue()
