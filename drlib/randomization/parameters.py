"""Finding a model's parameters by name: `<name or pattern>.<quantity>`."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

import mujoco

from drlib.randomization.quantities import QUANTITIES, Parameter


def all_parameters(model: mujoco.MjModel) -> list[Parameter]:
    """Everything that a model offers."""
    parameters = [
        kind(f"{element}.{quantity}", model, index)
        for quantity, kind in QUANTITIES.items()
        for element, index in _owners(model, kind).items()
    ]
    return [parameter for parameter in parameters if not parameter.refusal]


def find_parameters(
    model: mujoco.MjModel, names: Collection[str], zeroed: Collection[str] = ()
) -> dict[str, list[Parameter]]:
    """The parameters that each name stands for. A pattern yields to a name given in full.

    The patterns in `zeroed` remove a quantity, so they also match free joints.
    """
    groups, named_by = {}, dict[str, str]()
    for name in names:
        named = _named(model, name, name in zeroed)
        groups[name] = [p for p in named if p.name == name or p.name not in names]
        for parameter in groups[name]:
            if parameter.refusal:
                raise ValueError(f"{parameter.name!r} cannot be set: {parameter.refusal}.")
            if (other := named_by.setdefault(parameter.name, name)) != name:
                raise ValueError(f"Both {other!r} and {name!r} name {parameter.name!r}.")
    for name in named_by:
        body = name.removesuffix(".added_mass")
        if body != name and f"{body}.mass" in named_by:
            raise ValueError(f"{body!r} has both a mass and an added_mass. Give one of them.")
    return groups


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """The names that equal a pattern or fit its wildcards."""
    return [name for name in names if name == pattern or fnmatchcase(name, pattern)]


def _named(model: mujoco.MjModel, name: str, with_free_joints: bool) -> list[Parameter]:
    elements, _, quantity = str(name).rpartition(".")
    if not elements or quantity not in QUANTITIES:
        raise ValueError(
            f"{name!r}: a parameter is '<name in the model>.<quantity>'."
            f" The quantities: {', '.join(QUANTITIES)}."
        )
    kind = QUANTITIES[quantity]
    owners, found = _owners(model, kind), dict[str, Parameter]()
    for pattern in [elements] if elements in owners else map(str.strip, elements.split("|")):
        fitting = [pattern] if pattern in owners else matching(pattern, owners)
        parameters = [kind(f"{element}.{quantity}", model, owners[element]) for element in fitting]
        parameters = [
            p
            for p in parameters
            if p.in_patterns or pattern in owners or (with_free_joints and p.is_of_free_joint)
        ]
        if not parameters:
            plural = kind.owner.replace("body", "bodie") + "s"
            raise ValueError(
                f"{name!r}: the model has no {kind.owner} {pattern!r}."
                f" Its {plural}: {', '.join(owners) or 'none'}."
            )
        found |= {parameter.name: parameter for parameter in parameters}
    return list(found.values())


def _owners(model: mujoco.MjModel, kind: type[Parameter]) -> dict[str, int]:
    """By name. An element that has none goes by its number, as in `body_4`."""
    element = kind.owner.split()[-1]
    view = getattr(model, element)
    return {view(i).name or f"{element}_{i}": int(i) for i in kind.owners(model)}
