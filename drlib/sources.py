"""Describing a user's code and files by their content, for the keys of stored runs.

Code is described as a worker receives it. A worker imports a module, so a module is described by
its file. It gets the code of a script or a notebook by value, so that is described by its bytecode
and by the globals that it reads.
"""

import ast
import dis
import enum
import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache, partial
from operator import attrgetter
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import mujoco
import numpy as np

_LIBRARIES = sys.stdlib_module_names | {"drlib", "gymnasium", "mujoco", "numpy"}
_MODEL_SUFFIXES = (".xml", ".mjcf", ".urdf")
_TEXT_SUFFIXES = (*_MODEL_SUFFIXES, ".obj", ".json", ".yaml", ".yml", ".toml", ".csv")
_INPUT_SUFFIXES = (*_TEXT_SUFFIXES, ".npy", ".npz", ".mjb", ".mjz")
"""A string with one of these suffixes that names a file stands for the file's content."""
_PHYSICS_FIELDS = re.compile(
    r"(body|jnt|dof|geom|site|pair|exclude|eq|tendon|wrap|actuator|sensor|numeric|key|hfield)_"
    r"(?!rgba|matid|bvh)|mesh_vert$|qpos"
)


def is_user_code(value: Any) -> bool:
    """Return whether a class or function is defined outside drlib and its core libraries."""
    return (value.__module__ or "").partition(".")[0] not in _LIBRARIES


def hash_file(path: Path) -> str:
    """Return a file's SHA-256, whatever its line endings and, in Python, its comments."""
    content = path.read_bytes()
    if path.suffix == ".py":
        content = ast.unparse(_parse_source(content)).encode()
    elif path.suffix.lower() in _TEXT_SUFFIXES:
        content = content.replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()


def hash_model(model: mujoco.MjModel) -> str:
    """Return a SHA-256 of a compiled model's physics, rounded past the processor's influence."""
    fields = {name: getattr(model, name) for name in dir(model) if _PHYSICS_FIELDS.match(name)}
    fields |= {name: getattr(model.opt, name) for name in dir(model.opt) if name[0] != "_"}
    digest = hashlib.sha256()
    for name, value in fields.items():
        if np.any(value):  # A later MuJoCo's new fields are zero in an existing model.
            rounded = np.round(np.asarray(value, float), 9).astype(np.float32) + 0
            digest.update(name.encode() + rounded.tobytes())
    return digest.hexdigest()


class SourceReader:
    """Turns any value into JSON that changes when its code, data or files do."""

    def __init__(self) -> None:
        self.files: dict[Path, str] = {}
        """The hash of each file that was read."""
        self._visited: dict[int, Any] = {}

    def describe(self, value: Any) -> Any:
        if isinstance(value, str | os.PathLike):
            return self._describe_string(os.fspath(value), Path())
        if value is None or isinstance(value, int | float | complex | bytes | enum.Enum):
            return repr(value)
        if isinstance(value, np.ndarray | np.generic):
            return self.describe(value.tolist())
        if isinstance(value, tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if id(value) in self._visited:
            return None
        self._visited[id(value)] = value  # The reference keeps the id from being reused.
        if isinstance(value, list):
            return self.describe(tuple(value))
        if isinstance(value, Mapping):
            return self.describe(tuple(sorted(value.items(), key=lambda item: str(item[0]))))
        if isinstance(value, ModuleType):
            return self._describe_module(value.__name__)
        if isinstance(value, type | FunctionType):
            return self._describe_definition(value)
        return self._describe_object(value)

    def read_file(self, path: Path) -> list[str]:
        """Return the hashes of a file and, for a model, of its includes and assets."""
        paths = [path]
        if path.suffix.lower() in _MODEL_SUFFIXES and b"<mujoco" in path.read_bytes():
            paths += map(Path, mujoco.mju_getXMLDependencies(str(path)))
        hashes = {file.absolute(): hash_file(file) for file in paths if file.is_file()}
        self.files |= hashes
        return sorted(hashes.values())

    def _describe_string(self, text: str, directory: Path) -> Any:
        if text.lower().endswith(_INPUT_SUFFIXES):
            path = directory / os.path.expanduser(text)  # noqa: PTH111 (it never raises)
            if os.path.isfile(path):  # noqa: PTH113 (it never raises)
                return self.read_file(path)
        return text

    def _describe_object(self, value: Any) -> Any:
        if isinstance(value, partial):
            return self.describe((value.func, value.args, value.keywords))
        if isinstance(value, MethodType):
            return self.describe((value.__func__, value.__self__))
        if isinstance(value, property):
            return self.describe(value.fget)
        if isinstance(value, cached_property):
            return self.describe(value.func)
        if wrapped := getattr(value, "__wrapped__", None):  # Such as a static or cached function.
            return self.describe(wrapped)
        if hasattr(value, "tolist") or hasattr(value, "to_numpy"):  # Such as a tensor or a table.
            return self.describe(value.tolist() if hasattr(value, "tolist") else value.to_numpy())
        has_settings = type(value).__module__.partition(".")[0] not in sys.stdlib_module_names
        attributes = getattr(value, "__dict__", {})
        is_namespace = type(value).__name__.endswith("Namespace")
        return self.describe((type(value), attributes if has_settings or is_namespace else None))

    def _describe_definition(self, value: type | FunctionType) -> Any:
        name = value.__qualname__
        bases = self.describe(value.__bases__) if isinstance(value, type) else None
        if not is_user_code(value):
            return name
        if _is_importable(value):
            return [name, bases, self._describe_module(value.__module__, is_definition=True)]
        if isinstance(value, type):
            members = {
                key: member
                for key, member in vars(value).items()
                if not key.startswith("__") or (callable(member) and "annotate" not in key)
            }
            return [name, bases, self.describe(members)]
        instructions = list(_iterate_instructions(value.__code__))
        read, written = (
            {instruction.argval for instruction in instructions if instruction.opname == opname}
            for opname in ("LOAD_GLOBAL", "STORE_GLOBAL")
        )
        used = {key: value.__globals__[key] for key in (read - written) & value.__globals__.keys()}
        closure = tuple(
            cell.cell_contents for cell in value.__closure__ or () if cell != CellType()
        )
        values = (value.__defaults__, value.__kwdefaults__, closure, used)
        return [self._describe_code(value.__code__), self.describe(values)]

    def _describe_code(self, code: CodeType) -> Any:
        constants = [
            self._describe_code(item) if isinstance(item, CodeType) else self.describe(item)
            for item in code.co_consts
        ]
        return [code.co_code.hex(), code.co_names, constants]

    def _describe_module(self, name: str, is_definition: bool = False) -> Any:
        """A module's file, and those that it imports unless they belong to installed packages."""
        package = name.partition(".")[0]
        package_path = None if package in _LIBRARIES else _find_module(package)
        is_installed = package_path is not None and any(
            part in ("site-packages", "dist-packages") for part in package_path.parts
        )
        if package_path is None or (is_installed and not is_definition):
            return None
        path = _find_module(name)
        if path is None or path.suffix != ".py" or path in self.files:
            return None
        self.files[path] = hash_file(path)
        parent = name if path.stem == "__init__" else name.rpartition(".")[0]
        parts: list[Any] = [self.files[path]]
        for node in ast.walk(_parse_source(path.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                found = [self._describe_string(node.value, d) for d in (path.parent, Path())]
                parts += [hashes for hashes in found if isinstance(hashes, list)][:1]
            for module in _list_imports(node, parent):
                parts.append(self._describe_module(module))
        return [part for part in parts if part]


@lru_cache(maxsize=256)
def _parse_source(source: bytes) -> ast.Module:
    return ast.parse(source)


def _list_imports(node: ast.AST, package: str) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if not isinstance(node, ast.ImportFrom) or (node.level and not package):
        return []
    module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
    return [module, *(f"{module}.{alias.name}" for alias in node.names)]


def _find_module(name: str) -> Path | None:
    """Return a module's file or a namespace package's directory, without importing anything."""
    package, *submodules = name.split(".")
    try:
        spec = importlib.util.find_spec(package)
    except ValueError:  # A module that was made at run time has no spec.
        return None
    locations = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    path = next((Path(location) for location in locations if location), None)
    for submodule in submodules:
        if path is None or not (path.stem == "__init__" or path.is_dir()):
            return None
        base = (path if path.is_dir() else path.parent) / submodule
        path = next(
            filter(Path.exists, (base / "__init__.py", base.with_suffix(".py"), base)), None
        )
    return path


def _is_importable(value: type | FunctionType) -> bool:
    module = sys.modules.get(value.__module__)
    if value.__module__ == "__main__" or _find_module(value.__module__) is None:
        return False
    try:
        return attrgetter(value.__qualname__)(module) is value
    except AttributeError:
        return False


def _iterate_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_instructions(constant)
