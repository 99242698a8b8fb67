"""Stable-Baselines3's PPO, with its two inner loops replaced by compiled ones."""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import PPO

from drlib.learning import kernels
from drlib.tasks.vec_env import RobotsVecEnv


class CompiledPPO(PPO):
    """PPO for tanh networks on a `RobotsVecEnv`. Callbacks run once a rollout."""

    env: RobotsVecEnv
    action_space: Box

    def _setup_model(self) -> None:
        # The kernels have their own Adam, and making PyTorch's imports its whole compiler.
        self.policy_kwargs = self.policy_kwargs | {"optimizer_class": lambda *_, **__: None}
        super()._setup_model()
        policy: Any = self.policy
        action, value = policy.action_net, policy.value_net
        if hasattr(policy.features_extractor, "layers"):
            # Side by side, the two heads on a shared trunk are one layer with one more output.
            actor, critic = [*policy.features_extractor.layers[::2], action], []
            last = [action.weight, value.weight, action.bias, value.bias]
            tensors = [policy.log_std, *policy.features_extractor.parameters(), *last]
        else:
            actor = [*policy.mlp_extractor.policy_net[::2], action]
            critic = [*policy.mlp_extractor.value_net[::2], value]
            tensors = [policy.log_std, *(t for x in actor + critic for t in x.parameters())]
        flat = torch.nn.utils.parameters_to_vector(tensors).detach()
        # The tensors become views of `flat`, so PyTorch sees every change that the kernels make.
        torch.nn.utils.vector_to_parameters(flat, tensors)
        self._weights = flat.numpy()
        self._actor, self._critic = (
            np.array(
                [(x.in_features, x.out_features, x.weight.storage_offset()) for x in network], int
            ).reshape(-1, 3)
            for network in (actor, critic)
        )
        self._actor[-1, 1] += not critic
        self.moments = np.zeros((2, len(flat)), np.float32)
        self.adam_steps = np.zeros((), int)
        self.rng = np.random.default_rng(np.random.SeedSequence(self.seed).spawn(1)[0])

    def _values(self, observations: Any) -> np.ndarray:
        inputs = np.asarray(observations, np.float32).reshape(-1, self._actor[0, 0])
        network = self._critic if len(self._critic) else self._actor
        return kernels.forward(self._weights, network, inputs)[-1][:, -1].copy()

    def collect_rollouts(
        self, env: Any, callback: Any, rollout_buffer: Any, n_rollout_steps: int
    ) -> bool:
        buffer = rollout_buffer
        buffer.reset()
        callback.on_rollout_start()
        log_std = self._weights[: buffer.action_dim]
        noise = self.rng.standard_normal(buffer.actions.shape, dtype=np.float32)
        buffer.actions = actions = noise * np.exp(log_std)
        buffer.log_probs[:] = -(noise**2 / 2 + log_std + np.log(2 * np.pi) / 2).sum(axis=2)
        buffer.observations = seen = np.empty(buffer.observations.shape, np.float32)
        bounds = np.array([self.action_space.low, self.action_space.high], np.float32)

        steps, observations = [], self._last_obs
        for t in range(n_rollout_steps):
            clipped = kernels.act(
                self._weights, self._actor, observations, t, seen, actions, bounds
            )
            step, observations = env.advance(clipped)
            steps.append(step)
        reached, rewards, terminated, done = map(np.array, zip(*steps, strict=True))

        # Running out of time is no fall: the value of the last state stands for the rest.
        timed_out = done & ~terminated
        rewards[timed_out] += self.gamma * self._values(reached[timed_out])
        buffer.rewards[:] = rewards
        buffer.values[:] = self._values(seen).reshape(done.shape)
        buffer.episode_starts[0], buffer.episode_starts[1:] = self._last_episode_starts, done[:-1]
        buffer.full = True
        buffer.compute_returns_and_advantage(torch.from_numpy(self._values(observations)), done[-1])
        self._last_obs, self._last_episode_starts = observations, done[-1]
        self.num_timesteps += done.size
        callback.on_rollout_end()
        return callback.on_step()

    def train(self) -> None:
        buffer: Any = self.rollout_buffer
        observations, actions, *columns = (
            buffer.swap_and_flatten(getattr(buffer, name)) for name in kernels.Rollout._fields
        )
        arrays = (observations, actions, *(column[:, 0] for column in columns))
        rollout = kernels.Rollout(*(np.ascontiguousarray(array, np.float32) for array in arrays))
        remaining = self._current_progress_remaining
        coefficients = kernels.Coefficients(
            self.lr_schedule(remaining),
            self.clip_range(remaining),  # type: ignore[operator]  # SB3 makes it a schedule.
            self.ent_coef,
            self.vf_coef,
            self.max_grad_norm,
            self.normalize_advantage,
        )
        orders = np.array([self.rng.permutation(len(actions)) for _ in range(self.n_epochs)])
        self.adam_steps[()], kl = kernels.update(
            self._weights,
            self._actor,
            self._critic,
            self.moments,
            int(self.adam_steps),
            rollout,
            orders,
            self.batch_size,
            coefficients,
        )
        self._n_updates += self.n_epochs
        self.logger.record("train/approx_kl", kl)
