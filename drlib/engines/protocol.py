"""What a task needs from a physics engine."""

from typing import Protocol

import numpy as np


class Engine(Protocol):
    """A batch of copies of one robot, in MuJoCo's order, units and frames.

    `ids` are sorted indices of robots. The arrays are live: a write takes effect at the next step.
    """

    qpos: np.ndarray
    """Positions, (robots, nq)."""
    qvel: np.ndarray
    """Velocities, (robots, nv)."""
    ctrl: np.ndarray
    """Actuator inputs, (robots, nu)."""

    def step(self, substeps: int, ids: np.ndarray | None = None) -> np.ndarray | None:
        """Advance all robots, or `ids`. Return a mask of those that diverged, None if none did.

        A diverged robot is left in its initial state, so the arrays are always finite.
        """

    def reset(self, ids: np.ndarray) -> None:
        """Put robots in the model's initial state. Their physical parameters stay."""

    def field(self, name: str) -> np.ndarray:
        """Each robot's values of an `MjModel` field, (robots, ...). `refresh` after writes."""

    def refresh(self, ids: np.ndarray) -> None:
        """Make writes to fields take effect, derived constants included. The state stays."""
