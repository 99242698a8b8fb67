"""Families of distributions, for a search to choose from."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from drlib import checks
from drlib.randomization.distributions import Distribution, Gaussian, Uniform

Range = tuple[float, float]


@dataclass(frozen=True)
class Family(ABC):
    """Each setting is a fixed number, or a (low, high) range to search."""

    relative: bool = field(default=False, kw_only=True)
    shared: bool = field(default=False, kw_only=True)
    """Both as for a distribution."""

    def __post_init__(self) -> None:
        for name, value in self._settings().items():
            check = checks.ends if isinstance(value, tuple | list) else checks.number
            checks.store(self, **{name: check(name, value)})

    @property
    def ranges(self) -> dict[str, Range]:
        """The settings that are searched."""
        return {name: ends for name, ends in self._settings().items() if isinstance(ends, tuple)}

    def member(self, **chosen: float) -> Distribution:
        """The distribution with these values of the searched settings."""
        return self._build(*(self._settings() | chosen).values())  # type: ignore[arg-type]

    def _settings(self) -> dict[str, float | Range]:
        return {name: value for name, value in vars(self).items() if name not in self._switches}

    @property
    def _switches(self) -> dict[str, bool]:
        return {"relative": self.relative, "shared": self.shared}

    @abstractmethod
    def _build(self, *settings: float) -> Distribution: ...


@dataclass(frozen=True)
class Uniforms(Family):
    """Uniform distributions from `center - half_width` to `center + half_width`."""

    center: float | Range
    half_width: float | Range

    def _build(self, *settings: float) -> Distribution:
        center, half_width = settings
        checks.number("half_width", half_width, low=0)
        return Uniform(center - half_width, center + half_width, **self._switches)


@dataclass(frozen=True)
class Gaussians(Family):
    """Normal distributions. Like the Hopper paper, this searches the variance."""

    mean: float | Range
    variance: float | Range

    def _build(self, *settings: float) -> Distribution:
        mean, variance = settings
        std = math.sqrt(checks.number("variance", variance, low=0))
        return Gaussian(mean, std, **self._switches)
