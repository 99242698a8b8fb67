"""Uneven ground: one tile of random heights, repeated, and the same triangles in both engines."""

import mujoco
import numpy as np

TILE, CELLS = 3.0, 10
"""A tile's side in m, and the squares along it."""
REACH = 60.0
"""The ground extends this many metres from the origin along each axis."""
_CELL = TILE / CELLS
_NAME = "drlib's terrain"
"""A user's model may have height fields of its own."""


def add_terrain(spec: mujoco.MjSpec, height: float) -> str:
    """Add a height field from 0 to `height` m, and return its name."""
    tile = np.random.default_rng(0).permutation(np.linspace(0, 1, CELLS**2)).reshape(CELLS, CELLS)
    corners = np.arange(round(2 * REACH / _CELL) + 1) % CELLS
    spec.add_hfield(
        name=_NAME,
        size=(REACH, REACH, height, 1.0),
        nrow=len(corners),
        ncol=len(corners),
        userdata=tile[np.ix_(corners, corners)].ravel(),
    )
    return _NAME


class Terrain:
    """A model's ground, from `add_terrain`. Squares are cut from (0, 0) to (1, 1), as in MuJoCo."""

    def __init__(self, model: mujoco.MjModel, field: int) -> None:
        rows, start = model.hfield_nrow[field], model.hfield_adr[field]
        shares = model.hfield_data[start : start + rows**2].reshape(rows, rows)
        self.top = model.hfield_size[field, 2]
        self._heights = self.top * shares.T

    @classmethod
    def of(cls, model: mujoco.MjModel) -> Terrain | None:
        field = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_HFIELD, _NAME)
        return cls(model, field) if field >= 0 else None

    def height(self, points: np.ndarray) -> np.ndarray:
        """Of the ground below points, whose last axis begins with x and y."""
        cells, within = np.divmod(points[..., :2] / _CELL, 1)
        (i, j), (u, v) = np.moveaxis(cells.astype(int) % CELLS, -1, 0), np.moveaxis(within, -1, 0)
        near, far = self._heights[i, j], self._heights[i + 1, j + 1]
        between = self._heights[i + (u >= v), j + (u < v)]
        return near + np.maximum(u, v) * (between - near) + np.minimum(u, v) * (far - between)

    def mesh(self) -> tuple[np.ndarray, np.ndarray]:
        """Vertices, and triangles whose normals point up."""
        side = len(self._heights)
        x, y = np.indices((side, side)) * _CELL - REACH
        first = np.arange(side**2).reshape(side, side)[:-1, :-1].reshape(-1, 1, 1)
        triangles = first + np.array([(0, side, side + 1), (0, side + 1, 1)])
        return np.stack((x, y, self._heights), axis=-1).reshape(-1, 3), triangles.reshape(-1, 3)
