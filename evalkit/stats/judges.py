"""Measuring an automatic judge, local or LLM, against people's verdicts."""

import numpy as np
import pandas as pd

from evalkit.stats.summary import metric_values
from evalkit.stats.thresholds import human_verdicts
from evalkit.tables.columns import blank, require, verdict_columns
from evalkit.tables.samples import as_samples

_DRAWS = 20_000


def verdict_column(table: pd.DataFrame) -> str | None:
    """The first column that is named like a given verdict and holds some, if there is one."""
    usable = (
        c for c in verdict_columns(table) if pd.api.types.is_bool_dtype(table[c]) and table[c].notna().any()
    )
    return next(usable, None)


def _judged(table: pd.DataFrame, verdict: str) -> pd.Series:
    return metric_values(table, verdict)[verdict].map({1: "passes", 0: "flags"}).fillna("unchecked")


def confusion(table: pd.DataFrame, against: str | None = None, verdict: str = "faithful") -> pd.DataFrame:
    """Counts of samples by the given verdict (rows) and the judge's (columns). Unchecked ones stay in view."""
    table = table.reset_index(drop=True)
    given = human_verdicts(table, against).map({True: "good", False: "bad"})
    counts = pd.crosstab(given.rename("given verdict"), _judged(table, verdict).rename("judge"))
    return counts.reindex(index=["good", "bad"], columns=["passes", "flags", "unchecked"], fill_value=0)


def recall_by_kind(
    table: pd.DataFrame, kind: str, against: str | None = None, verdict: str = "faithful"
) -> pd.DataFrame:
    """One row per value of the column `kind`: how many bad samples the judge caught, with a Wilson interval.

    A cell may list several kinds. An unchecked sample counts as not caught.
    """
    from scipy.stats import binomtest

    require(table, [kind], "table")
    bad = ~human_verdicts(table, against).fillna(True)
    errors = pd.DataFrame({"kind": table[kind], "caught": _judged(table, verdict) == "flags"})[bad].explode(
        "kind"
    )
    errors["kind"] = errors["kind"].mask(blank(errors["kind"]), "not given")
    rows = [
        (
            name,
            caught.sum(),
            len(caught),
            caught.mean(),
            *binomtest(caught.sum(), len(caught)).proportion_ci(method="wilson"),
        )
        for name, caught in errors.groupby("kind")["caught"]
    ]
    return pd.DataFrame(rows, columns=["kind", "caught", "errors", "recall", "low", "high"])


def error_rate(
    table: pd.DataFrame,
    against: str | None = None,
    verdict: str = "faithful",
    by: str | None = "system",
    seed: int = 0,
) -> pd.DataFrame:
    """One row per system: the share of its samples that a person would call bad, with a 95% interval.

    The judge has seen every sample, and a person a random few (the other verdicts are blank). Within each of
    the judge's verdicts, the checked samples say how many of the unchecked are bad: a beta-binomial
    prediction under Jeffreys' prior. The interval is about these samples, not about future ones.
    """
    table = as_samples(table, needs=[by] if by not in (None, "system") else []).reset_index(drop=True)
    frame = pd.DataFrame({"bad": ~human_verdicts(table, against), "judge": _judged(table, verdict)})
    random, rows = np.random.default_rng(seed), []
    for name, group in frame.groupby(table[by] if by else pd.Series("all", table.index), sort=False):
        checked, estimate, draws = group["bad"].count(), 0.0, np.zeros(_DRAWS)
        for _, verdicts in group.groupby("judge")["bad"]:
            bad, seen = verdicts.sum(), verdicts.count()
            estimate += len(verdicts) * (bad / seen if seen else 0.5)
            draws += bad + random.binomial(
                len(verdicts) - seen, random.beta(bad + 0.5, seen - bad + 0.5, _DRAWS)
            )
        low, high = np.quantile(draws, [0.025, 0.975])
        figures = (
            np.array([estimate, min(low, estimate), max(high, estimate)])
            / len(group)
            * (1 if checked else np.nan)
        )
        flagged = (group["judge"] == "flags")[group["judge"] != "unchecked"].mean()
        rows.append((name, flagged, *figures, checked, len(group), "" if checked else "no human verdicts"))
    return pd.DataFrame(
        rows, columns=[by or "system", "flagged", "error_rate", "low", "high", "checked", "total", "reason"]
    )
