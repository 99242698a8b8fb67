"""Distributions of one physical parameter."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from drlib import checks
from drlib.identity import Identifiable


@dataclass(frozen=True, repr=False)
class Distribution(Identifiable, ABC):
    """A distribution over the real line, which a parameter may truncate from below."""

    relative: bool = field(default=False, kw_only=True)
    """Values are multiples of the nominal value (for `added_mass`, of the body's mass)."""
    shared: bool = field(default=False, kw_only=True)
    """All parameters that a pattern names get the same draw."""

    def __repr__(self) -> str:
        numbers = [f"{n}={value:g}" for n, value in vars(self).items() if isinstance(value, float)]
        switches = [f"{name}=True" for name in ("relative", "shared") if getattr(self, name)]
        return f"{type(self).__name__}({', '.join(numbers + switches)})"

    @abstractmethod
    def share_above(self, minimum: float) -> float:
        """Probability of a value of at least `minimum`."""

    @abstractmethod
    def value_exceeded(self, shares: np.ndarray) -> np.ndarray:
        """The values that are exceeded with these probabilities, each in (0, 1)."""

    def sample(self, rng: np.random.Generator, size: int, minimum: float = -np.inf) -> np.ndarray:
        """Draw `size` values, distributed as if each were redrawn until at least `minimum`."""
        shares = rng.uniform(np.finfo(float).tiny, self.share_above(minimum), size)
        return np.maximum(self.value_exceeded(shares), minimum)


@dataclass(frozen=True, repr=False)
class Uniform(Distribution):
    """Every value between two bounds is equally likely."""

    low: float
    high: float

    def __post_init__(self) -> None:
        low, high = checks.number("low", self.low), checks.number("high", self.high)
        if low > high:
            raise ValueError(f"{type(self).__name__}: low ({low:g}) is above high ({high:g}).")
        checks.store(self, low=low, high=high)

    def share_above(self, minimum: float) -> float:
        if minimum <= self.low:
            return 1.0
        return (self.high - minimum) / (self.high - self.low) if minimum < self.high else 0.0

    def value_exceeded(self, shares: np.ndarray) -> np.ndarray:
        return self.high - shares * (self.high - self.low)


@dataclass(frozen=True, repr=False)
class LogUniform(Uniform):
    """Every factor is equally likely: 0.1 to 1 is as probable as 1 to 10."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.positive("LogUniform's low", self.low)

    def share_above(self, minimum: float) -> float:
        if not self.low < minimum < self.high:
            return super().share_above(minimum)
        return math.log(self.high / minimum) / math.log(self.high / self.low)

    def value_exceeded(self, shares: np.ndarray) -> np.ndarray:
        return self.high * (self.low / self.high) ** shares


@dataclass(frozen=True, repr=False)
class Gaussian(Distribution):
    """A normal distribution."""

    mean: float
    std: float
    """Standard deviation, not variance."""

    def __post_init__(self) -> None:
        mean, std = checks.number("mean", self.mean), checks.number("std", self.std, low=0)
        checks.store(self, mean=mean, std=std)

    def share_above(self, minimum: float) -> float:
        if self.std == 0:
            return float(self.mean >= minimum)
        return NormalDist().cdf((self.mean - minimum) / self.std)

    def value_exceeded(self, shares: np.ndarray) -> np.ndarray:
        return self.mean - self.std * np.array([NormalDist().inv_cdf(share) for share in shares])


@dataclass(frozen=True, repr=False)
class Beta(Distribution):
    """A beta distribution, stretched from [0, 1] to [low, high]."""

    alpha: float
    beta: float
    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        alpha, beta = checks.positive("alpha", self.alpha), checks.positive("beta", self.beta)
        low, high = checks.number("low", self.low), checks.number("high", self.high)
        if low >= high:
            raise ValueError(f"Beta: low ({low:g}) must be below high ({high:g}).")
        checks.store(self, alpha=alpha, beta=beta, low=low, high=high)

    def share_above(self, minimum: float) -> float:
        from scipy.special import betaincc  # Slow to import.

        place = min(max((minimum - self.low) / (self.high - self.low), 0.0), 1.0)
        return float(betaincc(self.alpha, self.beta, place))

    def value_exceeded(self, shares: np.ndarray) -> np.ndarray:
        from scipy.special import betainccinv

        return self.low + (self.high - self.low) * betainccinv(self.alpha, self.beta, shares)
