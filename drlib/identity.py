"""The identity of a task, sampler or distribution that depends on a user's code or files."""

import copy
import dataclasses
import hashlib
import json
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from drlib.sources import SourceReader, hash_file, is_user_code


class Identity(NamedTuple):
    digest: str = ""
    """Part of a run's key. Empty if the object's fields say everything."""
    files: tuple[tuple[Path, str], ...] = ()
    """Each file behind the digest, with its hash."""
    is_pinned: bool = False
    """If set, `reload` keeps this identity."""


class Identifiable:
    """A base of frozen dataclasses whose behaviour may depend on more than their fields."""

    @cached_property
    def identity(self) -> Identity:
        """As of its first use. See `reload`."""
        reader = SourceReader()
        sources = self.describe_sources(reader)
        if not sources:
            return Identity()
        digest = hashlib.sha256(json.dumps(sources).encode()).hexdigest()[:16]
        return Identity(digest, tuple(reader.files.items()))

    def describe_sources(self, reader: SourceReader) -> list[Any]:
        """Return JSON values for whatever decides its behaviour besides drlib's own code."""
        if not is_user_code(type(self)):
            return []
        fields = [getattr(self, spec.name) for spec in dataclasses.fields(self)]  # type: ignore[arg-type]
        return reader.describe((type(self), *fields))


def reload[Value](value: Value) -> Value:
    """Return `value` with the identities that its parts have now, after any edits."""

    def reload_part(part: Identifiable) -> Identifiable:
        if part.identity.is_pinned:
            return part
        fresh = _copy_without_caches(part)
        return part if fresh.identity == part.identity else fresh

    return _map_parts(value, reload_part, {})


def pin_without_digests[Value](value: Value) -> Value:
    """Return `value` with empty digests, so that its key is made from its fields alone."""

    def pin_part(part: Identifiable) -> Identifiable:
        pinned = _copy_without_caches(part)
        vars(pinned)["identity"] = Identity(is_pinned=True)
        return pinned

    return _map_parts(value, pin_part, {})


def check_files_unchanged(value: Any, include_code: bool) -> None:
    """Raise if a file behind one of `value`'s identities has been edited since it was hashed."""

    def check_part(part: Identifiable) -> Identifiable:
        for path, expected in part.identity.files:
            # A cluster's worker may keep the file elsewhere.
            is_checked = (include_code or path.suffix != ".py") and path.exists()
            if is_checked and hash_file(path) != expected:
                raise RuntimeError(f"{path} was edited after the run was requested. Run it again.")
        return part

    _map_parts(value, check_part, {})


def _map_parts(value: Any, function: Callable[[Any], Any], results: dict[int, Any]) -> Any:
    """Apply `function` to each `Identifiable`, and copy only the containers of what it changes."""
    if isinstance(value, Identifiable):
        if id(value) not in results:
            results[id(value)] = function(value)
        return results[id(value)]
    if isinstance(value, list):
        return [_map_parts(item, function, results) for item in value]
    if isinstance(value, Mapping):
        children = value
    elif dataclasses.is_dataclass(value) and vars(type(value)).get(
        "__eq__"
    ):  # Runs stay as stored.
        children = {spec.name: getattr(value, spec.name) for spec in dataclasses.fields(value)}
    else:
        return value
    changed = {
        name: mapped
        for name, child in children.items()
        if not isinstance(child, _LEAVES)
        and (mapped := _map_parts(child, function, results)) is not child
    }
    if not changed:
        return value
    if isinstance(value, Mapping):
        return {**value, **changed}
    result = _copy_without_caches(value)
    vars(result).update(changed)
    return result


_LEAVES = (str, int, float, tuple, type(None))


def _copy_without_caches[Value](value: Value) -> Value:
    result = copy.copy(value)
    for name in list(vars(result)):
        if isinstance(getattr(type(value), name, None), cached_property):
            del vars(result)[name]
    return result
