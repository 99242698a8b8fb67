"""How a parameter's value becomes entries of an `MjModel`."""

from typing import NamedTuple

import mujoco
import numpy as np


class Term(NamedTuple):
    """An entry of an `MjModel` field, which is set to `offset + slope * value**exponent`."""

    field: str
    entry: tuple[int, ...]
    slope: float = 1.0
    offset: float = 0.0
    exponent: float = 1.0


def make_scaling_terms(
    model: mujoco.MjModel, fields: list[str], row: int, unit: float = 1.0
) -> list[Term]:
    """Return terms that keep a row of each field in proportion to `value / unit`."""
    return [
        Term(field, (row, *index), number / unit)
        for field in fields
        for index, number in np.ndenumerate(getattr(model, field)[row])
        if number
    ]
