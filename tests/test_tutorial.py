from pathlib import Path

import papermill

import drlib


def test_the_tutorial_trains_tunes_and_exports_outside_the_checkout(tmp_path):
    notebook = Path(__file__).parents[1] / "notebooks/your_own_robot.ipynb"
    small = {"steps": 2048, "trials": 1, "seeds": 1, "folder": "out"}
    papermill.execute_notebook(notebook, tmp_path / "out.ipynb", small, cwd=tmp_path)
    assert len(drlib.Store(tmp_path / "out").index()) >= 8
    assert drlib.evaluate(tmp_path / "out/policy.onnx", "InvertedPendulum-v5", 1)["length"][0] > 1
    assert drlib.Logbook(tmp_path / "out/lab").trials["status"][0] == "told"
