"""The runs that only the findings need, and the figure of the verdicts."""

from dataclasses import replace
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from drlib.learning.experiment import Experiment
from drlib.report import plots
from drlib.report.claims import Claim, verdicts
from drlib.report.hopper_claims import CONTROLLED, SMALLER_DISCOUNTS
from drlib.report.registered import Jobs

_MARKS = {
    "holds": ("o", plots.BLUE),
    "does not hold": ("X", plots.VERMILION),
    "undecided": ("s", plots.GREY),
}


def further_jobs(jobs: Jobs, discount_seeds: int, control_seeds: int) -> Jobs:
    """Variants of reported runs: smaller discounts, stock SB3, and the paper's selection."""

    def variants(name: str, of: str, seeds: int, ppo: dict[str, Any], **changes: Any) -> Jobs:
        first = jobs[of, 0]
        assert isinstance(first, Experiment)
        variant = replace(first, ppo=replace(first.ppo, **ppo), keep_policy=False, **changes)
        return {(name, seed): replace(variant, seed=seed) for seed in range(seeds)}

    further: Jobs = {}
    for gamma in SMALLER_DISCOUNTS:
        further |= variants(f"γ = {gamma}", "source", discount_seeds, {"gamma": gamma})
    both = {"selection": "full", "second_selection": "shortlist"}
    for of in CONTROLLED:
        further |= variants(f"{of}, stock SB3", of, control_seeds, {"stock": True, "n_envs": 1})
        further |= variants(f"{of}, both selections", of, control_seeds, {}, **both)
    return further


def plot_verdicts(claims: list[Claim], unit: str) -> None:
    """A row for each: our estimate and interval, the paper's value, and where it would be true."""
    _, ax = plt.subplots(figsize=(10, 1.3 + 0.27 * len(claims)))
    table = verdicts(claims).assign(row=range(len(claims)))
    ax.axvline(0, color="black", lw=0.8)
    for verdict, (marker, ink) in _MARKS.items():
        if len(rows := table[table["verdict"] == verdict]):
            ax.hlines(rows["row"], rows["low"], rows["high"], ink, lw=2)
            ax.plot(rows["ours"], rows["row"], marker, color=ink, label=f"Ours: {verdict}")
    ax.plot(table["paper"], table["row"], "D", mfc="none", mec="black", label="The paper's numbers")
    limits = ax.set_xlim(ax.get_xlim())
    low, high = np.clip([claim.true_if for claim in claims], *limits).T
    shade: dict[str, Any] = {
        "color": plots.SKY,
        "alpha": 0.18,
        "zorder": 0,
        "label": "Where the claim is true",
    }
    ax.barh(table["row"], high - low, 0.8, low, **shade)
    ax.grid(False)
    ax.set_yticks(table["row"], table.index)
    ax.set(xlabel=f"{unit} (line: 95% interval over seeds)", ylim=(len(table) - 0.5, -0.5))
    plots.legend_below([ax], columns=5)
