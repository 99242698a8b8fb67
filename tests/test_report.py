"""Parameters, reruns and the command line, in a copy of the checkout."""

import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import isaac_policy
import nbformat
import pandas as pd
import pytest

import drlib
from drlib.report.notebook import Notebook
from drlib.report.protocol import clean, report_values
from drlib.report.registered import make_registered_jobs
from drlib.report.study import Study
from drlib.runs.parallel import take_stock

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(ROOT.glob("notebooks/[0-9]*.ipynb"))
SMALL = ["-p", "steps", "2048", "-p", "episodes", "2"]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    root = tmp_path / "a checkout"
    for folder in ("notebooks", "results", "figures"):
        shutil.copytree(ROOT / folder, root / folder)
    monkeypatch.chdir(root)
    monkeypatch.delenv("DRLIB_READ_ONLY")
    return root


def committed_files(root):
    files = (f for f in root.rglob("*") if f.is_file() and "reruns" not in f.parts)
    return {file: file.read_bytes() for file in files}


def command(*arguments, module="drlib.report", cwd=None):
    line = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(line, cwd=cwd, capture_output=True, text=True)


def shown_text(path):
    outputs = [o for cell in nbformat.read(path, 4).cells for o in cell.get("outputs", [])]
    return "\n".join(output.get("data", {}).get("text/markdown", "") for output in outputs)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_one_parameters_cell_holds_the_reports_values(path):
    cells = nbformat.read(path, 4).cells
    (source,) = (cell.source for cell in cells if "parameters" in cell.metadata.get("tags", []))
    values = {}
    exec(source, {}, values)
    assert values == report_values(ROOT, path.stem)
    assert all(line.count("=") <= 1 for line in source.splitlines())  # Papermill's limit.


def test_figures_holds_what_the_notebooks_produce_and_nothing_else():
    sources = "".join(cell.source for path in NOTEBOOKS for cell in nbformat.read(path, 4).cells)
    suffixes = {"figure": "png", "animation": "gif", "table": "csv", "save_table": "csv"}
    calls = re.findall(rf'study\.({"|".join(suffixes)})\(\s*"(\w+)"', sources)
    expected = {f"{name}.{suffixes[kind]}" for kind, name in calls}
    assert {file.name for file in (ROOT / "figures").iterdir()} == expected


def test_the_report_is_stored_and_its_policies_still_score_as_stored():
    jobs = [job for path in NOTEBOOKS for job in Notebook(path, {}).jobs.values()]
    runs, missing = take_stock(jobs, drlib.Store(ROOT / "results"))
    assert not missing
    # A warm search's trial has one episode, which says nothing of its spread.
    with_weights = [run for run in runs if run.policy and run.experiment.episodes > 1]
    assert len(with_weights) >= 8
    deviations = []
    for run in with_weights:
        *_, target = run.experiment.domains
        stored = run.returns(target)
        fresh = drlib.evaluate(run, run.experiment.domains[target], 8, seed=123)["return"]
        error = max(stored.std(), fresh.std()) * (1 / len(stored) + 1 / len(fresh)) ** 0.5
        deviations.append((fresh.mean() - stored.mean()) / (error + 1))
        assert abs(deviations[-1]) < 4, run.experiment
    assert abs(sum(deviations)) < 4 * len(deviations) ** 0.5  # A small shift of them all.
    cheap = [run.record for run in runs if run.experiment.selection != "full"]
    seconds = pd.DataFrame(cheap)[["selection_seconds", "cpu_seconds"]].sum()
    assert seconds["selection_seconds"] < 0.1 * seconds["cpu_seconds"]


def test_the_findings_map_names_files_that_exist():
    text = "".join(cell.source for cell in nbformat.read(NOTEBOOKS[-1], 4).cells)
    names = re.findall(r"`(?:figures/)?(\w+\.(?:csv|png))`", text)
    assert len(names) >= 18
    assert [name for name in names if not (ROOT / "figures" / name).exists()] == []


def test_every_verdict_follows_from_stored_runs():
    claims = pd.read_csv(ROOT / "figures/claims.csv", index_col="claim")
    assert list(claims) == ["paper", "ours", "low", "high", "seeds", "verdict"]
    evidence = pd.read_csv(ROOT / "figures/claims_evidence.csv")
    index = drlib.Store(ROOT / "results").index()
    assert set(evidence["runs"].str.split().explode()) <= set(index.index)
    means = evidence.pivot_table("value", "claim", "side").fillna({"second": 0})
    differences = (means["first"] - means["second"])[claims.index]
    assert differences.tolist() == pytest.approx(claims["ours"].tolist(), abs=0.002)
    gap = evidence.query("claim == 'The wrong torso costs return'")
    assert gap["value"].tolist() == pytest.approx(index["return:target"][gap["runs"]].tolist())


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("steps", 1e6, 1_000_000),
        ("steps", "2e5", 200_000),
        ("steps", "200_000", 200_000),
        ("quick", "false", False),
        ("quick", "True", True),
        ("gammas", "[0.9,0.99]", [0.9, 0.99]),
        ("gammas", " 0.9, 0.99 ", [0.9, 0.99]),
        ("gammas", 0.9, [0.9]),
        ("finalists", "[]", []),
        ("finalists", "['exp', 3e-4]", ["exp", 3e-4]),
        ("finalists", ["3e-4"], [3e-4]),
    ],
)
def test_parameters_are_read_as_people_type_them(name, typed, meant):
    found = clean("02", {name: typed}, report_values(ROOT, "02_tuning_heatmap"))[name]
    assert (found, type(found)) == (meant, type(meant))


@pytest.mark.parametrize(
    "typed", ["a.mass=2, b.mass = -1e0", "{'a.mass': 2, b.mass: -1}", {"a.mass": 2, "b.mass": "-1"}]
)
def test_a_gap_is_read_as_people_type_it(typed):
    assert clean("01", {"gap": typed}, {"gap": {}}) == {"gap": {"a.mass": 2.0, "b.mass": -1.0}}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "seed", "3"], "no parameter 'seed'. Choose from: seeds, steps"),
        (["03_udx"], "no notebook '03_udx'. The notebooks: 01_bounds"),
        (["03", "-p", "seeds", "[0,1]"], "seeds must be a number"),
        (["03", "-p", "steps", "0"], "steps must be at least 1"),
        (["03", "-p", "p", "nan"], "must be finite"),
        (["03", "-p", "seeds", "1e7"], "seeds must be at most 1,000"),
        (["01", "-p", "gap", "torso.mass=1,5"], "Write gap as name=value"),
        (["-p", "task", "HalfCheetah-v5", "-p", "bodies", "thigh"], "torso, bthigh"),
        (["-p", "dm_range", "5,1"], "low below high"),
        (["03", "-p", "p", "50"], "For 50%, write 0.5"),
    ],
)
def test_the_command_refuses_bad_input_before_training(checkout, arguments, message):
    done = command(*arguments)
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not (checkout / "reruns").exists()


@pytest.mark.parametrize(
    ("name", "typed"),
    [("p", "0,5"), ("p", "0,1 0,5"), ("dm", "2,5"), ("steps", "100.000"), ("steps", 100.0)],
)
def test_ambiguous_numbers_are_refused(name, typed):
    with pytest.raises(ValueError, match="ambiguous"):
        clean("03_udr", {name: typed}, report_values(ROOT, "03_udr"))


@pytest.mark.parametrize("quick", [False, True])
def test_registered_jobs_are_those_of_the_notebooks(quick):
    shown = [
        job for path in NOTEBOOKS[:6] for job in Notebook(path, {"quick": quick}).jobs.values()
    ]
    registered = make_registered_jobs(ROOT, {"quick": quick})
    assert [label for label, job in registered.items() if job not in shown] == []


def test_plain_papermill_writes_the_report_only_from_its_own_notebook(checkout, tmp_path):
    path = checkout / "notebooks/01_bounds.ipynb"
    notebook = nbformat.read(path, 4)
    del notebook.cells[5:]
    nbformat.write(notebook, path)
    notebook.cells.insert(2, nbformat.v4.new_code_cell("print('my copy')"))
    nbformat.write(notebook, checkout / "copy.ipynb")
    shutil.rmtree(checkout / "figures")
    for source, writes_report in ((checkout / "copy.ipynb", False), (path, True)):
        done = command(source, tmp_path / "out.ipynb", module="papermill")
        assert done.returncode == 0, done.stderr
        assert (checkout / "figures/hopper_table1_spaces.csv").exists() == writes_report


def test_editing_a_parameter_in_jupyterlab_cannot_overwrite_the_report(checkout):
    namespace = report_values(checkout, "03_udr")
    study = Study("03_udr", namespace)
    assert study.folder == checkout
    namespace["p"].append(0.3)
    with pytest.raises(RuntimeError, match="p has changed"):
        study.run({})
    assert Study("03_udr", namespace).folder.parent == checkout / "reruns"


def test_a_parameters_text_cannot_leave_the_reruns_folder(checkout):
    namespace = report_values(checkout, "03_udr") | {"learning_rate": "../../figures/$x"}
    assert Study("03_udr", namespace).folder.resolve().parent == checkout / "reruns"


def test_the_command_rewrites_the_same_tables_from_stored_runs(checkout):
    tables = {file: file.read_text("utf-8") for file in checkout.glob("figures/hopper_table[123]*")}
    shutil.rmtree(checkout / "figures")
    done = command("01_bounds", "-p", "workers", "1")
    assert done.returncode == 0, done.stderr
    assert "stored runs to reuse, 0 to train" in done.stdout
    assert len(tables) == 3
    assert {file: file.read_text("utf-8") for file in tables} == tables
    assert "injected-parameters" not in (checkout / "notebooks/01_bounds.ipynb").read_text("utf-8")
    assert "What this shows" in shown_text(checkout / "notebooks/01_bounds.ipynb")


def test_a_quick_rerun_trains_into_its_own_folder_and_withholds_the_conclusion(checkout):
    before = committed_files(checkout)
    done = command("--quick", "03_udr", "-p", "p", "0.3", "-p", "dm", "", "-p", "seeds", 2, *SMALL)
    assert done.returncode == 0, done.stderr
    assert "0 stored runs to reuse, 6 to train: about" in done.stdout
    assert committed_files(checkout) == before
    (notebook,) = checkout.glob("reruns/quick/03_udr-*/03_udr.ipynb")
    assert "not the report's result" in shown_text(notebook)
    assert "What this shows" not in shown_text(notebook)
    table = pd.read_csv(notebook.parent / "figures/hopper_figure08_udr.csv")
    assert table[["condition", "seeds"]].to_numpy().tolist() == [["p = 0.3", 2]] * 2
    assert (table["low"] <= table["high"]).all()


def test_the_study_reruns_on_another_robot_and_gap(checkout):
    problem = ["-p", "task", "Walker2d-v5", "-p", "gap", "*.motor_strength=1.2", *SMALL]
    few = ["-p", "p", 0.5, "-p", "dm", "", "-p", "trials", 1, "-p", "random_trials", 5]
    single = ["-p", "seeds", 1, "-p", "bound_seeds", 1]
    done = command("01", "03", "05", *problem, *few, *single, "-p", "retrain_seeds", 0)
    assert done.returncode == 0, done.stderr
    index = drlib.Store(checkout / "reruns/results").index()
    assert {task["id"] for task in index["task"]} == {"Walker2d-v5"}
    (table,) = checkout.glob("reruns/01_*/figures/hopper_table3_bounds.csv")
    assert "paper" not in pd.read_csv(table)


def test_plain_papermill_reruns_from_the_notebooks_folder(checkout, tmp_path):
    before = committed_files(checkout)
    one_cell = ["-p", "gammas", "[0.95]", "-y", "learning_rates: 1e-3", "-p", "repeats", "0"]
    one_cell += ["-p", "seeds", "1"]
    arguments = ["02_tuning_heatmap.ipynb", tmp_path / "out.ipynb", *one_cell, *SMALL]
    done = command(*arguments, module="papermill", cwd=checkout / "notebooks")
    assert done.returncode == 0, done.stderr
    assert committed_files(checkout) == before
    assert len(list(checkout.glob("reruns/results/runs/*.json"))) == 1


def test_plain_papermill_refuses_a_misspelt_parameter(checkout, tmp_path):
    arguments = ["notebooks/03_udr.ipynb", tmp_path / "out.ipynb", "-p", "stesp", "5"]
    done = command(*arguments, module="papermill")
    assert done.returncode != 0
    assert "03_udr has no parameter 'stesp'. Its parameters: seeds, steps" in done.stderr


@pytest.mark.filterwarnings("ignore:::torch", "ignore::DeprecationWarning")
@pytest.mark.skipif(not find_spec("sapien"), reason="SAPIEN has no wheel here")
def test_a_quick_legged_run_takes_a_policy_file_and_needs_no_opengl(checkout, monkeypatch):
    isaac_policy.export(checkout.parent)
    monkeypatch.setenv("DRLIB_CALLED_FROM", str(checkout.parent))
    monkeypatch.setenv("MUJOCO_GL", "disable")
    one_pair = ["--quick", "06", "-p", "robots", "H1_2", "-p", "seeds", 1, *SMALL]
    refused = command(*one_pair, "-p", "policy_file", "policy.pt", "-p", "policy_robot", "Go2")
    assert "size 48" in refused.stderr
    assert not (checkout / "reruns").exists()
    done = command(*one_pair, "-p", "policy_file", "policy.pt")
    assert done.returncode == 0, done.stderr
    (notebook,) = checkout.glob("reruns/quick/06_*/*.ipynb")
    assert "apt install libegl1" in notebook.read_text("utf-8")
    table = pd.read_csv(notebook.parent / "figures/legged_transfer.csv")
    assert table.groupby("randomization")["tested_on"].agg(list).to_dict() == {
        name: ["physx", "mujoco_matched", "mujoco_unitree"]
        for name in ("no DR", "DR", "policy_file")
    }


def test_nbval_notices_a_changed_table_and_nothing_else(checkout, monkeypatch):
    monkeypatch.setenv("DRLIB_READ_ONLY", "1")
    path = checkout / "notebooks/01_bounds.ipynb"
    notebook = nbformat.read(path, 4)
    (cell,) = (cell for cell in notebook.cells if "hopper_table2_masses" in cell.source)
    cell.outputs[0].data["text/plain"] = (
        cell.outputs[0].data["text/plain"].replace("3.927", "3.928")
    )
    nbformat.write(notebook, path)
    assert re.search(r"\b1 failed, \d+ passed", command("--nbval", path, module="pytest").stdout)


def test_a_failing_notebook_stops_the_command_and_is_left_as_it_was(checkout):
    path = checkout / "notebooks/01_bounds.ipynb"
    notebook = nbformat.read(path, 4)
    notebook.cells.append(nbformat.v4.new_code_cell("1 / 0"))
    nbformat.write(notebook, path)
    before = path.read_bytes()
    done = command("01", "03")
    assert done.returncode == 1
    assert re.search(r"01_bounds failed in cell .*ZeroDivisionError", done.stderr)
    assert "03_udr" not in done.stdout
    assert path.read_bytes() == before
