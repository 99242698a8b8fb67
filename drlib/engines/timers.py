"""Switching off MuJoCo's profiler, which its Python package always runs."""

import ctypes
import threading
from typing import Any

import mujoco

# MuJoCo cannot be left without a clock, and a Python one would be slower than its own. This is a
# C function that returns a constant.
_STOPPED_CLOCK = ctypes.CFUNCTYPE(ctypes.c_double)(("PyFloat_GetMin", ctypes.pythonapi))


class _ProfilerSuspension:
    """Counts the open blocks of all threads, since MuJoCo has one clock for the process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._saved_clock: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if self._depth == 0:
                self._saved_clock = mujoco.get_mjcb_time()
                mujoco.set_mjcb_time(_STOPPED_CLOCK)
            self._depth += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._depth -= 1
            if self._depth == 0:
                mujoco.set_mjcb_time(self._saved_clock)


_SUSPENSION = _ProfilerSuspension()


def untimed() -> _ProfilerSuspension:
    """Return a context in which MuJoCo does not read the clock: a quarter of a Hopper's step.

    Every call of a `Batch` needs it, since a batch rejects a clock that is a Python function.
    """
    return _SUSPENSION
