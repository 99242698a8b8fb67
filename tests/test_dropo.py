import re

import numpy as np
import pandas as pd
import pytest

import drlib
from drlib.methods.recordings import read_transitions

PENDULUM = "InvertedPendulum-v5"
RANGES = {"cart.mass": (2, 30)}


@pytest.fixture(scope="module")
def log():
    real = drlib.changed(PENDULUM, {"cart.mass": 7})
    return drlib.record(lambda seen: np.sin(300 * seen[:, :1]), real, steps=60)


def arrays(log):
    parts = {name: log.filter(like=name).to_numpy() for name in ("qpos", "qvel", "action")}
    return parts | {"episode": log["episode"].to_numpy()}


def test_it_recovers_the_masses_behind_the_reference_transitions(reference):
    data = np.load(reference / "hopper/transitions.npz")
    seen = np.pad(data["observations"][:500], ((0, 0), (1, 0)))  # The first episode.
    # The position along x was not recorded, so integrate its speed.
    seen[1:, 0] = np.cumsum(seen[1:, 6] + seen[:-1, 6]) / 2 * drlib.Hopper.control_period
    log = {"qpos": seen[:, :6], "qvel": seen[:, 6:], "action": data["actions"][:500]}
    names = [f"{body}.added_mass" for body in ("thigh", "leg", "foot")]
    ranges = dict.fromkeys(names, (-1.5, 5))
    fit = drlib.dropo("drlib/HopperTarget-v0", log, ranges, epsilon=1e-5, transitions=10)
    masses = drlib.Hopper().model().body_mass[2:]
    errors = np.abs([fit[name].mean for name in names]) / masses
    print(f"Errors of the masses: {errors.round(4)}")
    assert errors.max() < 0.02


def test_it_recovers_a_gap_in_a_stock_environment(log):
    fit = drlib.dropo(PENDULUM, log, RANGES, epsilon=1e-6, transitions=20)
    assert fit["cart.mass"].mean == pytest.approx(7, rel=0.01)
    assert fit["cart.mass"].std < 0.1


def test_the_forms_of_a_log_are_read_alike_and_episodes_are_not_joined(log, tmp_path):
    task = drlib.GymTask(id=PENDULUM)
    expected = read_transitions(log, task)
    assert len(expected.states) == len(log) - log["episode"].nunique() < len(log) - 1
    np.savez(tmp_path / "log.npz", **arrays(log))
    typed = log[log.columns[::-1]].rename(columns=" {}".format).assign(note="x")
    for form in (tmp_path / "log.npz", arrays(log), typed.set_axis(range(60, 0, -1))):
        np.testing.assert_equal(read_transitions(form, task), expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda log: log.drop(columns="qvel_1"), "no column qvel_1"),
        (lambda log: log.assign(qpos_2=0), "qpos_2 is too many"),
        (lambda log: pd.concat([log, log["qpos_0"]], axis=1), "qpos_0 twice"),
        (
            lambda log: log.assign(action_0=log["action_0"].drop(4)),
            "action_0 in row 4 (from 0) is nan",
        ),
        (lambda log: log.assign(qpos_0="1,5"), "is 1,5, not a number"),
        (lambda log: log.assign(qpos_0=log.index // 30, episode=0), "After row"),
        (lambda log: log.head(1), "no two consecutive rows"),
        (lambda log: {"qpos": arrays(log)["qpos"]}, "no array qvel, action"),
        (lambda log: arrays(log) | {"qvel": np.zeros((59, 2))}, "shape (60, 2), not (59, 2)"),
        (lambda log: "log.txt", "an .npz file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_log_is_refused_by_name(log, spoil, message):
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        drlib.dropo(PENDULUM, spoil(log), RANGES)


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"cart.mass": (3, 2)}, "low below high"),
        ({"cart.mass": (-1, 2)}, "at least 0.1"),
        ({"*.mass": (1, 2)}, "in full: cart.mass, pole.mass"),
        ({"world.latency": (0, 0.1)}, "does not show in single steps"),
    ],
)
def test_bad_ranges_are_refused(log, ranges, message):
    with pytest.raises(ValueError, match=message):
        drlib.dropo(PENDULUM, log, ranges)
