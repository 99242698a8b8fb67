"""What each method of notebook 07 gains and costs, and how its distribution moves."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from drlib.learning.run import Run
from drlib.learning.sampler import SPREAD
from drlib.methods.bayrn import BayRnResult
from drlib.report import plots
from drlib.report.adaptive_settings import quantiles
from drlib.report.identifying import IdentifiedRun
from drlib.report.statistics import over_seeds, share_closed, stack
from drlib.tasks.inspection import parameters

Results = Mapping[tuple[str, str, str, int], Run | BayRnResult]
"""By `LABELS`."""
LABELS = ["gap", "method", "track", "seed"]
CLOSED = "Share of the gap closed"

_MARKERS = {
    "no_dr": "X",
    "udr": "o",
    "automatic": "^",
    "doraemon": "v",
    "active": "<",
    "dropo": "s",
    "tryout": "*",
    "warm_bayrn": "P",
    "bayrn_uniform": "D",
    "bayrn_gaussian": "p",
}


def outcomes(results: Results, labels: list[str] = LABELS) -> pd.DataFrame:
    """A row for each result: its final policy's return on the target, and all that it cost."""
    return stack({key: pd.DataFrame([_outcome(r)]) for key, r in results.items()}, labels)


def _outcome(result: Run | BayRnResult) -> dict[str, float]:
    if isinstance(result, BayRnResult):
        finals, steps = result.retrained["posterior maximum"], result.target_steps
        earlier = result.cpu_seconds
    elif isinstance(result, IdentifiedRun):
        finals, steps, earlier = [result], result.target_steps, result.earlier_seconds
    else:
        finals, steps, earlier = [result], 0, 0.0
    return {
        "return": fmean(run.returns().mean() for run in finals),
        "target_steps": steps,
        "cpu_seconds": earlier + fmean(run.record["cpu_seconds"] for run in finals),
    }


def gaps_closed(seeds: pd.DataFrame, upper: pd.Series) -> pd.DataFrame:
    """Of `outcomes`, a row for each method, track and gap. `no_dr` is a gap's lower bound."""
    rows = {}
    for (gap, method, track), group in seeds.groupby(LABELS[:3], sort=False):
        lower = _lower(seeds, gap)
        shares = (0, 0, 0) if method == "no_dr" else share_closed(group["return"], lower, upper)
        costs = group[["target_steps", "cpu_seconds"]].mean().round().astype(int).to_dict()
        closed = dict(zip(["gap_closed", "low", "high"], shares, strict=True))
        rows[method, track, gap] = {"seeds": len(group)} | costs | closed
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["method", "track", "gap"])
    return table.round(3)


def development(results: Results) -> pd.DataFrame:
    """For each variant of `development_jobs`, its return on the target: by gap, and overall.

    `best_seed` is the return of the seed that one target episode picks, among those of a gap.
    """
    by = ["method", "variant"]
    runs = outcomes(results, ["gap", *by, "seed"])
    overall = over_seeds(runs, by).rename(columns={"seeds": "runs"})
    by_gap = runs.pivot_table("return", by, "gap", sort=False)
    runs["episodes"] = [_target_returns(result) for result in results.values()]
    picked = runs.groupby([*by, "gap"])["episodes"].agg(_picked_by_one_episode).groupby(by).mean()
    return overall.join(by_gap).assign(best_seed=picked).round().astype("Int64")


def _target_returns(result: Run | BayRnResult) -> np.ndarray:
    final = result.retrained["posterior maximum"][0] if isinstance(result, BayRnResult) else result
    return final.returns().to_numpy()


def _picked_by_one_episode(runs: pd.Series) -> float:
    """Each episode in turn picks a run, and that run's other episodes score it."""
    returns = np.stack(runs.tolist())
    if returns.shape[1] < 2:
        return np.nan
    others = (returns.sum(axis=1, keepdims=True) - returns) / (returns.shape[1] - 1)
    return others[returns.argmax(axis=0), range(returns.shape[1])].mean()


def _lower(seeds: pd.DataFrame, gap: Any) -> pd.Series:
    return seeds.loc[(seeds["gap"] == gap) & (seeds["method"] == "no_dr"), "return"]


def _name(method: Any, track: Any) -> str:
    return method if method == "no_dr" else f"{method}/{track}"


def plot_returns(seeds: pd.DataFrame, upper: pd.Series) -> None:
    """For each gap, every method's returns between the bounds."""
    gaps = seeds.assign(name=list(map(_name, seeds["method"], seeds["track"], strict=True)))
    panels = gaps.groupby("gap", sort=False)
    rows = panels["name"].nunique()
    size = 9, 0.9 + 0.6 * len(rows) + 0.4 * rows.sum()
    _, grid = plt.subplots(len(rows), figsize=size, sharex=True, squeeze=False, height_ratios=rows)
    for ax, (gap, panel) in zip(grid.flat, panels, strict=True):
        plots.dot_rows(ax, panel, "return", "name")
        plots.bound_lines(ax, _lower(seeds, gap).mean(), upper.mean(), upright=True)
        ax.set_title(f"Gap: {gap}")
    grid[-1, 0].set_xlabel("Mean return on the target")
    plots.legend_below(grid.flat)


def plot_costs(closed: pd.DataFrame) -> None:
    """One gap's rows of `gaps_closed`, against the target steps and against the CPU time."""
    _, (steps, minutes) = plt.subplots(1, 2, figsize=(10, 4.6), sharey=True)
    free = closed.index[closed["target_steps"] == 0]
    # Side by side in a strip of their own, or they would hide each other.
    nudges = dict(zip(free, np.linspace(-1000, 0, len(free) + 2)[1:-1], strict=True))
    for key, row in closed.iterrows():
        method, track = key
        ink = plots.colour(method)
        style = {"color": ink, "mfc": "white" if track == "masses" else ink, "ms": 8}
        for ax, x in (
            (steps, nudges.get(key, row["target_steps"])),
            (minutes, row["cpu_seconds"] / 60),
        ):
            ax.vlines(x, *np.clip([row["low"], row["high"]], -1, 2), ink)
            ax.plot(x, row["gap_closed"], _MARKERS[method], label=_name(method, track), **style)
    steps.set_xscale("symlog", linthresh=1000, linscale=1.3)
    steps.axvspan(-1000, 0, color="#F2F2F2", zorder=0)
    steps.set_xticks(
        [-500, 1e3, 1e4, 1e5, 1e6], ["None", "1,000", "10,000", "100,000", "1 million"]
    )
    steps.minorticks_off()
    steps.set(xlabel="Steps on the target", ylabel=CLOSED, xlim=(-1000, 3e6))
    minutes.set(xlabel="CPU time for one policy (minutes)", xscale="log")
    minutes.xaxis.set_major_formatter("{x:g}")
    minutes.xaxis.set_minor_formatter("")
    minutes.xaxis.get_major_locator().set_params(subs=(1, 3))
    for ax in steps, minutes:
        plots.bound_lines(ax, 0, 1)
    plots.legend_below([steps], columns=4)


def movements(results: Results) -> pd.DataFrame:
    """`SPREAD` of each quantity as a method goes on, in multiples of its nominal value."""
    table = stack({key: _movement(result) for key, result in results.items()}, LABELS)
    # The three joints' motors are shown as one, and so are their dampings.
    by = [*LABELS, "quantity", "progress"]
    return table.groupby(by, sort=False)[list(SPREAD)].mean().reset_index()


def _movement(result: Run | BayRnResult) -> pd.DataFrame:
    runs = result.runs if isinstance(result, BayRnResult) else [result, result]
    task, tables = runs[0].experiment.domains["training"], []
    nominal = parameters(task)["nominal"]
    if runs[0].experiment.sampler:
        curve = runs[0].curve
        progress = curve["step"] / curve["step"].max()
        ends = {end: curve.filter(like=f":{end}").rename(columns=_parameter) for end in SPREAD}
    else:
        progress = pd.Series(np.linspace(0, 1, len(runs)))
        drawn = [quantiles(task, run.experiment.randomize, list(SPREAD.values())) for run in runs]
        ends = {
            end: pd.concat(drawn).loc[[row]].reset_index(drop=True)
            for row, end in enumerate(SPREAD)
        }
    for name in ends["low"]:
        part, quantity = name.split(".")
        values = pd.DataFrame({end: table[name] for end, table in ends.items()})
        if quantity.endswith("mass"):
            mass = nominal[f"{part}.mass"]
            values, quantity = (values + mass - nominal[name]) / mass, f"{part} mass"
        elif quantity == "push":
            quantity = "push (m/s)"
        else:
            values /= nominal[name]
        tables.append(values.assign(quantity=quantity.replace("_", " "), progress=progress))
    return pd.concat(tables)


def _parameter(column: str) -> str:
    return column.partition(":")[0]


def plot_movements(moved: pd.DataFrame) -> None:
    """A row for each method and track, and a column for each quantity."""
    rows, quantities = moved.groupby(["method", "track"], sort=False), moved["quantity"].unique()
    size = max(9, 1.7 * len(quantities)), 1.3 + 1.4 * len(rows)
    _, grid = plt.subplots(
        len(rows), len(quantities), figsize=size, sharex=True, sharey="row", squeeze=False
    )
    for axes, ((method, track), row) in zip(grid, rows, strict=True):
        ink = plots.colour(str(method))
        for ax, quantity in zip(axes, quantities, strict=True):
            panel = row[row["quantity"] == quantity]
            for _, seed in panel.groupby("seed"):
                ax.plot(seed["progress"], seed[list(SPREAD)], color=ink, lw=0.4, alpha=0.4)
            band = panel.groupby("progress")[list(SPREAD)].mean()
            ax.fill_between(band.index, band["low"], band["high"], fc=ink, alpha=0.45)
            ax.axhline(0 if quantity.startswith("push") else 1, color="black", lw=0.6, ls=":")
        axes[0].set_ylabel(f"{method}\n{track}")
    for ax, quantity in zip(grid[0], quantities, strict=True):
        ax.set_title(quantity)
    plt.gcf().supxlabel("Share of the training, or of a search's trials", size="medium")
    plt.gcf().supylabel("Multiple of the source's value (dotted)", size="medium")
