"""Plots, as `evalkit.plots`. Each returns a matplotlib figure."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from evalkit.stats.summary import metric_values
from evalkit.tables.columns import as_verdicts, require
from evalkit.views.choice_plot import choice
from evalkit.views.figures import BAD, GOOD, UNKNOWN, figure
from evalkit.views.report_plots import domains, length_against_facts, metaphor_rates

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = [
    "choice",
    "domains",
    "error_types",
    "intervals",
    "length_against_facts",
    "metaphor_rates",
    "score_by_verdict",
]
_MOST_POINTS = 3_000


def intervals(summary: pd.DataFrame, title: str = "") -> "Figure":
    """Each system's mean and 95% interval, one panel per metric, from the result of `summarize`."""
    require(summary, ["metric", "mean", "low", "high"], "summary")
    names = list(summary.iloc[:, 0].unique())
    panels = list(summary.groupby("metric", sort=False))
    size = max(5, 1.2 + 2.4 * len(panels)), 1.1 + 0.32 * len(names)
    with figure(*size, columns=len(panels), sharey=True, squeeze=False) as (drawing, axes):
        for ax, (metric, rows) in zip(axes[0], panels, strict=True):
            places = rows.iloc[:, 0].map(names.index)
            ax.hlines(places, rows["low"], rows["high"], color=GOOD)
            ax.plot(rows["mean"], places, "o", color=GOOD)
            ax.set_title(str(metric))
            ax.grid(axis="x", alpha=0.25)
            if rows[["mean", "low", "high"]].stack().dropna().between(0, 1).all():
                ax.set_xlim(-0.03, 1.03)
        axes[0, 0].set_yticks(range(len(names)), list(map(str, names)))
        axes[0, 0].set_ylim(len(names) - 0.5, -0.5)
        drawing.suptitle(title or "Mean and 95% interval", x=0.01, ha="left", fontsize=10)
    return drawing


def score_by_verdict(
    table: pd.DataFrame, metric: str, verdict: str = "faithful", title: str = ""
) -> "Figure":
    """One dot per sample along `metric`, in one band per verdict. Where the bands overlap, no threshold works."""
    require(table, [verdict], "table")
    points = pd.DataFrame({"x": metric_values(table, metric)[metric], "band": as_verdicts(table[verdict])})
    points = points.dropna(subset="x")
    bands = [("yes", points["band"].fillna(False), GOOD), ("no", ~points["band"].fillna(True), BAD)]
    if points["band"].isna().any():
        bands.append(("missing", points["band"].isna(), UNKNOWN))
    random = np.random.default_rng(0)
    with figure(7, 1.2 + 0.6 * len(bands)) as (drawing, ax):
        for place, (_, chosen, colour) in enumerate(bands):
            x = points.loc[chosen, "x"].sample(frac=1, random_state=0).iloc[:_MOST_POINTS]
            alpha = 0.7 if len(points) < 300 else 0.3
            ax.scatter(
                x, place + random.uniform(-0.25, 0.25, len(x)), s=18, color=colour, alpha=alpha, linewidth=0
            )
        ax.set_yticks(
            range(len(bands)), [f"{verdict}: {name} ({chosen.sum():,})" for name, chosen, _ in bands]
        )
        ax.set(xlabel=metric, title=title, ylim=(len(bands) - 0.5, -0.5))
    return drawing


def error_types(found: pd.DataFrame, title: str = "") -> "Figure":
    """How many faulty statements and omitted required facts there are of each kind, from `check_facts`."""
    require(found, ["verdict", "error_type"], "findings")
    faults = found[found["verdict"].isin(["contradicted", "added", "omitted"])]
    faults = faults[faults["severity"] != "minor"] if "severity" in faults else faults
    kinds = faults["error_type"].mask(faults["verdict"] == "omitted", "required fact omitted")
    kinds = kinds.mask(faults["verdict"] == "added", "not in the source")
    counts = kinds.replace("", "other").value_counts().sort_values()
    with figure(5.5, 1 + 0.28 * len(counts)) as (drawing, ax):
        ax.bar_label(ax.barh(list(counts.index), counts, color=BAD), padding=3)
        ax.set(title=title or "Findings by kind of error", xticks=[])
        ax.spines["bottom"].set_visible(False)
    return drawing
