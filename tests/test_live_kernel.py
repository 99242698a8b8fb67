"""Notebooks in a kernel that is driven as JupyterLab drives it, in a copy of the checkout."""

import os
import re
import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

from drlib.report.kernel import CellTracker, find_outdated
from drlib.report.notebook import Notebook
from drlib.report.protocol import report_values

ROOT = Path(__file__).parents[1]
SMALL = {"steps": 2048, "episodes": 2, "seeds": 1, "p": [0.3], "dm": [], "workers": 1}


def read_report(root):
    files = [*root.glob("figures/*"), *root.glob("results/*/*")]
    return {file: file.stat().st_mtime_ns for file in files}


def set_parameters(source, **values):
    for name, value in values.items():
        source = re.sub(rf"(?m)^{name} = [^#]*", f"{name} = {value!r}  ", source)
    return source


class LiveNotebook:
    def __init__(self, root):
        environment = {name: v for name, v in os.environ.items() if not name.startswith("DRLIB")}
        self.manager, self.client = start_new_kernel(cwd=root / "notebooks", env=environment)
        cells = nbformat.read(root / "notebooks/03_udr.ipynb", 4).cells
        self.root, self.cells = root, [cell.source for cell in cells if cell.cell_type == "code"]

    def get_cell(self, text):
        return next(cell for cell in self.cells if text in cell)

    def execute(self, source):
        """Return the error's text, which is empty if there is none, and the displayed data."""
        messages = []
        reply = self.client.execute_interactive(source, output_hook=messages.append, timeout=300)
        displayed = [message["content"].get("data", {}) for message in messages]
        return "\n".join(reply["content"].get("traceback", [])), [
            data for data in displayed if data
        ]

    def run(self, *sources):
        for source in sources:
            error, displayed = self.execute(source)
            assert not error, error
        return displayed

    def run_to_figure(self, **values):
        skipped = ("drlib.draw(", "hopper_udr_drawn_masses")
        end = self.cells.index(self.get_cell("plots.return_bars")) + 1
        rest = [cell for cell in self.cells[1:end] if not any(text in cell for text in skipped)]
        return self.run(set_parameters(self.cells[0], **values), *rest)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    root = tmp_path_factory.mktemp("checkout")
    for directory in ("notebooks", "results", "figures"):
        shutil.copytree(ROOT / directory, root / directory)
    return root


@pytest.fixture(scope="module")
def kernel(checkout):
    notebook = LiveNotebook(checkout)
    yield notebook
    notebook.client.stop_channels()
    notebook.manager.shutdown_kernel(now=True)


@pytest.fixture
def live(kernel):
    """After the report's cells have run in order. Nothing in a test may change the report."""
    before = read_report(kernel.root)
    assert "image/png" in kernel.run_to_figure()[-1]
    yield kernel
    assert read_report(kernel.root) == before


def test_cells_in_order_show_the_conclusion(live):
    displayed = live.run(live.get_cell("study.conclude"))
    assert "What this shows" in displayed[0]["text/markdown"]
    assert (live.root / "reruns/03_udr-live/figures/hopper_figure08_udr.png").exists()


def test_stale_jobs_are_refused_under_a_new_parameter(live):
    live.run(set_parameters(live.cells[0], gamma=0.5), live.get_cell("Study("))
    for text in ("study.run(jobs)", "plots.return_bars", "study.conclude"):
        error, displayed = live.execute(live.get_cell(text))
        assert "comes from gamma = 0.99" in error
        assert not displayed


def test_figure_is_refused_when_only_the_parameters_cell_has_run(live):
    live.run(set_parameters(live.cells[0], seeds=3))
    error, displayed = live.execute(live.get_cell("plots.return_bars"))
    assert "seeds has changed" in error
    assert not displayed


def test_cells_in_order_work_after_a_change_of_parameters(live):
    live.run_to_figure(seeds=3)
    assert "3 seeds" in live.run("ax.get_title()")[0]["text/plain"]
    assert "Rerun with seeds = 3" in live.run("ax.figure.texts[0].get_text()")[0]["text/plain"]


def test_edited_cell_stamps_what_follows_from_it(live):
    live.run(live.get_cell("study.run(jobs)").replace("study.run(jobs)", "study.run(jobs)\npass"))
    live.run(live.get_cell("plots.return_bars"))
    assert "edited cells" in live.run("ax.figure.texts[0].get_text()")[0]["text/plain"]


@pytest.mark.parametrize("is_separate_cell", [False, True])
def test_misspelt_parameter_is_refused(live, is_separate_cell):
    live.run("seed = 2" if is_separate_cell else live.cells[0].replace("seeds = 10", "seed = 2"))
    assert "no parameter 'seed'" in live.execute(live.get_cell("Study("))[0]


def test_store_path_is_relative_to_the_checkout(live):
    assert int(live.run('len(drlib.Store("results").index())')[0]["text/plain"]) > 1000


def test_traceback_is_readable(live):
    error, _ = live.execute("drlib.Uniform(2, 1)")
    text = re.sub(r"\x1b\[[\d;]*m", "", error)
    assert "low (2) is above high (1)" in text
    assert not re.search(r"\x1b|␛|\\x1b|\[\d+(;\d+)*m", text)


def test_interrupt_says_that_finished_runs_are_kept(live):
    live.run(set_parameters(live.cells[0], **SMALL | {"steps": 10**8}), live.get_cell("Study("))
    live.run(live.get_cell("jobs = "))

    def interrupt_once_training(message):
        if "Training" in message["content"].get("text", "") and not interrupted.is_set():
            interrupted.set()
            live.manager.interrupt_kernel()

    interrupted = threading.Event()
    reply = live.client.execute_interactive(
        "study.run(jobs)", output_hook=interrupt_once_training, timeout=300
    )
    assert "Finished runs are kept" in reply["content"]["evalue"]


def test_findings_ignore_an_edit_saved_in_another_notebook(checkout, tmp_path, monkeypatch):
    shutil.copytree(checkout / "notebooks", tmp_path / "notebooks")
    monkeypatch.chdir(tmp_path)
    findings = tmp_path / "notebooks/09_findings.ipynb"
    expected = Notebook(findings, {}).jobs
    for path in tmp_path.glob("notebooks/0[1-6]*.ipynb"):
        notebook = nbformat.read(path, 4)
        for cell in notebook.cells:
            cell.source = set_parameters(cell.source, seeds=3).replace("seed=seed", "seed=seed + 1")
        nbformat.write(notebook, path)
    assert Notebook(findings, {}).jobs == expected


def test_edit_saved_during_a_batch_run_is_kept(checkout, tmp_path, monkeypatch):
    shutil.copytree(checkout / "notebooks", tmp_path / "notebooks")
    (tmp_path / "results").symlink_to(checkout / "results")
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "notebooks/01_bounds.ipynb"
    notebook = nbformat.read(path, 4)
    notebook.cells[4:] = [
        cell for cell in notebook.cells[4:] if cell.metadata.get("tags") == ["experiments"]
    ]
    append = f"_ = open({str(path)!r}, 'a').write('\\n\\n')"
    notebook.cells.append(nbformat.v4.new_code_cell(append))
    nbformat.write(notebook, path)
    before = path.read_text()
    Notebook(path, {}).execute()
    assert path.read_text() == before + "\n\n"


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/[0-9]*.ipynb")), ids=lambda p: p.stem)
def test_run_all_after_a_change_finds_nothing_outdated(path):
    """The tracker reads only the cells' source, so nothing needs to execute."""
    cells = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    names, callbacks = report_values(ROOT, path.stem), {}
    events = SimpleNamespace(register=callbacks.__setitem__)
    shell = SimpleNamespace(user_ns={"In": [""]}, events=events, transform_cell=str)
    tracker = CellTracker(shell, names)
    tracker.saved_cells = cells
    for value in ("first", "second"):
        shell.user_ns |= dict.fromkeys(names, value)
        for cell in cells[1:]:
            callbacks["pre_run_cell"](SimpleNamespace(raw_cell=cell))
            inputs = tracker.trace_inputs()
            assert list(find_outdated(inputs, shell.user_ns)) == []
            callbacks["post_run_cell"](SimpleNamespace(success=True))
        assert any(inputs.values())
