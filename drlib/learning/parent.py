"""The run that a warm start continues from."""

from dataclasses import dataclass, field
from typing import Any

from drlib.learning.policy import Policy
from drlib.learning.settings import PPOSettings
from drlib.tasks.task import Task

_SHAPE = ("net_arch", "activation", "shared_trunk", "history", "use_sde")


@dataclass(frozen=True)
class Parent:
    """Known by its key and its weights, which travel with it to the worker."""

    key: str
    steps: int
    """Its own and its ancestors'."""
    policy: Policy | None = field(default=None, compare=False, repr=False)
    policy_digest: str = ""

    @classmethod
    def of(cls, run: Any) -> Parent:
        if not hasattr(run, "require_policy"):
            raise TypeError(f"parent must be a run, not {run!r}.")
        trained = run.experiment
        earlier = trained.parent.steps if trained.parent else 0
        policy = run.require_policy()
        digest = "" if policy.is_identified_by_key else policy.digest[:16]
        return cls(trained.key, earlier + trained.steps, policy, digest)

    def check_fits(self, task: Task, settings: PPOSettings) -> None:
        """Whether its weights fit the network that these would train."""
        if self.policy is None:
            return
        for name in _SHAPE:
            if (its := getattr(self.policy.settings, name)) != (ours := getattr(settings, name)):
                raise ValueError(f"The parent's {name} is {its}, so this cannot be {ours}.")
        seen, actions = task.spaces()
        if (self.policy.observation_size,) != seen.shape or self.policy.action_space != actions:
            raise ValueError("The parent has other observations or actions than this task.")


UNKNOWN = Parent("not yet known", 0)
"""Stands in for one that is still to be trained."""
