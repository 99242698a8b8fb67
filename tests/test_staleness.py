"""An edit of what a user supplies gives a new run, and no stored score is replaced."""

import dataclasses
import importlib
import json
import shutil
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
import released_jobs
from released_jobs import PPO, SMALL, SPACE

import drlib
from drlib.learning.training import run_experiment
from drlib.tasks.fingerprint import compute_fingerprint
from drlib.tasks.legged_robots import ROBOTS

ENVIRONMENT_SOURCE = """
from gymnasium.envs.mujoco.inverted_pendulum_v5 import InvertedPendulumEnv
from edited_constants import SCALE

class Pendulum(InvertedPendulumEnv):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward * SCALE * 1, *rest
"""
SAMPLER_SOURCE = """
from dataclasses import dataclass
import numpy as np
from drlib.learning.sampler import Sampler
OFFSET = 0.0

@dataclass(frozen=True)
class Fixed(Sampler):
    quantile: float = 0.5
    def begin(self, nominal, rng): return {}
    def draw(self, state, rng, size): return np.full((size, 1), self.quantile * 1 + OFFSET)
    def adapt(self, state, lesson): pass
"""
pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment")


def train_into(store, experiment):
    """Train in this process what the store lacks, as `run_all` does in its workers."""
    if not store.get(experiment):
        store.put(run_experiment(experiment, lambda steps: None))
    return store.get(experiment)


@pytest.fixture
def store(tmp_path):
    return drlib.Store(tmp_path / "store")


@pytest.fixture
def write_environment(tmp_path, monkeypatch):
    """Writes, imports and registers a user's module, as after each edit of it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(source=ENVIRONMENT_SOURCE, scale=1):
        (tmp_path / "edited_constants.py").write_text(f"SCALE = {scale}")
        (tmp_path / "edited_environment.py").write_text(source)
        for name in ("edited_constants", "edited_environment"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        gymnasium.register("Edited-v0", "edited_environment:Pendulum", max_episode_steps=20)
        return drlib.Experiment("Edited-v0", **SMALL)

    return write


@pytest.mark.parametrize("reuses_objects", [False, True])
def test_edited_model_file_gives_a_new_run(tmp_path, store, reuses_objects):
    original = (Path(gymnasium.__file__).parent / "envs/mujoco/assets/hopper.xml").read_text()
    path = tmp_path / "hopper.xml"
    path.write_text(original)

    def make_experiment():
        task = drlib.GymTask(id="Hopper-v5", options={"xml_file": str(path)})
        return drlib.Experiment(task, **SMALL)

    experiment = make_experiment()
    first = train_into(store, experiment)
    path.write_text(original.replace('name="torso_geom"', 'name="torso_geom" mass="30"'))
    experiment = experiment if reuses_objects else make_experiment()
    assert store.get(experiment) is None
    assert drlib.parameters(experiment.task)["nominal"]["torso.mass"] == 30
    same_mass = {"torso.mass": drlib.Uniform(1, 1, relative=True)}
    assert drlib.evaluate(first, experiment.task, 1, randomize=same_mass)["torso.mass"][0] == 30
    (second,) = drlib.run_all([experiment], store, progress=False)
    assert second.experiment.key != first.experiment.key
    path.write_text(original, newline="\r\n")
    assert store.get(experiment).scores.equals(first.scores)


@pytest.mark.parametrize(
    ("edit", "is_found"),
    [
        ({"source": ENVIRONMENT_SOURCE.replace("* 1,", "* 100,")}, False),
        ({"source": ENVIRONMENT_SOURCE.replace("* 1,", "* (1 + (self.data.time > 9)),")}, False),
        ({"scale": 1.0000001}, False),
        ({"source": ENVIRONMENT_SOURCE + "# A comment\n"}, True),
    ],
    ids=["reward", "late reward", "imported constant", "comment"],
)
def test_edited_environment_gives_a_new_run(store, write_environment, edit, is_found):
    train_into(store, write_environment())
    assert bool(store.get(write_environment(**edit))) == is_found


def test_model_follows_a_reload_that_comes_after_the_edit(tmp_path, write_environment):
    task = write_environment().task
    heavy = """
    def __init__(self):
        super().__init__()
        self.model.body_mass[1] = 30
"""
    (tmp_path / "edited_environment.py").write_text(ENVIRONMENT_SOURCE + heavy)
    assert drlib.parameters(task)["nominal"]["cart.mass"] != 30
    importlib.reload(sys.modules["edited_environment"])
    assert drlib.parameters(task)["nominal"]["cart.mass"] == 30


def test_file_edited_after_the_request_is_not_stored_under_the_old_key(write_environment):
    experiment = write_environment()
    write_environment(scale=2)
    with pytest.raises(RuntimeError, match=r"edited_constants\.py was edited"):
        run_experiment(experiment, lambda steps: None)


def test_registered_arguments_are_part_of_the_key(store):
    experiments = []
    for low in (0.8, 1.0, 0.8):
        entry_point = gymnasium.spec("Walker2d-v5").entry_point
        arguments = {"healthy_z_range": (low, 2)}
        gymnasium.register("Tall-v0", entry_point, max_episode_steps=20, kwargs=arguments)
        experiments.append(drlib.Experiment("Tall-v0", **SMALL))
    assert experiments[0].key == experiments[2].key != experiments[1].key


@pytest.mark.parametrize(
    ("old", "new"), [("* 1", "/ 2"), ("float = 0.5", "float = 0.9"), ("T = 0.0", "T = 0.1")]
)
def test_edited_sampler_gives_a_new_key(old, new):
    def compute_key(source):
        namespace = {"__name__": "__main__"}  # As in a script or a notebook.
        exec(source, namespace)
        return drlib.Experiment(
            "Hopper-v5", {"torso.mass": drlib.Uniform(1, 2)}, sampler=namespace["Fixed"]()
        ).key

    assert compute_key(SAMPLER_SOURCE) == compute_key("\n# A comment" + SAMPLER_SOURCE)
    assert compute_key(SAMPLER_SOURCE.replace(old, new)) != compute_key(SAMPLER_SOURCE)


def test_child_retrains_when_its_parent_has_other_weights(store):
    parent = train_into(store, drlib.Experiment("drlib/HopperSource-v0", **SMALL))

    def make_child(run):
        return drlib.Experiment("drlib/HopperSource-v0", parent=run, **SMALL)

    train_into(store, make_child(parent))
    assert store.get(make_child(run_experiment(parent.experiment, lambda steps: None)))
    weights = {name: array + 1 for name, array in parent.policy.weights.items()}
    retrained = dataclasses.replace(
        parent, policy=dataclasses.replace(parent.policy, weights=weights)
    )
    assert store.get(make_child(retrained)) is None


def test_physx_timestep_is_part_of_the_key(monkeypatch):
    before = drlib.Experiment("drlib/Go2-PhysX-v0").key
    monkeypatch.setitem(ROBOTS, "Go2", dataclasses.replace(ROBOTS["Go2"], physx_timestep=0.0025))
    assert drlib.Experiment("drlib/Go2-PhysX-v0").key != before
    assert drlib.Walking(robot="Go2").model().opt.timestep == 0.0025


def test_logbook_refuses_an_edited_reward(tmp_path, write_environment):
    logbook = drlib.Logbook(tmp_path / "lab")
    trial = logbook.ask(drlib.BayRn(write_environment(), SPACE), progress=False)
    exported = trial.onnx.read_bytes()
    with pytest.raises(ValueError, match="Undo the edit"):
        logbook.ask(drlib.BayRn(write_environment(scale=100), SPACE), progress=False)
    again = logbook.ask(drlib.BayRn(write_environment(), SPACE), progress=False)
    assert (again.run.experiment.key, again.onnx.read_bytes()) == (
        trial.run.experiment.key,
        exported,
    )


def test_logbook_refuses_an_edit_of_a_builtin_task(tmp_path, monkeypatch):
    logbook = drlib.Logbook(tmp_path)
    space = {"leg.mass": drlib.Uniforms(center=(1, 9), half_width=0.1)}
    search = drlib.BayRn(drlib.Experiment("drlib/HopperSource-v0", **SMALL), space)
    logbook.tell(logbook.ask(search, progress=False).number, 10)
    monkeypatch.setattr("drlib.tasks.hopper.CONTROL_COST", 0.1)
    compute_fingerprint.cache_clear()
    try:
        with pytest.raises(ValueError, match="its task now behaves differently"):
            logbook.ask(search)
    finally:
        compute_fingerprint.cache_clear()


def test_retraining_for_weights_keeps_the_first_scores(store):
    experiment = drlib.Experiment("drlib/HopperSource-v0", **SMALL)
    light = dataclasses.replace(experiment, keep_policy=False)
    run = run_experiment(experiment, lambda steps: None)
    store.put(
        dataclasses.replace(run, experiment=light, scores=run.scores.assign(**{"return": 1263}))
    )
    before = {file: file.read_bytes() for file in store.folder.glob("runs/*")}
    store.put(run)
    assert {file: file.read_bytes() for file in before} == before
    assert store.get(light).returns("training").mean() == 1263
    assert store.get(experiment).scores.equals(run.scores)
    assert [store.open(key).experiment for key in store.index().index] == [experiment] * 2


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(released_jobs.DIRECTORY, tmp_path / "released")


@pytest.mark.parametrize("is_registered", [True, False])
def test_every_released_run_opens_whole(released, is_registered, monkeypatch):
    if not is_registered:
        monkeypatch.delitem(gymnasium.registry, "ReleasedPendulum-v0")
    store = drlib.Store(released / "store", also_read=[released / "logbook"])
    paths = list(released.glob("*/runs/*.json"))
    assert len(store.index()) == len(paths) == 17
    for path in paths:
        document, run = json.loads(path.read_text()), store.open(path.stem)
        assert (run.experiment.key, run.record) == (path.stem, document["record"])
        assert run.experiment.ppo == PPO
        assert run.curve.to_dict("list") == document["curve"]
        returns = [value for test in document["scores"] for value in test["return"]]
        assert run.scores["return"].tolist() == returns
        if document["weights"]:
            with np.load(path.with_suffix(".npz")) as arrays:
                np.testing.assert_equal(run.policy.weights | {"format": 1}, dict(arrays))
            assert np.isfinite(run.policy(np.zeros((1, run.policy.observation_size)))).all()


def test_released_runs_are_found_by_their_experiments(released):
    before = sorted(released.rglob("*"))
    hopper, *_ = drlib.run_all(released_jobs.make_builtin_jobs().values(), released / "store")
    child = drlib.Experiment("drlib/HopperSource-v0", parent=hopper, **SMALL)
    assert drlib.Store(released / "store").get(child)
    assert sorted(released.rglob("*")) == before


def test_released_runs_of_user_code_are_not_reused(released):
    """They do not say which code they ran."""
    store = drlib.Store(released / "store")
    assert [store.get(job) for job in released_jobs.make_user_jobs().values()] == [None, None]


def test_released_logbook_opens_whole_and_continues(released):
    logbook, search = drlib.Logbook(released / "logbook"), released_jobs.make_logbook_search()
    assert logbook.trials["status"].tolist() == ["told", "failed", "waiting"]
    assert logbook.trials["return"][0] == 15
    stored = drlib.Store(logbook.folder).index()
    trial = logbook.ask(search)
    assert trial.number == 2
    pd.testing.assert_frame_equal(drlib.Store(logbook.folder).index(), stored)
    logbook.tell(2, 20)
    assert logbook.ask(search, progress=False).run.experiment.parent.key == trial.run.experiment.key
