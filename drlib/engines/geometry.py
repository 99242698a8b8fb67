"""Where a robot's shapes are, from its joint positions alone, so the same under any engine."""

import copy
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from drlib.engines.timers import untimed
from drlib.randomization.contacts import solid_geoms

_Geom = mujoco.mjtGeom


class Geometry:
    """MuJoCo's kinematics, with the exact lowest point of each solid shape."""

    def __init__(self, model: mujoco.MjModel, robots: int) -> None:
        still = copy.copy(model)
        still.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
        still.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION
        with untimed():
            self._batch = Batch(still, robots, nthread=1)
        self._qpos, self._centres, self._axes = (
            self._batch.bind(name) for name in ("qpos", "geom_xpos", "geom_xmat")
        )
        # Most shapes are a box, possibly flat or a point, grown by a radius.
        rounded = np.isin(model.geom_type, [_Geom.mjGEOM_SPHERE, _Geom.mjGEOM_CAPSULE])
        self._radii = rounded * model.geom_size[:, 0]
        self._half_sizes = model.geom_aabb[:, 3:] - self._radii[:, None]
        curved = (_Geom.mjGEOM_CYLINDER, _Geom.mjGEOM_ELLIPSOID, _Geom.mjGEOM_MESH)
        parts = solid_geoms(model)[1]
        self._model, self._curved = model, parts[np.isin(model.geom_type[parts], curved)]
        self._hulls = {g: hull(model, g).T for g in parts if model.geom_type[g] == curved[-1]}

    def __reduce__(self) -> tuple[Any, ...]:
        """A `Batch` cannot be copied, so a copy builds its own."""
        return type(self), (self._model, self._batch.nsim)

    def locate(self, qpos: np.ndarray, ids: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each geom's centre, (robots, geoms, 3), and the height of its lowest point.

        With `ids`, the other robots keep their values from the call before.
        """
        self._qpos[:] = qpos
        with untimed():
            self._batch.forward(ids, mujoco.mjtStage.mjSTAGE_POS.value)
        reach = np.vecdot(np.abs(self._axes[..., 6:]), self._half_sizes) + self._radii
        for geom in self._curved:
            reach[:, geom] = self._reach(geom, self._axes[:, geom, 6:])
        return self._centres, self._centres[..., 2] - reach

    def _reach(self, geom: int, up: np.ndarray) -> np.ndarray:
        """How far a shape extends downward, given the upward direction in its own frame."""
        if geom in self._hulls:
            return -(up @ self._hulls[geom]).min(axis=1)
        size = self._model.geom_size[geom]
        if self._model.geom_type[geom] == _Geom.mjGEOM_ELLIPSOID:
            return np.linalg.norm(up * size, axis=1)
        return size[0] * np.hypot(up[:, 0], up[:, 1]) + size[1] * np.abs(up[:, 2])


def hull(model: mujoco.MjModel, geom: int) -> np.ndarray:
    """The corners of a mesh's convex hull, which is what collides, in its geom's frame."""
    from scipy.spatial import ConvexHull  # Slow to import.

    mesh = model.geom_dataid[geom]
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    return vertices[ConvexHull(vertices).vertices]
