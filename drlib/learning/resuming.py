"""Saving a long training part-way, as one `.npz`."""

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from drlib.files import write_atomically
from drlib.learning.history import History
from drlib.learning.policy import Policy
from drlib.learning.selection import Checkpoint
from drlib.tasks.fingerprint import behaves_as, fingerprint

FORMAT = 1


def save_progress(path: Path, history: History, state: dict[str, np.ndarray]) -> None:
    """Write a history, and the state of its learner."""
    arrays: dict[str, Any] = {
        "format": FORMAT,
        "fingerprint": fingerprint(history.experiment.domains["training"]),
        "step": history.step,
        "seconds": history.seconds,
        "points": history.points,
        "pending": history.pending,
        "checkpoints": [(c.step, c.training_return) for c in history.checkpoints],
    }
    groups = {"learner": state} | {str(c.step): c.policy.weights for c in history.checkpoints}
    for group, members in groups.items():
        arrays |= {f"{group}/{name}": array for name, array in members.items()}
    content = io.BytesIO()
    np.savez(content, **arrays)
    write_atomically(path, content.getvalue())


def load_progress(path: Path, history: History) -> dict[str, np.ndarray]:
    """Fill in a new history and return its learner's state, which is empty if none applies."""
    try:
        arrays = dict(np.load(io.BytesIO(path.read_bytes())))
    except FileNotFoundError:
        return {}
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is damaged: {error}. Delete it to start the run again.") from None
    task, settings = history.experiment.domains["training"], history.experiment.ppo
    if arrays["format"] != FORMAT or not behaves_as(task, arrays["fingerprint"].tolist()):
        return {}

    def group(name: object) -> dict[str, np.ndarray]:
        return {
            k.removeprefix(f"{name}/"): v for k, v in arrays.items() if k.startswith(f"{name}/")
        }

    history.step, history.seconds = int(arrays["step"]), float(arrays["seconds"])
    history.points, history.pending = arrays["points"].tolist(), arrays["pending"]
    history.checkpoints = [
        Checkpoint(int(step), Policy(group(int(step)), settings, task.spaces()[1]), mean_return)
        for step, mean_return in arrays["checkpoints"]
    ]
    return group("learner")
