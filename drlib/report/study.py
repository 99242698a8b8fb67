"""One execution of a notebook: its parameters, its store, and where its output goes."""

import copy
import io
import os
import re
import textwrap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
from IPython import get_ipython
from IPython.display import Image, Markdown, display

from drlib.files import write_atomically
from drlib.learning.descriptions import digest
from drlib.report import kernel, plots
from drlib.report.protocol import CONTROLS, clean, find_root, is_path, report_values
from drlib.runs.examinations import Examination
from drlib.runs.parallel import Job, run_all, take_stock
from drlib.runs.store import Store

_LAUNCH_DIRECTORY = Path.cwd()
"""Where a relative path in a parameter starts. A kernel then moves to the checkout's root."""


class Study:
    """Checks the parameters in `namespace`, a notebook's `globals()`, and corrects their types.

    Only a batch run of the report's own values writes to figures/ and results/. Any other writes
    under reruns/.
    """

    def __init__(self, notebook: str, namespace: dict[str, Any]) -> None:
        self.root = root = find_root()
        values, baseline = _read_parameters(root, notebook, namespace)
        self.mode = "quick" if values["quick"] else "retrain" if values["retrain"] else ""
        namespace.update(values)
        self._namespace, self._checked = namespace, copy.deepcopy(values)
        self.changes = {n: v for n, v in values.items() if n not in CONTROLS and v != baseline[n]}
        self.is_report = not (self.mode or self.changes)
        self.workers, self.cluster = values["workers"] or None, values["cluster"] or None
        self._read_only = bool(os.environ.get("DRLIB_READ_ONLY"))

        self._tracker: kernel.CellTracker | None = None
        shell = get_ipython()
        if shell and shell.user_ns is namespace:
            os.chdir(root)  # So that paths mean the same in JupyterLab as under run_all.sh.
            cells = nbformat.read(root / "notebooks" / f"{notebook}.ipynb", 4).cells
            saved_cells = [cell.source for cell in cells if cell.cell_type == "code"]
            if not kernel.is_batch(shell, saved_cells):
                tracked = values.keys() - {"workers", "cluster"}
                self._tracker = kernel.CellTracker.get_or_create(shell, tracked)
                self._tracker.saved_cells = saved_cells

        writes_report = self.is_report and not self._tracker
        self.folder = root if writes_report else root / "reruns" / self.mode
        # Reruns share a store, so that three seeds are reused by the rerun that asks for five.
        self.store = Store(self.folder / "results", [] if self.mode else [root / "results"])
        if self.changes:
            readable = re.sub(r"[^\w.]+", "-", self._changes_text, flags=re.ASCII).strip("-")
            self.folder /= f"{notebook}-{readable[:60]}-{digest(self.changes)[:6]}"
        elif self._tracker:
            self.folder /= f"{notebook}-live"

        plots.use_theme()
        # nbval cannot compare rows that pandas hides.
        pd.set_option("display.max_rows", None, "display.max_columns", None, "display.width", 200)
        pd.set_option("display.max_colwidth", None)

    @property
    def _changes_text(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.changes.items())

    def _check_inputs(self) -> str:
        """Raise if the running cell would show data under other parameters than made it.

        Returns:
            The notice that its output carries, which is empty for the report's own result.
        """
        problems = [
            f"{name} has changed, and `study` has not"
            for name, value in self._checked.items()
            if self._namespace[name] != value
        ]
        inputs = self._tracker.trace_inputs() if self._tracker else {}
        problems += kernel.find_outdated(inputs, self._checked)
        if problems:
            plt.close("all")  # Or the notebook would show the figure below the error.
            raise RuntimeError(
                f"{problems[0]}. Run all cells from the parameters down to this one."
            )
        is_edited = any(kernel.EDITED in origin for origin in inputs.values())
        if self.is_report and not is_edited:
            return ""
        kind = {"quick": "Quick run at a small budget", "retrain": "Retrained", "": "Rerun"}
        changes = [self._changes_text] * bool(self.changes) + ["edited cells"] * is_edited
        details = f" with {' and '.join(changes)}" if changes else ""
        return f"{kind[self.mode]}{details}: not the report's result."

    def run[Label](self, jobs: Mapping[Label, Job]) -> dict[Label, Any]:
        """Each job's run or search result, from the store if it is there."""
        self._check_inputs()
        if self._read_only and (missing := take_stock(jobs.values(), self.store)[1]):
            raise RuntimeError(f"{len(missing)} runs are missing or stale. Run ./run_all.sh.")
        if self._tracker and self.is_report and not self._read_only:
            _, foreign = take_stock(jobs.values(), Store(self.root / "results"))
            if foreign:
                self._tracker.mark_cell_edited()
        try:
            results = run_all(jobs.values(), self.store, self.workers, cluster=self.cluster)
        except KeyboardInterrupt:
            raise KeyboardInterrupt(
                "Stopped. Finished runs are kept: run this cell again to continue."
            ) from None
        return dict(zip(jobs, results, strict=True))

    def examine[Label](
        self, examinations: Mapping[Label, Examination]
    ) -> dict[Label, pd.DataFrame]:
        """Each one's table, from the store if it is there."""
        if self._read_only and any(e.read(self.store) is None for e in examinations.values()):
            raise RuntimeError("Tests of stored policies are missing or stale. Run ./run_all.sh.")
        return self.run(examinations)

    def table(self, name: str, table: pd.DataFrame) -> pd.DataFrame:
        """Save a table, and return it for display."""
        self.save_table(name, table)
        return table

    def save_table(self, name: str, table: pd.DataFrame) -> None:
        """Save a table as CSV, with its index."""
        self._save(f"{name}.csv", table.to_csv(lineterminator="\n").encode())

    def figure(self, name: str) -> None:
        """Save the current figure as PNG, and show it."""
        figure = plt.gcf()
        if notice := self._check_inputs():
            style = {"color": plots.VERMILION, "ha": "center", "va": "bottom", "weight": "bold"}
            figure.text(0.5, 1.01, textwrap.fill(notice, 100), style, parse_math=False)
        content = io.BytesIO()
        figure.savefig(content, format="png", bbox_inches="tight", metadata={"Software": None})
        self._save(f"{name}.png", content.getvalue())
        plt.show()

    def animation(self, name: str, gif: bytes) -> None:
        """Save an animation, and show it."""
        self._save(f"{name}.gif", gif)
        display(Image(gif))

    def conclude(self, text: Callable[[], str]) -> None:
        """Show a conclusion, but only beside the data that it was written for."""
        notice = self._check_inputs()
        shown = f"*{notice} The conclusion is left out.*" if notice else text()
        # Unwrapped, since a line that begins with a number could turn into a list.
        display(Markdown(re.sub(r"(?<!\n)\n(?![\n|])", " ", shown.strip())))

    def _save(self, name: str, content: bytes) -> None:
        self._check_inputs()
        if not self._read_only:
            write_atomically(self.folder / "figures" / name, content)


def _read_parameters(
    root: Path, notebook: str, namespace: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the checked values, and the report's own for the same budget."""
    defaults, executed_cells = report_values(root, notebook), namespace.get("In", [])
    injected = kernel.list_injected_names(executed_cells)
    names = [*kernel.list_unknown_names(executed_cells, defaults), *injected, *defaults]
    values = clean(notebook, {name: namespace.get(name) for name in names}, defaults)
    if values["quick"] and values["retrain"]:
        raise ValueError("Choose quick or retrain, not both.")
    baseline = report_values(root, notebook, values["quick"])
    for name in defaults.keys() - CONTROLS.keys():
        if name not in injected and values[name] == defaults[name]:
            values[name] = baseline[name]
        if is_path(name) and values[name]:
            values[name] = str(_LAUNCH_DIRECTORY / Path(values[name]).expanduser())
    return values, baseline
