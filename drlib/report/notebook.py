"""A notebook of the report, as the command line plans and executes it."""

import os
import tempfile
from pathlib import Path
from typing import Any

import nbformat
import papermill
from traitlets.config import Config

from drlib.files import write_atomically
from drlib.report.kernel import BATCH_VARIABLE, INJECTED
from drlib.report.study import Study
from drlib.runs.parallel import Job


class Notebook:
    """Learns `study` and `jobs` from the cells tagged parameters, setup and experiments."""

    def __init__(self, path: Path, parameters: dict[str, Any]) -> None:
        self.path, self.parameters = path, parameters
        self._content = path.read_bytes()
        executed_cells = [INJECTED + "".join(f"{name} = 0\n" for name in parameters)]
        namespace: dict[str, Any] = {"In": executed_cells}
        for cell in self._parse_notebook().cells:
            tags = cell.metadata.get("tags", [])
            if {"parameters", "setup", "experiments"}.intersection(tags):
                executed_cells.append(cell.source)
                exec(cell.source, namespace)
            if "parameters" in tags:
                namespace |= parameters
        self.study: Study = namespace["study"]
        self.jobs: dict[Any, Job] = namespace["jobs"]

    def _parse_notebook(self) -> nbformat.NotebookNode:
        return nbformat.reads(self._content.decode(), 4)

    def execute(self) -> Path:
        """Run it with papermill as it was planned, and return where the executed notebook is.

        That is the notebook itself for the report, unless it has failed or been edited meanwhile.
        """
        os.environ[BATCH_VARIABLE] = "1"
        with tempfile.TemporaryDirectory() as scratch:
            executed = papermill.execute_notebook(
                self._parse_notebook(),
                Path(scratch, self.path.name),
                self.parameters,
                cwd=self.study.root,
                progress_bar=False,
                request_save_on_cell_execute=False,
                # Jupyter interrupts a kernel before it stops it, which the kernel logs as an error.
                extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
                config=Config({"KernelManager": {"transport_encryption": "auto"}}),
            )
        output = self.study.folder / self.path.name
        if self.study.is_report:
            _make_repeatable(executed)
            is_edited = self.path.read_bytes() != self._content
            output = self.study.root / "reruns" / self.path.name if is_edited else self.path
        write_atomically(output, (nbformat.writes(executed) + "\n").encode())
        return output


def _make_repeatable(notebook: nbformat.NotebookNode) -> None:
    """Drop timings, paths and injected values, so that a diff shows only changed results."""
    for name in ("papermill", "widgets"):
        notebook.metadata.pop(name, None)
    notebook.metadata.language_info.pop("version", None)
    notebook.cells = [c for c in notebook.cells if "injected-parameters" not in c.metadata.tags]
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.tags else {}
        for output in cell.get("outputs", []):  # Without its kernel, a widget shows an error.
            output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
