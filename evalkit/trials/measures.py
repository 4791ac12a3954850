"""Quality, failures, latency and cost side by side. They are never added up: their weights are the user's."""

import re
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from evalkit.stats.summary import compare, summarize
from evalkit.tables.columns import require
from evalkit.tables.samples import KEYS, as_samples
from evalkit.trials.sheets import gate_only

# measure -> its column, and the quantile that sums it up (None: the mean)
_MEASURES = {
    "quality": ("quality", None),
    "gate accuracy": ("gate_correct", None),
    "failure rate": ("failed", None),
    "median generation seconds": ("generation_seconds", 0.5),
    "95th percentile generation seconds": ("generation_seconds", 0.95),
    "median end-to-end seconds": ("end_to_end_seconds", 0.5),
    "95th percentile end-to-end seconds": ("end_to_end_seconds", 0.95),
    "cost per 1,000 samples": ("cost_per_1000", None),
}
_HIGHER = {"quality": "scores higher", "gate_correct": "is right more often", "failed": "fails more often"}
_HIGHER |= {
    "generation_seconds": "is slower",
    "end_to_end_seconds": "is slower",
    "cost_per_1000": "costs more",
}
_ALWAYS = ("quality", "failed", "generation_seconds", "cost_per_1000")
_LABELS = {column: name.removeprefix("median ") for name, (column, _) in reversed(_MEASURES.items())}
_COLUMNS = ["measure", "system", "value", "low", "high", "lowest_run", "highest_run", "counted", "total"]


def _measured(table: pd.DataFrame, quality: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The samples, and their keys with one column per measure."""
    table = as_samples(table).reset_index(drop=True)
    require(table, [] if quality == "quality" else [quality], "table")
    failed = table["candidate"].isna().astype("boolean")
    if "status" in table and table["status"].isin(["ok", "failed", "gated out", "not run"]).all():
        failed = (table["status"] == "failed").astype("boolean").mask(table["status"] == "not run")
    absent = pd.Series(np.nan, table.index)
    values = table[[*KEYS, *(column for column in table if str(column).endswith("signature"))]].assign(
        quality=table.get(quality, absent).where(table["candidate"].notna()),
        failed=failed,
        generation_seconds=table.get("generation_seconds", absent),
        cost_per_1000=table.get("cost", absent).astype(float) * 1000,
    )
    values = values.join(table[table.columns.intersection(["gate_correct", "end_to_end_seconds"])])
    # The samples of known cost are not typical of the rest, so their mean is no estimate for all.
    gaps = values["cost_per_1000"].isna() & failed.notna().to_numpy(bool)
    values["cost_per_1000"] = values["cost_per_1000"].mask(gaps.groupby(table["system"]).transform("any"))
    return table, values


def differences(table: pd.DataFrame, quality: str = "quality", seed: int = 0) -> pd.DataFrame:
    """One row per pair of systems and measure: the mean difference on shared documents, as `compare` gives it."""
    table, values = _measured(table, quality)
    billed = table.get("cost_basis", pd.Series("", table.index)) == "bill"  # a total has no spread to test
    values["cost_per_1000"] = values["cost_per_1000"].mask(billed.to_numpy(bool, na_value=False))
    columns = [column for column in dict.fromkeys(c for c, _ in _MEASURES.values()) if column in values]
    pairs = [compare(values, a, b, columns, seed) for a, b in combinations(table["system"].unique(), 2)]
    if not pairs:
        return pd.DataFrame(
            columns=["measure", "a", "b", "difference", "low", "high", "documents", "conclusion"]
        )
    result = pd.concat(pairs, ignore_index=True).rename(columns={"metric": "measure"})
    result["conclusion"] = result["conclusion"].mask(result["documents"] == 0, "no paired figures")
    said = zip(result["conclusion"], result["measure"], strict=True)
    result["conclusion"] = [re.sub("is higher$", _HIGHER[column], text) for text, column in said]
    return result.assign(measure=result["measure"].map(_LABELS))


def choice(table: pd.DataFrame, quality: str = "quality", seed: int = 0) -> pd.DataFrame:
    """One row per measure and system, from samples joined with their grades, costs and gate scores.

    `low` and `high` are a mean's 95% interval, and `lowest_run` and `highest_run` its spread over repeats.
    `verdict` says which systems the paired comparison tells apart. `quality` names the column to use.
    """
    paired, (table, values), rows = differences(table, quality, seed), _measured(table, quality), []
    for measure, (column, quantile) in _MEASURES.items():
        if column not in values or (column not in _ALWAYS and values[column].isna().all()):
            continue
        means = summarize(values, column, seed=seed).set_index("system")
        verdict = "" if quantile == 0.95 else _verdict(paired[paired["measure"] == _LABELS[column]])
        for system, own in values.groupby("system", sort=False):
            numbers, samples = own[column].astype("Float64").astype(float), table.loc[own.index]
            runs = numbers.groupby(own["run"])
            by_run = (runs.mean() if quantile is None else runs.quantile(quantile)).dropna()
            value, *interval = means.loc[system, ["mean", "low", "high"]]
            if quantile is not None:
                value, interval = numbers.quantile(quantile), [np.nan, np.nan]
            spread = [by_run.min(), by_run.max()] if len(by_run) > 1 else [np.nan, np.nan]
            if column == "cost_per_1000" and "bill" in set(samples.get("cost_basis", [])):
                interval = spread = [np.nan, np.nan]
            figures = measure, system, value, *interval, *spread, numbers.count(), len(own)
            rows.append((*figures, _note(column, samples, own), verdict))
    return pd.DataFrame(rows, columns=[*_COLUMNS, "note", "verdict"])


def _verdict(pairs: pd.DataFrame) -> str:
    if len(pairs) == 1:
        return pairs["conclusion"].iloc[0]
    return "; ".join(f"{a} and {b}: {said}" for a, b, said in pairs[["a", "b", "conclusion"]].to_numpy())


def _counts(labels: pd.Series) -> str:
    return ", ".join(f"{count:,} {label}" for label, count in labels[labels != ""].value_counts().items())


def _note(column: str, samples: pd.DataFrame, own: pd.DataFrame) -> str:
    """What a figure leaves out, or is made of."""
    failed, not_run = own["failed"].fillna(False).to_numpy(bool), own["failed"].isna().to_numpy()
    if column == "quality":
        unscored = own["quality"].isna()
        causes = [failed, not_run, samples["candidate"].isna(), unscored & gate_only(samples), unscored]
        left_out = _counts(
            pd.Series(
                np.select(
                    causes, ["failed", "not run", "gated out", "with nothing reusable", "not scored"], ""
                )
            )
        )
        return left_out and f"without {left_out}"
    if column == "failed":
        kinds = samples.get("failure", pd.Series("no output", samples.index)).where(failed, "")
        return _counts(kinds.mask(not_run, "not run (left out)"))
    if column != "cost_per_1000":
        return ""
    given = samples.reindex(columns=["known_cost", "unknown_attempts"]).astype(float).sum(min_count=1)
    currency = "".join(samples["currency"].dropna().unique()) if "currency" in samples else ""
    known = f"{given['known_cost']:.4g} {currency}".strip()
    if own[column].notna().any():
        basis = ", from the bill" if "bill" in set(samples.get("cost_basis", [])) else ""
        return f"{known} in all{basis}" if pd.notna(given["known_cost"]) else ""
    if pd.isna(given["known_cost"]):
        return "unknown"
    return f"unknown: {known} known, and {given['unknown_attempts']:,.0f} attempts of unknown cost"


def side_by_side(figures: pd.DataFrame) -> pd.DataFrame:
    """`choice` for reading: one row per measure, one column of text per system, and the verdict."""
    require(figures, [*_COLUMNS, "note", "verdict"], "result of choice")
    rows: dict[str, dict[str, Any]] = {}
    for row in figures.itertuples():
        small = row.measure != "quality" and 0 < row.value < 0.1
        style = ".0%" if row.measure in ("failure rate", "gate accuracy") else ".2g" if small else ".2f"
        lines = [] if pd.isna(row.value) else [f"{row.value:{style}} on {row.counted:,} of {row.total:,}"]
        for label, low, high in (
            ("95% interval", row.low, row.high),
            ("repeats", row.lowest_run, row.highest_run),
        ):
            lines += [] if pd.isna(low) else [f"{label} {low:{style}} to {high:{style}}"]
        name = f"system {row.system}" if row.system in ("measure", "verdict") else row.system
        rows.setdefault(row.measure, {"measure": row.measure})[name] = (
            "\n".join(filter(None, [*lines, row.note])) or "–"
        )
    verdicts = figures.groupby("measure", sort=False)["verdict"].first()
    return pd.DataFrame(list(rows.values())).assign(verdict=verdicts.to_numpy())
