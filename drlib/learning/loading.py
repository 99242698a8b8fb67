"""Anything that holds a policy, as a function from observations to actions."""

import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from drlib.learning.onnx_files import OnnxPolicy
from drlib.learning.run import Run
from drlib.tasks.task import Task, check_conventions

Actor = Callable[[np.ndarray], np.ndarray]


def load_policy(policy: Any, vec_normalize: Any = None) -> Actor:
    """Return a function from a batch of observations to a batch of deterministic actions.

    Args:
        policy: A run, an SB3 model, a file (SB3's zip, TorchScript or ONNX), or such a function.
        vec_normalize: For an SB3 model that trained under `VecNormalize`: that wrapper, or the
            file that its `save` wrote. False states that the model trained without one.
    """
    if isinstance(policy, str | os.PathLike):
        policy = _load_file(Path(policy).expanduser())
    if hasattr(policy, "predict"):
        from drlib.learning.sb3_files import Sb3Policy  # SB3 is slow to import.

        return Sb3Policy(policy, vec_normalize)
    if vec_normalize:
        raise ValueError(f"vec_normalize applies to SB3 models, not to {type(policy).__name__}.")
    if isinstance(policy, Run):
        return policy.require_policy()
    if not callable(policy):
        raise TypeError(
            f"A policy is a run, an SB3 model, a path or a function, not {type(policy).__name__}."
        )
    return policy


def load_policy_for(task: Task, policy: Any, vec_normalize: Any = None) -> Actor:
    """As `load_policy`, but raise if it states another joint order or layout than the task's."""
    actor = load_policy(policy, vec_normalize)
    check_conventions(
        getattr(policy if isinstance(policy, Run) else actor, "conventions", {}), task
    )
    return actor


def _load_file(path: Path) -> Any:
    if not path.is_file() and Path(f"{path}.zip").is_file():
        path = Path(f"{path}.zip")  # As SB3 does.
    if not path.is_file():
        raise FileNotFoundError(f"There is no policy file {str(path)!r}.")
    if path.suffix.lower() == ".onnx":
        return OnnxPolicy(path)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        # These import PyTorch, which is slow.
        if "policy.pth" in names:
            from drlib.learning.sb3_files import load_model

            return load_model(path)
        if any(name.endswith("constants.pkl") for name in names):
            from drlib.learning.torchscript import TorchScriptPolicy

            return TorchScriptPolicy(path)
    raise ValueError(
        f"{path.name} is not SB3's zip, TorchScript or ONNX. A training checkpoint, such as"
        " legged_gym's model_1500.pt, must be exported first."
    )
