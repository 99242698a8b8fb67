"""Pictures of a robot, from MuJoCo's renderer. No display is needed."""

import os
import sys
from importlib import import_module
from typing import Any

import mujoco
import numpy as np

from drlib.tasks.task import Task
from drlib.tasks.walking import Walking

_BONE = np.array([0.35, 0.35, 0.38, 1], np.float32)


class NoOpenGL(RuntimeError):
    """Nothing here can render."""


class Camera:
    """Follows a robot's base. Close it when done."""

    def __init__(self, task: Task, width: int, height: int) -> None:
        self._model = model = task.model()
        self._data, self._scene = mujoco.MjData(model), mujoco.MjvScene(model, 1000)
        self._viewport = mujoco.MjrRect(0, 0, width, height)
        self._is_walker = isinstance(task, Walking)
        self._view, standing = mujoco.MjvCamera(), model.body_pos[1, 2]
        self._view.lookat[2], self._view.distance = 0.7 * standing, 2.5 * standing
        self._view.azimuth, self._view.elevation = 110 if self._is_walker else 90, -15
        self._gl, self._context = _open_gl(model, width, height)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def picture(self, qpos: np.ndarray) -> np.ndarray:
        """The robot at these positions, as (height, width, RGB) bytes."""
        model, data = self._model, self._data
        data.qpos[:] = qpos
        mujoco.mj_forward(model, data)
        self._view.lookat[:2] = data.xpos[1, :2]
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            model, data, mujoco.MjvOption(), None, self._view, everything, self._scene
        )
        if self._is_walker and not model.nmesh:
            self._add_skeleton()
        pixels = np.empty((self._viewport.height, self._viewport.width, 3), np.uint8)
        self._gl.make_current()
        mujoco.mjr_render(self._viewport, self._scene, self._context)
        mujoco.mjr_readPixels(pixels, None, self._viewport, self._context)
        return pixels[::-1].copy()

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()

    def _add_skeleton(self) -> None:
        """The models hold only the shapes that collide, so join those up with rods."""
        model, data = self._model, self._data
        radius = 0.04 * model.body_pos[1, 2]
        rods = [(data.xpos[model.body_parentid[b]], data.xpos[b]) for b in range(2, model.nbody)]
        rods += [(data.xpos[b], data.geom_xpos[g]) for g, b in enumerate(model.geom_bodyid) if b]
        for ends in rods:
            mujoco.mjv_connector(self._new_shape(), mujoco.mjtGeom.mjGEOM_CAPSULE, radius, *ends)
        # The base, as the solid ellipsoid of its inertia.
        inertia = model.body_inertia[1]
        base = self._new_shape()
        base.size = np.sqrt(2.5 * (inertia.sum() - 2 * inertia) / model.body_mass[1])
        base.pos, base.mat = data.xipos[1], data.ximat[1].reshape(3, 3)

    def _new_shape(self) -> mujoco.MjvGeom:
        shape = self._scene.geoms[self._scene.ngeom]
        self._scene.ngeom += 1
        zeros = np.zeros(3)
        mujoco.mjv_initGeom(
            shape, mujoco.mjtGeom.mjGEOM_ELLIPSOID, zeros, zeros, np.eye(3).ravel(), _BONE
        )
        return shape


def _open_gl(model: mujoco.MjModel, width: int, height: int) -> tuple[Any, mujoco.MjrContext]:
    # MuJoCo's own default on Linux needs a display.
    use_egl = sys.platform == "linux" and "MUJOCO_GL" not in os.environ
    try:
        gl = (import_module("mujoco.egl") if use_egl else mujoco).GLContext(width, height)
        gl.make_current()
        return gl, mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
    except Exception as error:  # PyOpenGL has no error type of its own for a missing library.
        raise NoOpenGL(
            f"Rendering needs OpenGL, and none was found ({error!r}). On Debian or Ubuntu:"
            " apt install libegl1 libegl-mesa0 libgl1-mesa-dri libopengl0."
        ) from error
