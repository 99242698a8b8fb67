"""MuJoCo, through `mujoco.batch`."""

from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from drlib.engines.timers import untimed

_NO_STAGE = mujoco.mjtStage.mjSTAGE_NONE.value
_HUGE = mujoco.mjMAXVAL**2


class MujocoEngine:
    """A batch of MuJoCo simulations on one thread. See `Engine` for the methods."""

    def __init__(self, model: mujoco.MjModel, robots: int) -> None:
        with untimed():
            self._batch = Batch(model, robots, nthread=1)
        self.qpos, self.qvel, self.ctrl = (self._batch.bind(f) for f in ("qpos", "qvel", "ctrl"))
        self._model = model
        self._fields: dict[str, np.ndarray] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A `Batch` cannot be copied, so a copy builds its own."""
        return type(self), (self._model, self._batch.nsim), (self._fields, self._batch.state)

    def __setstate__(self, state: tuple[dict[str, np.ndarray], np.ndarray]) -> None:
        fields, simulation_state = state
        for name, values in fields.items():
            self.field(name)[:] = values
        self.refresh(np.arange(self._batch.nsim))
        self._batch.state[:] = simulation_state

    def step(self, substeps: int, ids: np.ndarray | None = None) -> np.ndarray | None:
        batch = self._batch
        with untimed():
            batch.step(ids, substeps)
        # MuJoCo restarts a diverged simulation and only counts a warning. It looks before each
        # substep, so a blow-up in the last one shows in the state alone.
        if not np.count_nonzero(batch.warning) and np.vdot(batch.state, batch.state) < _HUGE:
            return None
        warned = batch.warning.reshape(batch.nsim, -1).any(axis=1)
        diverged = warned | ~(np.vecdot(batch.state, batch.state) < _HUGE)
        self.reset(np.flatnonzero(diverged))
        return diverged

    def reset(self, ids: np.ndarray) -> None:
        with untimed():
            self._batch.reset(ids, stage=_NO_STAGE)

    def field(self, name: str) -> np.ndarray:
        if name not in self._fields:
            self._fields[name] = self._batch.expand(name)
        return self._fields[name]

    def refresh(self, ids: np.ndarray) -> None:
        with untimed():
            self._batch.set_const(ids)
