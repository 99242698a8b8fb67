"""An experiment: everything that decides a run, as a comparable value."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

from drlib import checks, limits
from drlib.learning.descriptions import Placeholder, describe, digest
from drlib.learning.parent import Parent
from drlib.learning.sampler import Sampler
from drlib.learning.settings import PPOSettings, default_settings
from drlib.randomization.distributions import Distribution
from drlib.tasks.registry import find_task
from drlib.tasks.task import Task, check_conventions

LEARNER_VERSION = 1
"""Part of every key. Raise it when training, selection or a default changes what runs mean."""

CHECKPOINTS = 40
"""Evenly spaced: the Hopper paper's one every 25,000 steps, at 1M steps."""

Selection = Literal["shortlist", "full", "last"]


@dataclass(frozen=True)
class Experiment:
    """One training and its scoring. It is checked on creation, so a bad one never starts."""

    task: Task | str
    """The training domain, before randomization."""
    randomize: Mapping[str, Distribution] = field(default_factory=dict, hash=False)
    steps: int = 1_000_000
    """Rounded up to whole rollouts."""
    seed: int = 0
    ppo: PPOSettings = field(default=None, metadata={"unstated": PPOSettings()})  # type: ignore[assignment]
    """By default, the task's own settings."""
    selection: Selection = "shortlist"
    """Which checkpoint is kept: the best of a shortlist, the best of all, or the last."""
    target: Task | str | Mapping[str, Task | str] | None = field(default=None, hash=False)
    """A second domain to score in, or several by name. Training and selection never see them."""
    episodes: int = 50
    """Episodes for each score. With 0 the run is not scored."""
    keep_policy: bool = field(default=True, compare=False)
    """Whether a store keeps the weights besides the scores."""
    interim: tuple[float, ...] = ()
    """Shares of the training, such as 0.25, whose checkpoints are scored on the targets too."""
    second_selection: Selection | None = None
    """Another rule, whose checkpoint is scored under the rule's name, to compare the two."""
    sampler: Sampler | None = None
    """A method that chooses each training episode's draw from within `randomize`."""
    parent: Any = None
    """A run whose policy this one starts from. It is kept as a `Parent`."""

    def __post_init__(self) -> None:
        task = _resolve_task(self.task)
        task.randomization(self.randomize)
        checks.choice("selection", self.selection, get_args(Selection))
        checks.choice("second_selection", self.second_selection, [None, *get_args(Selection)])
        if not isinstance(self.ppo, PPOSettings | None):
            raise TypeError(f"ppo must be a drlib.PPOSettings, not {self.ppo!r}.")
        if not isinstance(self.interim, tuple | list):
            raise TypeError(f"interim must list shares of the training, not {self.interim!r}.")
        shares = {checks.number("A share in interim", share, 0, 1) for share in self.interim}
        if shares and not self.target:
            raise ValueError("Interim checkpoints are scored on the targets, so name a target.")
        checks.store(
            self,
            interim=tuple(sorted(shares)),
            task=task,
            randomize=dict(sorted((self.randomize or {}).items())),
            steps=checks.count("steps", self.steps, 1, limits.STEPS),
            seed=checks.count("seed", self.seed, low=0),
            ppo=self.ppo or default_settings(task),
            episodes=checks.count("episodes", self.episodes, 0, limits.EPISODES),
        )
        if not isinstance(self.sampler, Sampler | None):
            raise TypeError(f"sampler must be one such as drlib.ActiveDR(), not {self.sampler!r}.")
        if self.sampler and not self.randomize:
            raise ValueError("A sampler needs randomize, which gives the widest that it may go.")
        if self.parent is not None:
            parent = self.parent if isinstance(self.parent, Parent) else Parent.of(self.parent)
            parent.check_fits(task, self.ppo)
            checks.store(self, parent=parent)
        if self.ppo.stock and (self.sampler or self.parent):
            raise ValueError("Stock SB3 takes no sampler and no parent.")
        if self.ppo.symmetric:
            task.mirrors()
        if isinstance(self.target, Mapping):
            if "training" in self.target:
                raise ValueError("The name 'training' is taken. Call that target something else.")
            checks.store(self, target={name: _resolve_task(t) for name, t in self.target.items()})
        elif self.target is not None:
            checks.store(self, target=_resolve_task(self.target))
        for name, domain in self.domains.items():
            if domain.spaces() != task.spaces():
                raise ValueError(
                    f"The domain {name!r} has other observations or actions: {domain}."
                )
            check_conventions(task.get_conventions(), domain)
        _check_memory(task, self.ppo)

    @property
    def domains(self) -> dict[str, Task]:
        """The tasks that the run is scored in, by their name in `tested_on`."""
        targets = self.target if isinstance(self.target, Mapping) else {"target": self.target}
        named = {"training": self.task, **targets}
        return {name: _resolve_task(task) for name, task in named.items() if task is not None}

    @cached_property
    def key(self) -> str:
        """The name under which the run is stored."""
        return key_of(self)


def _resolve_task(task: Task | str) -> Task:
    """A task object keeps its identity, so that an experiment's key is the same in a worker."""
    if isinstance(task, Placeholder):
        raise ValueError(
            f"This stored task cannot be rebuilt from its description: {task.description}."
            " Register its environment, or find the run with Store.get."
        )
    return task if isinstance(task, Task) else find_task(task)


def _check_memory(task: Task, ppo: PPOSettings) -> None:
    """The limits on single settings multiply."""
    input_size = task.spaces()[0].shape[0] * ppo.history
    layer_sizes = [input_size, *ppo.net_arch]
    first_layer = input_size * (ppo.net_arch or (1,))[0]
    rollout = 2 * ppo.rollout_steps * input_size  # The buffer, and its flattened copy.
    activations = 4 * min(ppo.batch_size, ppo.rollout_steps) * sum(layer_sizes)
    float_counts = {
        f"rollout_steps={ppo.rollout_steps} with history={ppo.history}": rollout,
        f"batch_size={ppo.batch_size} with net_arch={ppo.net_arch}": activations,
        f"net_arch={ppo.net_arch} with history={ppo.history}": 2 * CHECKPOINTS * first_layer,
    }
    for settings, float_count in float_counts.items():
        gibibytes = 4 * float_count / 2**30
        if gibibytes > limits.MEMORY_GIB:
            raise ValueError(
                f"{settings} needs {gibibytes:,.0f} GiB for inputs of size {input_size}, and the"
                f" limit is {limits.MEMORY_GIB} GiB. Lower one of them."
            )


def key_of(settings: object) -> str:
    """The name under which the results of an experiment or a search are stored."""
    return digest([LEARNER_VERSION, describe(settings)])[:16]
