"""Finished runs and the journals of searches, on disk."""

import hashlib
import io
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock
from gymnasium.spaces import Box

from drlib import checks
from drlib.files import write_atomically
from drlib.identity import reload
from drlib.learning.descriptions import describe, restore
from drlib.learning.experiment import LEARNER_VERSION, Experiment, key_of
from drlib.learning.parent import Parent
from drlib.learning.policy import Policy
from drlib.learning.run import SCORE_COLUMNS, Run
from drlib.learning.sampler import Sampler
from drlib.learning.settings import PPOSettings
from drlib.randomization.distributions import Distribution
from drlib.runs.documents import (
    FORMAT,
    damaged,
    parse_document,
    read_document,
    set_aside_if_stale,
    write_document,
)
from drlib.tasks.task import Task

Folder = str | os.PathLike[str]

_PARTS = (Experiment, PPOSettings, Task, Distribution, Sampler, Parent)
_COLUMN_TYPES = {"tested_on": object, "checkpoint": object, "fell": bool, "diverged": bool}


class Store:
    """A folder of runs. Folders in `also_read` are searched after it and never written to."""

    def __init__(self, folder: Folder, also_read: Iterable[Folder] = ()) -> None:
        if isinstance(also_read, str | os.PathLike):
            also_read = [also_read]
        self._folders = [Path(path).expanduser().absolute() for path in (folder, *also_read)]
        self.folder = self._folders[0]

    def check_writable(self) -> None:
        """Raise now what would otherwise be raised after a training."""
        self.folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.folder).close()

    def get(self, experiment: Experiment) -> Run | None:
        """The stored run, or None if it is missing, stale, or lacks weights that are asked for."""
        return self.find_run(reload(experiment))

    def find_run(self, experiment: Experiment) -> Run | None:
        """As `get`, without reading the experiment's code and files again."""
        for folder in self._folders:
            for path in _list_run_paths(folder, experiment):
                document = read_document(path, experiment.domains)
                if document and (document["weights"] or not experiment.keep_policy):
                    return _as_run(experiment, path, document)
        return None

    def index(self) -> pd.DataFrame:
        """A row for each run, by key: task, randomize, sampler, parent, steps, seed and weights.

        The chosen checkpoint's mean returns follow, in columns `return:<domain>`.
        """
        rows = {}
        for folder in reversed(self._folders):
            for path in sorted(folder.glob("runs/[!.]*.json")):
                document = parse_document(path)
                experiment, settings = document["experiment"], document["settings"]
                rows[path.stem] = {
                    "task": experiment["task"],
                    "randomize": experiment.get("randomize", {}),
                    "sampler": experiment.get("sampler"),
                    "parent": experiment.get("parent", {}).get("key"),
                    "steps": settings["steps"],
                    "seed": settings["seed"],
                    "weights": bool(document["weights"]),
                } | {
                    f"return:{test['tested_on']}": fmean(test["return"])
                    for test in document["scores"]
                    if test["checkpoint"] == "best"
                }
        return pd.DataFrame(list(rows.values()), pd.Index(rows, name="key"))

    def open(self, key: str) -> Run:
        """A run as it was stored, even if defaults or its task have changed since."""
        if not key.isalnum():
            raise ValueError(f"{key!r} is not the key of a run.")
        for folder in self._folders:
            for path in [folder / "runs" / f"{key}.json", *folder.glob(f"stale/*/{key}.json")]:
                if document := read_document(path, {}):
                    plain = document["experiment"] | {"keep_policy": bool(document["weights"])}
                    experiment = restore(plain, _PARTS)
                    vars(experiment)["key"] = key_of(document["experiment"])
                    return _as_run(experiment, path, document)
        raise KeyError(f"{self.folder} has no run {key!r}.")

    def put(self, run: Run) -> None:
        """Store a run, unless another process already has. No stored score is replaced."""
        experiment = run.experiment
        with self._lock():
            for path in _list_run_paths(self.folder, experiment):
                set_aside_if_stale(path, experiment.domains)
                earlier = read_document(path, experiment.domains)
                if not earlier:
                    _write_run(path, run)
                if not earlier or earlier["weights"] or not experiment.keep_policy:
                    break
        self.progress_file(experiment).unlink(missing_ok=True)

    def progress_file(self, experiment: Experiment) -> Path:
        """Where a long run keeps its state until it is finished."""
        return self.folder / "unfinished" / f"{experiment.key}.npz"

    def read_journal(self, key: str, tasks: Mapping[str, Task]) -> list[dict[str, Any]]:
        """The trials of a search so far."""
        for folder in self._folders:
            if document := read_document(folder / "searches" / f"{key}.json", tasks):
                return document["trials"]
        return []

    def extend_journal(
        self, key: str, tasks: Mapping[str, Task], search: Any, trials: list[dict[str, Any]]
    ) -> list[dict[str, Any]]:
        """Write and return a search's trials, or those of a process that has got as far first."""
        path = self.folder / "searches" / f"{key}.json"
        with self._lock():
            if len(known := self.read_journal(key, tasks)) >= len(trials):
                return known
            set_aside_if_stale(path, tasks)
            write_document(path, {"search": search, "trials": trials}, tasks)
        return trials

    def _lock(self) -> FileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".lock")


def _list_run_paths(folder: Path, experiment: Experiment) -> Iterator[Path]:
    """A run's file, then that of its retraining if it was first stored without weights."""
    yield folder / "runs" / f"{experiment.key}.json"
    yield folder / "runs" / f"{key_of({'weights for': experiment.key})}.json"


def _read_action_space(experiment: Experiment, size: int) -> Box:
    if isinstance(experiment.task, Task):
        return experiment.task.spaces()[1]
    return Box(-np.inf, np.inf, (size,), np.float32)  # `evaluate` clips to its own task's bounds.


def _as_run(experiment: Experiment, path: Path, document: dict[str, Any]) -> Run:
    policy = None
    if experiment.keep_policy:
        weights = _read_weights(path, document)
        action_space = _read_action_space(experiment, len(weights["action_net.bias"]))
        policy = Policy(weights, experiment.ppo, action_space)
        checks.store(policy, is_identified_by_key="policy_digest" not in document)
    curve = pd.DataFrame({name: np.array(c) for name, c in document["curve"].items()}, copy=False)
    return Run(experiment, policy, curve, _unpack_scores(document["scores"]), document["record"])


def _write_run(path: Path, run: Run) -> None:
    experiment = run.experiment
    weights = None
    if experiment.keep_policy:
        content = io.BytesIO()
        arrays: dict[str, Any] = {"format": FORMAT, **run.require_policy().weights}
        np.savez_compressed(content, **arrays)
        weights = hashlib.sha256(content.getvalue()).hexdigest()
        # The weights go first: a run exists once its JSON does.
        write_atomically(path.with_suffix(".npz"), content.getvalue())
    document = {
        "experiment": describe(experiment),
        "learner": LEARNER_VERSION,
        "settings": vars(experiment.ppo)
        | {name: getattr(experiment, name) for name in ("steps", "seed", "selection")},
        "record": run.record,
        "curve": run.curve.to_dict("list"),
        "scores": _pack_scores(run.scores),
        "weights": weights,
    }
    if run.policy and weights and not run.policy.is_identified_by_key:
        document["policy_digest"] = run.policy.digest
    write_document(path, document, experiment.domains)


def _pack_scores(scores: pd.DataFrame) -> list[dict[str, Any]]:
    """One entry for each test, with its flags as 0 and 1: a third of the bytes."""
    labels = ["tested_on", "checkpoint"]
    tests = scores.astype({"fell": int, "diverged": int}).groupby(labels, sort=False)
    return [
        dict(zip(labels, names, strict=True)) | rows.drop(columns=labels).to_dict("list")
        for names, rows in tests
    ]


def _unpack_scores(tests: list[dict[str, Any]]) -> pd.DataFrame:
    if not tests:
        return pd.DataFrame(columns=SCORE_COLUMNS)
    columns = {}
    for name in SCORE_COLUMNS + sorted(tests[0].keys() - SCORE_COLUMNS):
        values: list[Any] = []
        for test in tests:
            is_label = isinstance(test[name], str)
            values += [test[name]] * len(test["return"]) if is_label else test[name]
        columns[name] = np.array(values, _COLUMN_TYPES.get(name))
    return pd.DataFrame(columns, copy=False)


def _read_weights(path: Path, document: dict[str, Any]) -> dict[str, np.ndarray]:
    file = path.with_suffix(".npz")
    if not file.exists():
        raise damaged(path, f"its weights, {file.name}, are missing")
    content = file.read_bytes()
    if hashlib.sha256(content).hexdigest() != document["weights"]:
        raise damaged(path, f"its weights, {file.name}, do not match their checksum")
    with np.load(io.BytesIO(content)) as arrays:
        return {name: arrays[name] for name in arrays if name != "format"}
