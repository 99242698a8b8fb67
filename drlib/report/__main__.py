"""The command line behind run_all.sh."""

import argparse
import os
import shutil
import sys
import time
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
from loky import cpu_count
from nbclient.exceptions import DeadKernelError
from nbconvert.filters import strip_ansi
from papermill import PapermillExecutionError

from drlib.learning.experiment import Experiment
from drlib.report.notebook import Notebook
from drlib.report.protocol import CONTROLS, find_root, is_path, report_values
from drlib.report.study import Study
from drlib.runs.parallel import Job, RunsFailed, run_all, take_stock
from drlib.runs.store import Store
from drlib.tasks.task import Task

RUN_TO_STEPPING_TIME = 1.45
"""A whole run, with its updates, selection and scoring, against stepping its robots alone."""
SECONDS_TO_START_A_RUN = 1.0


def main() -> None:
    arguments = _parser().parse_intermixed_args()
    try:
        notebooks = _plan(arguments)
        study = notebooks[0].study
        if study.mode == "quick":
            shutil.rmtree(study.store.folder, ignore_errors=True)
        # Training for all notebooks at once keeps the cores busy while a search takes its turns.
        for _, sharing in groupby(notebooks, key=lambda notebook: notebook.study.store.folder):
            group = list(sharing)
            jobs, store = [job for n in group for job in n.jobs.values()], group[0].study.store
            print(_forecast(jobs, store, study), flush=True)
            run_all(jobs, store, study.workers, cluster=study.cluster)
        for notebook in notebooks:
            _execute(notebook)
    except (ValueError, TypeError, OSError, ImportError, RunsFailed) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("\nStopped. Finished runs are stored.", file=sys.stderr)
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="run_all.sh",
        description="Run the report's notebooks, training whatever is not stored.",
        epilog="As the first argument, --test runs ruff, mypy, pytest and nbval, and --lab opens"
        " JupyterLab. Further arguments go to pytest or JupyterLab.",
    )
    parser.add_argument("notebooks", nargs="*", help="such as 03_udr or 03 (default: all)")
    parser.add_argument(
        "-p",
        "--parameters",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="change a parameter; the output goes under reruns/",
    )
    parser.add_argument(
        "--cluster", metavar="ADDRESS", help="train on this Dask scheduler's workers"
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="train from scratch at a small budget")
    mode.add_argument("--retrain", action="store_true", help="ignore the committed runs")
    return parser


def _plan(arguments: argparse.Namespace) -> list[Notebook]:
    """Choose the notebooks, and check every parameter and experiment before anything trains."""
    root = find_root()
    available = sorted(root.glob("notebooks/[0-9][0-9]_*.ipynb"))
    paths = sorted({_find(name, available) for name in arguments.notebooks}) or available
    given = dict(arguments.parameters) | {
        flag: value for flag, value in vars(arguments).items() if flag in CONTROLS and value
    }
    for name, value in given.items():
        if is_path(name) and value:  # Notebooks run in the root, not where the user is.
            caller = Path(os.environ.get("DRLIB_CALLED_FROM", "."))
            given[name] = str((caller / Path(str(value)).expanduser()).absolute())
    known = {path: report_values(root, path.stem) for path in paths}
    for name in given:
        if not any(name in names for names in known.values()):
            valid = dict.fromkeys(other for names in known.values() for other in names)
            raise ValueError(f"There is no parameter {name!r}. Choose from: {', '.join(valid)}.")
    changed = given.keys() - CONTROLS.keys()
    if changed and not arguments.notebooks:
        paths = [path for path in paths if changed & known[path].keys()]
    return [Notebook(p, {n: v for n, v in given.items() if n in known[p]}) for p in paths]


def _find(name: str, available: list[Path]) -> Path:
    for path in available:
        if Path(name).stem in (path.stem, *path.stem.split("_", 1)):
            return path
    names = ", ".join(path.stem for path in available)
    raise ValueError(f"There is no notebook {name!r}. The notebooks: {names}.")


def _forecast(jobs: list[Job], store: Store, study: Study) -> str:
    stored, missing = take_stock(jobs, store)
    summary = f"{len(stored)} stored runs to reuse, {len(missing)} to train"
    if not missing:
        return f"{summary}: only the notebooks run."
    if study.cluster:
        return f"{summary} on {study.cluster}: {_seconds(missing) / 3600:.1f} core-hours."
    workers = study.workers or cpu_count()
    # No number of workers makes one job faster than its trainings in a row.
    longest = max(
        _seconds(take_stock([job], store)[1]) / getattr(job, "proposals", 1) for job in jobs
    )
    minutes = max(1, round(max(_seconds(missing) / workers, longest) / 60))
    duration = f"{minutes} min" if minutes < 120 else f"{minutes / 60:.1f} h"
    return f"{summary}: about {duration} on {workers} worker(s)."


def _seconds(experiments: list[Experiment]) -> float:
    stepping = sum(e.steps * _seconds_a_step(e.domains["training"]) for e in experiments)
    return RUN_TO_STEPPING_TIME * stepping + SECONDS_TO_START_A_RUN * len(experiments)


@cache
def _seconds_a_step(task: Task, size: int = 16, steps: int = 60) -> float:
    robots = task.robots(size, np.random.default_rng(0), None)
    robots.reset()
    actions, started = np.zeros((size, *task.spaces()[1].shape)), time.process_time()
    for _ in range(steps):
        robots.step(actions)
    return (time.process_time() - started) / (size * steps)


def _execute(notebook: Notebook) -> None:
    print(f"Running {notebook.path.stem} ... ", end="", flush=True)
    try:
        output = notebook.execute()
    except PapermillExecutionError as error:
        print("failed", flush=True)
        trace = strip_ansi("\n".join(error.traceback))
        sys.exit(
            f"{trace}\nError: {notebook.path.stem} failed in cell In [{error.exec_count}]:"
            f" {error.ename}: {error.evalue}"
        )
    except DeadKernelError:
        sys.exit(f"failed\nError: the kernel of {notebook.path.stem} was stopped, or died.")
    print(f"wrote {output.relative_to(notebook.study.root)}")


if __name__ == "__main__":
    main()
