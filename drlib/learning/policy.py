"""A trained policy, as plain arrays."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from gymnasium.spaces import Box

from drlib.learning.settings import PPOSettings
from drlib.tasks.frames import Frames

_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "elu": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
}


@dataclass(frozen=True, eq=False)
class Policy:
    """Maps a batch of observations to the mean actions, without PyTorch.

    With a `history`, it remembers the batches since `reset`.
    """

    weights: dict[str, np.ndarray]
    """Actor and critic, named as in the `state_dict` of SB3's policy; a trunk as the actor's."""
    settings: PPOSettings
    action_space: Box
    is_identified_by_key: bool = field(default=False, init=False)
    """Set for a run that was stored without a `policy_digest`, as its children's keys were."""

    @property
    def digest(self) -> str:
        """SHA-256 of the weights. Another processor trains other weights under the same key."""
        arrays = (array.tobytes() for _, array in sorted(self.weights.items()))
        return hashlib.sha256(b"".join(arrays)).hexdigest()

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        x, size = np.asarray(observations), self.observation_size
        if x.shape[-1] != size:
            raise ValueError(f"The policy takes observations of size {size}, not {x.shape[-1]}.")
        return self.network(self._frames.push(x))

    def reset(self) -> None:
        """Start new episodes."""
        self._frames.clear()

    def network(self, inputs: np.ndarray) -> np.ndarray:
        """The actions for whole histories of observations."""
        x = np.asarray(inputs, np.float32)
        *hidden, (last_weight, last_bias) = self.actor_layers
        for weight, bias in hidden:
            x = _ACTIVATIONS[self.settings.activation](x @ weight.T + bias)
        return (x @ last_weight.T + last_bias).clip(self.action_space.low, self.action_space.high)

    @cached_property
    def observation_size(self) -> int:
        return self.actor_layers[0][0].shape[1] // self.settings.history

    @cached_property
    def _frames(self) -> Frames:
        return Frames(self.settings.history)

    @cached_property
    def actor_layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's matrix (outputs x inputs) and bias."""
        hidden = [f"mlp_extractor.policy_net.{2 * n}" for n in range(len(self.settings.net_arch))]
        names = [*hidden, "action_net"]
        return [(self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]) for name in names]
