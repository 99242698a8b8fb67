"""The latest observations of each robot, side by side."""

import numpy as np


class Frames:
    """Oldest first, with zeros before an episode's start, as SB3's `VecFrameStack` has them."""

    def __init__(self, length: int) -> None:
        self._length = length
        self.clear()

    def clear(self) -> None:
        """Start new episodes for all robots, whose number may change."""
        self._stacked: np.ndarray | None = None

    def push(self, observations: np.ndarray) -> np.ndarray:
        """Add every robot's newest observation. Return a new (robots, length * size) array."""
        if self._length == 1:
            return observations
        robots, size = observations.shape
        past = np.zeros((robots, self._length * size)) if self._stacked is None else self._stacked
        self._stacked = np.hstack((past[:, size:], observations))
        return self._stacked

    def restart(self, ids: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """Start new episodes for `ids`, from their rows of `observations`."""
        if self._stacked is None:
            return observations
        self._stacked = self._stacked.copy()
        self._stacked[ids] = 0.0
        self._stacked[ids, -observations.shape[1] :] = observations[ids]
        return self._stacked
