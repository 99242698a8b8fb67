import dataclasses
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paper import SOURCE, TARGET, within_kg

import drlib
from drlib.learning.training import run_experiment
from drlib.runs.documents import StoreError
from drlib.tasks import hopper
from drlib.tasks.fingerprint import compute_fingerprint


@pytest.fixture(scope="module")
def run(tiny):
    return run_experiment(tiny(randomize=within_kg(1)), lambda steps: None)


@pytest.fixture
def store(run, tmp_path):
    store = drlib.Store(tmp_path / "store")
    store.put(run)
    return store


def file_of(store, suffix):
    (file,) = store.folder.glob(f"runs/*{suffix}")
    return file


def test_a_run_comes_back_whole(run, store):
    found = store.get(run.experiment)
    pd.testing.assert_frame_equal(found.scores, run.scores)
    pd.testing.assert_frame_equal(found.curve, run.curve)
    assert found.record == run.record
    assert {"versions", "commit", "processor", "cpu_seconds"} <= found.record.keys()
    np.testing.assert_equal(found.policy.weights, run.policy.weights)


@given(st.lists(st.floats(-1e9, 1e9), min_size=12, max_size=12))
def test_any_returns_survive_the_store_exactly(run, tmp_path_factory, returns):
    store = drlib.Store(tmp_path_factory.mktemp("store"))
    store.put(dataclasses.replace(run, scores=run.scores.assign(**{"return": returns})))
    assert store.get(run.experiment).scores["return"].tolist() == returns


@given(st.permutations(list(within_kg(1).items())))
def test_the_key_ignores_how_an_experiment_is_spelt(items):
    plain = drlib.Experiment(SOURCE, within_kg(1))
    spelt_out = drlib.Experiment(
        drlib.Hopper({"torso.added_mass": -1}),
        dict(items),
        steps=1e6,
        seed=np.int64(0),
        ppo=drlib.PPOSettings(net_arch=[64, 64], ent_coef=0),
        keep_policy=False,
    )
    assert (spelt_out, hash(spelt_out), spelt_out.key) == (plain, hash(plain), plain.key)


def test_every_setting_changes_the_key():
    variants = [
        {},
        {"task": TARGET},
        {"randomize": {"leg.mass": drlib.Uniform(1, 2)}},
        {"randomize": {"leg.mass": drlib.Uniform(1, 2, relative=True)}},
        {"randomize": {"leg.mass": drlib.Gaussian(1, 2)}},
        {"randomize": {"leg.added_mass": drlib.Uniform(1, 2)}},
        {"steps": 5},
        {"seed": 1},
        {"ppo": drlib.PPOSettings(gamma=0.9)},
        {"selection": "last"},
        {"target": TARGET},
        {"episodes": 7},
    ]
    assert len({drlib.Experiment(**{"task": SOURCE} | v).key for v in variants}) == len(variants)


def test_a_run_without_weights_serves_only_those_who_need_none(run, tmp_path):
    store, light = drlib.Store(tmp_path), dataclasses.replace(run.experiment, keep_policy=False)
    store.put(dataclasses.replace(run, experiment=light))
    assert not list(tmp_path.rglob("*.npz"))
    assert store.get(run.experiment) is None
    with pytest.raises(ValueError, match="keep_policy=True"):
        drlib.evaluate(store.get(light), TARGET)


def test_storing_a_run_again_without_weights_keeps_its_weights(run, store):
    light = dataclasses.replace(run.experiment, keep_policy=False)
    store.put(dataclasses.replace(run, experiment=light))
    assert store.get(run.experiment).policy


def test_other_folders_are_read_and_never_written(run, store, tmp_path):
    before = sorted(store.folder.rglob("*"))
    layered = drlib.Store(tmp_path / "own", also_read=[store.folder])
    assert layered.get(run.experiment)
    layered.put(dataclasses.replace(run, experiment=dataclasses.replace(run.experiment, seed=5)))
    assert sorted(store.folder.rglob("*")) == before


@pytest.mark.parametrize(
    ("suffix", "damage", "cause"),
    [
        (".json", lambda content: content[: len(content) // 2], "not JSON"),
        (".json", lambda content: b"", "not JSON"),
        (".json", lambda content: b"[]", "no format version"),
        (".json", lambda content: content.replace(b'"length":[', b'"length":[1'), "checksum"),
        (".json", lambda content: content.replace(b'"format":1', b'"format":99'), "Upgrade"),
        (".npz", lambda content: content[:-1], "do not match their checksum"),
        (".npz", lambda content: None, "are missing"),
    ],
)
def test_damage_is_named_before_any_training(run, store, tiny, suffix, damage, cause):
    file = file_of(store, suffix)
    content = damage(file.read_bytes())
    file.unlink() if content is None else file.write_bytes(content)
    with pytest.raises(StoreError, match=f"{re.escape(run.experiment.key)}.*{cause}"):
        drlib.run_all([tiny(seed=9), run.experiment], store)
    assert store.get(tiny(seed=9)) is None


def test_reformatting_is_no_damage(run, store):
    file = file_of(store, ".json")
    text = json.dumps(json.loads(file.read_text()), indent=2, sort_keys=True)
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert store.get(run.experiment).scores.equals(run.scores)


@pytest.mark.parametrize(("constant", "value"), [("CONTROL_COST", 2e-3), ("SUBSTEPS", 5)])
def test_an_edited_task_makes_runs_stale_but_keeps_them(run, store, constant, value):
    old = file_of(store, ".json").read_bytes()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hopper, constant, value)
        compute_fingerprint.cache_clear()
        try:
            assert store.get(run.experiment) is None
            store.put(run)
            assert store.get(run.experiment)
        finally:
            compute_fingerprint.cache_clear()
    assert [file.read_bytes() for file in store.folder.glob("stale/*/*.json")] == [old]


def test_a_failed_write_leaves_the_old_run(run, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    light = dataclasses.replace(run.experiment, keep_policy=False)
    store = drlib.Store(tmp_path / "light")
    store.put(dataclasses.replace(run, experiment=light))
    before = {file: file.read_bytes() for file in store.folder.glob("runs/*")}
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        store.put(dataclasses.replace(run, record={}))
    assert {file: file.read_bytes() for file in store.folder.glob("runs/*")} == before


def test_writers_that_race_with_different_weights_leave_one_whole_run(run, tmp_path):
    def put(shift):
        weights = {name: array + shift for name, array in run.policy.weights.items()}
        policy = dataclasses.replace(run.policy, weights=weights)
        drlib.Store(tmp_path).put(dataclasses.replace(run, policy=policy, record={"by": shift}))
        return drlib.Store(tmp_path).get(run.experiment).record["by"]

    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(put, range(8)))) == 1


def test_a_shorter_search_does_not_cut_a_longer_journal(store):
    long, short = ([{"point": n} for n in range(size)] for size in (3, 2))
    store.extend_journal("key", {}, {}, long)
    assert store.extend_journal("key", {}, {}, short) == store.read_journal("key", {}) == long


def test_the_index_lists_runs_that_open_by_their_key(run, store):
    index = store.index()
    assert index["return:target"].to_dict() == {
        run.experiment.key: pytest.approx(run.returns().mean())
    }
    opened = store.open(index.index[0])
    assert (opened.experiment, opened.experiment.key) == (run.experiment, run.experiment.key)
    with pytest.raises(KeyError, match="no run"):
        store.open("0123")


def test_runs_of_release_0_1_open_whole():
    """Tiny runs that 0.1.0 stored. H1_2's recipe has changed since, so only its key finds it."""
    store = drlib.Store(Path(__file__).parent / "stores/0.1.0")
    runs = {type(run.experiment.task): run for run in map(store.open, store.index().index)}
    assert runs.keys() == {drlib.Hopper, drlib.Walking}
    for run in runs.values():
        assert run.experiment.key in store.index().index
        played = drlib.evaluate(run, run.experiment.target, run.experiment.episodes)
        np.testing.assert_allclose(played["return"], run.returns(), atol=0.1)
    assert store.get(runs[drlib.Hopper].experiment)


def test_a_run_of_active_drs_first_rule_opens_whole_and_is_not_reused():
    store = drlib.Store(Path(__file__).parent / "stores/active_dr")
    (key,) = store.index().index
    run = store.open(key)
    assert (run.experiment.key, len(run.returns())) == (key, 50)
    assert "foot.mass:low" in run.curve
    assert store.get(dataclasses.replace(run.experiment, sampler=drlib.ActiveDR())) is None
