"""Scores per system, and the paired comparison of two systems. The document is the unit of resampling."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evalkit.tables.columns import require
from evalkit.tables.samples import KEYS, as_samples, id_text

RESAMPLES = 2_000
_DRAWS_AT_ONCE = 2_000_000
Metrics = str | Sequence[str] | None


def ratio_interval(totals: np.ndarray, counts: np.ndarray, seed: int = 0) -> np.ndarray:
    """The 95% percentile bootstrap interval (low and high, by column) of sum(totals) / sum(counts).

    Both have one row per document. A column with fewer than two documents has no interval.
    """
    documents, random = len(totals), np.random.default_rng(seed)
    both, ratios = np.hstack([totals, counts]).astype(float), []
    usable = (counts > 0).sum(0) >= 2
    interval = np.full((2, totals.shape[1]), np.nan)
    if usable.any():
        for done in range(0, RESAMPLES, step := max(1, _DRAWS_AT_ONCE // documents)):
            rows = min(step, RESAMPLES - done)
            drawn = random.integers(documents, size=(rows, documents)) + documents * np.arange(rows)[:, None]
            sums = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(rows, -1).astype(float) @ both
            above, below = np.hsplit(sums, 2)
            ratios.append(above / np.where(below > 0, below, np.nan))
        interval[:, usable] = np.nanquantile(np.vstack(ratios)[:, usable], [0.025, 0.975], axis=0)
    return interval


def metric_values(table: pd.DataFrame, metrics: Metrics) -> pd.DataFrame:
    """The named columns (by default every numeric one) as floats, if they were all scored in one way."""
    for column in table:
        if str(column).endswith("signature") and len(used := table[column].dropna().unique()) > 1:
            raise ValueError(
                f"These rows were scored in different ways, so they cannot be pooled or compared: {used[0]!r} "
                f"and {used[1]!r}. Score them alike, or take the rows of one {column} at a time."
            )
    if metrics is None:
        metrics = [c for c in table.infer_objects().select_dtypes(["number", "bool"]) if c not in KEYS]
        if not metrics:
            raise ValueError("The table has no numeric column to sum up. Score the samples first.")
    metrics = [metrics] if isinstance(metrics, str) else list(metrics)
    require(table, metrics, "scores")
    try:
        return table[metrics].astype("Float64").astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The columns {metrics} must hold numbers or booleans: {error}") from None


def summarize(
    table: pd.DataFrame, metrics: Metrics = None, by: str | None = "system", seed: int = 0
) -> pd.DataFrame:
    """One row per system and metric: mean, median, a 95% interval (`low`, `high`), and `scored` of `total`.

    Missing scores are left out and counted. `by` names another column to group by, or None to pool all rows.
    """
    table = as_samples(table, needs=[by] if by and by not in KEYS else []).reset_index(drop=True)
    values, rows = metric_values(table, metrics), []
    documents = pd.factorize(table["doc_id"].map(id_text), sort=True)[0]
    groups = table[by] if by else pd.Series("all", table.index)
    for name, group in values.groupby(groups, sort=False, dropna=False):
        per_document = group.groupby(documents[group.index])
        totals, counts = per_document.sum().to_numpy(), per_document.count().to_numpy()
        scored_documents = (counts > 0).sum(0)
        columns = zip(group, group.mean(), group.median(), *ratio_interval(totals, counts, seed), strict=True)
        for at, (metric, mean, median, low, high) in enumerate(columns):
            if low == high and pd.api.types.is_bool_dtype(table[metric]):
                # Resampling sees no doubt in "24 of 24". The exact binomial bound does.
                bound = 0.025 ** (1 / scored_documents[at])
                low, high = {1: (bound, 1.0), 0: (0.0, 1 - bound)}.get(mean, (low, high))
            rows.append(
                (name, metric, mean, median, low, high, counts[:, at].sum(), len(group), scored_documents[at])
            )
    names = [by or "system", "metric", "mean", "median", "low", "high", "scored", "total", "documents"]
    return pd.DataFrame(rows, columns=names)


def compare(table: pd.DataFrame, a: str, b: str, metrics: Metrics = None, seed: int = 0) -> pd.DataFrame:
    """One row per metric: system `a` minus system `b`, on the documents that both have a score for.

    Repeats are averaged within a document first. `p` comes from a sign-flip test, and a system is called
    higher only if the test and the interval agree. `unpaired` counts the documents left out.
    """
    table = as_samples(table, needs=()).reset_index(drop=True)
    systems = list(table["system"].unique())
    for system in (a, b):
        if system not in systems:
            raise ValueError(f"There is no system {system!r}; found {systems[:30]}.")
    table = table[table["system"].isin([a, b])]
    values, documents, rows = metric_values(table, metrics), table["doc_id"].map(id_text), []
    first, second = (values[table["system"] == system].groupby(documents).mean() for system in (a, b))
    for metric in values:
        pairs = pd.concat({"a": first[metric], "b": second[metric]}, axis=1).dropna()
        differences = (pairs["a"] - pairs["b"]).to_numpy()
        low, high = ratio_interval(differences[:, None], np.ones((len(pairs), 1)), seed)[:, 0]
        p = _sign_flip(differences, seed)
        separated = p < 0.05 and (low > 0 or high < 0)
        rows.append(
            {"metric": metric, "a": a, "b": b, "mean_a": pairs["a"].mean(), "mean_b": pairs["b"].mean()}
            | {"difference": (pairs["a"] - pairs["b"]).mean(), "low": low, "high": high, "p": p}
            | {"documents": len(pairs), "unpaired": documents.nunique() - len(pairs)}
            | {"conclusion": f"{a if low > 0 else b} is higher" if separated else "cannot separate them"}
        )
    return pd.DataFrame(rows)


def _sign_flip(differences: np.ndarray, seed: int) -> float:
    """How often random signs give a total as far from zero as the one observed."""
    if not len(differences):
        return np.nan
    random, observed = np.random.default_rng(seed), abs(differences.sum()) - 1e-12
    flips = (random.integers(2, size=len(differences), dtype=np.int8) * 2 - 1 for _ in range(RESAMPLES))
    return (1 + sum(abs(signs @ differences) >= observed for signs in flips)) / (1 + RESAMPLES)
