"""The Hopper paper's claims, and our own claim to have trained as it did."""

import math
from collections.abc import Callable
from functools import partial
from statistics import fmean

import numpy as np
import pandas as pd

from drlib.learning.run import Run
from drlib.methods.bayrn import BayRnResult
from drlib.report import hopper_paper as paper
from drlib.report.claims import Claim, Results, Seed, average, each_seed

MARGIN = 160.0
"""Returns this close count as equal: a tenth of the paper's upper bound, a quarter of its gap."""

UDR = [name for name, tested_on in paper.RETURNS if "=" in name and tested_on == "target"]
SMALLER_DISCOUNTS = (0.5, 0.75, 0.9)
CONTROLLED = ("source", "p = 0.95")
"""The conditions that stock SB3 trains too."""


def on_target(run: Run) -> float:
    return run.returns("target").mean()


def at_home(run: Run) -> float:
    return run.returns("training").mean()


def about_the_gap(results: Results) -> list[Claim]:
    """Section VII-A."""
    gap = paper.BOUNDS[1] - paper.BOUNDS[0]
    upper, lower = (each_seed(results, name, on_target) for name in ("target", "source"))
    return [
        _higher(results, "The wrong torso costs return", "target", "source"),
        Claim(
            f"The gap is about {gap:.0f}",
            "upper bound − lower bound",
            gap,
            upper,
            lower,
            true_if=(0.5 * gap, 1.5 * gap),
        ),
        Claim(
            "A source policy does best in the source",
            "its return in the source − on the target",
            paper.RETURNS["source", "training"] - paper.RETURNS["source", "target"],
            each_seed(results, "source", lambda run: at_home(run) - on_target(run)),
        ),
    ]


def about_tuning(results: Results) -> list[Claim]:
    """Section VI-B. The source policies are those of γ = 0.99 and `exp`."""
    smaller = [each_seed(results, f"γ = {gamma}", at_home) for gamma in SMALLER_DISCOUNTS]
    column = paper.HEATMAP["exp"]
    return [
        Claim(
            "γ = 0.99 is the best discount",
            "in the source, with exp: γ = 0.99 − the best other γ",
            column[0.99] - column.drop(0.99).max(),
            each_seed(results, "source", at_home),
            max(smaller, key=_mean),
        ),
        Claim(
            "The exp schedule beats a constant 3e-4",
            "in the source: exp − 3e-4",
            fmean(paper.REPEATS["exp"]) - fmean(paper.REPEATS["0.0003"]),
            each_seed(results, "source", at_home),
            each_seed(results, "3e-4", at_home),
        ),
        Claim(
            "The exp schedule varies less in training",
            "a curve's mean distance from its group's median: 3e-4 − exp",
            math.nan,
            _distances_from_median_curve(results, "3e-4"),
            _distances_from_median_curve(results, "source"),
        ),
    ]


def about_udr(results: Results) -> list[Claim]:
    """Section VII-B."""
    higher = partial(_higher, results)
    settings = [each_seed(results, name, on_target) for name in UDR]
    return [
        Claim(
            "UDR improves transfer",
            "on the target: the mean of the six settings − lower bound",
            fmean(paper.RETURNS[name, "target"] for name in UDR) - paper.BOUNDS[0],
            [average(seeds) for seeds in zip(*settings, strict=True)],
            each_seed(results, "source", on_target),
        ),
        higher("p = 0.10 is below the lower bound", "source", "p = 0.1"),
        higher("p = 0.95 reaches the upper bound", "p = 0.95", "target", above=-MARGIN),
        higher("Return on the target rises with p", "p = 0.95", "p = 0.1"),
        higher("Return on the target falls with Δm", "Δm = 1", "Δm = 10"),
        higher("It still falls from Δm = 5 to 10", "Δm = 5", "Δm = 10"),
        higher("Ranges in proportion to mass beat fixed ones", "p = 0.95", "Δm = 1"),
        higher("Wide ranges cost return in training", "source", "Δm = 10", tested_on="training"),
    ]


def about_bayrn(results: Results, variant: str) -> list[Claim]:
    """Sections VII-C and VIII, for the `uniform` or the `Gaussian` searches."""
    published = {"uniform": paper.UNIFORM_TRIALS, "Gaussian": paper.GAUSSIAN_TRIALS}[variant]
    name, upper = f"BayRn ({variant})", each_seed(results, "target", on_target)
    retrained = [
        average(Seed(on_target(run), (run,)) for run in search.retrained["best trial"])
        for (condition, _), search in results.items()
        if condition == variant and search.retrained
    ]
    # Half of the seeds choose the setting and the others score it, or it would flatter itself.
    settings = [each_seed(results, setting, on_target) for setting in UDR]
    half = math.ceil(len(settings[0]) / 2)
    hand_tuned = max(settings, key=lambda seeds: _mean(seeds[:half]))[half:]
    return [
        Claim(
            f"{name} improves over its trials",
            "a search's last ten trials − its random ones",
            fmean(published[-10:]) - fmean(published[: paper.INITIAL_TRIALS]),
            each_seed(results, variant, _improvement),
        ),
        Claim(
            f"{name} beats hand-tuned UDR",
            "best trial's settings, retrained − best UDR setting, on other seeds than chose it",
            max(published) - paper.RETURNS["p = 0.95", "target"],
            retrained,
            hand_tuned,
        ),
        Claim(
            f"{name} finds a policy above the upper bound",
            "best trial − upper bound",
            max(published) - paper.BOUNDS[1],
            each_seed(results, variant, lambda search: on_target(search.best)),
            upper,
        ),
        Claim(
            f"{name} finds settings above the upper bound",
            "best trial's settings, retrained − upper bound",
            max(published) - paper.BOUNDS[1],
            retrained,
            upper,
        ),
    ]


def about_searching(results: Results) -> list[Claim]:
    """What section VII-C says of how the searches behave."""
    lower = _mean(each_seed(results, "source", on_target))
    return [
        Claim(
            "Several of BayRn's trials are below the lower bound",
            "their share of a uniform search",
            fmean(trial < paper.BOUNDS[0] for trial in paper.UNIFORM_TRIALS),
            each_seed(results, "uniform", lambda s: (s.trials["return"] < lower).mean()),
            true_if=(0.05, math.inf),
        ),
        Claim(
            "The Gaussian search's top five are more alike",
            "their settings' standard deviation, as a share of the range: uniform − Gaussian",
            (paper.UNIFORM_TOP.iloc[:, :3].std() / 4.9).mean()
            - (paper.GAUSSIAN_TOP.iloc[:, :6].std() / np.repeat([9.9, 6.4], 3)).mean(),
            each_seed(results, "uniform", _spread_of_top_five),
            each_seed(results, "Gaussian", _spread_of_top_five),
        ),
    ]


def about_our_learner(results: Results) -> list[Claim]:
    """Ours against stock SB3, both with our selection. Then the paper's selection against ours."""
    equal = partial(Claim, paper=math.nan, true_if=(-MARGIN, MARGIN))
    claims = []
    for condition in CONTROLLED:
        ours = partial(each_seed, results, condition)
        stock = partial(each_seed, results, f"{condition}, stock SB3")
        claims.append(
            equal(
                f"Ours learns as fast as SB3: {condition}",
                "mean of the learning curve: ours − stock",
                first=ours(_mean_of_curve),
                second=stock(_mean_of_curve),
            )
        )
        for tested_on in ("training", "target"):
            cheap, kept = (_scored(tested_on, rule) for rule in ("shortlist", "best"))
            both_rules = partial(each_seed, results, f"{condition}, both selections")
            claims += [
                equal(
                    f"Ours scores as SB3 does: {condition}, tested on {tested_on}",
                    "ours − stock",
                    first=ours(kept),
                    second=stock(kept),
                ),
                equal(
                    f"Our selection scores as the paper's: {condition}, tested on {tested_on}",
                    "within a run: the shortlist's checkpoint − the full selection's",
                    first=[
                        Seed(a.value - b.value, a.runs)
                        for a, b in zip(both_rules(cheap), both_rules(kept), strict=True)
                    ],
                ),
            ]
    return claims


def _higher(
    results: Results,
    statement: str,
    first: str,
    second: str,
    tested_on: str = "target",
    above: float = 0.0,
) -> Claim:
    place = "on the target" if tested_on == "target" else "each in its training domain"
    names = {"source": "lower bound", "target": "upper bound"} if tested_on == "target" else {}
    return Claim(
        statement,
        f"{place}: {names.get(first, first)} − {names.get(second, second)}",
        paper.RETURNS[first, tested_on] - paper.RETURNS[second, tested_on],
        each_seed(results, first, _scored(tested_on, "best")),
        each_seed(results, second, _scored(tested_on, "best")),
        (above, math.inf),
    )


def _scored(tested_on: str, checkpoint: str) -> Callable[[Run], float]:
    return lambda run: run.returns(tested_on, checkpoint).mean()


def _mean(seeds: list[Seed]) -> float:
    return pd.Series([seed.value for seed in seeds]).mean()


def _mean_of_curve(run: Run) -> float:
    return run.curve["return"].mean()


def _distances_from_median_curve(results: Results, condition: str) -> list[Seed]:
    """Brown and Forsythe's way to compare spreads."""
    curves = [run.curve for (name, _), run in results.items() if name == condition]
    median = pd.concat(curves).groupby("step")["return"].median()
    return each_seed(
        results,
        condition,
        lambda run: (run.curve.set_index("step")["return"] - median).abs().mean(),
    )


def _improvement(search: BayRnResult) -> float:
    returns, random = search.trials["return"], search.trials["phase"] == "random"
    return returns[~random].tail(10).mean() - returns[random].mean()


def _spread_of_top_five(search: BayRnResult) -> float:
    top, ranges = search.trials.nlargest(5, "return"), search.search.ranges
    return fmean(top[name].std() / (high - low) for name, (low, high) in ranges.items())
