"""Tables and figures of BayRn searches beside the paper's, for notebooks 04 and 05."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import comb

from drlib.methods.bayrn import WINNERS, BayRnResult
from drlib.report import hopper_paper, plots
from drlib.report.claims import Results
from drlib.report.statistics import in_words, over_seeds, stack


def searches_of(results: Results, variant: str) -> dict[int, BayRnResult]:
    """The results labelled `variant`, by seed."""
    return {seed: result for (name, seed), result in results.items() if name == variant}


def all_trials(results: Results, variant: str) -> pd.DataFrame:
    """A row for each trial of a variant's searches, with its search's seed."""
    return stack({(seed,): r.trials for seed, r in searches_of(results, variant).items()}, ["seed"])


def top_five(trials: pd.DataFrame, paper: pd.DataFrame) -> pd.DataFrame:
    """Each search's five best trials, then the paper's if it searched the same settings."""
    settings = trials.columns.drop(["seed", "trial", "phase", "run", "return", "std"])
    comparable = {*settings, "return", "std"} == set(paper.columns)
    columns = paper.columns if comparable else [*settings, "return", "std"]
    ranked = trials.sort_values("return", ascending=False, kind="stable").groupby("seed")
    tables = {f"ours, seed {seed}": rows.head(5)[columns] for seed, rows in ranked}
    ranks = {
        name: table.set_axis(range(1, len(table) + 1))
        for name, table in (tables | ({"paper": paper} if comparable else {})).items()
    }
    table = pd.concat(ranks, names=["search", "rank"]).round(2)
    return table.round({"return": 0, "std": 0}).astype({"return": "Int64", "std": "Int64"})


def paper_trials(returns: list[int]) -> pd.DataFrame:
    """A published search, in the shape of `all_trials`."""
    trial = np.arange(len(returns))
    phase = np.where(trial < hopper_paper.INITIAL_TRIALS, "random", "proposed")
    return pd.DataFrame({"seed": 0, "trial": trial, "phase": phase, "return": returns})


def progress_table(ours: pd.DataFrame, paper: pd.DataFrame) -> pd.DataFrame:
    """For each search, the mean return early and late, and the best."""
    searches = {f"ours, seed {seed}": rows for seed, rows in ours.groupby("seed")}
    summaries = {
        name: {
            "trials": len(rows),
            "random trials": rows.loc[rows["phase"] == "random", "return"].mean(),
            "proposed trials": rows.loc[rows["phase"] == "proposed", "return"].mean(),
            "last 10 trials": rows["return"].tail(10).mean(),
            "best trial": rows["return"].max(),
        }
        for name, rows in (searches | {"paper": paper}).items()
    }
    return pd.DataFrame(summaries).T.rename_axis("search").round().astype("Int64")


def plot_beside_paper(ours: pd.DataFrame, bounds: tuple[float, float], paper: pd.DataFrame) -> None:
    """Two panels, each with its own bounds."""
    _, axes = plt.subplots(1, 2, figsize=(10, 4.2), sharey=True)
    name = f"Ours: {count} searches" if (count := ours["seed"].nunique()) > 1 else "Ours"
    panels = {name: (ours, bounds), "Paper (Hopper)": (paper, hopper_paper.BOUNDS)}
    for ax, (title, (trials, levels)) in zip(axes, panels.items(), strict=True):
        plots.search_trials(ax, trials)
        plots.bound_lines(ax, *levels)
        ax.set_title(title)
    axes[0].set_ylabel("Mean return on the target")
    plots.from_zero(max(axes, key=lambda ax: ax.dataLim.y1))
    plots.legend_below(axes)


def expected_best(pool: pd.Series) -> pd.Series:
    """For each n, the mean over all choices of n values from the pool of the largest of them."""
    ranked, sizes = np.sort(pool), np.arange(1, len(pool) + 1)
    # The value with r others below it is the largest in comb(r, n - 1) choices.
    chances = comb(np.arange(len(pool)), sizes[:, None] - 1) / comb(len(pool), sizes[:, None])
    return pd.Series(chances @ ranked, sizes)


def plot_against_random(
    ours: pd.DataFrame, pool: pd.DataFrame, bounds: tuple[float, float]
) -> None:
    """The searches' best return so far, and what as many random trials would find."""
    _, ax = plt.subplots()
    best = ours.assign(best=ours.groupby("seed")["return"].cummax(), trials=ours["trial"] + 1)
    plots.seed_lines(ax, best.assign(by="BayRn"), "trials", "best", "by")
    blind = expected_best(pool["return"]).loc[: best["trials"].max()]
    label = f"Random search: expected from a pool of {len(pool)}"
    ax.plot(blind, color=plots.colour("random"), lw=2, label=label)
    plots.bound_lines(ax, *bounds)
    ax.set(xlabel="Trials", ylabel="Best return on the target so far")
    key = " (thin lines: searches; band: 95% interval over them)" * (ours["seed"].nunique() > 1)
    ax.set_title(f"Against random search{key}")
    plots.from_zero(ax)
    plots.legend_below([ax], columns=2)


def retraining_table(found: Mapping[int, BayRnResult]) -> pd.DataFrame:
    """For each search: its best trial's return, and the mean of each winner's retrainings."""
    rows = {
        f"seed {seed}": {"best trial": result.trials["return"].max()}
        | {
            f"retrained at the {winner}": np.mean([run.returns().mean() for run in runs])
            for winner, runs in result.retrained.items()
        }
        for seed, result in found.items()
    }
    table = pd.DataFrame(rows).T
    if len(table) > 1:
        summary = over_seeds(table.melt(value_name="return"), "variable").drop(columns="seeds")
        table = pd.concat([table, summary.T])
    return table.rename_axis(index="search", columns=None).round().astype("Int64")


def retrained_in_words(table: pd.DataFrame) -> dict[str, str]:
    """Of `retraining_table`: for each of the two winners, its mean and interval."""
    summary = table.loc[["mean", "low", "high"]]
    return {winner: in_words(summary[f"retrained at the {winner}"]) for winner in WINNERS}


def plot_posteriors(found: Mapping[int, BayRnResult], labels: list[str]) -> None:
    """Each search's GP along each setting, with the others held at its posterior maximum."""
    rows = -(-len(labels) // 3)
    _, grid = plt.subplots(rows, 3, figsize=(10, 0.9 + 2.4 * rows), sharey=True, squeeze=False)
    along, ink = np.linspace(0, 1, 60), plots.colour("BayRn")
    for result in found.values():
        ranges, trials = result.search.ranges, result.trials
        gp = result.search.surrogate(trials[list(ranges)].to_dict("records"), trials["return"])
        peak = gp.propose("mean", 1)
        for index, (ax, name) in enumerate(zip(grid.flat, ranges, strict=False)):
            points = np.repeat(peak, len(along), axis=0)
            points[:, index] = along
            (mean, std), x = gp.predict(points), np.interp(along, (0, 1), ranges[name])
            ax.plot(trials[name], trials["return"], ".", ms=3, color=plots.GREY, label="A trial")
            ax.plot(x, mean, color=ink, label="A search's GP: mean")
            band = {"fc": ink, "alpha": 0.2 / len(found), "label": "± 2 standard deviations"}
            ax.fill_between(x, mean - 2 * std, mean + 2 * std, **band)
            ax.set_xlabel(labels[index])
    for ax in grid.flat[len(labels) :]:
        ax.set_visible(False)
    for ax in grid[:, 0]:
        ax.set_ylabel("Return on the target")
    plt.suptitle("The GP along each setting, through its maximum")
    plots.legend_below(grid.flat)
