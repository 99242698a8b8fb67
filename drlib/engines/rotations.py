"""Quaternions, in MuJoCo's and SAPIEN's order: w, x, y, z."""

import numpy as np


def matrices(quaternions: np.ndarray) -> np.ndarray:
    """(n, 3, 3) rotations from a body's frame to the world's, for (n, 4) unit quaternions."""
    w, x, y, z = quaternions.T
    halves = [
        [0.5 - y * y - z * z, x * y - w * z, x * z + w * y],
        [x * y + w * z, 0.5 - x * x - z * z, y * z - w * x],
        [x * z - w * y, y * z + w * x, 0.5 - x * x - y * y],
    ]
    return 2 * np.array(halves).transpose(2, 0, 1)
