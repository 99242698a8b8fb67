"""A notebook's parameters: the report's values, and checking what a user gives instead."""

import math
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from drlib import checks, limits

PROTOCOL = Path("notebooks/protocol.toml")
CONTROLS = {"workers": 0, "cluster": "", "quick": False, "retrain": False}
"""Parameters of every notebook that say how to run, not what."""

_MAY_BE_ZERO = ("repeats", "trials", "retrain_seeds", "control_seeds")
_CHECKED_LATER = ("steps", "episodes", "trials", "initial_trials", "workers")
"""Counts that may exceed `limits.SEEDS`."""


def find_root() -> Path:
    """The checkout that holds the working directory, else the one that drlib is installed from."""
    for folder in (Path.cwd(), *Path.cwd().parents, Path(__file__).parents[2]):
        if (folder / PROTOCOL).exists():
            return folder
    raise FileNotFoundError(f"Run this inside a checkout of drlib: no {PROTOCOL} is above here.")


def report_values(root: Path, notebook: str, quick: bool = False) -> dict[str, Any]:
    """Every parameter of a notebook, at the value that the report or its quick version uses."""
    protocol = tomllib.loads((root / PROTOCOL).read_text("utf-8"))
    values: dict[str, Any] = {}
    own = dict(protocol[notebook])
    for section in (protocol["every_notebook"], *(protocol[n] for n in own.pop("also", [])), own):
        values |= section | (section.get("quick", {}) if quick else {})
    return values | CONTROLS


def clean(notebook: str, given: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Give each value its default's type. Papermill passes lists, `false` and `3e-4` as text."""
    for name in given:
        if name not in defaults:
            raise ValueError(
                f"{notebook} has no parameter {name!r}. Its parameters: {', '.join(defaults)}."
            )
    return {name: _convert(name, value, defaults[name]) for name, value in given.items()}


def is_path(name: str) -> bool:
    """Whether a parameter names a file."""
    return name.endswith("_file")


def _pairs(name: str, text: Any) -> dict[str, str]:
    pairs = [re.split("[=:]", part) for part in str(text).strip(" {}").split(",") if part.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"Write {name} as name=value, with commas between, not {text!r}.")
    return {key.strip(" '\""): value for key, value in pairs}


def _convert(name: str, value: Any, default: Any) -> Any:
    if isinstance(default, list):
        if isinstance(value, str):
            _check_commas(name, value)
            value = value.strip().strip("[]()").replace(",", " ").split()
        items = value if isinstance(value, list | tuple) else [value]
        example = 0.0 if default and not any(isinstance(item, str) for item in default) else ""
        return [_convert(f"Each of {name}", item, example) for item in items]
    if isinstance(default, dict):
        pairs = value if isinstance(value, Mapping) else _pairs(name, value)
        return {str(key): _convert(f"{key} in {name}", item, 0.0) for key, item in pairs.items()}
    if is_path(name):
        return str(value)
    if type(default) is int:
        _check_thousands(name, value)
    value = _from_text(value) if isinstance(value, str) else value
    if isinstance(default, bool):
        checks.choice(name, value, [True, False])
        return bool(value)
    if isinstance(default, int):
        most = math.inf if name in _CHECKED_LATER else limits.SEEDS
        return checks.count(name, value, 0 if name in _MAY_BE_ZERO or not default else 1, most)
    if (isinstance(default, str) and isinstance(value, str)) or value == default == math.inf:
        return value
    return checks.number(name, value)


def _check_commas(name: str, text: str) -> None:
    """A range has two values, so its comma can only separate them."""
    is_whole_numbers = re.fullmatch(r"\s*-?\d+,\d+([,;\s]+-?\d+,\d+)*\s*", text)
    if is_whole_numbers and not (name.endswith("_range") and text.count(",") == 1):
        raise ValueError(
            f"{name} = {text} is ambiguous: its comma may be a decimal point. Write a decimal as"
            " 0.5, and a list of whole numbers in brackets, as [1, 5]."
        )


def _check_thousands(name: str, value: Any) -> None:
    """Papermill passes `100.000` as the float 100.0."""
    is_grouped = isinstance(value, str) and re.fullmatch(r"\d{1,3}([.,]\d{3})+", value.strip())
    if is_grouped or (isinstance(value, float) and 0 < value < 1000 and value.is_integer()):
        raise ValueError(
            f"{name} = {value} is ambiguous: a count has no decimal point and no thousands"
            " separator. Write it as 100, 100000 or 1e5."
        )


def _from_text(text: str) -> Any:
    text = text.strip().strip("'\"")
    with suppress(ValueError):
        return float(text)
    return {"true": True, "false": False}.get(text.lower(), text)
