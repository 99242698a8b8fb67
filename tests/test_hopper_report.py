"""The Hopper study's sweep, sliders, controls and verdicts."""

import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from paper import PAPER

import drlib
from drlib.learning.training import run_experiment
from drlib.report import findings, hopper_claims
from drlib.report.claims import POSITIVE, Claim, Seed, verdicts
from drlib.report.hopper_study import Problem
from drlib.report.robustness import Explorer, Sweep
from drlib.report.searches import expected_best


@pytest.fixture(scope="module")
def runs():
    store = drlib.Store(Path(__file__).parents[1] / "results")
    return {label: store.get(experiment) for label, experiment in PAPER.bounds(1).items()}


def test_the_sweep_passes_through_the_source_and_the_target(runs):
    sweep, run = Sweep(PAPER), runs["source", 0]
    returns = sweep.returns(run, 8).set_index("value")["return"]
    assert returns.index[[0, -1]].tolist() == pytest.approx([1.53, 5.53], abs=0.01)
    assert returns[sweep.source] == pytest.approx(run.returns("training").mean(), rel=0.15)
    assert returns[sweep.target] == pytest.approx(run.returns("target").mean(), rel=0.25)


def test_a_slider_changes_the_return_and_the_picture(runs):
    explorer = Explorer(PAPER, runs)
    before = explorer.picture.value
    explorer.sliders["torso"].value = PAPER.masses["source"]["torso"]
    at_home = drlib.evaluate(runs["source", 0], PAPER.source, 8)["return"].mean()
    assert f"return {at_home:.0f}," in explorer.summary.value
    assert explorer.picture.value != before


def test_another_problem_spares_the_gaps_body_and_has_no_published_numbers():
    walker = Problem("Walker2d-v5", {"leg.mass": 1})
    assert walker.bodies == ["torso", "thigh", "foot", "thigh_left", "leg_left", "foot_left"]
    assert PAPER.published
    assert not walker.published


def test_the_expected_best_is_the_mean_over_every_choice():
    pool = [5.0, 1.0, 9.0, 1.0, 4.0]
    means = [np.mean([max(c) for c in itertools.combinations(pool, n)]) for n in range(1, 6)]
    assert expected_best(pd.Series(pool)).tolist() == pytest.approx(means)


@pytest.mark.parametrize(
    ("values", "true_if", "verdict"),
    [
        ([9, 10, 11, 10, 10], POSITIVE, "holds"),
        ([9, 10, 11, 10], POSITIVE, "undecided"),
        ([9, 10, 11, 10, 10], (-5, 5), "does not hold"),
        ([9, 10, 11, 10, 10], (-10, 10), "undecided"),
        ([-9, -10, -11, -10, -10], POSITIVE, "does not hold"),
        ([10] * 5, POSITIVE, "undecided"),
    ],
)
def test_a_verdict_needs_five_seeds_and_an_interval_on_one_side(values, true_if, verdict):
    claim = Claim("", "", math.nan, [Seed(value, ()) for value in values], true_if=true_if)
    assert claim.judge()["verdict"] == verdict


def test_the_controls_train_and_are_judged_beside_ours(tiny):
    wide = tiny(randomize=PAPER.within_share(0.95))
    jobs = {("source", 0): tiny(), ("p = 0.95", 0): wide}
    jobs |= findings.further_jobs(jobs, discount_seeds=0, control_seeds=1)
    results = {label: run_experiment(job, lambda steps: None) for label, job in jobs.items()}
    ours, stock = results["p = 0.95", 0], results["p = 0.95, stock SB3", 0]
    assert (stock.experiment.randomize, stock.record["compiled"]) == (wide.randomize, False)
    table = verdicts(hopper_claims.about_our_learner(results))
    assert len(table) == 10
    assert table.loc["Ours scores as SB3 does: p = 0.95, tested on target", "ours"] == (
        pytest.approx(ours.returns().mean() - stock.returns().mean())
    )
