"""Keeping numerical libraries on one thread."""

from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401 (loads the BLAS that Numba calls, so that it can be limited)
import torch
from threadpoolctl import threadpool_limits


@contextmanager
def one_thread() -> Iterator[None]:
    """Threads only slow small products down, and their number would change the rounding."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(before)
