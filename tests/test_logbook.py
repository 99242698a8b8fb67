"""BayRn with a person who reports the returns."""

import dataclasses
import re

import numpy as np
import pandas as pd
import pytest

import drlib
from drlib.learning.training import run_experiment
from drlib.methods import logbook
from drlib.methods.logbook import SearchOver

SPACE = {"leg.mass": drlib.Uniforms(center=(1, 9), half_width=0.1)}


@pytest.fixture
def search(tiny):
    return drlib.BayRn(tiny(target=None, episodes=0), SPACE, initial_trials=3, trials=4)


@pytest.fixture
def reopen(tmp_path, monkeypatch):
    """A new Logbook at each call, as days later. It trains here, to save starting workers."""

    def train(experiments, folder):
        return [run_experiment(experiment, lambda steps: None) for experiment in experiments]

    monkeypatch.setattr(logbook, "run_all", train)
    return lambda: drlib.Logbook(tmp_path / "lab")


def test_a_search_by_hand_finds_a_known_best_and_ends(search, reopen):
    for number in range(7):
        trial = reopen().ask(search)
        assert trial.number == number
        reopen().tell(
            number, np.array([1, -1]) + 900 - 40 * (trial.randomize["leg.mass"].low - 6) ** 2
        )
    with pytest.raises(SearchOver, match="after 7 trials"):
        reopen().ask(search)
    assert reopen().recommend(search)["leg.mass"].low == pytest.approx(6, abs=0.5)
    assert reopen().ask(dataclasses.replace(search, trials=5)).number == 7


def test_asking_again_gives_the_same_exported_policy(search, tmp_path):
    trial = drlib.Logbook(tmp_path).ask(search, progress=False)
    written = trial.onnx.stat().st_mtime_ns
    assert drlib.Logbook(tmp_path).ask(search)[:4] == trial[:4]
    assert trial.onnx.stat().st_mtime_ns == written
    returns = [
        drlib.evaluate(policy, "drlib/HopperTarget-v0", 1)["return"][0]
        for policy in (trial.run, trial.onnx, trial.sb3_zip)
    ]
    assert returns == pytest.approx([returns[0]] * 3, rel=1e-3)


def test_a_typing_mistake_is_corrected_on_request_and_the_old_value_kept(search, reopen):
    reopen().ask(search)
    reopen().tell(0, [8120, 790])
    reopen().tell(0, pd.Series([8120, 790]))  # A cell that runs twice.
    with pytest.raises(ValueError, match="correct=True"):
        reopen().tell(0, [812, 790])
    reopen().tell(0, [812, 790], correct=True)
    assert reopen().trials["status"].tolist() == ["told", "planned", "planned"]
    assert reopen().trials["return"][0] == 801
    assert "8120" in (reopen().folder / "logbook.json").read_text()


def test_a_failure_counts_as_the_worst_return(search, reopen, monkeypatch):
    for trial in reopen().ask_all(search):
        reopen().tell(trial.number, failed=True)
    for value in (500, 0):  # With nothing to fit, the next point is random too.
        reopen().tell(reopen().ask(search).number, value)
    fitted, propose = [], drlib.BayRn.propose
    monkeypatch.setattr(drlib.BayRn, "propose", lambda *a: fitted.append(a[2]) or propose(*a))
    assert reopen().ask(search).number == 5
    assert fitted == [[0, 0, 0, 500, 0]]


def test_mistakes_are_refused_and_change_nothing(search, reopen):
    with pytest.raises(FileNotFoundError, match="holds no search"):
        reopen().tell(0, 1)
    assert not reopen().folder.exists()
    reopen().ask(search)
    before = reopen().trials
    for mistake, message in [
        (lambda book: book.tell(7, 1), "at most 2"),
        (lambda book: book.tell(1, 1), "has not been asked for"),
        (lambda book: book.tell(0, [1, np.nan]), "must be finite"),
        (lambda book: book.tell(0, "812"), "not '812'"),
        (lambda book: book.tell(0, []), "failed=True"),
        (lambda book: book.tell(0, 1, failed=True), "not both"),
        (lambda book: book.recommend(search), "No trial has a return"),
        (lambda book: book.ask(dataclasses.replace(search, acquisition="pi")), "acquisition"),
    ]:
        with pytest.raises((ValueError, TypeError), match=re.escape(message)):
            mistake(reopen())
    pd.testing.assert_frame_equal(reopen().trials, before)


def test_a_warm_search_continues_the_best_policy_that_did_not_fail(search, reopen):
    warm = dataclasses.replace(search, warm_steps=256)
    first = reopen().ask_all(warm)
    reopen().tell(0, failed=True)
    reopen().tell(1, 500)
    reopen().tell(2, 500)
    assert reopen().ask(warm).run.experiment.parent.key == first[1].run.experiment.key


def test_a_trial_that_retrains_to_other_weights_is_refused(search, reopen, monkeypatch):
    reopen().ask(search)

    def train_on_another_seed(experiments, folder):
        return [run_experiment(dataclasses.replace(experiments[0], seed=1), lambda steps: None)]

    monkeypatch.setattr(logbook, "run_all", train_on_another_seed)
    with pytest.raises(ValueError, match="other weights than its exported policy"):
        reopen().ask(search)
