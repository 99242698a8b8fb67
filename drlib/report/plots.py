"""The report's theme, and the plots that several notebooks draw."""

import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from drlib.report.statistics import mean_interval, over_seeds

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, SKY, GREEN, ORANGE = "#0072B2", "#56B4E9", "#009E73", "#E69F00"
VERMILION, PURPLE, GREY = "#D55E00", "#CC79A7", "#666666"

_COLOURS = {
    "target": BLUE,
    "training": SKY,
    "exp": VERMILION,
    "linear": ORANGE,
    "step": PURPLE,
    "0.003": GREY,
    "0.0003": BLUE,
    "3e-05": GREEN,
    "no DR": BLUE,
    "DR": ORANGE,
    "wide": GREEN,
    "on the ground": VERMILION,
    "in the air": SKY,
    "random": GREEN,
    "proposed": PURPLE,
    "BayRn": PURPLE,
    "no_dr": BLUE,
    "udr": ORANGE,
    "automatic": GREEN,
    "doraemon": SKY,
    "active": GREY,
    **dict.fromkeys(("dropo", "tryout"), VERMILION),
    **dict.fromkeys(("warm_bayrn", "bayrn_uniform", "bayrn_gaussian"), PURPLE),
}
_TESTED_ON = {"target": "tested on the target", "training": "tested in its training domain"}
RETURN = "Mean return of an episode"


def use_theme() -> None:
    """Style every figure from here on."""
    plt.rcParams.update(
        {
            "figure.figsize": (8, 4),
            "figure.dpi": 100,
            "savefig.dpi": 130,
            "figure.constrained_layout.use": True,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "axes.grid.axis": "y",
            "axes.axisbelow": True,
            "axes.titlesize": 11,
            "grid.color": "#E6E6E6",
            "legend.frameon": False,
            "legend.fontsize": 9,
        }
    )


def colour(condition: str) -> str:
    """The colour that a condition has in every figure."""
    return _COLOURS.get(condition, f"C{zlib.crc32(condition.encode()) % 10}")


def legend_below(axes: Iterable[Axes], columns: int = 3) -> None:
    """One legend for the whole figure, with each label once."""
    entries = {
        label: handle
        for ax in axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    plt.gcf().legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns)


def from_zero(ax: Axes) -> None:
    """Start the y axis at zero, or at a lower value, and leave room above the highest mark."""
    lowest = min((np.asarray(line.get_ydata()).min(initial=0) for line in ax.lines), default=0)
    ax.set_ylim(1.05 * lowest, 1.05 * max(ax.dataLim.y1, 0.01))


def seeds_text(seeds: int) -> str:
    """'1 seed', '2 seeds'."""
    return f"{seeds} seed" + "s" * (seeds != 1)


def return_bars(ax: Axes, returns: pd.DataFrame, paper: Mapping[tuple[str, str], float]) -> None:
    """A bar for each condition and tested_on, with every seed and the paper's value."""
    conditions = list(returns["condition"].unique())
    for place, condition in enumerate(conditions):
        tests = returns[returns["condition"] == condition].groupby("tested_on", sort=False)
        for index, (tested_on, rows) in enumerate(tests):
            x = place + 0.4 * (index - (len(tests) - 1) / 2)
            mean, low, high = mean_interval(rows["return"])
            ax.bar(x, mean, 0.37, color=colour(tested_on), label=f"Ours, {_TESTED_ON[tested_on]}")
            if len(rows) > 1:
                ax.vlines(x, low, high, "black", label="95% interval over seeds")
                dots = np.full(len(rows), x - 0.1)
                ax.plot(dots, rows["return"], ".", color="black", label="One seed")
            if (condition, tested_on) in paper:
                published = paper[condition, tested_on]
                ax.plot(x, published, "D", mfc="white", mec="black", label="Paper (one seed)")
    ax.set_xticks(range(len(conditions)), conditions)
    ax.set_ylabel(RETURN)


def bound_lines(ax: Axes, lower: float, upper: float, upright: bool = False) -> None:
    """The return on the target of policies trained in the source, and in the target."""
    line = ax.axvline if upright else ax.axhline
    line(upper, color=VERMILION, lw=1.2, label="Upper bound: trained in the target")
    line(lower, color="black", lw=1.2, ls="--", label="Lower bound: trained in the source")


def seed_lines(ax: Axes, table: pd.DataFrame, x: str, y: str, by: str, title: str = "") -> None:
    """For each group: every seed as a thin line, their mean, and its interval as a band."""
    for name, rows in table.groupby(by, sort=False):
        for _, line in rows.groupby("seed"):
            ax.plot(line[x], line[y], color=colour(name), lw=0.5, alpha=0.4)
        summary = over_seeds(rows, x, y).sort_index()
        label = f"{title or name}: mean of {seeds_text(rows['seed'].nunique())}"
        ax.plot(summary["mean"], color=colour(name), lw=2, label=label)
        ax.fill_between(summary.index, summary["low"], summary["high"], fc=colour(name), alpha=0.15)


def learning_curves(ax: Axes, curves: pd.DataFrame, by: str, y: str = "return") -> None:
    """The `return` or the `length` of training episodes, as `seed_lines`."""
    seed_lines(ax, curves.assign(step=curves["step"] / 1e6), "step", y, by)
    label = {"return": "Return of training episodes", "length": "Episode length (steps)"}[y]
    ax.set(xlabel="Training steps (millions)", ylabel=label)
    from_zero(ax)


def heatmap(ax: Axes, cells: pd.DataFrame, top: float) -> Any:
    """Annotated cells, coloured from 0 to `top`. Returns the image, for a colour bar."""
    image = ax.imshow(cells, cmap="viridis", vmin=0, vmax=top, aspect="auto")
    for (row, column), value in np.ndenumerate(cells.to_numpy()):
        if not np.isnan(value):
            ink = "black" if value > 0.6 * top else "white"
            ax.text(column, row, f"{value:.0f}", ha="center", va="center", color=ink)
    ax.set_xticks(range(cells.shape[1]), cells.columns)
    ax.set_yticks(range(cells.shape[0]), cells.index)
    ax.grid(False)
    return image


def seed_dots(ax: Axes, table: pd.DataFrame, by: list[str]) -> None:
    """For each group, coloured by its last label: every seed, the mean and its interval."""
    groups = table.groupby(by, sort=False)
    for x, (labels, rows) in enumerate(groups):
        _seeds_and_mean(ax, x, rows["return"], colour(labels[-1]))
    ax.set_xticks(range(len(groups)), ["\n".join(labels) for labels, _ in groups])
    ax.margins(x=0.15)


def dot_rows(ax: Axes, table: pd.DataFrame, x: str, y: str, ink: str = "") -> None:
    """As `seed_dots`, but with a row for each value of `y`, from the top down."""
    groups = table.groupby(y, sort=False)[x]
    for row, (name, values) in enumerate(groups):
        own = ink or _COLOURS.get(str(name).partition("/")[0], GREY)
        _seeds_and_mean(ax, row, values, own, in_a_row=True)
    ax.set_yticks(range(len(groups)), [str(name) for name, _ in groups])
    ax.set_ylim(len(groups) - 0.4, -0.6)
    ax.grid(False)
    ax.grid(axis="x")


def paired_dots(ax: Axes, table: pd.DataFrame, x: str, y: str, by: str) -> None:
    """As `seed_dots`, with the two groups of `by` side by side at each value of `x`."""
    for place, (_, pair) in enumerate(table.groupby(x, sort=False)):
        for side, (name, rows) in zip((-0.15, 0.25), pair.groupby(by, sort=False), strict=True):
            _seeds_and_mean(ax, place + side, rows[y], colour(name), f"{name}: one seed")
    ax.set_xticks(range(table[x].nunique()), table[x].unique())


def _seeds_and_mean(
    ax: Axes, place: float, values: pd.Series, ink: str, label: str = "", in_a_row: bool = False
) -> None:
    mean, low, high = mean_interval(values)
    lines, order, beside = (ax.hlines, -1, 0.2) if in_a_row else (ax.vlines, 1, -0.12)
    dots = np.full(len(values), place + beside), values
    ax.plot(*dots[::order], ".", color=ink, label=label, clip_on=False)
    lines(place, low, high, "black")
    summary = "Mean and 95% interval (coloured dots: seeds)"
    ax.plot(*(place, mean)[::order], "o", ms=4, color="black", label=summary)


def trial_dots(ax: Axes, trials: pd.DataFrame, x: str) -> None:
    """Each trial's return against the column `x`."""
    names = {"random": ("Random trial", "s"), "proposed": ("Proposed trial", "o")}
    for phase, rows in trials.groupby("phase", sort=False):
        label, marker = names[phase]
        ax.plot(rows[x], rows["return"], marker, ms=5, color=colour(phase), label=label)


def search_trials(ax: Axes, trials: pd.DataFrame) -> None:
    """Each trial's return in order, and each search's best so far."""
    trial_dots(ax, trials, "trial")
    for _, rows in trials.groupby("seed"):
        best = rows["return"].cummax()
        ax.step(rows["trial"], best, where="post", color=GREY, lw=1, label="Best so far")
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.set_xlabel("Trial")
