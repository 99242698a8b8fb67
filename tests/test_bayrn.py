import dataclasses

import numpy as np
import pandas as pd
import pytest
from botorch.exceptions import ModelFittingError
from paper import transfer
from scipy import stats

import drlib
from drlib.methods import surrogate
from drlib.methods.surrogate import Surrogate

SPACE = {"leg.mass": drlib.Uniforms(center=(1, 9), half_width=(0.1, 0.9))}


def hill(uniform):
    """A known answer, at the scale of real returns: the best center is 6.5."""
    return 1700 - 40 * ((uniform.low + uniform.high) / 2 - 6.5) ** 2


def complete(search, store, objective=hill):
    """Run a search with `objective` in the place of training. Return it, and its rounds' sizes."""
    rounds, sizes = search.rounds(store), []
    try:
        experiments = next(rounds)
        while True:
            sizes.append(len(experiments))
            scores = [
                {"tested_on": "target", "checkpoint": "best"}
                | {"return": [objective(experiment.randomize["leg.mass"])] * 2}
                for experiment in experiments
            ]
            runs = [
                drlib.Run(experiment, None, None, pd.DataFrame(score), {})
                for experiment, score in zip(experiments, scores, strict=True)
            ]
            experiments = rounds.send(runs)
    except StopIteration as end:
        return end.value, sizes


@pytest.fixture
def store(tmp_path):
    return drlib.Store(tmp_path)


@pytest.mark.parametrize("proposals", [1, 3])
@pytest.mark.parametrize("acquisition", ["ei", "noisy_ei", "pi", "ucb"])
def test_proposals_climb_a_known_hill(acquisition, proposals, store):
    search = drlib.BayRn(transfer(), SPACE, 4, 7, acquisition, proposals)
    result, sizes = complete(search, store)
    assert sizes == {1: [4] + [1] * 7, 3: [4, 3, 3, 1]}[proposals]
    best = result.trials.groupby("phase")["return"].max()
    assert best["random"] < best["proposed"]
    assert hill(result.best.experiment.randomize["leg.mass"]) > 1690
    assert result.trials["leg.mass:center"].between(1, 9).all()
    assert len({run.experiment.seed for run in result.runs}) == 11


def test_the_search_stops_at_the_success_threshold(store):
    result, _ = complete(drlib.BayRn(transfer(), SPACE, 3, 30, success=1699), store)
    *earlier, last = result.trials["return"]
    assert 3 <= len(earlier) < 30
    assert max(earlier) < 1699 <= last


def test_a_longer_search_resumes_from_the_journal_without_refitting(store, monkeypatch):
    search = drlib.BayRn(transfer(), SPACE, 3, 2)
    short, _ = complete(search, store)
    fits = []
    monkeypatch.setattr(surrogate, "fit_gpytorch_mll", fits.append)
    longer, _ = complete(dataclasses.replace(search, trials=3), store)
    assert len(fits) == 1
    assert longer.gp_seconds >= complete(search, store)[0].gp_seconds == short.gp_seconds > 0
    pd.testing.assert_frame_equal(longer.trials.head(5), short.trials)
    assert [e.key for e in search.planned(store)] == short.trials["run"].tolist()


def test_the_winners_are_retrained_on_fresh_seeds_and_journalled(store, monkeypatch):
    search = drlib.BayRn(transfer(), SPACE, 6, 0, retrain_seeds=2)
    result, sizes = complete(search, store)
    best, peak = ([run.experiment for run in runs] for runs in result.retrained.values())
    assert sizes == [6, 4]
    assert all(e.randomize == result.best.experiment.randomize for e in best)
    assert hill(peak[0].randomize["leg.mass"]) > result.trials["return"].max()
    assert len({e.seed for e in [*best, *(run.experiment for run in result.runs)]}) == 8
    monkeypatch.delattr(surrogate, "Surrogate")
    assert search.planned(store)[6:] == best + peak
    assert complete(search, store)[0].retrained["posterior maximum"][0].experiment == peak[0]


def test_equal_returns_do_not_stop_the_search(store):
    result, _ = complete(drlib.BayRn(transfer(), SPACE, 1, 3), store, lambda uniform: 500.0)
    assert len(result.trials) == 4
    assert result.trials.notna().all(axis=None)


def test_a_failed_fit_does_not_stop_the_search(store, monkeypatch):
    def fail(likelihood):
        raise ModelFittingError

    monkeypatch.setattr(surrogate, "fit_gpytorch_mll", fail)
    assert len(complete(drlib.BayRn(transfer(), SPACE, 3, 1), store)[0].trials) == 4


def test_expected_improvement_is_the_notebooks_formula():
    points, grid = np.array([[0.1], [0.4], [0.5], [0.9]]), np.linspace(0, 1, 21)[:, None]
    gp = Surrogate(points, np.array([900.0, 1500.0, 1400.0, 700.0]))
    mean, std = gp.predict(grid)
    z = (mean - 1500) / std
    expected = std * (z * stats.norm.cdf(z) + stats.norm.pdf(z))
    np.testing.assert_allclose(gp.expected_improvement(grid), expected, rtol=1e-4, atol=1e-9)


def test_a_real_search_is_the_same_on_one_worker_and_on_two(tiny, tmp_path):
    search = drlib.BayRn(tiny(), {"foot.mass": drlib.Gaussians((1, 9), (0.1, 6.5))}, 2, 2)
    (one,), (two,) = (drlib.run_all([search], tmp_path / str(n), workers=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one.trials, two.trials)
    last = one.runs[-1].experiment.randomize["foot.mass"]
    assert last.std**2 == pytest.approx(one.trials["foot.mass:variance"].iloc[-1])
