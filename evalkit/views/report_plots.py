"""Plots of report measures. Each returns a matplotlib figure."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from evalkit.reports.lexicon import DOMAINS
from evalkit.reports.metaphors import counted_metaphors, pooled_rates
from evalkit.stats.summary import metric_values
from evalkit.tables.columns import require
from evalkit.views.figures import COLOURS, GOOD, UNKNOWN, figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARKERS = "osD^vP*X"
_MOST_SYSTEMS = 24


def _first_systems(table: pd.DataFrame, title: str) -> tuple[pd.DataFrame, str]:
    systems = table["system"].unique()
    if len(systems) <= _MOST_SYSTEMS:
        return table, title
    return table[
        table["system"].isin(systems[:_MOST_SYSTEMS])
    ], f"{title} (the first {_MOST_SYSTEMS} of {len(systems):,} systems)"


def length_against_facts(scores: pd.DataFrame, title: str = "") -> "Figure":
    """One dot per report, from the result of `information`. Along a grey line the density is the same."""
    require(scores, ["system"], "scores")
    points = metric_values(scores, ["tokens", "facts"]).assign(system=scores["system"]).dropna()
    points, title = _first_systems(points, title or "Length against information")
    wide = len(points) > 0 and points["tokens"].max() > 20 * max(points["tokens"].quantile(0.1), 50)
    with figure(7, 4) as (drawing, ax):
        dots = [
            ax.scatter(
                own["tokens"],
                own["facts"],
                24,
                COLOURS[at % 8],
                marker=_MARKERS[(at + at // 8) % 8],
                alpha=0.75,
                linewidth=0,
            )
            for at, (_, own) in enumerate(points.groupby("system", sort=False))
        ]
        if wide:
            ax.set_xscale("symlog", linthresh=10)  # logarithmic, with room for an empty report
            ax.set_yscale("symlog", linthresh=1)
            ax.set_xlim(points["tokens"].min() / 1.5, points["tokens"].max() * 4)
            ax.set_ylim(points["facts"].min() / 1.5, points["facts"].max() * 3 + 1)
            for axis in (ax.xaxis, ax.yaxis):
                axis.set_major_formatter("{x:,.0f}")
        else:
            ax.set(xlim=(0, None), ylim=(0, None))
        ax.autoscale(False)
        right, top = ax.get_xlim()[1], ax.get_ylim()[1]
        for density in (10, 30, 100):
            x = np.geomspace(0.01, min(right, 1000 * top / density), 200)
            ax.plot(x, x * density / 1000, color=UNKNOWN, linewidth=0.6, zorder=0)
            steep = not wide and x[-1] < right / 2  # its label then has more room on the right
            ax.annotate(
                f"{density} per 1,000", (x[-1], x[-1] * density / 1000), (4 if steep else -6, -2), textcoords="offset points",
                ha="left" if steep else "right", va="top", color=COLOURS[6], size=8, annotation_clip=False,
            )  # fmt: skip
        ax.set(xlabel="tokens", ylabel="distinct facts", title=title)
        drawing.legend(dots, list(map(str, points["system"].unique())), loc="outside right upper")
    return drawing


def metaphor_rates(scores: pd.DataFrame, title: str = "") -> "Figure":
    """Each system's pooled rate and 95% interval, over its single reports in grey, from `metaphor_rate`."""
    require(scores, ["system", "rate"], "scores")
    scores, title = _first_systems(scores, title or "Metaphor rate, with its 95% interval")
    rates = pooled_rates(scores)
    with figure(6.5, 1.3 + 0.36 * len(rates)) as (drawing, ax):
        for place, system in enumerate(rates["system"]):
            own = scores.loc[scores["system"] == system, "rate"].dropna()
            ax.plot(own, np.full(len(own), place + 0.25), "|", color=UNKNOWN, markersize=5)
        ax.hlines(rates.index, rates["low"], rates["high"], color=GOOD)
        ax.plot(rates["rate"], rates.index, "o", color=GOOD, clip_on=False)
        ax.set_yticks(rates.index, list(map(str, rates["system"])))
        ax.set(xlabel="live metaphors per 100 sentences (grey: single reports)", title=title, xlim=(0, None))
        ax.set_ylim(max(len(rates), 1) - 0.4, -0.6)
        ax.grid(axis="x", alpha=0.25)
    return drawing


def domains(found: pd.DataFrame, title: str = "") -> "Figure":
    """Each system's metaphors by source domain, from `find_metaphors`. The shade is the share of its row."""
    kept, title = _first_systems(counted_metaphors(found), title or "Where each system's metaphors come from")
    columns = kept["domain"].where(kept["domain"].isin(DOMAINS), "other")
    counts = pd.crosstab(kept["system"].to_numpy(), columns.to_numpy())
    counts = counts.reindex(index=kept["system"].unique(), columns=DOMAINS, fill_value=0)
    with figure(8, 1.1 + 0.34 * max(len(counts), 1)) as (drawing, ax):
        if len(counts):
            shares = counts.div(counts.sum(axis=1), axis=0).to_numpy(float)
            ax.imshow(shares, cmap="Blues", vmin=0, vmax=1.7 * shares.max(), aspect="auto")
            for (row, column), count in np.ndenumerate(counts.to_numpy()):
                ax.text(column, row, f"{count:,}" if count else "", ha="center", va="center")
        ax.set_xticks(range(len(DOMAINS)), DOMAINS, size=8)
        ax.set_yticks(range(len(counts)), list(map(str, counts.index)))
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        ax.set_title(title if len(counts) else "No metaphors were counted")
    return drawing
