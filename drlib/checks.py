"""Checks on values that users type, with errors that name the value."""

import math
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a finite float in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    result = float(value)
    if not math.isfinite(result):
        raise ValueError(f"{name} must be finite, not {result}.")
    if result < low:
        raise ValueError(f"{name} must be at least {low:g}, not {value}.")
    if result > high:
        raise ValueError(f"{name} must be at most {high:,}, not {value}.")
    return result


def positive(name: str, value: Any) -> float:
    """Return `value` as a finite float above zero."""
    if number(name, value) <= 0:
        raise ValueError(f"{name} must be above 0, not {value}.")
    return float(value)


def count(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    """Return `value` as an int in [low, high]. Whole floats such as 1e6 pass."""
    if not number(name, value, low, high).is_integer():
        raise ValueError(f"{name} must be a whole number, not {value}.")
    return int(value)


def ends(name: str, value: Any) -> tuple[float, float]:
    """Return `value` as (low, high), with low below high."""
    if np.shape(value) != (2,) or number(name, value[0]) >= number(name, value[1]):
        raise ValueError(f"{name} must be (low, high) with low below high, not {value!r}.")
    return float(value[0]), float(value[1])


def choice(name: str, value: Any, options: Collection[Any]) -> None:
    """Check that `value` is one of `options`."""
    if value not in list(options):
        raise ValueError(f"{name} must be one of {', '.join(map(str, options))}, not {value!r}.")


def store(frozen: Any, **fields: Any) -> None:
    """Put checked values back into a frozen dataclass, from its `__post_init__`."""
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)
