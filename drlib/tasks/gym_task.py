"""Any Gymnasium MuJoCo environment as a task. Its own code gives observations and rewards."""

import copy
import json
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import mujoco
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.spaces import Box

from drlib import checks
from drlib.identity import Identifiable
from drlib.randomization.distributions import Distribution
from drlib.sources import SourceReader, hash_model
from drlib.tasks.gym_robots import GymRobots
from drlib.tasks.task import Robots, Task

_GYMNASIUM_DIRECTORY = Path(gymnasium.__file__).parent


@dataclass(frozen=True)
class GymTask(Task):
    """The environment that `gymnasium.make(id, **options)` gives, with `changes`."""

    _: KW_ONLY
    id: str
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    spec: EnvSpec | None = field(init=False, repr=False, hash=False, metadata={"in_key": False})
    """It travels with the task, since a worker has not run the user's `gymnasium.register`."""

    def __post_init__(self) -> None:
        checks.store(self, options=dict(self.options), spec=gymnasium.registry.get(self.id))
        if self.spec is None:  # An id such as "package:Robot-v0" is registered by making it.
            checks.store(self, spec=gymnasium.registry[_make_env(self).unwrapped.spec.id])
        self.spaces()
        super().__post_init__()

    def describe_sources(self, reader: SourceReader) -> list[Any]:
        spec: Any = self.spec
        registration = _describe_registration(self, reader)
        example = _load_example(self, registration, reader)
        is_stock = (
            str(spec.entry_point).startswith("gymnasium.")
            and not (spec.kwargs or spec.additional_wrappers)
            and all(path.is_relative_to(_GYMNASIUM_DIRECTORY) for path in reader.files)
        )
        subclass = Identifiable.describe_sources(self, reader)
        return [] if is_stock and not subclass else [*subclass, registration, example.model_hash]

    @property
    def horizon(self) -> int:
        return self._example.spec.max_episode_steps

    @property
    def control_period(self) -> float:
        return self._example.unwrapped.dt

    def load_model(self) -> mujoco.MjModel:
        return copy.copy(self._example.unwrapped.model)

    def spaces(self) -> tuple[Box, Box]:
        return self._example.observation_space, self._example.action_space

    def robots(
        self, size: int, rng: np.random.Generator, randomize: Mapping[str, Distribution] | None
    ) -> Robots:
        handler = mujoco.get_mju_user_warning()
        mujoco.set_mju_user_warning(lambda _: None)  # The example has shown the model's warnings.
        try:
            envs = [
                _make_env(self, max_episode_steps=-1, disable_env_checker=True) for _ in range(size)
            ]
        finally:
            mujoco.set_mju_user_warning(handler)
        return GymRobots(self, envs, rng, randomize)

    @property
    def _example(self) -> Any:
        return _get_example(self, self.identity.digest)


def simulation_of(env: gymnasium.Env[Any, Any]) -> Any:
    """The unwrapped environment, which has MuJoCo's `model` and `data`, and `dt`."""
    simulation = env.unwrapped
    if not (
        isinstance(getattr(simulation, "model", None), mujoco.MjModel) and hasattr(simulation, "dt")
    ):
        raise ValueError(f"{simulation} is not a MuJoCo environment: it needs model, data and dt.")
    return simulation


class _Example(NamedTuple):
    """An environment for its model and spaces, and what it was made from."""

    env: Any
    model_hash: str
    model_file: Path | None
    file_hashes: list[str]


@lru_cache(maxsize=16)
def _get_example_slot(task: GymTask, sources: str, creator: Any) -> list[_Example]:
    """Holds the latest example, which is slow to make. Reloading a module gives a new `creator`."""
    return []


def _load_example(task: GymTask, sources: str, reader: SourceReader) -> _Example:
    """Return an example whose model file is as it is now."""
    slot = _get_example_slot(task, sources, _list_creators(task)[0])
    for example in slot:
        if example.model_file and reader.read_file(example.model_file) == example.file_hashes:
            return example
    env = _make_checked(task)
    path = getattr(env.unwrapped, "fullpath", None)  # Gymnasium's `MujocoEnv` has it.
    model_file = Path(path).absolute() if path and Path(path).is_file() else None
    file_hashes = reader.read_file(model_file) if model_file else []
    slot[:] = [_Example(env, hash_model(env.unwrapped.model), model_file, file_hashes)]
    return slot[0]


@lru_cache(maxsize=16)
def _get_example(task: GymTask, digest: str) -> Any:
    reader = SourceReader()
    return _load_example(task, _describe_registration(task, reader), reader).env


def _list_creators(task: GymTask) -> list[Any]:
    """Return the class or function that makes the environment, then those of its wrappers."""
    spec: Any = task.spec
    entry_points = [
        spec.entry_point,
        *(wrapper.entry_point for wrapper in spec.additional_wrappers),
    ]
    return [load_env_creator(e) if isinstance(e, str) else e for e in entry_points]


def _describe_registration(task: GymTask, reader: SourceReader) -> str:
    """Return JSON of the environment's code, its registered arguments, and its options."""
    spec: Any = task.spec
    creators = _list_creators(task)
    wrapper_arguments = [wrapper.kwargs for wrapper in spec.additional_wrappers]
    parts = (creators, wrapper_arguments, spec.kwargs, spec.max_episode_steps, task.options)
    return json.dumps(reader.describe(parts))


def _make_env(task: GymTask, **options: Any) -> Any:
    try:
        return gymnasium.make(task.spec or task.id, **{**task.options, **options})
    except gymnasium.error.Error as error:
        raise ValueError(f"Gymnasium cannot make {task.id!r}: {error}") from None


def _make_checked(task: GymTask) -> Any:
    env = layer = _make_env(task)
    simulation_of(env)
    for space in (env.observation_space, env.action_space):
        if not isinstance(space, Box) or len(space.shape) != 1:
            raise ValueError(f"{task.id} must observe and act with flat boxes, not {space}.")
    if not env.spec.max_episode_steps:
        raise ValueError(
            f"{task.id} has no time limit. Give drlib.GymTask(id={task.id!r},"
            " options={'max_episode_steps': 1000})."
        )
    while isinstance(layer, gymnasium.Wrapper):
        if any(type(value).__name__ == "RunningMeanStd" for value in vars(layer).values()):
            raise ValueError(
                f"{task.id} is wrapped in {type(layer).__name__}, whose running statistics are not"
                " saved with a policy, so scores would not match training. Register it without"
                " that wrapper, and train with normalize=True."
            )
        layer = layer.env
    return env
