"""The legged paper's claims. It has one MuJoCo target and we have two, so some count twice."""

import math
from collections.abc import Callable
from functools import partial

from drlib.learning.run import Run
from drlib.report.claims import POSITIVE, Claim, Results, each_seed
from drlib.report.settling import END_OF_FIRST

TARGETS = ("mujoco_matched", "mujoco_unitree")
PAPER_GAIN = 495.0 + 849.0
"""Go2's return in MuJoCo with DR, less that without. Its reward is not ours."""


def about_go2(results: Results) -> list[Claim]:
    """Section 5."""
    gain, loss = (partial(_contrast, results, "Go2", order) for order in (1, -1))
    claims = [
        loss("DR costs Go2 reward in training", "the last tenth of the curve", _final_level),
        loss("DR costs Go2 reward in plain PhysX", "return", partial(_tested, "physx", "return")),
        gain("DR slows Go2's learning", "million steps to 90% of the final level", _time_to_learn),
        gain("DR makes Go2's training noisier", "change between points of the curve", _jitter),
    ]
    for target in TARGETS:
        returns, falls = (partial(_tested, target, measure) for measure in ("return", "fell"))
        claims += [
            gain(f"DR raises Go2's return on {target}", "return", returns, PAPER_GAIN),
            # The paper's robot turns over without DR and walks with it: a difference of 1.
            loss(f"DR rescues Go2 on {target}", "fall rate", falls, 1.0, (0.25, math.inf)),
        ]
    return claims


def about_h1_2(results: Results) -> list[Claim]:
    """Section 5, which gives no numbers for H1_2 and says that it sees no difference."""
    gain = partial(_contrast, results, "H1_2", 1)
    plain = each_seed(results, "H1_2, no DR", partial(_tested, "physx", "return"))
    reference = sum(seed.value for seed in plain) / len(plain)
    claims = []
    for target in TARGETS:
        claims += [
            Claim(
                f"H1_2 walks without DR on {target}",
                "the share of its PhysX return that it keeps",
                math.nan,
                each_seed(results, "H1_2, no DR", partial(_share_kept, target)),
                true_if=(0.75, math.inf),
            ),
            gain(
                f"DR does little for H1_2 on {target}",
                "return, as a share of that in PhysX without DR",
                partial(_tested, target, "return", unit=reference),
                0.0,
                (-0.1, 0.1),
            ),
            gain(
                f"Half-trained H1_2 fall or walk together on {target}",
                "fall rate over the interim checkpoints",
                partial(_interim_falls, target),
                0.0,
                (-0.2, 0.2),
            ),
        ]
    return claims


def _contrast(
    results: Results,
    robot: str,
    order: int,
    statement: str,
    what: str,
    measure: Callable[[Run], float],
    paper: float = math.nan,
    true_if: tuple[float, float] = POSITIVE,
) -> Claim:
    names = ("DR", "no DR")[::order]
    first, second = (each_seed(results, f"{robot}, {name}", measure) for name in names)
    return Claim(statement, f"{what}: {' − '.join(names)}", paper, first, second, true_if)


def _tested(tested_on: str, measure: str, run: Run, unit: float = 1.0) -> float:
    scores = run.scores
    last = (scores["tested_on"] == tested_on) & (scores["checkpoint"] == "last")
    return scores.loc[last, measure].mean() / unit


def _share_kept(target: str, run: Run) -> float:
    return _tested(target, "return", run) / _tested("physx", "return", run)


def _interim_falls(target: str, run: Run) -> float:
    scores = run.scores
    final = scores["checkpoint"].isin(["best", "last", END_OF_FIRST])
    interim = (scores["tested_on"] == target) & ~final
    return scores.loc[interim, "fell"].mean()


def _final_level(run: Run) -> float:
    return run.curve["return"][run.curve["step"] >= 0.9 * run.curve["step"].max()].mean()


def _time_to_learn(run: Run) -> float:
    return run.curve["step"][run.curve["return"] >= 0.9 * _final_level(run)].min() / 1e6


def _jitter(run: Run) -> float:
    """In the second half, where the trend has flattened."""
    return run.curve["return"][run.curve["step"] > run.experiment.steps / 2].diff().abs().mean()
