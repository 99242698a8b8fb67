"""What a notebook's kernel has run: in a batch or live, and from which parameter values."""

import ast
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import psutil

INJECTED = "# Parameters\n"
"""How the cell that papermill injects begins."""
BATCH_VARIABLE = "DRLIB_BATCH"
"""In the environment of the kernels that run_all.sh starts."""

Origin = frozenset[tuple[str, str]]
"""The parameters that a variable was computed from, each with the repr of its value then."""
EDITED = ("", "edited")
"""In an `Origin`: the variable comes from code or runs that are not the report's."""


def is_batch(shell: Any, saved_cells: list[str]) -> bool:
    """Return whether run_all.sh or papermill is executing the saved notebook from its top."""
    parent = shell.get_parent() if hasattr(shell, "get_parent") else {}
    if parent.get("content", {}).get("allow_stdin", True):
        return False
    if os.environ.get(BATCH_VARIABLE):
        return True
    history = [cell.strip() for cell in shell.user_ns["In"][1:]]
    executed = [cell for cell in history if not cell.startswith(INJECTED)]
    is_papermill = executed != history or "papermill" in " ".join(
        psutil.Process().parent().cmdline()
    )
    return is_papermill and executed == [cell.strip() for cell in saved_cells[: len(executed)]]


def list_injected_names(executed_cells: list[str]) -> list[str]:
    """Papermill only warns of a name that the notebook lacks, so read what it has set."""
    injected = [cell for cell in executed_cells if cell.startswith(INJECTED)]
    return [name for cell in injected for name in _list_names(ast.parse(cell), ast.Store)]


def list_unknown_names(executed_cells: list[str], parameters: Collection[str]) -> list[str]:
    """Return names that look like parameters and are not, from the latest parameters cell on."""
    unknown: list[str] = []
    for cell in reversed(executed_cells):
        tree = _parse_source(cell)
        if cell.startswith(INJECTED) or not tree.body:
            continue
        assigned = set(_list_names(tree, ast.Store))
        unused = sorted(assigned - set(_list_names(tree, ast.Load)) - set(parameters))
        if 2 * len(assigned & set(parameters)) > len(parameters):
            return unused + unknown
        if not any(_list_names(tree, ast.Load)):  # Such as `seed = 2` alone.
            unknown += [name for name in unused if get_close_matches(name, parameters, cutoff=0.85)]
    return unknown


class CellTracker:
    """Follows which parameter values each variable was computed from, as cells run in any order."""

    def __init__(self, shell: Any, parameters: Collection[str]) -> None:
        self._shell, self._parameters = shell, parameters
        self._origins: dict[str, Origin] = {}
        self._cell = _parse_source(shell.user_ns["In"][-1])
        self._values_before: dict[str, Any] = {}
        self._is_marked = False
        self.saved_cells: list[str] = []
        shell.events.register("pre_run_cell", self._begin_cell)
        shell.events.register("post_run_cell", self._end_cell)

    @classmethod
    def get_or_create(cls, shell: Any, parameters: Collection[str]) -> CellTracker:
        """Return the kernel's one tracker, which outlives each `Study`."""
        if not hasattr(shell, "drlib_tracker"):
            shell.drlib_tracker = cls(shell, parameters)
        return shell.drlib_tracker

    def mark_cell_edited(self) -> None:
        """Note that the running cell uses runs that are not the report's."""
        self._is_marked = True

    def trace_inputs(self) -> dict[str, Origin]:
        """Return the origin of each variable that the running cell reads."""
        return self._trace_cell()[0]

    def _begin_cell(self, info: Any) -> None:
        self._cell = _parse_source(self._shell.transform_cell(info.raw_cell))
        self._values_before, self._is_marked = dict(self._shell.user_ns), False

    def _end_cell(self, result: Any) -> None:
        for name, origin in self._trace_cell()[1].items():
            # After an error, only some of the cell's assignments have happened.
            is_assigned = self._shell.user_ns.get(name) is not self._values_before.get(name)
            if (result and result.success) or is_assigned:
                self._origins[name] = origin
        self._values_before = {}

    def _trace_cell(self) -> tuple[dict[str, Origin], dict[str, Origin]]:
        """Return the origins of the running cell's inputs, and of the names that it assigns."""
        is_saved = ast.dump(self._cell) in (
            ast.dump(_parse_source(cell)) for cell in self.saved_cells
        )
        flags = frozenset([EDITED] if self._is_marked or not is_saved else [])
        namespace = self._shell.user_ns
        current = {
            name: frozenset([(name, repr(namespace.get(name)))]) for name in self._parameters
        }
        current["study"] = frozenset().union(*current.values())
        inputs: dict[str, Origin] = {}
        outputs: dict[str, Origin] = {}
        for statement in self._cell.body:
            read, written = _split_names(statement)
            known = self._origins | outputs | current
            inputs |= {name: known[name] | flags for name in read & known.keys() - outputs.keys()}
            origin = flags.union(*(known[name] for name in read & known.keys()))
            outputs |= dict.fromkeys(written, origin)
        return inputs, outputs


def find_outdated(inputs: Mapping[str, Origin], values: Mapping[str, Any]) -> Iterator[str]:
    """Yield a sentence for each input that comes from other parameter values than `values`."""
    for variable, origin in sorted(inputs.items()):
        for name, value in sorted(origin - {EDITED}):
            if value != repr(values[name]):
                yield f"`{variable}` comes from {name} = {value}, which is now {values[name]!r}"


def _parse_source(source: str) -> ast.Module:
    with suppress(SyntaxError):
        return ast.parse(source)
    return ast.Module()


def _list_names(node: ast.AST, context: type) -> list[str]:
    return [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)]


def _split_names(statement: ast.stmt) -> tuple[set[str], set[str]]:
    """Return the global names that a top-level statement reads, and those that it writes."""
    nodes = list(ast.walk(statement))
    scopes = [n for n in nodes if isinstance(n, ast.comprehension | ast.FunctionDef | ast.Lambda)]
    local = {name for scope in scopes for name in _list_names(scope, ast.Store)}
    local |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    written = set(_list_names(statement, ast.Store)) - local
    read = set(_list_names(statement, ast.Load)) - local
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        written = {statement.name}
    elif not isinstance(statement, ast.Assign | ast.AugAssign):
        read -= written  # A loop's variables, which it assigns before it reads them.
    for node in nodes:  # `a += 1` and `a[0] = 1` keep part of what `a` was.
        is_item = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
        target = node.value if is_item else getattr(node, "target", None)  # type: ignore[attr-defined]
        if (is_item or isinstance(node, ast.AugAssign)) and isinstance(target, ast.Name):
            is_reassigned = any(_assigns_name(other, target.id) for other in nodes)
            if target.id not in local and not is_reassigned:
                read.add(target.id)
                written.add(target.id)
    return read, written


def _assigns_name(node: ast.AST, name: str) -> bool:
    targets = node.targets if isinstance(node, ast.Assign) else []
    return any(name in _list_names(target, ast.Store) for target in targets)
