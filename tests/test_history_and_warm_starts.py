"""Policies that see several observations, and trainings that continue another's policy."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from paper import SOURCE, TARGET, transfer
from stable_baselines3.common.vec_env import VecFrameStack

import drlib
from drlib.learning.ppo import Learner
from drlib.runs.parallel import take_stock
from drlib.tasks.vec_env import RobotsVecEnv

SMALL = {"n_envs": 4, "rollout_steps": 256, "batch_size": 64, "episodes": 0, "progress": False}


@pytest.fixture(scope="module")
def hopper():
    return drlib.Store(Path(__file__).parents[1] / "results").get(transfer())


def test_training_sees_what_sb3s_frame_stack_gives():
    ours, plain = (
        RobotsVecEnv(drlib.Hopper().robots(3, np.random.default_rng(0), None), history=history)
        for history in (3, 1)
    )
    theirs, endings = VecFrameStack(plain, 3), 0
    np.testing.assert_equal(ours.reset(), theirs.reset())
    for actions in np.random.default_rng(0).uniform(-1, 1, (80, 3, 3)):
        (seen, _, done, infos), expected = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal((seen, infos), (expected[0], expected[3]))
        endings += done.sum()
    assert endings > 3


def test_a_policy_with_a_history_is_saved_whole_and_forgets_between_episodes(tmp_path):
    run = drlib.train(SOURCE, steps=2048, history=3, normalize=True, **SMALL)
    expected = drlib.evaluate(run, TARGET, 3)
    drlib.evaluate(run, TARGET, 5)
    pd.testing.assert_frame_equal(drlib.evaluate(run, TARGET, 3), expected)
    for name in ("policy.zip", "policy.onnx"):
        run.save(tmp_path / name)
        pd.testing.assert_frame_equal(
            drlib.evaluate(tmp_path / name, TARGET, 3), expected, rtol=1e-3
        )
    run.policy.reset()
    assert not np.allclose(run.policy(np.ones((1, 11))), run.policy(np.ones((1, 11))))


def test_a_symmetric_policy_stays_so_with_a_history():
    run = drlib.train("drlib/H1_2-MuJoCo-v0", steps=256, history=2, **SMALL)
    seen, actions = run.experiment.task.mirrors()
    frames = np.random.default_rng(0).normal(0, 0.1, (5, 2, 47))
    plain, mirrored = (run.policy.network(x.reshape(5, -1)) for x in (frames, seen(frames)))
    np.testing.assert_allclose(mirrored, actions(plain), atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [{}, {"normalize": True}, {"normalize": True, "shared_trunk": True, "history": 2}],
    ids=str,
)
def test_a_warm_start_begins_as_its_parent(settings):
    parent = drlib.train(SOURCE, steps=512, **SMALL, **settings)
    child = drlib.Experiment(TARGET, seed=1, ppo=parent.experiment.ppo, parent=parent)
    learner = Learner(child, 0, {})
    inputs = learner.env.robots.observe().repeat(child.ppo.history, axis=1)
    expected = parent.policy.network(inputs)
    np.testing.assert_allclose(learner.policy().network(inputs), expected, atol=0.01)
    assert learner.env.robots.steps_trained == 512
    assert not learner.env.totals.any()


@pytest.mark.parametrize("normalize", [False, True])
def test_a_warm_start_keeps_a_trained_policys_skill(hopper, normalize):
    gentle = {"learning_rate": 3e-5, "normalize": normalize, "progress": False, "episodes": 5}
    child = drlib.train(SOURCE, steps=4096, parent=hopper, **gentle)
    assert child.returns("training").mean() > 1000


def test_a_warm_starts_curve_does_not_begin_with_a_dip(hopper):
    """On the target this policy often falls early, and those episodes are the first to end."""
    gentle = {"learning_rate": 1e-9, "n_epochs": 1}
    curve = drlib.train(TARGET, steps=4096, parent=hopper, **gentle, **SMALL).curve
    assert 4 * 500 < curve["step"].min() < 4096


def test_the_parent_is_part_of_the_key_and_must_fit(hopper, tiny, tmp_path):
    other = drlib.train(SOURCE, steps=256, **SMALL)
    assert len({tiny().key, tiny(parent=hopper).key, tiny(parent=other).key}) == 3
    with pytest.raises(ValueError, match=r"net_arch is \(64, 64\)"):
        drlib.train(SOURCE, parent=hopper, net_arch=(32,))
    with pytest.raises(ValueError, match="other observations or actions"):
        drlib.train("Walker2d-v5", parent=hopper)
    with pytest.raises(TypeError, match="parent must be a run"):
        drlib.train(SOURCE, parent="policy.zip")


def test_a_warm_search_over_stored_scores_trains_only_its_parent_again(tiny, tmp_path):
    space = {"leg.mass": drlib.Uniforms(center=(1, 9), half_width=0.1)}
    cold = drlib.BayRn(tiny(keep_policy=False), space, initial_trials=3, trials=0)
    warm, store = dataclasses.replace(cold, warm_steps=256), drlib.Store(tmp_path)
    (result,) = drlib.run_all([cold], store, workers=1, progress=False)
    (again,) = take_stock([warm], store)[1]
    assert (again.key, again.keep_policy) == (result.best.experiment.key, True)


def test_a_warm_search_continues_its_best_trial_and_is_found_again(tiny, tmp_path):
    space = {"leg.mass": drlib.Uniforms(center=(1, 9), half_width=0.1)}
    warm = {"warm_steps": 256, "retrain_seeds": 1, "retrain_episodes": 4}
    search = drlib.BayRn(tiny(keep_policy=False), space, initial_trials=2, trials=2, **warm)
    store = drlib.Store(tmp_path)
    assert len(take_stock([search], store)[1]) == 6
    (result,) = drlib.run_all([search], store, workers=1, progress=False)
    (final,) = result.retrained["posterior maximum"]
    for done, run in enumerate([*result.runs[2:], final], start=2):
        trials = result.trials.head(done)
        assert run.experiment.parent.key == trials["run"][trials["return"].idxmax()]
        assert run.experiment.steps == 256
    assert len(final.returns()) == 4
    assert 4 * 3 * 5 < result.target_steps <= 4 * 3 * 500
    assert not take_stock([search], store)[1]
    assert store.index()["parent"][final.experiment.key] == final.experiment.parent.key
    opened = store.open(final.experiment.key).experiment
    assert opened.key == final.experiment.key
    with pytest.raises(ValueError, match="only its parent's key"):
        Learner(dataclasses.replace(opened, seed=5), 0, {})
