"""Mistakes are refused by name, before any training starts."""

import re

import numpy as np
import pytest
from paper import SOURCE, transfer

import drlib
from drlib import Gaussian, Gaussians, Uniform, Uniforms
from drlib.learning import training


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"randomize": {"thig.mass": Uniform(1, 2)}},
            "'thig.mass': the model has no body 'thig'. Its bodies: torso, thigh, leg, foot.",
        ),
        ({"randomize": {"thigh.weight": Uniform(1, 2)}}, "The quantities: mass, added_mass"),
        ({"randomize": {"thigh": Uniform(1, 2)}}, "'<name in the model>.<quantity>'"),
        ({"randomize": {"thigh.mass": (1, 2)}}, "needs a distribution"),
        ({"randomize": [Uniform(1, 2)]}, "must map parameter names"),
        ({"randomize": {"thigh.mass": Uniform(-2, 0)}}, "positive mass"),
        ({"randomize": {"thigh.mass": Gaussian(-9, 1)}}, "positive mass"),
        ({"randomize": {"leg.added_mass": Uniform(-3, -1, relative=True)}}, "positive mass"),
        (
            {"randomize": {"leg.mass": Uniform(1, 2), "leg.added_mass": Uniform(1, 2)}},
            "both a mass and an added_mass",
        ),
        (
            {"randomize": {"foot.friction": Uniform(0, 1)}},
            "Its frictional geoms: floor, torso_geom",
        ),
        ({"randomize": {"*_arm.mass": Uniform(1, 2)}}, "no body '*_arm'"),
        ({"randomize": {"t*.mass": Uniform(1, 2), "*o.mass": Uniform(1, 2)}}, "name 'torso.mass'"),
        ({"randomize": {"torso.com_x": Uniform(0, 1, relative=True)}}, "nominally 0"),
        ({"randomize": {"world.latency": Uniform(0, 20)}}, "must be under 1 s"),
        ({"randomize": {"rootx.motor_strength": Uniform(1, 2)}}, "Its driven joints: thigh_joint"),
        (
            {"task": "drlib/Go2-PhysX-v0", "randomize": {"world.gravity": Uniform(9, 10)}},
            "cannot randomize world.gravity",
        ),
        ({"task": "Walker2D-v5"}, "Did you mean: `Walker2d`"),
        ({"task": "CartPole-v1"}, "not a MuJoCo environment"),
        ({"n_envs": 1_600_000}, "n_envs must be at most 8,192"),
        ({"rollout_steps": 2**30}, "rollout_steps must be at most"),
        ({"net_arch": (6464, 6464)}, "weights in net_arch must be at most"),
        ({"steps": 1e16}, "steps must be at most"),
        ({"episodes": 10**9}, "episodes must be at most"),
        ({"randomize": {"foot.push": Uniform(0, 1)}}, "Its base bodies: torso."),
        ({"desired_kl": 0.01}, "not a schedule"),
        ({"task": "drlib/Hoper-v0"}, "drlib/HopperSource-v0"),
        ({"steps": 0}, "steps must be at least 1"),
        ({"steps": np.nan}, "steps must be finite"),
        ({"steps": 10.5}, "whole number"),
        ({"steps": "1000"}, "steps must be a number"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"selection": "best"}, "shortlist, full, last"),
        ({"gama": 0.9}, "gamma"),
        ({"gamma": 1.5}, "gamma must be at most 1"),
        ({"learning_rate": "cosine"}, "exp, linear, step"),
        ({"learning_rate": 0}, "learning_rate must be above 0"),
        ({"n_envs": 7}, "multiple of n_envs"),
        ({"net_arch": 64}, "net_arch must list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_train_refuses(arguments, message, monkeypatch):
    monkeypatch.delattr(training, "run_experiment")
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        drlib.train(**{"task": SOURCE} | arguments)


def search(family, **settings):
    return drlib.BayRn(transfer(), {"leg.mass": family}, **settings)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Uniform(3, 2), "low (3) is above high (2)"),
        (lambda: Uniform(np.nan, 2), "low must be finite"),
        (lambda: Gaussian(1, -1), "std must be at least 0"),
        (lambda: drlib.Hopper({"torso.added_mass": -4}), "positive mass"),
        (lambda: Uniforms(3, (2, 1)), "low below high"),
        (lambda: search(Uniforms(3, 1)), "no (low, high) range"),
        (lambda: search(Uniform(1, 2)), "needs drlib.Uniforms or drlib.Gaussians"),
        (lambda: search(Gaussians((-9, 5), (0.1, 1))), "positive mass"),
        (lambda: search(Gaussians(3, (-1, 1))), "variance must be at least 0"),
        (lambda: search(Uniforms(3, (0, 1)), acquisition="best"), "ei, noisy_ei, pi, ucb"),
        (lambda: search(Uniforms(3, (0, 1)), success=np.nan), "success must be finite"),
        (
            lambda: drlib.run_all(
                [drlib.BayRn(drlib.Experiment(SOURCE), {"leg.mass": Uniforms(3, (0, 1))})], "unused"
            ),
            "needs a target",
        ),
        (lambda: drlib.evaluate(lambda x: x, SOURCE, 2), "of shape (2, 3), not (2, 11)"),
        (lambda: drlib.evaluate(lambda x: x[:, :3] * np.nan, SOURCE), "NaN"),
        (lambda: drlib.evaluate(lambda x: x, SOURCE, episodes=0), "episodes must be at least 1"),
        (lambda: drlib.evaluate(7, SOURCE), "not int"),
        (lambda: drlib.evaluate("missing.zip", SOURCE), "no policy file 'missing.zip'"),
        (lambda: drlib.LogUniform(0, 1), "low must be above 0"),
        (lambda: drlib.Beta(0, 1), "alpha must be above 0"),
        (lambda: drlib.evaluate(lambda x: x, SOURCE, episodes=1e9), "episodes must be at most"),
        (lambda: drlib.run_all([], "unused", workers=10**5), "workers must be at most"),
        (lambda: drlib.Walking(robot="Go1"), "Go2, H1_2"),
        (lambda: drlib.Walking(robot="Go2", parameters="unitree"), "need engine='mujoco'"),
        (lambda: drlib.Walking(robot="Go2", command=0.5), "(forward, left, yaw rate)"),
        (lambda: drlib.Walking(robot="Go2", joints=["FL_hip"]), "FL_hip_joint"),
        (lambda: drlib.Walking(robot="Go2", joints=["FL_hip_joint"]), "each of the 12 once"),
        (lambda: drlib.Walking(robot="Go2", layout=["speed"]), "linear_velocity"),
        (lambda: drlib.Experiment(SOURCE, target="drlib/Go2-MuJoCo-v0"), "other observations"),
        (lambda: drlib.run_all([SOURCE], "unused"), "A job is an Experiment"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_values_are_refused(make, message):
    with pytest.raises((ValueError, TypeError, FileNotFoundError), match=re.escape(message)):
        make()
