"""Automatic DR (OpenAI, 2019): move each end of each range out while the policy copes there."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from drlib import checks
from drlib.learning.sampler import Lesson, Sampler, State

_OUTWARD = np.array([[-1.0], [1.0]])


@dataclass(frozen=True)
class AutomaticDR(Sampler):
    """Starts at the nominal model. Half of the episodes pin one parameter to an end."""

    widen_above: float
    """An end moves out if the episodes pinned to it return at least this on average."""
    narrow_below: float
    """It moves back in if they return at most this."""
    _: KW_ONLY
    episodes: int = 5
    """At an end, for each decision."""
    step: float = 0.05
    """How far an end moves, as a share of the widest range."""

    def __post_init__(self) -> None:
        checks.store(
            self,
            widen_above=checks.number("widen_above", self.widen_above),
            narrow_below=checks.number("narrow_below", self.narrow_below),
            episodes=checks.count("episodes", self.episodes),
            step=checks.positive("step", checks.number("step", self.step, high=1)),
        )
        if self.narrow_below >= self.widen_above:
            raise ValueError("narrow_below must be below widen_above.")

    def begin(self, nominal: np.ndarray, rng: np.random.Generator) -> State:
        ends = np.clip(nominal + _OUTWARD * self.step / 2, 0, 1)
        totals, counts = np.zeros((2, *ends.shape))
        return {"ends": ends, "narrowest": ends.copy(), "totals": totals, "counts": counts}

    def draw(self, state: State, rng: np.random.Generator, size: int) -> np.ndarray:
        low, high = ends = state["ends"]
        points = rng.uniform(low, high, (size, len(low)))
        pinned = np.flatnonzero(rng.random(size) < 0.5)
        sides, axes = rng.integers(ends.shape, size=(len(pinned), 2)).T
        points[pinned, axes] = ends[sides, axes]
        return points

    def adapt(self, state: State, lesson: Lesson) -> None:
        ends, totals, counts = state["ends"], state["totals"], state["counts"]
        # An episode that was pinned to an end which has since moved matches none.
        pinned = lesson.points[:, None] == ends
        totals += np.tensordot(lesson.returns, pinned, 1)
        counts += pinned.sum(axis=0)
        ready, means = counts >= self.episodes, totals / np.maximum(counts, 1)
        moves = 1.0 * (means >= self.widen_above) - (means <= self.narrow_below)
        ends += _OUTWARD * self.step * moves * ready
        ends[0] = ends[0].clip(0, state["narrowest"][0])
        ends[1] = ends[1].clip(state["narrowest"][1], 1)
        totals[ready] = counts[ready] = 0
