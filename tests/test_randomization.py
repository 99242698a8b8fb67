import copy

import mujoco
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from paper import PAPER, SOURCE, within_kg, within_share
from scipy import stats

import drlib

numbers, widths = st.floats(-20, 20), st.floats(0.01, 20)


@given(numbers, widths, numbers)
def test_truncated_uniform_is_uniform_on_what_is_left(low, width, minimum):
    start, high = max(low, minimum), low + width
    assume(high - start > 1e-3)
    values = drlib.Uniform(low, high).sample(np.random.default_rng(0), 2000, minimum)
    assert values.min() >= start
    assert stats.kstest(values, stats.uniform(start, high - start).cdf).pvalue > 0.01


@given(numbers, widths, st.floats(-10, 3))
def test_truncated_gaussian_is_scipys(mean, std, cut):
    values = drlib.Gaussian(mean, std).sample(np.random.default_rng(0), 2000, mean + cut * std)
    assert stats.kstest(values, stats.truncnorm(cut, np.inf, mean, std).cdf).pvalue > 0.01


@given(widths, st.floats(1.1, 100), st.floats(-0.5, 0.9))
def test_truncated_log_uniform_is_scipys(low, factor, cut):
    minimum = low * factor**cut
    values = drlib.LogUniform(low, low * factor).sample(np.random.default_rng(0), 2000, minimum)
    expected = stats.loguniform(max(low, minimum), low * factor)
    assert stats.kstest(values, expected.cdf).pvalue > 0.01


@given(st.floats(0.5, 9), st.floats(0.5, 9), numbers, widths, st.floats(-0.5, 0.5))
def test_truncated_beta_is_scipys(alpha, beta, low, width, cut):
    whole, minimum = stats.beta(alpha, beta, low, width), low + cut * width
    values = drlib.Beta(alpha, beta, low, low + width).sample(
        np.random.default_rng(0), 500, minimum
    )
    assert stats.kstest(whole.sf(values) / whole.sf(minimum), "uniform").pvalue > 0.01


def test_zero_width_is_a_constant():
    fixed = {"leg.mass": drlib.Uniform(3, 3), "foot.mass": drlib.Gaussian(4, std=0)}
    assert drlib.draw(SOURCE, fixed).drop_duplicates().to_dict("records") == [
        {"foot.mass": 4, "leg.mass": 3}
    ]


def test_the_papers_ranges_and_truncation():
    nominal = PAPER.masses["source"]["thigh"]
    wide = nominal + drlib.draw(SOURCE, within_kg(10), 20_000)["thigh.added_mass"]
    assert wide.min() == pytest.approx(0.1, abs=0.01)
    assert wide.mean() == pytest.approx((0.1 + nominal + 10) / 2, abs=0.1)
    half = nominal + drlib.draw(SOURCE, within_share(0.5), 20_000)["thigh.added_mass"]
    assert (half.min(), half.max()) == pytest.approx((0.5 * nominal, 1.5 * nominal), abs=0.01)


@pytest.mark.parametrize("quantity", ["mass", "added_mass"])
def test_a_drawn_robot_moves_like_a_model_built_with_that_mass(quantity):
    task = drlib.Hopper()
    randomize = {f"leg.{quantity}": drlib.Uniform(0.3, 3, relative=True)}
    robots = task.robots(2, np.random.default_rng(0), randomize)
    for _ in range(3):  # Draws must not compound.
        robots.reset()
    model, drawn = copy.copy(task.model()), robots.draws[1, 0]
    leg = model.body("leg")
    if quantity == "mass":
        leg.inertia *= drawn / leg.mass
        leg.mass = drawn
    else:
        leg.mass += drawn
    data = mujoco.MjData(model)
    mujoco.mj_setConst(model, data)
    data.qpos, data.qvel, data.ctrl = robots.engine.qpos[1], robots.engine.qvel[1], 0.1
    for step in range(30):  # Long enough to land, which depends on derived constants.
        if step == 10:
            robots.reset(np.array([0]))  # A neighbour's new draw must not disturb it.
        robots.step(np.full((2, 3), 0.1))
        mujoco.mj_step(model, data, nstep=4)
    np.testing.assert_allclose(robots.engine.qpos[1], data.qpos, atol=1e-10)


def test_the_order_of_a_mapping_does_not_change_the_draws():
    forward = within_kg(2)
    backward = dict(reversed(forward.items()))
    assert drlib.draw(SOURCE, forward).equals(drlib.draw(SOURCE, backward))
