"""The legged study's verdicts, pictures and pushes."""

import dataclasses
import io
import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import drlib
from drlib.learning.policy import Policy
from drlib.report import legged_gap, legged_motion, legged_study, video
from drlib.report.settling import Settled
from drlib.runs.examinations import Examination
from drlib.tasks.camera import NoOpenGL
from drlib.tasks.legged_robots import ROBOTS
from drlib.tasks.walking_rewards import TERMS

FORWARD = legged_study.simulators("Go2", command=(0.5, 0, 0))["mujoco_matched"]


@pytest.fixture(scope="module")
def go2():
    store = drlib.Store(Path(__file__).parents[1] / "results")
    return store.get(legged_study.transfer("Go2", "DR", steps=4_000_000))


@pytest.mark.parametrize(
    ("measure", "plain", "randomized", "verdict"),
    [
        ("return", [1, 2, 3, 2, 1], [7, 8, 9, 8, 7], "DR helps"),
        ("fall_rate", [1, 2, 3, 2, 1], [7, 8, 9, 8, 7], "DR hurts"),
        ("fall_rate", [7, 8, 9, 8, 7], [0, 0, 0, 0, 0], "DR helps"),
        ("return", [1, 2, 9, 2, 1], [3, 2, 9, 8, 2], "undecided"),
        ("return", [1, 2, 3, 2], [7, 8, 9, 8], "undecided"),
        ("fall_rate", [0] * 5, [0] * 5, "undecided"),
    ],
)
def test_a_verdict_needs_five_seeds_and_an_interval_off_zero(measure, plain, randomized, verdict):
    scores = pd.DataFrame({"no DR": plain, "DR": randomized}, dtype=float)
    scores = scores.melt(var_name="randomization", value_name=measure).assign(robot="Go2")
    (row,) = legged_study.effect_of_dr(scores, ["robot"], measure).to_dict("records")
    assert row["verdict"] == verdict
    assert row["difference"] == pytest.approx(np.mean(randomized) - np.mean(plain))


def test_a_stored_go2_trots(go2):
    front_left, front_right, _, rear_right = legged_motion.record(go2, FORWARD, 4).contacts[50:].T
    assert (front_left == rear_right).mean() > 0.75
    assert (front_left != front_right).mean() > 0.75
    assert 0.3 < front_left.mean() < 0.7


def test_only_a_hard_push_topples_a_stored_go2(go2):
    unpushed, hard = legged_motion.push_recovery(go2, FORWARD, [0, 8])["stayed_up"]
    assert unpushed > 0.8
    assert hard < 0.2


def test_the_animation_moves_and_plays_in_real_time(go2):
    try:
        frames = legged_motion.film(legged_motion.record(go2, FORWARD, 0.6), every=5)
    except NoOpenGL as error:
        pytest.skip(str(error))
    gif = Image.open(io.BytesIO(video.animation({"a": frames, "b": frames}, 0.1)))
    assert (gif.n_frames, gif.width, gif.info["duration"]) == (6, 2 * frames[0].shape[1], 100)
    assert np.abs(frames[0].astype(int) - frames[-1]).mean() > 1


@pytest.mark.parametrize("name", ["HopperSource", "H1_2-MuJoCo"])
def test_environments_render_without_a_display(name):
    with gymnasium.make(f"drlib/{name}-v0", render_mode="rgb_array") as env:
        env.reset(seed=0)
        try:
            picture = env.render()
        except NoOpenGL as error:
            pytest.skip(str(error))
    assert picture.shape == (480, 480, 3)
    assert picture.std() > 10


def test_without_opengl_rendering_says_what_to_install():
    code = "import drlib.tasks.camera as c; c.Camera(c.Walking(robot='Go2'), 64, 64)"
    environment = os.environ | {"MUJOCO_GL": "disable"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert b"NoOpenGL" in done.stderr
    assert b"apt install libegl1" in done.stderr


def test_a_settled_run_is_its_two_stages_in_a_row():
    interim = (0.1, 0.15, 0.2, 0.3, 0.5)
    job = Settled(legged_study.transfer("H1_2", "DR", steps=8_000_000, interim=interim), 1_600_000)
    (run,) = drlib.run_all([job], Path(__file__).parents[1] / "results")
    first, second = run.runs
    assert second.experiment.parent.key == first.experiment.key
    assert run.returns("physx", "1").tolist() == first.returns("physx", "last").tolist()
    assert run.returns("physx", "last").tolist() == second.returns("physx", "last").tolist()
    assert run.curve["step"].is_monotonic_increasing
    assert run.curve["step"].iloc[-1] == 9_600_000
    end = second.curve[second.curve["step"] > 1_520_000]
    assert run.curve["return"].iloc[-1] == pytest.approx(
        np.average(end["return"], weights=end["episodes"])
    )


def test_an_examination_is_stored_for_those_weights_and_tasks_alone(go2, tmp_path):
    store, tasks = drlib.Store(tmp_path), {"damped": legged_gap.DAMPED}
    examination = Examination(legged_gap.scores, go2, tasks, 2)
    assert examination.read(store) is None
    (table,) = drlib.run_all([examination], store, workers=1)
    assert table.equals(examination.read(store))
    played = drlib.evaluate(go2, legged_gap.DAMPED, 2, go2.experiment.seed)
    assert table["return"].item() == pytest.approx(played["return"].mean())

    weights = {name: 2 * array for name, array in go2.policy.weights.items()}
    retrained = Policy(weights, go2.experiment.ppo, go2.policy.action_space)
    for change in (
        {"run": dataclasses.replace(go2, policy=retrained)},
        {"domains": {"damped": legged_gap.UNITREE}},
        {"size": 3},
        {"settings": {"epsilon": 1}},
        {"measure": legged_gap.losses},
    ):
        assert dataclasses.replace(examination, **change).read(store) is None


def test_every_recipe_is_its_own_training_and_a_misspelt_one_is_refused():
    names = ["no DR", "DR", *legged_gap.RECIPES]
    assert len({legged_gap.experiment(name).key for name in names}) == 13
    wide = legged_gap.experiment("wide")
    assert legged_gap.value_range(wide.task, "RL_calf_joint.damping", wide.randomize) == (0, 2)
    with pytest.raises(ValueError, match="slippery"):
        legged_gap.experiment("slipery")


def test_reward_table_lists_every_weighted_term():
    table = legged_study.list_reward_terms(["Go2", "H1_2"])
    for name, robot in ROBOTS.items():
        assert table[name][table[name] != ""].astype(float).to_dict() == robot.rewards


def test_alive_bonus_is_what_the_reward_pays_for_it(monkeypatch):
    def evaluate_standing():
        episodes = drlib.evaluate(lambda _: np.zeros((2, 12)), "drlib/H1_2-MuJoCo-v0", 2)
        return episodes.assign(robot="H1_2")

    parts = legged_study.split_returns(evaluate_standing(), ["robot"])
    monkeypatch.setitem(TERMS, "alive", lambda gait: 0.0)
    assert parts["net return"]["H1_2"] == pytest.approx(evaluate_standing()["return"].mean())
