"""Drawing parameters and writing them into models."""

from collections.abc import Callable, Mapping
from functools import cached_property
from operator import attrgetter
from typing import Any

import mujoco
import numpy as np

from drlib.randomization.distributions import Distribution, Uniform
from drlib.randomization.friction import FrictionPlanner
from drlib.randomization.parameters import find_parameters
from drlib.randomization.quantities import FRICTION_CONFLICT, Friction, Parameter

Fields = Callable[[str], np.ndarray]
"""Maps the name of an `MjModel` field to its values in every robot, (robots, ...)."""

MIN_VALID_SHARE = 1e-3
"""A distribution with less probability than this on valid values is taken for a mistake."""

_EDGE = 1e-6
"""Points stay this far inside the cube, since a Gaussian's ends are infinite."""
_FIRST = np.array([0])
_DISTURBANCES = (".push", ".latency", ".observation_noise")


class Randomization:
    """Distributions, checked against a model and bound to its parameters.

    `changes` are a task's. The model already has those that are part of it. With `keep_order`,
    `names` follows the order of `distributions`.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        distributions: Mapping[str, Distribution] | None,
        changes: Mapping[str, float] | None = None,
        keep_order: bool = False,
    ) -> None:
        distributions = {} if distributions is None else distributions
        if not isinstance(distributions, Mapping):
            raise TypeError(
                f"randomize must map parameter names to distributions, not {distributions!r}."
            )
        self.constants: dict[str, Parameter] = {}
        """The changes that are no part of the model, each with its value as `nominal`."""
        disturbances = {n: v for n, v in (changes or {}).items() if n.endswith(_DISTURBANCES)}
        for name, group in find_parameters(model, disturbances).items():
            for parameter in group:
                parameter.nominal = disturbances[name]
                self.constants[parameter.name] = parameter
        self.parameters: list[Parameter] = []
        self._draws: list[tuple[Distribution, float, np.ndarray]] = []
        self._scales = np.empty(0)
        # Sorted, so that the order of the mapping does not change what a seed draws.
        names = list(distributions) if keep_order else sorted(distributions, key=str)
        zeroed = [name for name in names if distributions[name] == Uniform(0, 0)]
        for name, group in find_parameters(model, names, zeroed).items():
            self._add(name, distributions[name], [self.constants.get(p.name, p) for p in group])
        self.names = [parameter.name for parameter in self.parameters]
        self._writes = _group_terms_by_field(model, self.parameters)

    def draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Return (size, parameters) values in the parameters' own units, ordered as `names`."""
        values = np.empty((size, len(self.names)))
        for distribution, minimum, columns in self._draws:
            width = 1 if distribution.shared else len(columns)
            values[:, columns] = distribution.sample(rng, size * width, minimum).reshape(size, -1)
        return values * self._scales

    def at(self, points: np.ndarray) -> np.ndarray:
        """As `draw`, at (size, dimensions) points of the unit cube.

        A coordinate is a quantile of one independent draw, so uniform points give plain draws.
        """
        values = np.empty((len(points), len(self.names)))
        above = 1 - points.clip(_EDGE, 1 - _EDGE)
        for (distribution, minimum, columns), shares in zip(self._axes, above.T, strict=True):
            found = distribution.value_exceeded(shares * distribution.share_above(minimum))
            values[:, columns] = np.maximum(found, minimum)[:, None]
        return values * self._scales

    def nominal_point(self) -> np.ndarray:
        """The point of the unit cube that is nearest to the nominal model."""
        nominal = [parameter.nominal for parameter in self.parameters] / self._scales
        above = [
            distribution.share_above(nominal[columns].mean()) / distribution.share_above(minimum)
            for distribution, minimum, columns in self._axes
        ]
        return np.clip(1 - np.array(above), 0, 1)

    @cached_property
    def _axes(self) -> list[tuple[Distribution, float, np.ndarray]]:
        return [
            (distribution, minimum, group)
            for distribution, minimum, columns in self._draws
            for group in (columns[None] if distribution.shared else columns[:, None])
        ]

    def write(self, fields: Fields, ids: np.ndarray, values: np.ndarray) -> None:
        """Write draws into robots `ids`. Derived constants are stale until refreshed."""
        for field, entries, columns, slopes, offsets, exponents in self._writes:
            numbers = offsets + slopes * values.take(columns, axis=1) ** exponents
            fields(field)[ids[:, None], *entries] = numbers

    def read_entries(self, model: mujoco.MjModel) -> bytes:
        """Return the model's current values of the entries that `write` sets, for comparison."""
        values = [attrgetter(field)(model)[entries] for field, entries, *_ in self._writes]
        return b"".join(array.tobytes() for array in values)

    @property
    def fields(self) -> list[str]:
        """The names of the `MjModel` fields that `write` sets."""
        return [field for field, *_ in self._writes]

    def write_model(self, model: mujoco.MjModel, values: np.ndarray, spare: mujoco.MjData) -> None:
        """Write one draw, (1, parameters), and refresh the constants. That overwrites `spare`."""
        self.write(lambda field: attrgetter(field)(model)[None], _FIRST, values)
        mujoco.mj_setConst(model, spare)

    def _add(self, name: str, distribution: Distribution, group: list[Parameter]) -> None:
        if not isinstance(distribution, Distribution):
            raise TypeError(
                f"{name!r} needs a distribution such as drlib.Uniform(low, high),"
                f" not {distribution!r}."
            )
        if distribution.relative and group and not (group := [p for p in group if p.scale]):
            raise ValueError(f"{name!r} is nominally 0, so a relative draw would be 0 too.")
        scales = np.array([p.scale if distribution.relative else 1.0 for p in group])
        minima = [p.minimum / scale for p, scale in zip(group, scales, strict=True)]
        for parameter, scale, minimum in zip(group, scales, minima, strict=True):
            if distribution.share_above(minimum) < MIN_VALID_SHARE:
                raise ValueError(
                    f"{parameter.name!r} must be at least {parameter.minimum:.4g} {parameter.unit}"
                    f"{parameter.purpose}, and {distribution} lies below that."
                )
            if distribution.share_above(parameter.maximum / scale) > MIN_VALID_SHARE:
                raise ValueError(
                    f"{parameter.name!r} must be under {parameter.maximum:g} {parameter.unit},"
                    f" and {distribution} goes beyond that."
                )
        # Those that are truncated alike can be drawn in one call.
        columns: dict[float, list[int]] = {}
        for column, minimum in enumerate(minima, start=len(self.parameters)):
            floor = max(minima) if distribution.shared else minimum
            columns.setdefault(
                floor if distribution.share_above(floor) < 1 else -np.inf, []
            ).append(column)
        self._draws += [(distribution, floor, np.array(some)) for floor, some in columns.items()]
        self.parameters += group
        self._scales = np.append(self._scales, scales)


def _group_terms_by_field(
    model: mujoco.MjModel, parameters: list[Parameter]
) -> list[tuple[Any, ...]]:
    """For each field, its terms as arrays: entries, columns, slopes, offsets, exponents."""
    frictions = [column for column, p in enumerate(parameters) if isinstance(p, Friction)]
    planned_together = frictions if len(frictions) > 1 else []
    terms = [
        (column, term)
        for column, parameter in enumerate(parameters)
        if column not in planned_together
        for term in parameter.terms
    ]
    if planned_together:
        plan = FrictionPlanner(model).make_plan([parameters[column].index for column in frictions])
        if plan is None:
            names = ", ".join(parameters[column].name for column in frictions)
            raise ValueError(f"{names} cannot be set together: {FRICTION_CONFLICT}.")
        terms += [(frictions[index], term) for index, term in plan]
    fields: dict[str, dict[tuple[int, ...], tuple[int, float, float, float]]] = {}
    for column, (field, entry, slope, offset, exponent) in terms:
        fields.setdefault(field, {})[entry] = column, float(slope), offset, exponent
    return [
        (field, tuple(np.transpose(list(rows))), *map(np.array, zip(*rows.values(), strict=True)))
        for field, rows in fields.items()
    ]


def bind_changes(
    model: mujoco.MjModel, changes: Mapping[str, float]
) -> tuple[Randomization, np.ndarray]:
    """Return fixed values as a randomization of the unchanged model, and its only draw."""
    fixed = Randomization(model, {name: Uniform(value, value) for name, value in changes.items()})
    return fixed, fixed.draw(np.random.default_rng(0), 1)


def change_model(model: mujoco.MjModel, changes: Mapping[str, float]) -> None:
    """Set parameters of a model for good, and refresh its derived constants."""
    fixed, values = bind_changes(model, changes)
    fixed.write_model(model, values, mujoco.MjData(model))
