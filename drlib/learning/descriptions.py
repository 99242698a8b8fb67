"""Experiments and their parts as plain JSON values, and back."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from drlib.identity import Identifiable, Identity
from drlib.sources import SourceReader

SOURCE = "source_digest"
"""The entry of a description that identifies a user's code and files."""


class Placeholder(NamedTuple):
    """Stands for a part of a stored experiment that cannot be rebuilt."""

    description: dict[str, Any]


def describe(value: Any) -> Any:
    """Turn a value into plain JSON types.

    Fields at their default are left out, so that a new setting does not change old keys.
    """
    if isinstance(value, Placeholder):
        return value.description
    if dataclasses.is_dataclass(value):
        changed = {
            spec.name: getattr(value, spec.name)
            for spec in dataclasses.fields(value)
            if spec.metadata.get("in_key", spec.compare)
            and getattr(value, spec.name) != _default(spec)
        }
        if isinstance(value, Identifiable) and value.identity.digest:
            changed[SOURCE] = value.identity.digest
        return {"type": type(value).__name__} | describe(changed)
    if isinstance(value, Mapping):
        return {name: describe(item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return [describe(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.12g}") + 0.0  # The last digits and the sign of zero are noise.
    if value is None or isinstance(value, int | str):
        return value
    return digest(SourceReader().describe(value))[:16]


def restore(plain: Any, bases: Iterable[type]) -> Any:
    """The value that `describe` made this of. Only `bases` and their subclasses are built.

    A part that cannot be built here, such as a user's robot or an unregistered environment, or that
    this version would refuse, is a `Placeholder`. Whatever holds one is left unchecked.
    """
    if not isinstance(plain, dict):
        return plain
    parts = {name: restore(item, bases) for name, item in plain.items()}
    if not isinstance(parts.get("type"), str):
        return parts
    kind = _find_subclass(parts.pop("type"), bases)
    if kind is None:
        return Placeholder(plain)
    source = parts.pop(SOURCE, "")
    specs = dataclasses.fields(kind)
    parts = {s.name: s.metadata["unstated"] for s in specs if "unstated" in s.metadata} | parts
    try:
        value = kind(**parts)
    except ValueError, TypeError, OSError, ImportError:
        if issubclass(kind, Identifiable):
            return Placeholder(plain)
        value = object.__new__(kind)
        vars(value).update({spec.name: _default(spec) for spec in specs} | parts)
    if isinstance(value, Identifiable):
        vars(value)["identity"] = Identity(source)
    return value


def remove_sources(plain: Any) -> Any:
    """Return a description without the digests of its parts' code and files."""
    if not isinstance(plain, dict):
        return plain
    return {name: remove_sources(item) for name, item in plain.items() if name != SOURCE}


def _find_subclass(name: str, bases: Iterable[type]) -> Any:
    kinds = list(bases)
    for kind in kinds:
        if kind.__name__ == name:
            return kind
        kinds += kind.__subclasses__()
    return None


def digest(plain: Any) -> str:
    """SHA-256 of a JSON value, whatever the order of its mappings."""
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def _default(spec: dataclasses.Field[Any]) -> Any:
    if "unstated" in spec.metadata:
        return spec.metadata["unstated"]
    # Not `is MISSING`: a class that a worker got by value has a copy of that sentinel.
    return spec.default_factory() if callable(spec.default_factory) else spec.default
