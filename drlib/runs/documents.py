"""The store's JSON files: versioned, checksummed, and tied to how their tasks behaved."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from drlib.files import write_atomically
from drlib.learning.descriptions import digest
from drlib.tasks.fingerprint import behaves_as, fingerprint
from drlib.tasks.task import Task

FORMAT = 1


class StoreError(ValueError):
    """A stored file cannot be used."""


def damaged(path: Path, cause: str) -> StoreError:
    """The error for a file that is not as it was written."""
    return StoreError(f"{path} is damaged: {cause}. Restore it, or delete it to train it again.")


def write_document(path: Path, content: dict[str, Any], tasks: Mapping[str, Task]) -> None:
    """Write `content` with a line for each entry."""
    fingerprints = {name: fingerprint(task) for name, task in tasks.items()}
    document = {"format": FORMAT, "key": path.stem, **content, "fingerprints": fingerprints}
    document["checksum"] = digest(document)
    lines = (
        f'"{name}":{json.dumps(value, separators=(",", ":"), allow_nan=False)}'
        for name, value in document.items()
    )
    write_atomically(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def parse_document(path: Path) -> dict[str, Any]:
    """Read a document without checking its content."""
    content = path.read_bytes()
    try:
        # Three times as fast as `json.loads`, which is most of the time of `Store.index`.
        document = msgspec.json.decode(content.decode(json.detect_encoding(content)))
    except ValueError as error:
        raise damaged(path, f"it is not JSON ({error})") from None
    if not isinstance(document, dict) or not isinstance(document.get("format"), int):
        raise damaged(path, "it has no format version")
    if document["format"] > FORMAT:
        raise StoreError(
            f"{path} has format {document['format']}, and this drlib reads up to {FORMAT}."
            " Upgrade drlib."
        )
    return document


def read_document(path: Path, tasks: Mapping[str, Task]) -> dict[str, Any] | None:
    """Return a document, or None if there is none or its tasks now behave differently."""
    try:
        document = parse_document(path)
    except FileNotFoundError:
        return None
    if document.pop("checksum", None) != digest(document):
        raise damaged(path, "its content does not match its checksum")
    if document["key"] != path.stem:
        raise damaged(path, f"it holds the results of {document['key']}")
    stored = document["fingerprints"]
    return document if all(behaves_as(task, stored[name]) for name, task in tasks.items()) else None


def set_aside_if_stale(path: Path, tasks: Mapping[str, Task]) -> None:
    """Move an outdated document and its weights into `stale/`, so that nothing overwrites them."""
    if path.exists() and read_document(path, tasks) is None:
        folder = path.parent.parent / "stale" / digest(path.read_text())[:16]
        folder.mkdir(parents=True, exist_ok=True)
        for file in sorted(path.parent.glob(f"{path.stem}.*")):
            file.replace(folder / file.name)
