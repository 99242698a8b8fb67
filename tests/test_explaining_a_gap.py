"""Replaying actions in two simulators, and attributing lost return."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from paper import SOURCE, TARGET, transfer

import drlib
from drlib.report import legged_study

STORE = drlib.Store(Path(__file__).parents[1] / "results")
GO2 = legged_study.simulators("Go2")


@pytest.fixture(scope="module")
def hopper():
    return STORE.get(transfer())


def swaying(size):
    return lambda seen: 0.3 * np.sin(5 * seen[:, :size])


@pytest.mark.parametrize(("task", "size"), [(TARGET, 3), ("Walker2d-v5", 6), ("Reacher-v5", 2)])
def test_a_task_never_parts_from_itself(task, size):
    apart = drlib.divergence(swaying(size), task, task, starts=10, steps=3)
    assert apart["surroundings"].nunique() == (1 if task == "Reacher-v5" else 2)
    assert apart[["position", "velocity"]].max(axis=None) == 0


def test_friction_parts_them_on_the_ground_alone(hopper):
    slippery = drlib.changed(SOURCE, {"floor.friction": 0.2})
    apart = drlib.divergence(hopper, SOURCE, slippery, starts=30)
    means = apart.pivot_table("position", "time", "surroundings")
    assert (means["in the air"] == 0).all()
    assert means["on the ground"].is_monotonic_increasing
    assert means["on the ground"].iloc[-1] > 1e-3


@pytest.mark.parametrize(("task", "size"), [(TARGET, 3), ("Walker2d-v5", 6)])
def test_more_gravity_parts_them_as_a_falling_body_would(task, size):
    heavier = drlib.changed(task, {"world.gravity": 11.81})
    apart = drlib.divergence(swaying(size), task, heavier, starts=5, steps=5)
    falling = apart.query("surroundings == 'in the air' and joint == 'rootz'")
    np.testing.assert_allclose(falling["position"], 2 * falling["time"] ** 2 / 2, rtol=1e-3)
    np.testing.assert_allclose(falling["velocity"], 2 * falling["time"], rtol=1e-3)


def test_latency_does_not_show_under_an_action_that_was_already_on_its_way():
    late = drlib.changed(TARGET, {"world.latency": 0.016})
    apart = drlib.divergence(lambda seen: np.full((len(seen), 3), 0.01), TARGET, late, 50, 2)
    assert apart["position"].median() == 0


@pytest.mark.skipif(not find_spec("sapien"), reason="SAPIEN has no wheel here")
def test_the_engines_part_in_contact_and_hardly_in_the_air():
    go2 = STORE.get(legged_study.transfer("Go2", "DR", steps=4_000_000))
    apart = drlib.divergence(go2, GO2["physx"], GO2["mujoco_matched"], starts=10, steps=5)
    means = apart.groupby("surroundings")["position"].mean()
    assert means["in the air"] < means["on the ground"] / 10


def test_the_lost_return_is_laid_at_the_parameter_that_costs_it(hopper):
    target = drlib.changed(SOURCE, {"*.motor_strength": 0.3, "*.damping": 1.001})
    tests = drlib.attribute(hopper, SOURCE, target, episodes=5)
    returns = tests.groupby("changed", sort=False)["return"].mean()
    assert list(returns.index[:3]) == ["nothing", "damping", "motor_strength"]
    assert returns["damping"] > 0.8 * returns["nothing"] > 2 * returns["motor_strength"]
    assert returns["all parameters"] == returns["everything"]


def test_a_change_of_the_source_is_a_difference_too(hopper):
    tests = drlib.attribute(hopper, SOURCE, TARGET, episodes=2).set_index("changed")
    expected = drlib.evaluate(hopper, TARGET, 2)
    pd.testing.assert_frame_equal(tests.loc["mass"].reset_index(drop=True), expected)


def test_it_finds_what_differs_between_two_models():
    tests = drlib.attribute(
        lambda s: 9 * s[:, :12], GO2["mujoco_matched"], GO2["mujoco_unitree"], 1
    )
    kinds = ["armature", "damping", "friction", "friction_loss", "mass"]
    assert tests["changed"].tolist() == ["nothing", *kinds, "all parameters", "everything"]
    assert tests["return"].is_unique


@pytest.mark.parametrize("explain", [drlib.attribute, drlib.divergence])
def test_two_different_robots_are_refused(hopper, explain):
    with pytest.raises(ValueError, match="must have the same joints"):
        explain(hopper, SOURCE, "Walker2d-v5")
