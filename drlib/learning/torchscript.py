"""Reading and writing policies as TorchScript."""

import io
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from drlib.learning.policy import Policy
from drlib.learning.settings import ACTIVATIONS

_CONVENTIONS_FILE = "drlib_conventions.json"


class TorchScriptPolicy:
    """As legged_gym exports it. The memory lives inside the module, so each robot gets a copy."""

    def __init__(self, path: Path) -> None:
        self._name, self._content = path.name, path.read_bytes()
        extra_files = {_CONVENTIONS_FILE: b""}
        self._load_module(extra_files)
        self.conventions = json.loads(extra_files[_CONVENTIONS_FILE] or "{}")
        self.reset()

    def reset(self) -> None:
        """Start new episodes."""
        self._modules: list[Any] = []

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        self._modules = self._modules or [self._load_module() for _ in observations]
        dtype = next(self._modules[0].parameters(), torch.zeros(0)).dtype
        rows = torch.tensor(np.asarray(observations), dtype=dtype)[:, None]
        try:
            # Optimizing would be repeated for each copy, and costs more than it saves.
            with torch.no_grad(), torch.jit.optimized_execution(False):
                outputs = [module(row) for module, row in zip(self._modules, rows, strict=True)]
        except (RuntimeError, torch.jit.Error) as error:
            cause = str(error).strip().splitlines()[-1]
            raise ValueError(
                f"{self._name} does not take this task's observations of size"
                f" {rows.shape[-1]}: {cause}"
            ) from None
        actions = torch.stack([self._get_action(output).flatten() for output in outputs])
        return actions.to(torch.promote_types(dtype, torch.float32)).numpy()

    def _load_module(self, extra_files: dict[str, bytes] | None = None) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # PyTorch deprecates the format that Isaac exports.
            module = torch.jit.load(io.BytesIO(self._content), "cpu", extra_files)
        # legged_gym's name for it, and Isaac Lab's.
        for name in ("reset_memory", "reset"):
            if hasattr(module, name):
                getattr(module, name)()
        return module.eval()

    def _get_action(self, output: Any) -> torch.Tensor:
        """A tuple begins with the action, as SB3's (action, value, log_prob) does."""
        if isinstance(output, dict):
            output = output.get("actions", output.get("action"))
        elif isinstance(output, tuple | list):
            output = output[0]
        if not isinstance(output, torch.Tensor):
            raise ValueError(
                f"{self._name} must return the action: alone, first in a tuple, or as 'actions'."
            )
        return output


class _Actor(torch.nn.Module):
    def __init__(self, policy: Policy) -> None:
        super().__init__()
        layers: list[torch.nn.Module] = []
        for weight, bias in policy.actor_layers:
            linear = torch.nn.utils.skip_init(torch.nn.Linear, *weight.shape[::-1])
            linear.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
            layers += [linear, getattr(torch.nn, ACTIVATIONS[policy.settings.activation])()]
        self.layers = torch.nn.Sequential(*layers[:-1])
        self.low = torch.nn.Buffer(torch.tensor(policy.action_space.low, dtype=torch.float32))
        self.high = torch.nn.Buffer(torch.tensor(policy.action_space.high, dtype=torch.float32))
        self.memory_size = (policy.settings.history - 1) * policy.observation_size
        self.memory = torch.zeros(1, self.memory_size)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        inputs = observations
        if self.memory_size > 0:
            memory = self.memory.to(observations).expand(observations.shape[0], -1)
            inputs = torch.cat((memory, observations), dim=1)
            self.memory = inputs[:, observations.shape[1] :].detach()
        return torch.clamp(self.layers(inputs), self.low, self.high)

    @torch.jit.export
    def reset(self) -> None:
        self.memory = torch.zeros(1, self.memory_size)


def to_torchscript(policy: Policy, conventions: dict[str, Any]) -> bytes:
    """The actor, from observations (batch, size) to clipped actions, in float32.

    With a history, the module keeps the earlier observations until its `reset()`.
    """
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch deprecates the format that robots load.
        module = torch.jit.script(_Actor(policy).requires_grad_(False))
        torch.jit.save(module, content, {_CONVENTIONS_FILE: json.dumps(conventions)})
    return content.getvalue()
