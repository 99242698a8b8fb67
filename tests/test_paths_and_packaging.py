"""Paths as people type them, files that other programs leave behind, and the install."""

import re
import subprocess
import tomllib
from importlib.metadata import distribution
from pathlib import Path

import nbformat
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import drlib
from drlib.learning.training import run_experiment

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]
NOTEBOOKS = list(ROOT.glob("notebooks/*.ipynb"))


@pytest.fixture(scope="module")
def run(tiny):
    return run_experiment(tiny(), lambda steps: None)


def read_text(path):
    if path.suffix == ".ipynb":
        return "\n".join(cell.source for cell in nbformat.read(path, 4).cells)
    return path.read_text("utf-8")


def test_tilde_is_the_home_directory(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    drlib.Store("~/store").put(run)
    run.save("~/policy.zip")
    assert drlib.Store("other", also_read=["~/store"]).get(run.experiment)
    assert len(drlib.evaluate("~/policy.zip", "drlib/HopperSource-v0", 1)) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_index_skips_macos_metadata_files(run, tmp_path):
    store = drlib.Store(tmp_path)
    store.put(run)
    (tmp_path / f"runs/._{run.experiment.key}.json").write_bytes(b"\x00\x05\x16\x07")
    assert store.index().index.tolist() == [run.experiment.key]


def test_tell_refuses_a_mapping(tmp_path):
    with pytest.raises(ValueError, match="not a dict"):
        drlib.Logbook(tmp_path).tell(0, {0: 812, 1: 790})


@pytest.mark.parametrize(
    "settings",
    [
        {"history": 100, "rollout_steps": 2**21},
        {"history": 100, "net_arch": (8192,)},
        {"rollout_steps": 2**21, "batch_size": 2**21, "net_arch": (2048, 2048)},
    ],
    ids=str,
)
def test_settings_that_together_exhaust_memory_are_refused(settings):
    with pytest.raises(ValueError, match="GiB"):
        drlib.Experiment("Humanoid-v5", ppo=drlib.PPOSettings(**settings))


def test_checkout_with_autocrlf_keeps_the_scripts_line_endings(tmp_path):
    for name in ("run_all.sh", ".gitattributes"):
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    commands = "git init -q && git add . && rm run_all.sh && git -c core.autocrlf=true checkout ."
    subprocess.run(commands, shell=True, cwd=tmp_path, check=True)
    assert b"\r" not in (tmp_path / "run_all.sh").read_bytes()


def test_constraints_fix_every_installed_dependency():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [line.split("==") for line in lines if not line.startswith("#")]
    versions = {canonicalize_name(name): version for name, version in pins}
    pending, visited = [("drlib", "report"), ("drlib", "test")], set()
    while pending:
        visited.add(current := pending.pop())
        for requirement in map(Requirement, distribution(current[0]).requires or ()):
            if requirement.marker and not requirement.marker.evaluate({"extra": current[1]}):
                continue
            name = canonicalize_name(requirement.name)
            assert name == "drlib" or requirement.specifier.contains(versions[name], True), name
            pending += {(name, extra) for extra in ("", *requirement.extras)} - visited


def test_install_commands_name_the_checkout_and_existing_extras():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert any(requirement.startswith("dask-jobqueue") for requirement in extras["cluster"])
    for path in [*PAGES, *NOTEBOOKS, *ROOT.glob("drlib/**/*.py")]:
        assert not re.search(r"pip install ['\"]?drlib", read_text(path)), path


@pytest.mark.parametrize("path", PAGES + NOTEBOOKS, ids=lambda path: path.name)
def test_links_to_sections_keep_the_headings_case(path):
    """JupyterLab finds a heading only by its exact text, and GitHub ignores the case."""
    for page, anchor in re.findall(r"\]\(([\w./]*)#([^)]+)\)", read_text(path)):
        headings = re.findall(r"(?m)^#+ (.*)", read_text(path.parent / page if page else path))
        assert anchor in [heading.replace("`", "").replace(" ", "-") for heading in headings]
