"""A finished training."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from drlib.files import write_atomically
from drlib.learning.experiment import Experiment
from drlib.learning.onnx_files import to_onnx
from drlib.learning.policy import Policy
from drlib.tasks.task import Task

SCORE_COLUMNS = ["tested_on", "checkpoint", "return", "length", "fell", "diverged"]


@dataclass(frozen=True, eq=False)
class Run:
    """An experiment, and what came of it."""

    experiment: Experiment
    policy: Policy | None = field(repr=False)
    """The chosen checkpoint. None if it was stored with `keep_policy=False`."""
    curve: pd.DataFrame = field(repr=False)
    """Training episodes in up to 100 intervals: step, episodes, return, length, diverged.

    With a sampler, `<parameter>:low` and `:high` enclose 90% of what it then drew.
    """
    scores: pd.DataFrame = field(repr=False)
    """A row for each test episode: tested_on, checkpoint, return, length, fell, diverged."""
    record: dict[str, Any] = field(repr=False)
    """The chosen checkpoint's step, CPU seconds, package versions, commit and processor."""

    @property
    def conventions(self) -> dict[str, Any]:
        """The joint order and observation layout of its training, which saved files state too."""
        task = self.experiment.task
        return task.get_conventions() if isinstance(task, Task) else {}

    def returns(self, tested_on: str = "target", checkpoint: str = "best") -> pd.Series:
        """The test returns in the `training` or `target` domain, of the `best` or `last` policy."""
        scores = self.scores
        rows = scores[(scores["tested_on"] == tested_on) & (scores["checkpoint"] == checkpoint)]
        if rows.empty:
            raise ValueError(f"The run has no {tested_on!r} scores of a {checkpoint!r} checkpoint.")
        return rows["return"]

    def require_policy(self) -> Policy:
        """The policy, or an error that says why there is none."""
        if self.policy is None:
            raise ValueError("This run was stored without weights. Run it with keep_policy=True.")
        return self.policy

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write ONNX (.onnx), TorchScript (.pt, .pth, .jit), else a zip for SB3's `PPO.load`.

        Each holds the whole policy, its normalization included, and needs no drlib.
        """
        path, policy = Path(path).expanduser(), self.require_policy()
        if path.suffix.lower() == ".onnx":
            write_atomically(path, to_onnx(policy, self.conventions))
        elif path.suffix.lower() in (".pt", ".pth", ".jit"):
            from drlib.learning.torchscript import to_torchscript  # PyTorch is slow to import.

            write_atomically(path, to_torchscript(policy, self.conventions))
        else:
            from drlib.learning.ppo import to_zip  # Reading stored runs should not wait for SB3.

            content = to_zip(policy, self.experiment.domains["training"])
            write_atomically(path if path.suffix else path.with_suffix(".zip"), content)
