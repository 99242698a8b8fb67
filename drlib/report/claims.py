"""A published claim as a contrast between seeds, and the one rule that judges it."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from drlib.learning.run import Run
from drlib.report.statistics import MIN_SEEDS, difference, mean_interval

Results = Mapping[tuple[str, int], Any]
"""Runs and search results, by (condition, seed)."""

POSITIVE = (0.0, math.inf)


class Seed(NamedTuple):
    """One independent observation, and the stored runs that it was computed from."""

    value: float
    runs: tuple[Run, ...]


@dataclass(frozen=True)
class Claim:
    """The mean of `first`, less that of `second` if there is one, lies within `true_if`."""

    statement: str
    contrast: str
    """What `first` and `second` are, in words."""
    paper: float
    """The same contrast in the published numbers. NaN if the paper gives none."""
    first: list[Seed]
    second: list[Seed] | None = None
    true_if: tuple[float, float] = POSITIVE

    @property
    def sides(self) -> dict[str, list[Seed]]:
        both = {"first": self.first, "second": self.second}
        return {name: seeds for name, seeds in both.items() if seeds is not None}

    def judge(self) -> dict[str, Any]:
        """Our estimate, its 95% interval, the seeds on the smaller side, and the verdict."""
        values = [
            pd.Series([seed.value for seed in side], dtype=float) for side in self.sides.values()
        ]
        ours, low, high = difference(*values) if len(values) == 2 else mean_interval(*values)
        seeds = min(int(side.count()) for side in values)
        return {"paper": self.paper, "ours": ours, "low": low, "high": high, "seeds": seeds} | {
            "verdict": verdict(low, high, seeds, self.true_if)
        }


def verdict(low: float, high: float, seeds: int, true_if: tuple[float, float]) -> str:
    """A claim holds if the interval is inside `true_if`, and does not if it is outside."""
    if seeds >= MIN_SEEDS and true_if[0] < low < high < true_if[1]:
        return "holds"
    if seeds >= MIN_SEEDS and low < high and (high < true_if[0] or low > true_if[1]):
        return "does not hold"
    return "undecided"


def each_seed(results: Results, condition: str, measure: Callable[[Any], float]) -> list[Seed]:
    """Measure every run or search of a condition."""
    return [
        Seed(float(measure(result)), tuple(getattr(result, "runs", [result])))
        for (name, _), result in results.items()
        if name == condition
    ]


def average(seeds: Iterable[Seed]) -> Seed:
    """Several observations that are not independent, as one."""
    values, runs = zip(*seeds, strict=True)
    return Seed(float(np.mean(values)), sum(runs, ()))


def verdicts(claims: Iterable[Claim]) -> pd.DataFrame:
    """A row for each claim: paper, ours, low, high, seeds, verdict."""
    rows = {claim.statement: claim.judge() for claim in claims}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("claim")


def for_print(claims: Iterable[Claim]) -> pd.DataFrame:
    """`verdicts` with few digits, whatever a row's unit."""

    def short(value: float) -> str:
        return "" if math.isnan(value) else f"{value:.0f}" if abs(value) >= 10 else f"{value:.2g}"

    table = verdicts(claims)
    return table.assign(**table[["paper", "ours", "low", "high"]].map(short))


def rules(claims: Iterable[Claim]) -> pd.DataFrame:
    """A row for each claim: its contrast, and the values of that for which it is true."""
    rows = {claim.statement: (claim.contrast, _in_words(*claim.true_if)) for claim in claims}
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["contrast", "true if"])
    return table.rename_axis("claim")


def evidence(claims: Iterable[Claim]) -> pd.DataFrame:
    """A row for each value that entered a claim, with the keys of its runs in the store."""
    rows = [
        (claim.statement, side, seed.value, " ".join(run.experiment.key for run in seed.runs))
        for claim in claims
        for side, seeds in claim.sides.items()
        for seed in seeds
    ]
    return pd.DataFrame(rows, columns=["claim", "side", "value", "runs"]).set_index("claim")


def _in_words(low: float, high: float) -> str:
    return f"above {low:.3g}" if high == math.inf else f"between {low:.3g} and {high:.3g}"
