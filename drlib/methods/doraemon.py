"""DORAEMON (Tiboni et al., 2024): the widest distribution on which the policy still succeeds."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

import numpy as np

from drlib import checks, limits
from drlib.learning.sampler import Lesson, Sampler, State

FIRST_CONCENTRATION = 200.0
"""alpha + beta: Beta(100, 100) where the nominal value is the middle of the range."""
MAX_SHAPE = 1000.0
_SLACK = 1e-3

Function = Callable[[np.ndarray], float]
"""Of the logarithms of all the alphas, then all the betas."""


@dataclass(frozen=True)
class Doraemon(Sampler):
    """A Beta distribution for each parameter, from narrow at the nominal model to uniform."""

    success: float
    """An episode succeeds if it returns at least this."""
    _: KW_ONLY
    success_rate: float = 0.5
    """The distribution widens while this share of its episodes succeed."""
    episodes: int = 100
    """Between updates."""
    kl: float = 0.03
    """The most that an update changes the distribution, for each parameter."""

    def __post_init__(self) -> None:
        checks.store(
            self,
            success=checks.number("success", self.success),
            success_rate=checks.number("success_rate", self.success_rate, 0, 1),
            episodes=checks.count("episodes", self.episodes, 2, limits.EPISODES),
            kl=checks.positive("kl", self.kl),
        )

    def begin(self, nominal: np.ndarray, rng: np.random.Generator) -> State:
        shapes = 1 + (FIRST_CONCENTRATION - 2) * np.array([nominal, 1 - nominal])
        waiting = np.empty((0, len(nominal) + 1))
        return {"shapes": shapes, "waiting": waiting, "has_succeeded": np.array(False)}

    def draw(self, state: State, rng: np.random.Generator, size: int) -> np.ndarray:
        alphas, betas = state["shapes"]
        return rng.beta(alphas, betas, (size, len(alphas)))

    def adapt(self, state: State, lesson: Lesson) -> None:
        ended = np.column_stack((lesson.points, lesson.returns >= self.success))
        state["waiting"] = waiting = np.vstack((state["waiting"], ended))
        if len(waiting) < self.episodes:
            return
        points, successes, state["waiting"] = waiting[:, :-1], waiting[:, -1], waiting[:0]
        # A policy that is still learning fails everywhere, which says nothing of the robots.
        state["has_succeeded"] |= successes.mean() >= self.success_rate
        if state["has_succeeded"]:
            state["shapes"] = self._next(state["shapes"], points, successes)

    def _next(self, shapes: np.ndarray, points: np.ndarray, successes: np.ndarray) -> np.ndarray:
        logs = np.log(np.hstack((points, 1 - points)).clip(1e-12))

        def surplus(x: np.ndarray) -> float:
            """The success rate by importance sampling, less the one that is asked for."""
            ratios = logs @ (np.exp(x) - shapes.ravel())
            return np.average(successes, weights=np.exp(ratios - ratios.max())) - self.success_rate

        def room(x: np.ndarray) -> float:
            return 1 - _kl(np.exp(x).reshape(2, -1), shapes) / (self.kl * points.shape[1])

        def entropy(x: np.ndarray) -> float:
            return -_kl(np.exp(x).reshape(2, -1), np.ones_like(shapes))

        x = np.log(shapes).ravel()
        if surplus(x) < 0:
            x = _maximize(surplus, x, [room])
        if surplus(x) >= 0:
            x = _maximize(entropy, x, [room, surplus])
        return np.exp(x).reshape(2, -1)


def _kl(new: np.ndarray, old: np.ndarray) -> float:
    """From Beta distributions with the (2, dimensions) shapes `old` to those with `new`."""
    from scipy.special import betaln, digamma  # Slow to import.

    mean_logs = digamma(new) - digamma(new.sum(axis=0))
    return float((betaln(*old) - betaln(*new)).sum() + ((new - old) * mean_logs).sum())


def _maximize(objective: Function, start: np.ndarray, positive: list[Function]) -> np.ndarray:
    """Subject to functions that must not be negative. A failed search stays at the start."""
    from scipy.optimize import minimize

    found = minimize(
        lambda x: -objective(x),
        start,
        method="SLSQP",
        bounds=[(0, np.log(MAX_SHAPE))] * len(start),
        constraints=[{"type": "ineq", "fun": function} for function in positive],
    ).x
    feasible = all(function(found) > -_SLACK for function in positive)
    return found if feasible and objective(found) > objective(start) else start
