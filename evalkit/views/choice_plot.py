"""The measures of a trial in panels of their own."""

import textwrap
from typing import TYPE_CHECKING, Any

import pandas as pd

from evalkit.tables.columns import require
from evalkit.views.figures import GOOD, UNKNOWN, figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANELS = {
    "quality": "Quality (higher is better)",
    "failure rate": "Failure rate",
    "median generation seconds": "Generation, seconds",
    "cost per 1,000 samples": "Cost per 1,000 samples",
}


def choice(figures: pd.DataFrame, title: str = "") -> "Figure":
    """Quality, failure rate, latency and cost from `trials.choice`, each on its own axis above its verdict."""
    require(
        figures,
        ["measure", "system", "value", "low", "high", "lowest_run", "verdict"],
        "result of trials.choice",
    )
    systems = list(figures["system"].unique())
    tables = {name: rows.set_index("system").reindex(systems) for name, rows in figures.groupby("measure")}
    verdicts = {
        name: "\n".join(textwrap.fill(part, 34) for part in tables[name]["verdict"].iloc[0].split("; "))
        for name in _PANELS
        if name in tables
    }
    lines = max((verdict.count("\n") for verdict in verdicts.values()), default=0)
    with figure(10.5, 1.6 + 0.45 * len(systems) + 0.16 * lines, len(_PANELS), sharey=True) as (drawing, axes):
        for ax, (name, label) in zip(axes, _PANELS.items(), strict=True):
            ax.set(title=label, xlabel=verdicts.get(name, ""))
            if name in tables:
                _panel(
                    ax,
                    tables[name],
                    tables.get(name.replace("median", "95th percentile")) if "median" in name else None,
                )
                if name in ("quality", "failure rate") and ax.get_xlim()[1] <= 1.15:
                    ax.set_xlim(-0.03, 1.03)
        axes[0].set_yticks(range(len(systems)), list(map(str, systems)))
        axes[0].set_ylim(max(len(systems), 1) - 0.4, -0.5)
        marks = {
            label: mark for ax in axes for mark, label in zip(*ax.get_legend_handles_labels(), strict=True)
        }
        if marks:
            drawing.legend(marks.values(), marks, loc="outside lower center", ncols=len(marks))
        if title:
            drawing.suptitle(title, x=0.01, ha="left", fontsize=10)
    return drawing


def _panel(ax: Any, rows: pd.DataFrame, tail: pd.DataFrame | None) -> None:
    places = pd.RangeIndex(len(rows))
    ax.plot(rows["value"], places, "o", color=GOOD, label="mean (median for seconds)")
    ax.hlines(places, rows["low"], rows["high"], color=GOOD, label="95% interval")
    spread = rows["lowest_run"], rows["highest_run"]
    ax.hlines(places + 0.22, *spread, color=UNKNOWN, linewidth=4, label="lowest to highest repeat")
    if tail is not None:
        ax.plot(
            tail["value"], places, "D", color=GOOD, fillstyle="none", markersize=5, label="95th percentile"
        )
    for place in places[rows["value"].isna()]:
        ax.text(
            0.5,
            place,
            "unknown",
            color="#555555",
            ha="center",
            va="center",
            transform=ax.get_yaxis_transform(),
        )
    low, high = ax.get_xlim()
    ax.set_xlim(min(low, -0.03 * high), high)
    if rows["value"].isna().all():
        ax.set_xticks([])
    ax.grid(axis="x", alpha=0.25)
