"""PPO's settings."""

from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Literal

from drlib import checks, limits
from drlib.learning.schedules import SCHEDULES
from drlib.tasks.gym_task import GymTask
from drlib.tasks.task import Task
from drlib.tasks.walking import Walking

ACTIVATIONS = {"tanh": "Tanh", "relu": "ReLU", "elu": "ELU"}
"""Our names, and PyTorch's."""


@dataclass(frozen=True)
class PPOSettings:
    """The Hopper paper's settings by default. Names that SB3 also has mean the same here."""

    learning_rate: float | Literal["exp", "linear", "step"] = "exp"
    """A constant, or a schedule that starts at 3e-3."""
    gamma: float = 0.99
    gae_lambda: float = 0.95
    n_envs: int = 16
    """Robots simulated side by side."""
    rollout_steps: int = 2048
    """Steps between updates, over all robots: SB3's `n_steps * n_envs`."""
    batch_size: int = 64
    n_epochs: int = 10
    clip_range: float = 0.2
    ent_coef: float = 0.0
    vf_coef: float = 0.5
    max_grad_norm: float = 0.5
    normalize_advantage: bool = True
    net_arch: tuple[int, ...] = (64, 64)
    """Hidden layers of the actor, and of the separate critic."""
    log_std_init: float = 0.0
    activation: Literal["tanh", "relu", "elu"] = "tanh"
    clip_range_vf: float | None = None
    target_kl: float | None = None
    use_sde: bool = False
    shared_trunk: bool = False
    """Actor and critic share their hidden layers."""
    normalize: bool = False
    """Scale observations and rewards by running statistics. Saved policies have them built in."""
    desired_kl: float | None = None
    """After each update, move the learning rate toward one that changes the policy this much."""
    final_kl: float | None = None
    """`desired_kl` moves to this in a straight line, so that the policy settles."""
    symmetric: bool = False
    """After each update, average the networks with their left-right mirror image."""
    stagger: bool = False
    """Cut each robot's first episode at a random length, so that they do not restart together."""
    stock: bool = False
    """Train with SB3's own loop on Gymnasium environments. It is slow, and serves as a control."""
    history: int = 1
    """The policy sees this many of its latest observations, from which it can infer the robot."""

    def __post_init__(self) -> None:
        if isinstance(self.learning_rate, str):
            checks.choice("learning_rate, if not a number,", self.learning_rate, SCHEDULES)
        else:
            checks.store(self, learning_rate=checks.positive("learning_rate", self.learning_rate))
        for name in ("clip_range", "max_grad_norm"):
            checks.store(self, **{name: checks.positive(name, getattr(self, name))})
        for name in ("clip_range_vf", "target_kl", "desired_kl", "final_kl"):
            if getattr(self, name) is not None:
                checks.store(self, **{name: checks.positive(name, getattr(self, name))})
        for switch in (spec.name for spec in fields(self) if spec.type is bool):
            checks.choice(switch, getattr(self, switch), [True, False])
        checks.choice("activation", self.activation, ACTIVATIONS)
        if not isinstance(self.net_arch, tuple | list):
            raise TypeError(f"net_arch must list the hidden layers' sizes, not {self.net_arch!r}.")
        checks.store(
            self,
            gamma=checks.number("gamma", self.gamma, 0, 1),
            gae_lambda=checks.number("gae_lambda", self.gae_lambda, 0, 1),
            n_envs=checks.count("n_envs", self.n_envs, 1, limits.ROBOTS),
            rollout_steps=checks.count(
                "rollout_steps", self.rollout_steps, 2, limits.ROLLOUT_STEPS
            ),
            batch_size=checks.count("batch_size", self.batch_size, 2, limits.ROLLOUT_STEPS),
            history=checks.count("history", self.history, 1, limits.HISTORY),
            n_epochs=checks.count("n_epochs", self.n_epochs, 1, limits.EPOCHS),
            ent_coef=checks.number("ent_coef", self.ent_coef),
            vf_coef=checks.number("vf_coef", self.vf_coef, low=0),
            net_arch=tuple(
                checks.count("A size in net_arch", size, 1, limits.LAYER_SIZE)
                for size in self.net_arch
            ),
            log_std_init=checks.number("log_std_init", self.log_std_init),
        )
        weights = sum(inputs * outputs for inputs, outputs in pairwise(self.net_arch))
        checks.count("The number of weights in net_arch", weights, 0, limits.WEIGHTS)
        if self.desired_kl and isinstance(self.learning_rate, str):
            raise ValueError("With desired_kl, learning_rate is the first rate, not a schedule.")
        if self.final_kl and not self.desired_kl:
            raise ValueError("final_kl is where desired_kl ends, so it needs a desired_kl.")
        if self.symmetric and (self.use_sde or any(size % 2 for size in self.net_arch)):
            raise ValueError("symmetric needs even sizes in net_arch, and no use_sde.")
        if self.stock and (self.normalize or self.desired_kl or self.symmetric or self.stagger):
            raise ValueError("Stock SB3 has no normalize, desired_kl, symmetric or stagger.")
        if self.stock and self.history > 1:
            raise ValueError("Stock SB3 takes no history.")
        if self.rollout_steps % self.n_envs:
            raise ValueError(
                f"rollout_steps ({self.rollout_steps}) must be a multiple of"
                f" n_envs ({self.n_envs})."
            )

    @property
    def compiled(self) -> bool:
        """Whether the compiled update covers these settings. If not, SB3's own runs."""
        extras = self.clip_range_vf or self.target_kl or self.use_sde or self.stock
        return self.activation == "tanh" and not extras


GYMNASIUM = PPOSettings(learning_rate=3e-4, normalize=True)
"""SB3's defaults, normalized, since an environment's numbers can have any scale."""
WALKING = PPOSettings(
    learning_rate=1e-3,
    desired_kl=0.03,
    gamma=0.97,
    gae_lambda=0.9,
    n_envs=128,
    rollout_steps=128 * 24,
    batch_size=768,
    n_epochs=5,
    ent_coef=0.002,
    vf_coef=5.0,
    max_grad_norm=1.0,
    net_arch=(256, 128, 64),
    log_std_init=-0.22,
    shared_trunk=True,
    normalize=True,
    stagger=True,
)
HUMANOID = replace(
    WALKING,
    desired_kl=0.05,
    final_kl=0.016,
    gamma=0.98,
    rollout_steps=128 * 40,
    batch_size=640,
    symmetric=True,
)


def default_settings(task: Task) -> PPOSettings:
    """What a task trains with unless told otherwise."""
    if not isinstance(task, Walking):
        return GYMNASIUM if isinstance(task, GymTask) else PPOSettings()
    if len(task.body.feet) > 2:
        return WALKING
    return replace(HUMANOID, symmetric=isinstance(task.robot, str))
