"""Automatic DR, DORAEMON and Active DR, on a task whose answers are known."""

import dataclasses
from dataclasses import dataclass

import mujoco
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st
from paper import SOURCE
from scipy import stats

import drlib
from drlib.engines.mujoco_engine import MujocoEngine
from drlib.learning import training
from drlib.learning.ppo import Learner
from drlib.learning.sampler import Lesson
from drlib.learning.threads import one_thread
from drlib.methods import discriminator, doraemon
from drlib.tasks.task import Robots, Task

LIFT = """<mujoco><option gravity="0 0 -10" timestep="0.02"/><worldbody><body name="load">
<joint name="rail" type="slide" axis="0 0 1"/><geom size="0.1" mass="2"/></body></worldbody>
<actuator><motor joint="rail"/></actuator></mujoco>"""
MASSES = {"load.mass": drlib.Uniform(1, 11)}
SAMPLERS = [
    drlib.AutomaticDR(0.7, 0.3),
    drlib.Doraemon(1, episodes=50),
    drlib.ActiveDR(updates=5),
]


@dataclass(frozen=True)
class Lift(Task):
    """A hoist pulls with 50 N whatever the policy does, so it lifts loads of under 5 kg."""

    horizon, control_period = 2, 0.02

    def load_model(self):
        return mujoco.MjModel.from_xml_string(LIFT)

    def spaces(self):
        return Box(-np.inf, np.inf, (1,), np.float64), Box(-1, 1, (1,))

    def robots(self, size, rng, randomize):
        return Lifts(self, MujocoEngine(self.model(), size), rng, randomize)


class Lifts(Robots):
    def begin_episodes(self, ids):
        self.engine.ctrl[ids] = 50

    def advance(self, actions, ids):
        diverged = self.engine.step(1, ids)
        return 0.5 * (self.engine.qvel[:, 0] > 0), diverged

    def fallen(self, observations):
        return np.zeros(self.size, bool)

    def observe(self):
        return self.engine.qvel + self.rng.normal(0, 0.02, (self.size, 1))


def spread(sampler, randomize=MASSES, steps=12_000):
    small = {"rollout_steps": 256, "n_epochs": 1, "selection": "last", "episodes": 0}
    return drlib.train(Lift(), randomize, steps, sampler=sampler, progress=False, **small).curve


def test_automatic_dr_grows_to_the_edge_of_what_is_solvable_and_stops():
    curve = spread(drlib.AutomaticDR(0.7, 0.3, step=0.02))
    assert curve["load.mass:high"].iloc[0] < 2.5
    assert curve["load.mass:low"].tail(15).tolist() == pytest.approx([1] * 15, abs=1e-3)
    assert curve["load.mass:high"].tail(15).tolist() == pytest.approx([5] * 15, abs=0.21)


def test_doraemon_grows_to_the_edge_of_what_is_solvable_and_stops():
    # With 95% of its episodes succeeding, its 95th percentile is the edge.
    curve = spread(drlib.Doraemon(1, success_rate=0.95, episodes=250, kl=0.1), steps=20_000)
    assert curve["load.mass:high"].iloc[0] < 2.5
    assert curve["load.mass:high"].tail(30).mean() == pytest.approx(5, abs=0.3)
    assert curve["load.mass:high"].tail(30).std() < 0.6


def test_doraemon_ends_uniform_if_all_is_solvable_and_stays_put_if_nothing_is():
    several = {"load.mass": drlib.Uniform(1, 4), "rail.damping": drlib.Uniform(0, 1)}
    ends = spread(drlib.Doraemon(1), several, steps=8000).filter(like=":").iloc[-1]
    assert ends.tolist() == pytest.approx([1.15, 3.85, 0.05, 0.95], abs=0.06)
    assert (spread(drlib.Doraemon(2), several, steps=2000).filter(like=":").nunique() == 1).all()


def test_doraemons_divergence_is_the_integral():
    new, old = stats.beta(3, 7), stats.beta(5, 4)
    integral = new.expect(lambda x: new.logpdf(x) - old.logpdf(x))
    assert doraemon._kl(np.array([[3.0], [7]]), np.array([[5.0], [4]])) == pytest.approx(integral)


@pytest.mark.parametrize(("lowest", "in_lower_half"), [(0, {8, 9, 10}), (35, {4, 5, 6})])
def test_active_dr_gathers_where_the_dynamics_differ_and_only_then(lowest, in_lower_half):
    # Friction over 30 N holds the load as the nominal 60 N does. Under that, it rises.
    held, rail = Lift({"rail.friction_loss": 60}), {"rail.friction_loss": drlib.Uniform(lowest, 60)}
    ppo = drlib.PPOSettings(rollout_steps=256, n_epochs=1)
    learner = Learner(
        drlib.Experiment(held, rail, 16_384, ppo=ppo, sampler=drlib.ActiveDR()), 0, {}
    )
    with one_thread():
        while learner.iterate() < 16_384:
            pass
    assert (learner.sampling.state["logits"] < 0).sum() in in_lower_half


@pytest.mark.parametrize("sampler", SAMPLERS, ids=lambda sampler: type(sampler).__name__)
def test_a_sampled_run_resumes_and_opens_from_the_store(sampler, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "LEG_STEPS", 1000)
    ppo = drlib.PPOSettings(rollout_steps=256, n_epochs=1)
    experiment = drlib.Experiment(Lift(), MASSES, 2500, ppo=ppo, episodes=1, sampler=sampler)
    assert experiment.key != dataclasses.replace(experiment, sampler=None).key
    store = drlib.Store(tmp_path)
    whole = training.run_experiment(experiment, lambda _: None, store.progress_file(experiment))
    reported = []
    resumed = training.run_experiment(experiment, reported.append, store.progress_file(experiment))
    assert reported[0] > 2048
    assert whole.curve["load.mass:high"].nunique() > 2
    store.put(resumed)
    opened = store.open(experiment.key)
    assert opened.experiment == experiment
    pd.testing.assert_frame_equal(opened.curve, whole.curve)


@pytest.mark.parametrize("task", ["Walker2d-v5", "drlib/Go2-MuJoCo-v0"])
@pytest.mark.parametrize("sampler", SAMPLERS, ids=lambda sampler: type(sampler).__name__)
def test_samplers_work_on_any_task(sampler, task):
    if isinstance(sampler, drlib.ActiveDR):
        sampler = drlib.ActiveDR(particles=2, updates=1, probe_steps=5)
    randomize = {
        "*.mass": drlib.Gaussian(1, 0.1, relative=True, shared=True),
        "world.latency": drlib.Uniform(0, 0.02),
    }
    small = {"n_envs": 4, "rollout_steps": 256, "batch_size": 64, "episodes": 0, "progress": False}
    wild = {"log_std_init": 1, "n_epochs": 1}  # So that episodes end.
    ends = drlib.train(task, randomize, 1024, sampler=sampler, **small, **wild).curve.iloc[-1]
    assert 0 <= ends["world.latency:low"] < ends["world.latency:high"] <= 0.02


@given(st.floats(0.5, 8), st.floats(0.1, 3), st.integers(0, 100))
def test_uniform_points_give_the_plain_distribution(mean, std, seed):
    randomize = {"leg.mass": drlib.Gaussian(mean, std), "foot.mass": drlib.LogUniform(0.01, 9)}
    randomization = drlib.Hopper().randomization(randomize)
    evenly = np.tile(np.linspace(0, 1, 500)[:, None], 2)
    plain = randomization.draw(np.random.default_rng(seed), 500)
    assert stats.ks_2samp(randomization.at(evenly), plain).statistic.max() < 0.12


def test_the_nominal_point_is_the_nominal_robot_or_the_nearest_one():
    randomization = drlib.Hopper().randomization(
        {
            "foot.mass": drlib.Uniform(0.5, 3, relative=True),
            "leg.added_mass": drlib.Uniform(-10, 10),
            "world.latency": drlib.Uniform(0.01, 0.02),
        }
    )
    (values,) = randomization.at(randomization.nominal_point()[None])
    assert values == pytest.approx([5.08938, 0, 0.01], abs=1e-4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: drlib.AutomaticDR(800, 1600), "narrow_below must be below"),
        (lambda: drlib.Doraemon(1000, success_rate=50), "success_rate must be at most 1"),
        (lambda: drlib.ActiveDR(particles=1), "particles must be at least 2"),
        (lambda: drlib.train(SOURCE, sampler=drlib.ActiveDR()), "needs randomize"),
        (lambda: drlib.train(Lift(), MASSES, sampler=drlib.ActiveDR), "such as drlib.ActiveDR()"),
        (lambda: drlib.train(Lift(), MASSES, sampler=SAMPLERS[0], stock=True), "no sampler"),
    ],
)
def test_bad_samplers_are_refused(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.parametrize("size", [1, 3, 11, 40])
def test_active_dr_stays_spread_out_where_no_robot_is_stranger(size, monkeypatch):
    monkeypatch.setattr(discriminator, "strangeness", lambda _, probes, *__: np.zeros(len(probes)))
    sampler, rng = drlib.ActiveDR(), np.random.default_rng(0)
    state = sampler.begin(np.full(size, 0.5), rng)
    for progress in np.linspace(0, 1, 100):
        sampler.adapt(state, Lesson(None, None, progress, lambda: None, lambda points: points, rng))
    assert state["updates"] == 40
    assert sampler.draw(state, rng, 10_000).std(axis=0) == pytest.approx(12**-0.5, rel=0.1)
