"""Tidy tables of runs, and intervals over training seeds."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from drlib.learning.run import Run

CONFIDENCE = 0.95
MIN_SEEDS = 5
"""For a verdict."""
ROUNDING = 1e-12
"""Values that differ by less than this, relative to their size or to 1, are equal."""


def stack(tables: Mapping[tuple[Any, ...], pd.DataFrame], labels: Sequence[str]) -> pd.DataFrame:
    """Join tables, with the parts of each one's key as the columns `labels`."""
    labelled = [t.assign(**dict(zip(labels, key, strict=True))) for key, t in tables.items()]
    return pd.concat(labelled, ignore_index=True)


def seed_returns(runs: Mapping[tuple[Any, ...], Run], labels: Sequence[str]) -> pd.DataFrame:
    """A row for each run and test: the mean return of the chosen and of the last checkpoint."""
    episodes = stack({key: run.scores for key, run in runs.items()}, labels)
    means = episodes.pivot_table("return", [*labels, "tested_on"], "checkpoint", sort=False)
    return means.rename(columns={"best": "return"}).rename_axis(columns=None).reset_index()


def mean_interval(values: pd.Series) -> tuple[float, float, float]:
    """The mean of one value a seed, and its Student-t interval, which is NaN with one seed.

    NaN values are left out. Values that differ only by rounding give an interval of no width.
    """
    margin = values.sem() * stats.t.ppf((1 + CONFIDENCE) / 2, values.count() - 1)
    margin *= _has_spread(values)
    return values.mean(), values.mean() - margin, values.mean() + margin


def _has_spread(values: pd.Series) -> bool:
    return bool(values.max() - values.min() > ROUNDING * max(values.abs().max(), 1))


def in_words(interval: Iterable[float], spec: str = ".0f") -> str:
    """An estimate with its interval, as in "847 (705 to 988)"."""
    return "{} ({} to {})".format(*(format(number, spec) for number in interval))


def over_seeds(table: pd.DataFrame, by: str | list[str], value: str = "return") -> pd.DataFrame:
    """For each group of one-row-a-seed values: seeds, then `mean_interval` as mean, low, high."""
    groups = table.groupby(by, sort=False)[value]
    seeds, intervals = groups.count(), [mean_interval(values) for _, values in groups]
    return seeds.to_frame("seeds").join(
        pd.DataFrame(intervals, seeds.index, ["mean", "low", "high"])
    )


def difference(first: pd.Series, second: pd.Series) -> tuple[float, float, float]:
    """The difference of two means over seeds, and Welch's interval.

    The interval is NaN without two seeds each, or if no seed differs from its fellows.
    """
    first, second = pd.Series(first).dropna(), pd.Series(second).dropna()
    estimate = float(first.mean() - second.mean())
    if min(len(first), len(second)) < 2 or not (_has_spread(first) or _has_spread(second)):
        return estimate, np.nan, np.nan
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Precision loss")  # One side may well be constant.
        low, high = stats.ttest_ind(first, second, equal_var=False).confidence_interval(CONFIDENCE)
    return estimate, float(low), float(high)


def share_closed(
    returns: pd.Series, lower: pd.Series, upper: pd.Series
) -> tuple[float, float, float]:
    """(returns - lower) / (upper - lower) of three means over seeds, and Fieller's interval.

    Without a gap all is NaN, and so is the interval without two seeds each. It is endless if the
    seeds leave open that there is no gap.
    """
    groups = [pd.Series(group).dropna() for group in (returns, lower, upper)]
    mean, low, high = (group.mean() for group in groups)
    share = (mean - low) / (high - low) if high > low else np.nan
    # A share s fits the data if the means, with the weights a + s * b, add up to about zero.
    a, b = np.array([1, -1, 0]), np.array([0, 1, -1])
    variances = np.array([group.sem() ** 2 * _has_spread(group) for group in groups])
    parts = (a + share * b) ** 2 * variances
    if not parts.sum() > 0:
        return share, np.nan, np.nan
    freedom = parts.sum() ** 2 / (parts**2 / [len(group) - 1 for group in groups]).sum()
    limit = stats.t.ppf((1 + CONFIDENCE) / 2, freedom) ** 2 * variances
    gain, gap = mean - low, high - low
    quadratic = [gap**2 - limit @ b**2, -2 * (gain * gap + limit @ (a * b)), gain**2 - limit @ a**2]
    if quadratic[0] <= 0:
        return share, -np.inf, np.inf
    roots = np.roots(quadratic).real
    return share, float(roots.min()), float(roots.max())


def beside_paper(
    table: pd.DataFrame, by: list[str], paper: Mapping[tuple[Any, ...], float]
) -> pd.DataFrame:
    """Summarize `seed_returns` for print, with the published return where there is one."""
    summary = over_seeds(table, by).rename(columns={"mean": "ours"})
    summary.insert(0, "paper", [paper.get(key, np.nan) for key in summary.index])
    summary["last_checkpoint"] = over_seeds(table, by, "last")["mean"]
    return summary.dropna(axis=1, how="all").round().astype("Int64")
