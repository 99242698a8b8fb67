"""Learning rates: the Hopper paper's schedules, and one that adapts."""

from collections.abc import Callable

START, END = 3e-3, 3e-5

SCHEDULES: dict[str, Callable[[float], float]] = {
    "exp": lambda progress: START * (END / START) ** progress,
    "linear": lambda progress: START + (END - START) * progress,
    "step": lambda progress: START / 2 ** min(int(5 * progress), 4),
}


def learning_rate(setting: float | str, progress: float) -> float:
    """The rate when a share `progress` of training is done, for a schedule's name or a constant."""
    # The last rollout overshoots the budget a little.
    return SCHEDULES[setting](min(progress, 1.0)) if isinstance(setting, str) else setting


def adapted(rate: float, kl: float, desired_kl: float) -> float:
    """The next rate, after an update that moved the policy by `kl`."""
    factor = 1 / 1.2 if kl > 1.5 * desired_kl else 1.2 if kl < desired_kl / 1.5 else 1.0
    return min(max(rate * factor, 1e-5), 1e-2)
