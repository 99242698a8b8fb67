"""Notebook 07's jobs, and its accounts of what each method costs."""

import dataclasses

import pandas as pd
import pytest

import drlib
from drlib.report import adaptive_study, comparison
from drlib.report.adaptive_settings import VARIANTS
from drlib.report.identifying import Identified
from drlib.runs.parallel import take_stock
from drlib.runs.workers import Workers

ENTRIES = list(VARIANTS)


def jobs(entries, gap="paper"):
    return adaptive_study.method_jobs(entries, gap, 1, 1, 1_000_000, 50)


def test_no_method_touches_the_torsos_mass_or_exceeds_its_budget(tmp_path):
    everything = jobs(ENTRIES) | adaptive_study.development_jobs(ENTRIES, 1, 1_000_000, 50)
    _, trainings = take_stock(everything.values(), drlib.Store(tmp_path))
    drawn = {name for e in trainings for name in e.task.randomization(e.randomize).names}
    assert {name for name in drawn if name.startswith("torso")} == {"torso.push"}
    assert max(e.steps for e in trainings) == 1_000_000
    search = everything["paper", "warm_bayrn", "wide", 0]
    first = search.experiment
    assert search.budget * first.episodes * first.task.horizon <= 5000
    tryout = everything["paper", "tryout", "wide", 0]
    assert tryout.target_steps + tryout.candidates * first.task.horizon <= 5000
    assert first.steps + (search.trials + 1) * search.warm_steps == 1_000_000


def test_only_the_wide_track_has_more_than_masses(tmp_path):
    entries = [entry for entry in ENTRIES if entry.endswith("/masses")]
    tried = adaptive_study.development_jobs(entries, 1, 1_000_000, 50)
    _, trainings = take_stock(tried.values(), drlib.Store(tmp_path))
    drawn = {name for e in trainings for name in e.task.randomization(e.randomize).names}
    assert drawn == {"thigh.added_mass", "leg.added_mass", "foot.added_mass"}
    assert {e.ppo.history for e in trainings} == {1}


def test_a_method_trains_as_its_chosen_variant(monkeypatch):
    tried = adaptive_study.development_jobs(["udr/wide"], 1, 1_000_000, 50)
    assert {(gap, seed) for gap, *_, seed in tried} == {
        ("lighter_torso", 100),
        ("low_gravity", 100),
    }
    assert len(set(tried.values())) == 2 * (1 + len(VARIANTS["udr/wide"]))
    for name in VARIANTS["udr/wide"]:
        monkeypatch.setitem(adaptive_study.CHOSEN, "udr/wide", name)
        (job,) = jobs(["udr/wide"], "low_gravity").values()
        assert job == tried["low_gravity", "udr/wide", name, 100]


def test_development_has_other_sources_and_seeds():
    runs = {gap: next(iter(jobs(["udr/wide"], gap).values())) for gap in adaptive_study.GAPS}
    assert len({run.task for run in runs.values()}) == 5
    assert [gap for gap, run in runs.items() if run.seed] == ["lighter_torso", "low_gravity"]


@pytest.mark.parametrize(
    ("entry", "gap", "message"),
    [
        ("drop/wide", "paper", "A method must be one of udr, automatic"),
        ("dropo", "paper", "after dropo/ must be one of masses, wide"),
        ("dropo/wide", "heavy", "A gap must be one of paper, heavy_torso"),
    ],
)
def test_a_misspelt_name_is_refused(entry, gap, message):
    with pytest.raises(ValueError, match=message):
        jobs([entry], gap)


def test_dropo_trains_on_its_fit_is_charged_for_it_and_is_stored(tiny, tmp_path, monkeypatch):
    target = drlib.changed("drlib/HopperSource-v0", {"foot.mass": 3.0})
    recorder, store = tiny(target=target), drlib.Store(tmp_path)
    final = dataclasses.replace(recorder, keep_policy=False)
    effort = {"transitions": 20, "evaluations": 120, "epsilon": 1e-5}
    job = Identified(recorder, final, {"foot.mass": (2, 8)}, 200, effort)
    assert len(take_stock([job], store)[1]) == 2
    (run,) = drlib.run_all([job], store, workers=1)
    assert run.experiment.randomize["foot.mass"].mean == pytest.approx(3, rel=0.05)

    results = {("gap", "dropo", "masses", 0): run}
    (outcome,) = comparison.outcomes(results).to_dict("records")
    assert outcome["target_steps"] == 200
    assert outcome["cpu_seconds"] > sum(r.record["cpu_seconds"] for r in (run, store.get(recorder)))
    moved = comparison.movements(results)
    assert moved["quantity"].tolist() == ["foot mass"] * 2
    assert moved[["low", "high"]].mean(axis=None) == pytest.approx(3 / 5.089, rel=0.05)

    (widened,) = take_stock([dataclasses.replace(job, least_std=0.25)], store)[1]
    fit = run.experiment.randomize["foot.mass"]
    assert widened.randomize["foot.mass"] == drlib.Gaussian(fit.mean, 1.5)

    assert not take_stock([job], store)[1]
    assert take_stock([dataclasses.replace(job, target_steps=201)], store)[1]
    monkeypatch.delattr(Workers, "submit")
    assert drlib.run_all([job], store)[0].experiment == run.experiment


def test_a_tryout_is_charged_for_every_candidate_and_not_scored_on_what_chose_it(tiny, tmp_path):
    recorder, store = tiny(target="drlib/HopperTarget-v0", episodes=3), drlib.Store(tmp_path)
    job = Identified(recorder, recorder, {"foot.mass": (2, 8)}, 50, {"evaluations": 1}, 0, 4)
    (winner,) = drlib.run_all([job], store, workers=1)
    everyone = _, *candidates = [store.get(experiment) for experiment in job.planned(store)]
    assert len({run.experiment.seed for run in candidates}) == 4
    best = max(candidates, key=lambda run: run.returns().iloc[0])
    assert winner.experiment == best.experiment
    assert winner.returns().tolist() == best.returns().tolist()[1:]
    lengths = [run.scores["length"][run.returns().index[0]] for run in candidates]
    assert winner.target_steps == 50 + sum(lengths)
    fitting = job._fit(everyone[0]).read(store)["cpu_seconds"][0]
    total = fitting + sum(run.record["cpu_seconds"] for run in everyone)
    assert winner.earlier_seconds + winner.record["cpu_seconds"] == pytest.approx(total)
    with pytest.raises(ValueError, match="With a tryout, episodes"):
        dataclasses.replace(job, final=tiny(episodes=1))


def test_the_episode_that_picks_a_seed_does_not_score_it():
    lucky, steady = [900, 0, 0], [100, 200, 400]
    picked = comparison._picked_by_one_episode(pd.Series([lucky, steady]))
    assert picked == pytest.approx((0 + 250 + 150) / 3)


def test_each_gap_has_its_own_lower_bound():
    returns = {
        ("a", "no_dr"): [0, 20],
        ("a", "udr"): [50, 60],
        ("b", "no_dr"): [40, 60],
        ("b", "udr"): [50, 60],
    }
    seeds = pd.DataFrame(
        {"gap": gap, "method": method, "track": "", "return": value}
        for (gap, method), values in returns.items()
        for value in values
    ).assign(target_steps=0, cpu_seconds=1)
    closed = comparison.gaps_closed(seeds, pd.Series([99, 101]))
    assert closed["gap_closed"].tolist() == [0, 0.5, 0, 0.1]
